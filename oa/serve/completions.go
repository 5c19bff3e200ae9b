package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"sync"
	"time"
)

// completion is a whole answer, or one event of a stream, with choices of a route's own type.
type completion[C any] struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	Model   string `json:"model"`
	Choices []C    `json:"choices"`
	Usage   *usage `json:"usage"`
}

type usage struct {
	Prompt            int            `json:"prompt_tokens"`
	Completion        int            `json:"completion_tokens"`
	Total             int            `json:"total_tokens"`
	PromptDetails     map[string]int `json:"prompt_tokens_details,omitempty"`
	CompletionDetails map[string]int `json:"completion_tokens_details,omitempty"`
}

func newCompletion[C any](idPrefix, object string, model *decoder) completion[C] {
	return completion[C]{ID: idPrefix + rand.Text(), Object: object, Created: time.Now().Unix(), Model: model.name, Choices: []C{}}
}

func (c completion[C]) sendPiece(x *exchange, piece C) error {
	c.Choices = []C{piece}
	return x.sendEvent("", c)
}

// finish sends the whole answer, or the end of its stream.
func (c completion[C]) finish(x *exchange, d *drawing, used usage) error {
	used.Total, c.Usage = used.Prompt+used.Completion, &used
	if !d.stream {
		return x.sendJSON(http.StatusOK, c)
	}
	if d.streamUsage {
		if err := x.sendEvent("", c); err != nil {
			return err
		}
	}
	x.endStream()
	return nil
}

type choice struct {
	Index        int       `json:"index"`
	Text         string    `json:"text"`
	Logprobs     *logprobs `json:"logprobs"`
	FinishReason *string   `json:"finish_reason"`
}

func (r *completionRequest) answer(x *exchange) error {
	answer := newCompletion[choice]("cmpl-", "text_completion", r.model)
	x.padded = r.padded
	all, err := r.continuations(x, func(piece choice) error { return answer.sendPiece(x, piece) })
	if err != nil {
		return err
	}
	var used usage
	for candidates := range slices.Chunk(all, r.candidates) {
		if r.candidates > r.choices {
			slices.SortStableFunc(candidates, func(a, b *continuation) int { return cmp.Compare(b.meanLogProb(), a.meanLogProb()) })
		}
		used.Prompt += promptTokens(candidates[0].prompt)
		for place, c := range candidates {
			if used.Completion += c.drawn; place < r.choices && !r.stream {
				answer.Choices = append(answer.Choices, c.take(len(answer.Choices)))
			}
		}
	}
	return answer.finish(x, &r.drawing, used)
}

// promptTokens counts the begin token, which an empty prompt stands for.
func promptTokens(ids []int32) int { return max(len(ids), 1) }

// continuations draws the candidates of each prompt in turn. In a stream, send gets them as they grow.
func (r *completionRequest) continuations(x *exchange, send func(choice) error) ([]*continuation, error) {
	shared, echoes := make([]*sharedPrompt, len(r.prompts)), make([]func() ([]placedScore, error), len(r.prompts))
	for i, prompt := range r.prompts {
		shared[i] = newSharedPrompt(promptTokens(prompt.ids), x.arrived)
		echoes[i] = sync.OnceValues(func() ([]placedScore, error) { return r.echoedScores(x.request.Context(), prompt.ids) })
	}
	all := make([]*continuation, len(r.prompts)*r.candidates)
	return all, drawAll(x.request.Context(), r.model, len(all), func(ctx context.Context, i int, emit func(choice)) error {
		prompt := i / r.candidates
		echoed, err := echoes[prompt]()
		if err != nil {
			return err
		}
		all[i] = newContinuation(r, r.prompts[prompt], echoed)
		return all[i].draw(ctx, shared[prompt], i%r.candidates, func() {
			if r.stream {
				emit(all[i].take(i))
			}
		})
	}, send)
}
