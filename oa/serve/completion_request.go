package serve

import (
	"cmp"
	"context"
	"fmt"
	"math"
)

// These limits and defaults are those of OpenAI's API.
const (
	defaultMaxTokens = 16
	maxBestOf        = 20
	maxLogprobs      = 5
)

// An answer holds each prompt n times with echo, so it could be far larger than its request.
const maxEchoedTokens = 1 << 18

type completionRequest struct {
	drawing
	prompts []input // with their ids

	choices, candidates int // for each prompt
	echo, logprobs      bool
}

func (c *catalog) readCompletionRequest(ctx context.Context, p *parameters) (job, error) {
	model := choose(p, c.decoders, "completion")
	if model == nil {
		return nil, p.fault
	}
	r := &completionRequest{drawing: readDrawing(p, model), prompts: []input{{}}}
	if !p.isNull("prompt") { // which stands for the start of a new text
		r.prompts = p.inputs("prompt", nil)
	}
	r.sampling.MaxTokens = optional(p, "max_tokens", defaultMaxTokens, "an integer, at least 0", between(0, math.MaxInt))
	r.readChoices(p)
	p.neutral("suffix", "")
	if err := p.finish(); err != nil {
		return nil, err
	}
	return r, r.tokenize(ctx)
}

func (r *completionRequest) readChoices(p *parameters) {
	r.echo = p.flag("echo", false)
	r.choices = readChoiceCount(p)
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
