package serve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/scoria-ml/scoria/oa/models"
)

// These limits are those of OpenAI's API.
const (
	maxTemperature = 2
	maxPenalty     = 2
	maxBias        = 100
	maxStops       = 4
	maxChoices     = 128
)

// Finding the start of a stop string costs up to the square of its length for each token.
const maxStopBytes = 1024

// drawing is what the requests of all routes that generate have in common.
type drawing struct {
	model    *decoder
	sampling models.GenerateOptions
	seed     *int64
	stops    []string

	stream, streamUsage, padded bool
}

func readDrawing(p *parameters, model *decoder) drawing {
	d := drawing{model: model, sampling: readSampling(p, model.VocabSize()), stops: readStops(p), stream: p.flag("stream", false)}
	d.seed = optional[*int64](p, "seed", nil, "a signed 64-bit integer", nil)
	options := readStreamOptions(p)
	d.streamUsage, d.padded = options["include_usage"], options["include_obfuscation"]
	p.text("user")
	return d
}

// seedFor gives each candidate its own draws. With a seed, a prompt gets the same texts whatever else the request holds.
func (d *drawing) seedFor(candidate int) uint64 {
	if d.seed == nil {
		return rand.Uint64()
	}
	const stride = 0x9e3779b97f4a7c15 // large and odd, so that nearby seeds share no text
	return uint64(*d.seed) + uint64(candidate)*stride
}

func readChoiceCount(p *parameters) int {
	return optional(p, "n", 1, "an integer from 1 to 128", between(1, maxChoices))
}

func readSampling(p *parameters, vocabulary int) models.GenerateOptions {
	penalty := func(name string) float32 {
		return optional(p, name, 0, "a number from -2 to 2", between[float32](-maxPenalty, maxPenalty))
	}
	biasRule := fmt.Sprintf("an object that maps token ids below %d to numbers from -100 to 100", vocabulary)
	return models.GenerateOptions{
		Temperature: optional(p, "temperature", 1, "a number from 0 to 2", between[float32](0, maxTemperature)),
		// Here 0 keeps one token, where the library's zero value keeps all.
		TopP:              cmp.Or(optional(p, "top_p", 1, "a number from 0 to 1", between[float32](0, 1)), 1e-30),
		TopK:              max(optional(p, "top_k", 0, "a positive integer, or 0 or -1 for all", between(-1, math.MaxInt)), 0),
		MinP:              optional(p, "min_p", 0, "a number from 0 to 1", between[float32](0, 1)),
		RepetitionPenalty: optional(p, "repetition_penalty", 0, "a number from 0.01 to 100", between[float32](0.01, 100)),
		FrequencyPenalty:  penalty("frequency_penalty"),
		PresencePenalty:   penalty("presence_penalty"),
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
	if isString(raw) {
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
