package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"

	"github.com/scoria-ml/scoria/oa/models"
)

// The limits and defaults here are those of OpenAI's API.
const (
	defaultMaxTokens = 16
	maxTemperature   = 2
	maxStops         = 4
)

// Finding the start of a stop string costs up to the square of its length for each token.
const maxStopBytes = 1024

type completionRequest struct {
	model               *decoder
	prompts             [][]int32
	sampling            models.GenerateOptions
	stops               []string
	stream, streamUsage bool
}

func (c *catalog) readCompletionRequest(ctx context.Context, p *parameters) (job, error) {
	r := &completionRequest{model: choose(p, c.decoders, "completion")}
	inputs := p.inputs("prompt")
	r.sampling, r.stops = readSampling(p), readStops(p)
	r.stream, r.streamUsage = optional(p, "stream", false, "true or false", nil), readStreamUsage(p)
	optional(p, "user", "", "a string", nil)
	p.neutral("n", 1.0)
	p.neutral("best_of", 1.0)
	p.neutral("echo", false)
	p.neutral("suffix", "")
	p.neutral("frequency_penalty", 0.0)
	p.neutral("presence_penalty", 0.0)
	p.neutral("logit_bias", map[string]any{})
	if err := p.finish(); err != nil {
		return nil, err
	}
	tokenizer := r.model.Tokenizer()
	for i, in := range inputs {
		if in.ids == nil {
			in.ids = tokenizer.Encode(in.text)
		}
		if err := cmp.Or(ctx.Err(), checkIDs("prompt", i, in.ids, r.model.ContextLength(), tokenizer.VocabSize())); err != nil {
			return nil, err
		}
		r.prompts = append(r.prompts, in.ids)
	}
	return r, nil
}

func readSampling(p *parameters) models.GenerateOptions {
	upTo := func(most float32) func(float32) bool { return func(v float32) bool { return v >= 0 && v <= most } }
	return models.GenerateOptions{
		MaxTokens:   optional(p, "max_tokens", defaultMaxTokens, "an integer, at least 0", func(n int) bool { return n >= 0 }),
		Temperature: optional(p, "temperature", 1, "a number from 0 to 2", upTo(maxTemperature)),
		// Here 0 keeps one token, where the library's zero value keeps all.
		TopP: cmp.Or(optional(p, "top_p", 1, "a number from 0 to 1", upTo(1)), 1e-30),
		Seed: uint64(optional(p, "seed", rand.Int64(), "a signed 64-bit integer", nil)),
	}
}

func readStops(p *parameters) (stops []string) {
	raw := p.take("stop")
	if raw == nil {
		return nil
	}
	if raw[0] == '"' {
		raw = slices.Concat([]byte("["), raw, []byte("]"))
	}
	unfit := func(stop string) bool { return stop == "" || len(stop) > maxStopBytes }
	if json.Unmarshal(raw, &stops) != nil || len(stops) > maxStops || slices.ContainsFunc(stops, unfit) {
		p.fail(invalid("stop", " must be a string or a list of at most %d, each of 1 to %d bytes", maxStops, maxStopBytes))
	}
	return stops
}

func readStreamUsage(p *parameters) bool {
	const rule = "an object in which only include_usage is true"
	return optional(p, "stream_options", nil, rule, func(options map[string]bool) bool {
		for name, on := range options {
			if on && name != "include_usage" {
				return false
			}
		}
		return true
	})["include_usage"]
}
