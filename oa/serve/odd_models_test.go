package serve_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/safetensors"
	"github.com/scoria-ml/scoria/oa/serve"
)

func copyModel(t *testing.T, name string) string {
	folder := t.TempDir()
	enginetest.Must(0, os.CopyFS(folder, os.DirFS("../models/testdata/"+name)))
	return folder
}

// withWeight sets the first value of each tensor whose name has that end.
func withWeight(t *testing.T, e *oa.Engine, name, end string, value float64) string {
	folder := copyModel(t, name)
	path := filepath.Join(folder, "model.safetensors")
	tensors := enginetest.Must(safetensors.Load(e, path))
	for name, tensor := range tensors {
		if strings.HasSuffix(name, end) {
			enginetest.Must(0, tensor.Set(0, value))
		}
	}
	enginetest.Must(0, safetensors.Save(path, tensors, nil))
	return folder
}

// withAddedTokens returns the decoder with those special tokens, which are in the vocabulary or follow it.
func withAddedTokens(t *testing.T, contents ...string) *models.Decoder {
	folder := copyModel(t, "mistral")
	path := filepath.Join(folder, "tokenizer.json")
	file := parse[map[string]any](string(enginetest.Must(os.ReadFile(path))))
	delete(file["model"].(map[string]any)["vocab"].(map[string]any), "<|endoftext|>")
	added := []any{}
	for i, content := range contents {
		added = append(added, map[string]any{"id": i, "content": content, "special": true})
	}
	file["added_tokens"] = added
	enginetest.Must(0, os.WriteFile(path, []byte(asJSON(file)), 0o600))
	return enginetest.Must(models.LoadDecoder(t.Context(), enginetest.Open(t, "cpu"), folder))
}

func serveOnly(t *testing.T, config serve.Config) *service {
	config.Logger = slog.New(slog.DiscardHandler)
	handler := enginetest.Must(serve.NewHandler(config))
	s := &service{t: t, handler: handler, Server: httptest.NewServer(handler)}
	t.Cleanup(s.Close)
	return s
}

func TestAWeightThatIsNotFiniteGives500(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for end, value := range map[string]float64{"lm_head.weight": math.Inf(1), "0.mlp.up_proj.weight": math.NaN()} {
			decoder := enginetest.Must(models.LoadDecoder(t.Context(), e, withWeight(t, e, "mistral", end, value)))
			encoder := enginetest.Must(models.LoadEncoder(t.Context(), e, withWeight(t, e, "bert", "0.output.dense.weight", value)))
			t.Cleanup(func() { _ = encoder.Close() })
			s := serveOnly(t, serve.Config{Encoders: map[string]*models.Encoder{"e": encoder}, Decoders: map[string]*models.Decoder{"d": decoder}})
			for _, fields := range []string{`"temperature": 0`, `"top_p": 0.5`, `"stream": true`, `"max_tokens": 0, "echo": true, "logprobs": 0`} {
				s.post(completions, `{"prompt": "ab", `+fields+`}`).expectError(t, http.StatusInternalServerError, "log")
			}
			s.post(embeddings, `{"input": "gas"}`).expectError(t, http.StatusInternalServerError, "log")
			_, embedErr := encoder.Embed(t.Context(), []string{"gas"})
			for _, err := range decoder.Generate(t.Context(), "a", models.GenerateOptions{MaxTokens: 1}) {
				if !errors.Is(err, models.ErrNotFinite) || !errors.Is(embedErr, models.ErrNotFinite) {
					t.Errorf("%s: got %v and %v", end, err, embedErr)
				}
			}
		}
	})
}

func TestAStopStringMaySpellASpecialToken(t *testing.T) {
	s := serveOnly(t, serve.Config{Decoders: map[string]*models.Decoder{"d": withAddedTokens(t, "R", "=")}})
	for stop, want := range map[string]result{
		`"R"`:            {"", "stop", 12, 1},
		`["x", "="]`:     {"\ufffd", "stop", 12, 5},
		`"R\ufffd="`:     {"", "stop", 12, 5},
		`["=x", "RRRR"]`: {"\ufffd", "length", 12, 6},
	} {
		s.expectCompletion(greedy+`"max_tokens": 6, "stop": `+stop, want)
	}
}

func TestIDsThatOnlyTheModelHasAreRead(t *testing.T) {
	decoder := withAddedTokens(t)
	padded := decoder.Tokenizer().VocabSize()
	s := serveOnly(t, serve.Config{Decoders: map[string]*models.Decoder{"d": decoder}})
	s.expectCompletion(fmt.Sprintf(`"prompt": [%d], "max_tokens": 0`, padded), result{"", "length", 1, 0})
	if a := s.post(completions, fmt.Sprintf(`{"prompt": [%d]}`, padded)); a.status != http.StatusOK || padded >= decoder.VocabSize() {
		t.Errorf("id %d of %d: %s", padded, decoder.VocabSize(), a.body)
	}
}

func TestAModelMayBeNamedByAnyPath(t *testing.T) {
	decoder := withAddedTokens(t)
	named := map[string]*models.Decoder{"owner/name": decoder, "../a b/": decoder, "/models//x": decoder, ".": decoder}
	s := serveOnly(t, serve.Config{Decoders: named})
	s.post(completions, `{"prompt": "a"}`).expectError(t, http.StatusBadRequest, "model is required")
	for name := range named {
		if a := s.get("/v1/models/" + name); parse[struct{ ID string }](a.body).ID != name {
			t.Errorf("%q: got %s", name, a.body)
		}
	}
}
