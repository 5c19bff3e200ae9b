package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/scoria-ml/scoria/oa/models"
)

// The limits and defaults here are those of OpenAI's API.
const (
	defaultMaxTokens = 16
	maxTemperature   = 2
	maxPenalty       = 2
	maxBias          = 100
	maxStops         = 4
	maxChoices       = 128
	maxBestOf        = 20
	maxLogprobs      = 5
)

const (
	// Finding the start of a stop string costs up to the square of its length for each token.
	maxStopBytes = 1024
	// An answer holds each prompt n times with echo, so it could be far larger than its request.
	maxEchoedTokens = 1 << 18
)

type completionRequest struct {
	model    *decoder
	prompts  []input // with their ids
	sampling models.GenerateOptions
	seed     *int64
	stops    []string

	choices, candidates int // for each prompt
	echo, logprobs      bool
	stream              bool
	streamOptions       map[string]bool
}

func (c *catalog) readCompletionRequest(ctx context.Context, p *parameters) (job, error) {
	r := &completionRequest{model: choose(p, c.decoders, "completion"), prompts: []input{{}}}
	if !p.isNull("prompt") { // which stands for the start of a new text
		r.prompts = p.inputs("prompt")
	}
	if r.model == nil {
		return nil, p.fault
	}
	r.sampling, r.stops = readSampling(p, r.model.VocabSize()), readStops(p)
	r.seed = optional[*int64](p, "seed", nil, "a signed 64-bit integer", nil)
	r.stream, r.streamOptions = optional(p, "stream", false, "true or false", nil), readStreamOptions(p)
	r.readChoices(p)
	optional(p, "user", "", "a string", nil)
	p.neutral("suffix", "")
	if err := p.finish(); err != nil {
		return nil, err
	}
	return r, r.tokenize(ctx)
}

func (r *completionRequest) readChoices(p *parameters) {
	r.echo = optional(p, "echo", false, "true or false", nil)
	r.choices = optional(p, "n", 1, "an integer from 1 to 128", between(1, maxChoices))
	r.candidates = cmp.Or(optional(p, "best_of", 0, "an integer up to 20", between(0, maxBestOf)), r.choices)
	alternatives := optional(p, "logprobs", -1, "an integer from 0 to 5", between(0, maxLogprobs))
	r.logprobs = alternatives >= 0
	r.sampling.Scores, r.sampling.Alternatives = r.logprobs || r.candidates > r.choices, max(alternatives, 0)
	switch {
	case r.candidates < r.choices:
		p.fail(invalid("best_of", " must be at least n, which is %d, got %d", r.choices, r.candidates))
	case r.candidates > r.choices && r.stream:
		p.fail(invalid("best_of", " must equal n in a stream"))
	case r.candidates*len(r.prompts) > maxInputs:
		p.fail(invalid("n", " or best_of, times the number of prompts, is over the limit of %d", maxInputs))
	}
}

func (r *completionRequest) tokenize(ctx context.Context) error {
	tokenizer, limit, tokens := r.model.Tokenizer(), r.model.ContextLength(), 0
	for i := range r.prompts {
		in, fits := &r.prompts[i], true
		if in.ids != nil && r.echo {
			in.text = tokenizer.Decode(in.ids[:min(len(in.ids), limit)], false)
		} else if in.ids == nil && len(in.text) <= largeBodyBytes { // quick to count for the message
			in.ids = tokenizer.Encode(in.text)
		} else if in.ids == nil {
			in.ids, fits = tokenizer.EncodeWithin(in.text, limit)
		}
		if !fits {
			return tooLong("prompt", i, fmt.Sprintf("more than %d", limit), limit)
		}
		if err := cmp.Or(ctx.Err(), checkIDs("prompt", i, in.ids, limit, r.model.VocabSize())); err != nil {
			return err
		}
		if tokens += len(in.ids); r.echo && tokens*r.choices > maxEchoedTokens {
			return invalid("echo", " would repeat more than the limit of %d tokens", maxEchoedTokens)
		}
	}
	return nil
}

// seedFor gives each candidate its own draws. With a seed, a prompt gets the same texts whatever else the request holds.
func (r *completionRequest) seedFor(candidate int) uint64 {
	if r.seed == nil {
		return rand.Uint64()
	}
	const stride = 0x9e3779b97f4a7c15 // large and odd, so that nearby seeds share no text
	return uint64(*r.seed) + uint64(candidate)*stride
}

func readSampling(p *parameters, vocabulary int) models.GenerateOptions {
	penalty := func(name string) float32 {
		return optional(p, name, 0, "a number from -2 to 2", between[float32](-maxPenalty, maxPenalty))
	}
	biasRule := fmt.Sprintf("an object that maps token ids below %d to numbers from -100 to 100", vocabulary)
	return models.GenerateOptions{
		MaxTokens:   optional(p, "max_tokens", defaultMaxTokens, "an integer, at least 0", between(0, math.MaxInt)),
		Temperature: optional(p, "temperature", 1, "a number from 0 to 2", between[float32](0, maxTemperature)),
		// Here 0 keeps one token, where the library's zero value keeps all.
		TopP:             cmp.Or(optional(p, "top_p", 1, "a number from 0 to 1", between[float32](0, 1)), 1e-30),
		FrequencyPenalty: penalty("frequency_penalty"),
		PresencePenalty:  penalty("presence_penalty"),
		LogitBias: new(optional(p, "logit_bias", nil, biasRule, func(biases models.LogitBias) bool {
			for id, bias := range biases {
				if id < 0 || int(id) >= vocabulary || bias < -maxBias || bias > maxBias {
					return false
				}
			}
			return true
		})),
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
	unfit := func(stop string) bool { return len(stop) > maxStopBytes }
	if json.Unmarshal(raw, &stops) != nil || len(stops) > maxStops || slices.ContainsFunc(stops, unfit) {
		p.fail(invalid("stop", " must be a string or a list of at most %d, each of up to %d bytes", maxStops, maxStopBytes))
	}
	return slices.DeleteFunc(stops, func(stop string) bool { return stop == "" })
}

func readStreamOptions(p *parameters) map[string]bool {
	const rule = "an object in which only include_usage and include_obfuscation are true"
	return optional(p, "stream_options", nil, rule, func(options map[string]bool) bool {
		for name, on := range options {
			if on && name != "include_usage" && name != "include_obfuscation" {
				return false
			}
		}
		return true
	})
}
