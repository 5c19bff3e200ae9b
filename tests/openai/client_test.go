// Package openai_test checks oa/serve with OpenAI's own Go client. It lies apart, so that no user of oa/serve needs that.
package openai_test

import (
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

func TestOpenAIsClient(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		encoder := enginetest.Must(models.LoadEncoder(t.Context(), e, "../../oa/models/testdata/bert"))
		decoder := enginetest.Must(models.LoadDecoder(t.Context(), e, "../../oa/models/testdata/mistral"))
		server := httptest.NewServer(enginetest.Must(serve.NewHandler(serve.Config{
			Encoders: map[string]*models.Encoder{"tiny/bert": encoder},
			Decoders: map[string]*models.Decoder{"tiny/mistral": decoder},
			Token:    "secret",
		})))
		defer server.Close()
		client := openai.NewClient(option.WithBaseURL(server.URL+"/v1"), option.WithHTTPClient(server.Client()),
			option.WithAPIKey("secret"), option.WithMaxRetries(0))
		t.Run("embeddings", func(t *testing.T) { checkEmbeddings(t, client, encoder) })
		t.Run("completions", func(t *testing.T) { checkCompletions(t, client) })
		t.Run("models", func(t *testing.T) { checkModels(t, client) })
		t.Run("errors", func(t *testing.T) { checkErrors(t, client) })
	})
}

func checkEmbeddings(t *testing.T, client openai.Client, encoder *models.Encoder) {
	texts := []string{"the rock", "the gas"}
	want := enginetest.Must(encoder.Embed(t.Context(), texts))
	for _, c := range []struct {
		input openai.EmbeddingNewParamsInputUnion
		texts int
	}{
		{openai.EmbeddingNewParamsInputUnion{OfString: openai.String(texts[0])}, 1},
		{openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: texts}, 2},
		{openai.EmbeddingNewParamsInputUnion{OfArrayOfTokens: []int64{2, 5, 6, 3}}, 1},
		{openai.EmbeddingNewParamsInputUnion{OfArrayOfTokenArrays: [][]int64{{2, 5, 6, 3}, {2, 5, 8, 3}}}, 2},
	} {
		got := enginetest.Must(client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "tiny/bert", Input: c.input}))
		if len(got.Data) != c.texts || got.Usage.PromptTokens != int64(4*c.texts) || got.Model != "tiny/bert" {
			t.Fatal(got.RawJSON())
		}
		near := func(a float64, b float32) bool { return math.Abs(a-float64(b)) <= 1e-5 }
		for i, item := range got.Data {
			if item.Index != int64(i) || !slices.EqualFunc(item.Embedding, want[i].Vector, near) {
				t.Errorf("got %s, want %v", item.RawJSON(), want[i].Vector)
			}
		}
	}
}

func greedyRequest() openai.CompletionNewParams {
	return openai.CompletionNewParams{
		Model:       "tiny/mistral",
		Prompt:      openai.CompletionNewParamsPromptUnion{OfString: openai.String("Scoria is a ")},
		Stop:        openai.CompletionNewParamsStopUnion{OfStringArray: []string{"=R"}},
		Temperature: openai.Float(0),
		Seed:        openai.Int(1),
	}
}

func checkCompletions(t *testing.T, client openai.Client) {
	const want, tokens = "RRR\ufffd", 12 + 6
	request := greedyRequest()
	whole := enginetest.Must(client.Completions.New(t.Context(), request))
	if c := whole.Choices[0]; c.Text != want || c.FinishReason != openai.CompletionChoiceFinishReasonStop || whole.Usage.TotalTokens != tokens {
		t.Error(whole.RawJSON())
	}

	request.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Completions.NewStreaming(t.Context(), request)
	defer stream.Close()
	var text, reason string
	var events int
	for ; stream.Next(); events++ {
		for _, c := range stream.Current().Choices {
			text, reason = text+c.Text, reason+string(c.FinishReason)
		}
	}
	if stream.Err() != nil || text != want || reason != "stop" || events < 4 || stream.Current().Usage.TotalTokens != tokens {
		t.Errorf("%d events gave %q, %q and %v; the last was %s", events, text, reason, stream.Err(), stream.Current().RawJSON())
	}
}

func checkModels(t *testing.T, client openai.Client) {
	page := enginetest.Must(client.Models.List(t.Context()))
	if len(page.Data) != 2 || page.Data[0].ID != "tiny/bert" {
		t.Error(page.RawJSON())
	}
	if model := enginetest.Must(client.Models.Get(t.Context(), "tiny/mistral")); model.ID != "tiny/mistral" {
		t.Error(model.RawJSON())
	}
}

func checkErrors(t *testing.T, client openai.Client) {
	expect := func(err error, status int, code, parameter string) {
		t.Helper()
		if got, ok := errors.AsType[*openai.Error](err); !ok || got.StatusCode != status || got.Code != code || got.Param != parameter {
			t.Errorf("got %v, want %d, %s and %q", err, status, code, parameter)
		}
	}
	request := greedyRequest()
	_, err := client.Completions.New(t.Context(), request, option.WithAPIKey("wrong"))
	expect(err, http.StatusUnauthorized, "invalid_api_key", "")
	request.Suffix = openai.String("the end")
	expect(client.Completions.NewStreaming(t.Context(), request).Err(), http.StatusBadRequest, "unsupported_parameter", "suffix")
}
