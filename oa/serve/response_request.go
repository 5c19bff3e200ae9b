package serve

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sort"

	"github.com/scoria-ml/scoria/oa/models"
)

const stateless = "this server stores nothing, so send the whole conversation as input"

func storedResponse(x *exchange) error {
	return refuse(http.StatusNotFound, "unknown_url", "there is no route %.100q: %s", x.request.URL.Path, stateless)
}

type responseRequest struct {
	conversation
	settings map[string]any // which a response repeats
}

// The settings that a response repeats, each with its default.
var repeatedSettings = map[string]string{
	"instructions": "null", "max_output_tokens": "null", "metadata": "{}", "parallel_tool_calls": "true", "temperature": "1",
	"text": `{"format":{"type":"text"}}`, "tool_choice": `"auto"`, "tools": "[]", "top_logprobs": "0", "top_p": "1",
	"reasoning": "null", "truncation": `"disabled"`, "user": "null",
}

func (c *catalog) readResponseRequest(ctx context.Context, p *parameters) (job, error) {
	model := choose(p, c.decoders, "chat")
	if model == nil {
		return nil, p.fault
	}
	r := &responseRequest{settings: map[string]any{}}
	for name, absent := range repeatedSettings {
		if r.settings[name] = json.RawMessage(absent); p.has(name) {
			r.settings[name] = p.fields[name]
		}
	}
	for _, name := range []string{"previous_response_id", "conversation"} {
		if p.take(name) != nil {
			p.unsupported(name, " is not supported: %s", stateless)
		}
	}
	r.conversation = readConversation(p, model)
	r.readInput(p)
	r.readMaxTokens(p, "max_output_tokens")
	r.readTools(p, flat)
	p.object("reasoning", func(p *parameters) {
		r.readEffort(p, "effort")
		p.neutral("context", "auto")
		p.ignore("summary", "generate_summary") // the reasoning is returned whole
	})
	p.object("text", func(p *parameters) {
		p.object("format", func(p *parameters) { r.readFormat(p, flat) })
		p.neutral("verbosity", "medium")
	})
	// All else that can be included is part of an item that this server never makes.
	included := optional[[]string](p, "include", nil, "a list of strings", nil)
	r.options.Scores = slices.Contains(included, "message.output_text.logprobs") || r.options.Alternatives > 0
	truncate := p.word("truncation", "", "auto", "disabled") == "auto"
	p.neutral("background", false)
	p.ignore("max_tool_calls", "client_metadata") // the first counts only built-in tools
	if err := p.finish(); err != nil {
		return nil, err
	}
	if truncate {
		r.dropOldTurns(ctx)
	}
	return r, r.prepare(ctx, "input")
}

func (r *responseRequest) readInput(p *parameters) {
	if instructions := p.text("instructions"); instructions != "" {
		r.messages = []models.Message{{Role: models.RoleSystem, Content: instructions}}
	}
	if p.require("input"); isList(p.fields["input"]) {
		p.objects("input", maxMessages, r.readItem)
	} else {
		r.messages = append(r.messages, models.Message{Role: models.RoleUser, Content: optional(p, "input", "", "a string or a list of items", nil)})
	}
	if len(r.messages) == 0 {
		p.reject("input", " must not be empty")
	}
}

// dropOldTurns drops the fewest turns that make the prompt fit, with max_output_tokens after it. A turn starts with a
// user's message. What precedes the first, and the last turn, always stay.
func (r *responseRequest) dropOldTurns(ctx context.Context) {
	var turns []int
	for i, message := range r.messages {
		if message.Role == models.RoleUser {
			turns = append(turns, i)
		}
	}
	if len(turns) < 2 {
		return
	}
	from := func(turn int) []models.Message { return slices.Concat(r.messages[:turns[0]], r.messages[turns[turn]:]) }
	fits := func(turn int) bool {
		prompt, err := r.model.PrepareChat(ctx, from(turn), r.options)
		if err != nil { // any other fault is reported for the messages that are chosen
			return !errors.Is(err, models.ErrPromptTooLong)
		}
		return r.options.MaxTokens <= r.model.ContextLength()-len(prompt.IDs())
	}
	if !fits(0) {
		r.messages = from(sort.Search(len(turns)-1, fits))
	}
}
