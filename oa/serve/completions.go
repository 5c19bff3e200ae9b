package serve

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/scoria-ml/scoria/oa/models"
)

type decoder struct {
	*models.Decoder
	name        string
	running     gate
	read, drawn prometheus.Counter
}

func newDecoder(name string, model *models.Decoder, generations int, m *metrics) *decoder {
	return &decoder{
		Decoder: model, name: name, running: make(gate, generations),
		read: m.tokens.WithLabelValues(name, "input"), drawn: m.tokens.WithLabelValues(name, "output"),
	}
}

// completion is a whole answer, or one event of a stream.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage"`
	// Obfuscation pads an event, so that its size tells little of its text.
	Obfuscation *string `json:"obfuscation,omitempty"`
}

type choice struct {
	Index        int       `json:"index"`
	Text         string    `json:"text"`
	Logprobs     *logprobs `json:"logprobs"`
	FinishReason *string   `json:"finish_reason"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
}

func (r *completionRequest) answer(x *exchange) error {
	answer := completion{
		ID: "cmpl-" + rand.Text(), Object: "text_completion", Created: time.Now().Unix(), Model: r.model.name, Choices: []choice{},
	}
	var used usage
	for i, prompt := range r.prompts {
		candidates, err := r.continuations(x, answer, i)
		if err != nil {
			return err
		}
		used.Prompt += max(len(prompt.ids), 1) // an empty prompt stands for the begin token
		for place, c := range candidates {
			if used.Completion += c.drawn; place < r.choices && !r.stream {
				answer.Choices = append(answer.Choices, c.take(i*r.choices+place))
			}
		}
	}
	used.Total, answer.Usage = used.Prompt+used.Completion, &used
	if !r.stream {
		return x.sendJSON(http.StatusOK, answer)
	}
	if r.streamOptions["include_usage"] {
		if err := r.sendEvent(x, answer); err != nil {
			return err
		}
	}
	x.endStream()
	return nil
}

// continuations draws the candidates for a prompt, and streams them as they grow. If there are more than the request
// wants, the likeliest come first.
func (r *completionRequest) continuations(x *exchange, event completion, prompt int) ([]*continuation, error) {
	ctx := x.request.Context()
	if r.sampling.MaxTokens > 0 || r.echo && r.logprobs {
		if err := r.model.running.enter(ctx); err != nil {
			return nil, err
		}
		defer r.model.running.leave()
	}
	echoed, err := r.echoedScores(ctx, r.prompts[prompt].ids)
	if err != nil {
		return nil, err
	}
	candidates := make([]*continuation, r.candidates)
	for i := range candidates {
		c := newContinuation(r, r.prompts[prompt], echoed)
		candidates[i] = c
		if err := c.draw(ctx, r.seedFor(i), func() error {
			if !r.stream {
				return nil
			}
			event.Choices = []choice{c.take(prompt*r.choices + i)}
			return r.sendEvent(x, event)
		}); err != nil {
			return nil, err
		}
	}
	if r.candidates > r.choices {
		slices.SortStableFunc(candidates, func(a, b *continuation) int { return cmp.Compare(b.meanLogProb(), a.meanLogProb()) })
	}
	return candidates, nil
}

// An obfuscated event's size is a multiple of this.
const paddedBytes = 128

func (r *completionRequest) sendEvent(x *exchange, event completion) error {
	if r.streamOptions["include_obfuscation"] {
		event.Obfuscation = new("")
		bare, err := json.Marshal(event)
		if err != nil {
			return err
		}
		padding := ""
		for len(padding) < paddedBytes {
			padding += rand.Text()
		}
		*event.Obfuscation = padding[:paddedBytes-len(bare)%paddedBytes]
	}
	return x.sendEvent(event)
}
