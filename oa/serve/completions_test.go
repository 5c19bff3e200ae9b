package serve_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

type completion struct {
	Choices []struct {
		Index  int
		Text   string
		Reason string `json:"finish_reason"`
	}
	Usage map[string]int
}

// result is what a request with one prompt got.
type result struct {
	text, reason string
	read, drawn  int
}

func (r *result) add(c completion) {
	for _, choice := range c.Choices {
		r.text, r.reason = r.text+choice.Text, r.reason+choice.Reason
	}
	r.read, r.drawn = r.read+c.Usage["prompt_tokens"], r.drawn+c.Usage["completion_tokens"]
}

// expectCompletion asks for the whole answer and for a stream.
func (s *service) expectCompletion(fields string, want result) {
	s.t.Helper()
	var whole, streamed result
	whole.add(parse[completion](s.post(completions, "{"+fields+"}").body))
	a := s.post(completions, `{"stream": true, "stream_options": {"include_usage": true}, `+fields+"}")
	events, done := strings.CutSuffix(a.body, "\n\ndata: [DONE]\n\n")
	for event := range strings.SplitSeq(events, "\n\n") {
		streamed.add(parse[completion](strings.TrimPrefix(event, "data: ")))
	}
	if whole != want || streamed != want || !done || a.header.Get("Content-Type") != "text/event-stream" {
		s.t.Errorf("%s: got %#v, and streamed %#v; want %#v", fields, whole, streamed, want)
	}
}

func (s *service) generate(prompt string, options models.GenerateOptions) (text string) {
	for token, err := range s.decoder.Generate(s.t.Context(), prompt, options) {
		text += enginetest.Must(token, err).Text
	}
	return text
}

// The model continues this with "RRR\ufffd=R" in six tokens, as transformers does.
const greedy = `"prompt": "Scoria is a ", "temperature": 0, `

func TestCompletionsAreTheModelsOwn(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		s := start(t, e, serve.Config{})
		s.expectCompletion(greedy+`"max_tokens": 6`, result{"RRR\ufffd=R", "length", 12, 6})
		sampled := s.generate("Scoria is a ", models.GenerateOptions{MaxTokens: 4, Temperature: 1.5, TopP: 0.9, Seed: 7})
		s.expectCompletion(`"prompt": "Scoria is a ", "max_tokens": 4, "temperature": 1.5, "top_p": 0.9, "seed": 7`, result{sampled, "length", 12, 4})
	})
}

func TestCompletionsEndWhereTheyAreTold(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	for fields, want := range map[string]result{
		`"stop": "="`:                         {"RRR\ufffd", "stop", 12, 5},
		`"stop": ["never", "RR\ufffd=", "="]`: {"R", "stop", 12, 5},
		`"stop": "R"`:                         {"", "stop", 12, 1},
		`"stop": "RRRR", "max_tokens": 3`:     {"RRR", "length", 12, 3},
		`"stop": "RRR", "max_tokens": 3`:      {"", "stop", 12, 3},
		`"stop": "RRX", "max_tokens": 5`:      {"RRR\ufffd=", "length", 12, 5},
		`"stop": [], "max_tokens": 0`:         {"", "length", 12, 0},
	} {
		s.expectCompletion(greedy+fields, want)
	}
	full := strings.Repeat("a", s.decoder.ContextLength()-1)
	s.expectCompletion(`"temperature": 0, "prompt": "`+full+`"`, result{s.generate(full, models.GenerateOptions{}), "length", len(full), 2})

	// Sooner or later a draw is the end-of-text token.
	for seed := range 20 {
		c := parse[completion](s.post(completions, fmt.Sprintf(`{"prompt": "a", "max_tokens": 200, "temperature": 2, "seed": %d}`, seed)).body)
		if c.Usage["completion_tokens"] < 200 {
			if c.Choices[0].Reason != "stop" {
				t.Errorf("got %+v", c)
			}
			return
		}
	}
	t.Error("no text ended by itself")
}

func TestTheDefaultsAreOpenAIs(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	const neutral = `"n": 1, "best_of": 1, "echo": false, "suffix": null, "logprobs": null, "logit_bias": {}, "presence_penalty": 0.0, `
	want := s.generate("", models.GenerateOptions{MaxTokens: 16, Temperature: 1, Seed: 1<<64 - 1})
	s.expectCompletion(neutral+`"prompt": "", "seed": -1`, result{want, "length", 1, 16})
	s.expectCompletion(`"prompt": "Scoria is a ", "top_p": 0, "max_tokens": 3`, result{"RRR", "length", 12, 3})

	texts := map[string]bool{}
	for range 4 {
		texts[parse[completion](s.post(completions, `{"prompt": "a"}`).body).Choices[0].Text] = true
	}
	if len(texts) == 1 {
		t.Errorf("requests without a seed all got %v", texts)
	}
}

func TestEachPromptGetsAChoice(t *testing.T) {
	s := startOnCPU(t, serve.Config{})
	prompts := []string{"lava", "Scoria is a "}
	for _, form := range []any{prompts, [][]int32{s.decoder.Tokenizer().Encode(prompts[0]), s.decoder.Tokenizer().Encode(prompts[1])}} {
		a := s.post(completions, `{"temperature": 0, "max_tokens": 3, "prompt": `+asJSON(form)+`}`)
		got := parse[completion](a.body)
		if a.status != http.StatusOK || len(got.Choices) != 2 || got.Usage["total_tokens"] != 4+12+2*3 {
			t.Fatal(a.body)
		}
		for i, choice := range got.Choices {
			if choice.Index != i || choice.Text != s.generate(prompts[i], models.GenerateOptions{MaxTokens: 3}) {
				t.Error(a.body)
			}
		}
	}
}
