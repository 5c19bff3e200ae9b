package serve_test

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

func TestBadRequestsAreRefusedByName(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	const forms = "must be a string, a list of token ids"
	for _, c := range []struct{ path, body, parameter, cause string }{
		{embeddings, ``, "", "not JSON"},
		{embeddings, `{"input": "a"} x`, "", "not JSON"},
		{embeddings, `["a"]`, "", "a JSON object"},
		{embeddings, `null`, "", "a JSON object"},
		{embeddings, "{\"input\": \"caf\xe9\"}", "", "not UTF-8"},
		{embeddings, `{"input": null}`, "input", "is required"},
		{embeddings, `{"inputs": "a"}`, "inputs", "not supported"},
		{embeddings, `{"input": 7}`, "input", forms},
		{embeddings, `{"input": {"a": "b"}}`, "input.text", "is required"},
		{embeddings, `{"input": []}`, "input", forms},
		{embeddings, `{"input": [[]]}`, "input", forms},
		{embeddings, `{"input": ["a", null]}`, "input", forms},
		{embeddings, `{"input": [1, null]}`, "input", forms},
		{embeddings, `{"input": [1.5]}`, "input", forms},
		{embeddings, `{"input": [4294967297]}`, "input", forms},
		{embeddings, `{"input": [-1]}`, "input", "token id -1"},
		{embeddings, `{"input": [` + strings.Repeat("1,", 24) + `1]}`, "input", "has 25 tokens"},
		{embeddings, `{"input": [` + strings.Repeat(`"a",`, 2048) + `"a"]}`, "input", "limit of 2048"},
		{embeddings, `{"input": "a", "encoding_format": "int8"}`, "encoding_format", `got "int8"`},
		{embeddings, `{"input": "a", "dimensions": 8}`, "dimensions", "only as 80"},
		{embeddings, `{"input": "a", "model": 1}`, "model", "a string"},
		{completions, `{}`, "prompt", "is required"},
		{completions, `{"prompt": ["a", "` + strings.Repeat("a", 321) + `"], "stream": true}`, "prompt", "prompt[1] has 321 tokens"},
		{completions, `{"prompt": [257]}`, "prompt", "token id 257"},
		{completions, `{"prompt": "a", "max_tokens": -1}`, "max_tokens", "got -1"},
		{completions, `{"prompt": "a", "temperature": 2.5}`, "temperature", "0 to 2"},
		{completions, `{"prompt": "a", "temperature": "1"}`, "temperature", "a number"},
		{completions, `{"prompt": "a", "top_p": 1e99}`, "top_p", "0 to 1"},
		{completions, `{"prompt": "a", "seed": 0.5}`, "seed", "integer"},
		{completions, `{"prompt": "a", "stop": "` + strings.Repeat("a", 1025) + `"}`, "stop", "up to 1024 bytes"},
		{completions, `{"prompt": "a", "stop": ["a", "b", "c", "d", "e"]}`, "stop", "at most 4"},
		{completions, `{"prompt": "a", "stream_options": {"include_all": true}}`, "stream_options", "only include_usage"},
		{completions, `{"prompt": "a", "n": 0}`, "n", "1 to 128"},
		{completions, `{"prompt": "a", "suffix": "b"}`, "suffix", `only as ""`},
		{completions, `{"prompt": "a", "n": 3, "best_of": 2}`, "best_of", "at least n"},
		{completions, `{"prompt": "a", "best_of": 2, "stream": true}`, "best_of", "in a stream"},
		{completions, `{"n": 128, "prompt": [` + strings.Repeat(`"a",`, 16) + `"a"]}`, "n", "limit of 2048"},
		{completions, `{"n": 128, "echo": true, "prompt": [` + strings.Repeat(`"`+strings.Repeat("a", 299)+`",`, 7) + `"a"]}`, "echo", "limit of"},
		{completions, `{"prompt": "` + strings.Repeat(" ", 4_000_000) + `"}`, "prompt", "more than 320 tokens"},
		{completions, `{"prompt": "a", "logprobs": 6}`, "logprobs", "0 to 5"},
		{completions, `{"prompt": "a", "logit_bias": {"257": 5}}`, "logit_bias", "below 257"},
		{completions, `{"prompt": "a", "frequency_penalty": 2.5}`, "frequency_penalty", "-2 to 2"},
	} {
		if got := s.post(c.path, c.body).expectError(t, http.StatusBadRequest, c.cause); got != c.parameter {
			t.Errorf("%.80s: the error names %q, want %q", c.body, got, c.parameter)
		}
	}
	s.post(embeddings, `{"input": "a", "model": "mistral"}`).expectError(t, http.StatusNotFound, "this server has bert")
	s.post(completions, `{"prompt": "a", "model": "gpt-4"}`).expectError(t, http.StatusNotFound, "this server has mistral")
	s.get("/v1/models/gpt-4").expectError(t, http.StatusNotFound, `no model "gpt-4"`)
	s.post("/v1/moderations", `{}`).expectError(t, http.StatusNotFound, "no route")
	s.post(chats, `{`+hello+`"n": 1}`).expectError(t, http.StatusBadRequest, "no chat template")
	s.get("//v1/models").expectError(t, http.StatusNotFound, "no route")
	s.post("/v1/models/bert", `{}`).expectError(t, http.StatusMethodNotAllowed, "takes GET")
	s.get(embeddings).expectError(t, http.StatusMethodNotAllowed, "takes POST")
	if s.metric(finished("other", 404)) != 2 || s.metric(finished("/v1/models", 404)) != 1 || strings.Contains(s.get("/metrics").body, "gpt-4") {
		t.Error("a request's words became a label")
	}
}

func TestEveryRouteButHealthNeedsTheToken(t *testing.T) {
	s := startOnCPU(t, serve.Config{Token: "secret"})
	for _, path := range []string{embeddings, completions, "/v1/models", "/metrics", "/other"} {
		s.get(path).expectError(t, http.StatusUnauthorized, "Bearer")
	}
	for header, want := range map[string]int{
		"Bearer secret": 200, "bearer  secret": 200, "Bearer secre": 401, "Bearer secrets": 401, "Basic secret": 401, "secret": 401, "Bearer": 401,
	} {
		request := enginetest.Must(http.NewRequest(http.MethodGet, s.URL+"/metrics", nil))
		request.Header.Set("Authorization", header)
		if got := read(s.Client().Do(request)).status; got != want {
			t.Errorf("%q got %d, want %d", header, got, want)
		}
	}
	if got := s.get("/healthz"); got.status != http.StatusOK {
		t.Error(got)
	}
}

func TestAClosedEngineGives503(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		var log strings.Builder
		s := start(t, e, serve.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		_ = e.Close()
		for _, a := range []answer{s.get("/healthz"), s.post(embeddings, `{"input": "a"}`), s.post(completions, `{"prompt": "a", "stream": true}`)} {
			a.expectError(t, http.StatusServiceUnavailable, "closed")
		}
		if s.Close(); strings.Count(log.String(), "closed") < 3 {
			t.Errorf("the log is %q", log.String())
		}
	})
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	good := map[string]*models.Encoder{"a": s.encoder}
	for cause, config := range map[string]serve.Config{
		"no model":     {},
		"is nil":       {Encoders: map[string]*models.Encoder{"a": nil}},
		"never loaded": {Decoders: map[string]*models.Decoder{"a": {}}},
		"UTF-8":        {Encoders: map[string]*models.Encoder{"\xff": s.encoder}},
		"both named":   {Encoders: good, Decoders: map[string]*models.Decoder{"a": s.decoder}},
		"MaxQueue -1":  {Encoders: good, MaxQueue: -1},
		"ASCII":        {Encoders: good, Token: "secret\n"},
	} {
		if _, err := serve.NewHandler(config); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAnEngineWithoutRoomGives503AndRecovers(t *testing.T) {
	const limit = 4 << 20
	for _, device := range []string{"cpu", "vulkan"} {
		t.Run(device, func(t *testing.T) {
			e := enginetest.Open(t, device, oa.WithMemoryLimit(limit))
			s := start(t, e, serve.Config{})
			var ballast []*oa.Matrix
			for size := limit; size > 0; size /= 2 {
				if m, err := oa.Zeros(e, []int{size}); err == nil {
					ballast = append(ballast, m)
				}
			}
			s.post(embeddings, `{"input": "gas"}`).expectError(t, http.StatusServiceUnavailable, "memory")
			s.post(completions, `{"prompt": "a"}`).expectError(t, http.StatusServiceUnavailable, "memory")
			for _, m := range ballast {
				_ = m.Close()
			}
			s.expectVectors(`{"input": "gas"}`, s.alone("gas"))
		})
	}
}
