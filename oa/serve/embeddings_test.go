package serve_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

type embeddingList struct {
	Object, Model string
	Data          []struct {
		Index     int
		Embedding json.RawMessage
		Truncated bool
	}
	Usage map[string]int
}

func vectorOf(raw json.RawMessage) []float32 {
	if raw[0] == '[' {
		return parse[[]float32](string(raw))
	}
	bytes := parse[[]byte](string(raw))
	vector := make([]float32, len(bytes)/4)
	enginetest.Must(binary.Decode(bytes, binary.LittleEndian, vector))
	return vector
}

func (s *service) expectVectors(body string, want []models.Embedding) answer {
	s.t.Helper()
	a, tokens := s.post(embeddings, body), 0
	got := parse[embeddingList](a.body)
	if a.status != http.StatusOK || got.Object != "list" || got.Model != "bert" || len(got.Data) != len(want) {
		s.t.Errorf("%s: got %d %.300s", body, a.status, a.body)
		return a
	}
	for i, item := range got.Data {
		if item.Index != i || item.Truncated != (want[i].Dropped > 0) || !slices.EqualFunc(vectorOf(item.Embedding), want[i].Vector, near) {
			s.t.Errorf("%s: item %d is %d, %v, %s; want %+v", body, i, item.Index, item.Truncated, item.Embedding, want[i])
		}
		tokens += want[i].Tokens
	}
	if got.Usage["prompt_tokens"] != tokens || got.Usage["total_tokens"] != tokens {
		s.t.Errorf("%s: the usage is %v, want %d tokens", body, got.Usage, tokens)
	}
	return a
}

func (s *service) alone(texts ...string) (each []models.Embedding) {
	for _, text := range texts {
		each = append(each, enginetest.Must(s.encoder.Embed(s.t.Context(), []string{text}))...)
	}
	return each
}

func TestEveryFormOfInputGetsItsVectors(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		s, long := start(t, e, serve.Config{}), strings.Repeat("lava ", 40)
		want := s.alone("the rock", "gas", long, "")
		s.expectVectors(`{"model": "bert", "input": "the rock"}`, want[:1])
		s.expectVectors(`{"input": ["the rock", "gas", "`+long+`", ""]}`, want)
		s.expectVectors(`{"input": [2, 5, 6, 3]}`, want[:1])
		s.expectVectors(`{"input": [[2, 5, 6, 3], [2, 8, 3]], "encoding_format": "float"}`, want[:2])
		s.expectVectors("\ufeff{\r\n\"input\" : \"the rock\", \"dimensions\": 80, \"user\": \"u\", \"encoding_format\": null }\r\n", want[:1])
		if a := s.expectVectors(`{"input": ["the rock", "gas"], "encoding_format": "base64"}`, want[:2]); !strings.Contains(a.body, `"embedding":"`) {
			t.Errorf("not base64: %s", a.body)
		}
		if got := s.metric(`scoria_truncated_texts_total{model="bert"}`); got != 1 {
			t.Errorf("counted %v truncated texts", got)
		}
	})
}

func TestConcurrentRequestsGetTheAnswersThatTheyGetAlone(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		s := start(t, e, serve.Config{})
		texts := slices.Repeat([]string{"the rock", "gas", "a b", "the lava", "of", "c d"}, 20)
		want := slices.Repeat(s.alone(texts[:6]...), 20)
		var clients sync.WaitGroup
		for i := range 12 {
			clients.Go(func() { s.expectVectors(fmt.Sprintf(`{"input": %s}`, asJSON(texts[i:10*i+1])), want[i:10*i+1]) })
			clients.Go(func() {
				s.post(embeddings, `{"input": [[2, 3], [64]]}`).expectError(t, 400, "input[1] has the token id 64")
			})
			body := fmt.Sprintf(`{"input": %s}`, asJSON(texts))
			s.open(embeddings, len(body), body).Close()
		}
		clients.Wait()
	})
}
