package serve_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
	"gonum.org/v1/gonum/floats"
)

type scoredChoice struct {
	Index    int
	Text     string
	Logprobs struct {
		Tokens   []string
		LogProbs []*float64           `json:"token_logprobs"`
		Top      []map[string]float64 `json:"top_logprobs"`
		Offsets  []int                `json:"text_offset"`
	}
}

func (s *service) choices(fields string) []scoredChoice {
	a := s.post(completions, "{"+fields+"}")
	choices := parse[struct{ Choices []scoredChoice }](a.body).Choices
	for i, c := range choices {
		if c.Index != i {
			s.t.Errorf("choice %d has the index %d", i, c.Index)
		}
	}
	if len(choices) == 0 {
		s.t.Fatalf("%s: %s", fields, a.body)
	}
	return choices
}

func (s *service) texts(fields string) (texts []string) {
	for _, c := range s.choices(fields) {
		texts = append(texts, c.Text)
	}
	return texts
}

// logProbs returns those of every token after the ids.
func (s *service) logProbs(ids []int32) []float64 {
	values := enginetest.Must(enginetest.Must(s.decoder.Logits(s.t.Context(), ids)).ReadF32())
	row := make([]float64, s.decoder.VocabSize())
	for i := range row {
		row[i] = float64(values[len(values)-len(row)+i])
	}
	floats.AddConst(-floats.LogSumExp(row), row)
	return row
}

func TestEverySampleHasItsOwnDraws(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	const long = `"temperature": 2, "logit_bias": {"256": -100}, `
	for _, fields := range []string{`"prompt": ["a", "a", "a", "a"]`, `"prompt": ["a", "a"], "n": 2`, `"prompt": "a", "n": 4, "seed": 1`} {
		if texts := s.texts(long + fields); len(slices.Compact(slices.Sorted(slices.Values(texts)))) != 4 {
			t.Errorf("%s: got %q", fields, texts)
		}
	}
	alone, among := s.texts(`"prompt": "a", "seed": 1, "n": 2`), s.texts(`"prompt": ["b", "a"], "seed": 1, "n": 2`)
	if !slices.Equal(alone, among[2:]) || alone[0] != s.texts(`"prompt": "a", "seed": 1`)[0] {
		t.Errorf("a seed gave %q alone, and %q among others", alone, among)
	}
}

func TestBiasAndPenaltiesMoveTheLogits(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		s := start(t, e, serve.Config{})
		ids, drawn := s.decoder.Tokenizer().Encode("Scoria is a "), map[int]float64{}
		for range 6 {
			row := s.logProbs(ids)
			row[40] += 3
			for id, count := range drawn {
				row[id] -= 1.5*count - 0.5
			}
			drawn[floats.MaxIdx(row)]++
			ids = append(ids, int32(floats.MaxIdx(row)))
		}
		got := s.texts(greedy + `"max_tokens": 6, "echo": true, "frequency_penalty": 1.5, "presence_penalty": -0.5, "logit_bias": {"40": 3}`)
		if want := s.decoder.Tokenizer().Decode(ids, true); got[0] != want || want == "Scoria is a RRR\ufffd=R" {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestLogprobsAreTheModelsOwn(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		s := start(t, e, serve.Config{})
		prompt := strings.Repeat("Scoria is a ", 6) // more than is scored at once
		ids := s.decoder.Tokenizer().Encode(prompt + "zz")
		bias := fmt.Sprintf(`"logit_bias": {"%d": 100}, `, ids[len(ids)-1])
		got := s.choices(bias + `"prompt": "` + prompt + `", "echo": true, "logprobs": 2, "max_tokens": 2`)[0].Logprobs
		if strings.Join(got.Tokens, "") != prompt+"zz" || got.LogProbs[0] != nil || got.Top[0] != nil {
			t.Fatalf("got %+v", got)
		}
		for _, i := range []int{1, 64, 65, len(ids) - 2, len(ids) - 1} {
			row, best := s.logProbs(ids[:i]), math.Inf(-1)
			for _, value := range got.Top[i] {
				best = max(best, value)
			}
			if math.Abs(*got.LogProbs[i]-row[ids[i]]) > 1e-4 || math.Abs(best-floats.Max(row)) > 1e-4 || got.Offsets[i] != i {
				t.Errorf("token %d: got %v, %v at %d; want %v and a best of %v", i, *got.LogProbs[i], got.Top[i], got.Offsets[i], row[ids[i]], floats.Max(row))
			}
		}
		if stopped := s.choices(greedy + `"logprobs": 0, "stop": "R\ufffd="`)[0]; !slices.Equal(stopped.Logprobs.Tokens, []string{"R", "R"}) {
			t.Errorf("got %+v", stopped)
		}
	})
}

func TestBestOfKeepsTheLikeliest(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	const fields = `"prompt": "a", "seed": 3, "max_tokens": 4, "logprobs": 0, `
	var means []float64
	all := s.choices(fields + `"n": 5`)
	for _, c := range all {
		mean := 0.0
		for _, value := range c.Logprobs.LogProbs {
			mean += *value / float64(len(c.Logprobs.LogProbs))
		}
		means = append(means, mean)
	}
	if got := s.texts(fields + `"best_of": 5`); len(got) != 1 || got[0] != all[floats.MaxIdx(means)].Text {
		t.Errorf("got %q from %+v", got, all)
	}
}

func TestEveryParameterMayBeNull(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	fields := `"seed": 5.0, "max_tokens": 3.0`
	for name := range strings.FieldsSeq("model prompt best_of echo frequency_penalty logit_bias logprobs n presence_penalty stop suffix temperature top_p user") {
		fields += `, "` + name + `": null`
	}
	s.expectCompletion(fields, result{s.generate("", models.GenerateOptions{MaxTokens: 3, Temperature: 1, Seed: 5}), "length", 1, 3})
	s.expectCompletion(greedy+`"max_tokens": 3, "stop": "", "echo": true`, result{"Scoria is a RRR", "length", 12, 3})
}

func TestObfuscatedEventsHaveOneSize(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	a := s.post(completions, `{`+greedy+`"max_tokens": 5, "stream": true, "stream_options": {"include_obfuscation": true, "include_usage": null}}`)
	var got result
	for event := range strings.SplitSeq(strings.TrimSuffix(a.body, "\n\ndata: [DONE]\n\n"), "\n\n") {
		event = strings.TrimPrefix(event, "data: ")
		if got.add(parse[completion](event)); len(event)%128 != 0 || !strings.Contains(event, `"obfuscation"`) {
			t.Errorf("%d bytes: %s", len(event), event)
		}
	}
	if got.text != "RRR\ufffd=" {
		t.Errorf("got %+v", got)
	}
}
