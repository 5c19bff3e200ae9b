package serve

import (
	"context"
	"crypto/rand"
	"net/http"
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
}

type choice struct {
	Index        int     `json:"index"`
	Text         string  `json:"text"`
	Logprobs     any     `json:"logprobs"`
	FinishReason *string `json:"finish_reason"`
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
	emit := answer.gather
	if r.stream {
		emit = func(piece choice) error {
			event := answer
			event.Choices = []choice{piece}
			return x.sendEvent(event)
		}
	}
	var used usage
	for i, prompt := range r.prompts {
		drawn, err := r.complete(x.request.Context(), i, emit)
		if err != nil {
			return err
		}
		used.Prompt += max(len(prompt), 1) // an empty prompt stands for the begin token
		used.Completion += drawn
	}
	used.Total, answer.Usage = used.Prompt+used.Completion, &used
	if !r.stream {
		return x.sendJSON(http.StatusOK, answer)
	}
	if r.streamUsage {
		if err := x.sendEvent(answer); err != nil {
			return err
		}
	}
	x.endStream()
	return nil
}

// gather joins the pieces of each choice.
func (c *completion) gather(piece choice) error {
	if piece.Index == len(c.Choices) {
		c.Choices = append(c.Choices, choice{})
	}
	piece.Text = c.Choices[piece.Index].Text + piece.Text
	c.Choices[piece.Index] = piece
	return nil
}

// complete emits the continuation of one prompt in pieces, of which the last has the reason for its end.
func (r *completionRequest) complete(ctx context.Context, index int, emit func(choice) error) (drawn int, err error) {
	if r.sampling.MaxTokens == 0 { // which the library takes for no limit
		return 0, emit(choice{Index: index, FinishReason: new("length")})
	}
	if err := r.model.running.enter(ctx); err != nil {
		return 0, err
	}
	defer r.model.running.leave()
	r.model.read.Add(float64(max(len(r.prompts[index]), 1)))
	stopper := stopper{stops: r.stops}
	for token, err := range r.model.GenerateFromIDs(ctx, r.prompts[index], r.sampling) {
		if err != nil {
			return drawn, err
		}
		drawn++
		r.model.drawn.Inc()
		text, stopped := stopper.next(token.Text, token.Stop != "")
		piece := choice{Index: index, Text: text}
		switch {
		case stopped || token.Stop == models.StopEnd:
			piece.FinishReason = new("stop")
		case token.Stop != "":
			piece.FinishReason = new("length")
		case text == "":
			continue
		}
		if err := emit(piece); err != nil || stopped {
			return drawn, err
		}
	}
	return drawn, nil
}
