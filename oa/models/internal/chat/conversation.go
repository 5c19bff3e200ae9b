package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode"

	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

const system, developer, user, assistant, tool = "system", "developer", "user", "assistant", "tool"

// Conversation is what a template is given. Its strings are valid UTF-8.
type Conversation struct {
	Turns     []Turn
	Tools     []Tool
	Uncalled  bool // no tool may be called
	Variables map[string]jinja.Value
	Continue  bool      // the last turn is left open
	Now       time.Time // zero is the clock's
}

// Turn is a message. Its role counts as the template's own text, so it must be one of the five.
type Turn struct {
	Role                    string
	Content                 jinja.Text
	Name, Reasoning, CallID string
	Calls                   []Call
	Unlearned               bool // it gives no lesson
}

// Call is one that the assistant made earlier.
type Call struct {
	ID, Name, JSON string
	Arguments      jinja.Value
}

// Tool describes a function. Its parameters may be nil.
type Tool struct {
	Name, Description string
	Parameters        jinja.Value
}

// Render writes the prompt.
func (d *Dialect) Render(ctx context.Context, c Conversation) (jinja.Text, error) {
	c, err := d.adapt(ctx, c)
	if err != nil {
		return jinja.Text{}, err
	}
	if !c.Continue {
		return d.render(ctx, c, true)
	}
	// The space shows whether the template trims the turn.
	const tag = "THE_TURN_GOES_ON_HERE"
	last := &c.Turns[len(c.Turns)-1]
	last.Content = jinja.Join(last.Content, jinja.Own(tag+" "))
	text, err := d.render(ctx, c, false)
	end := strings.LastIndex(text.String, tag)
	switch {
	case err != nil:
		return text, err
	case end < 0:
		return text, errors.New("it leaves out the message that is to be continued")
	case !strings.HasPrefix(text.String[end:], tag+" "):
		end = len(strings.TrimRightFunc(text.String[:end], unicode.IsSpace))
	}
	return text.Slice(0, end), nil
}

// Encode returns the ids of a prompt.
func (d *Dialect) Encode(prompt jinja.Text) []int32 {
	quoted := make([]tokenizer.Span, len(prompt.Quoted))
	for i, span := range prompt.Quoted {
		quoted[i] = tokenizer.Span{Start: span[0], End: span[1]}
	}
	return d.encoder.Encode(prompt.String, quoted)
}

func (d *Dialect) render(ctx context.Context, c Conversation, askForReply bool) (jinja.Text, error) {
	messages := make(jinja.List, len(c.Turns))
	for i, turn := range c.Turns {
		messages[i] = turn.value()
	}
	variables := map[string]jinja.Value{"messages": messages, "tools": toolValues(c.Tools, false), "documents": nil, "add_generation_prompt": askForReply}
	for key, spelling := range d.tokenizer.NamedTokens() {
		variables[key] = jinja.Own(spelling)
	}
	maps.Copy(variables, c.Variables)
	text, err := d.Template.Render(ctx, variables, cmp.Or(c.Now, time.Now()))
	if err != nil && len(c.Tools) > 0 && !errors.Is(err, jinja.ErrLimit) { // some cannot do without what OpenAI leaves optional
		variables["tools"] = toolValues(c.Tools, true)
		text, err = d.Template.Render(ctx, variables, cmp.Or(c.Now, time.Now()))
	}
	if refusal, ok := errors.AsType[jinja.Refusal](err); ok {
		err = fmt.Errorf("it refuses the conversation: %w", refusal)
	}
	return text, err
}

// value has the keys that transformers documents. Templates test whether one is present, so none is empty.
func (t Turn) value() *jinja.Dict {
	message := new(jinja.Dict).With("role", jinja.Own(t.Role)).With("content", t.Content)
	for _, field := range [][2]string{{"name", t.Name}, {"tool_call_id", t.CallID}, {"reasoning_content", t.Reasoning}, {"thinking", t.Reasoning}} {
		if field[1] != "" {
			message.With(field[0], jinja.Quote(field[1]))
		}
	}
	var calls jinja.List
	for _, call := range t.Calls {
		function := new(jinja.Dict).With("name", jinja.Quote(call.Name)).With("arguments", call.Arguments)
		calls = append(calls, new(jinja.Dict).With("id", jinja.Quote(call.ID)).With("type", jinja.Own("function")).With("function", function))
	}
	if calls != nil {
		message.With("tool_calls", calls)
	}
	return message
}

func toolValues(tools []Tool, complete bool) jinja.Value {
	if len(tools) == 0 {
		return nil
	}
	values := make(jinja.List, len(tools))
	for i, t := range tools {
		function := new(jinja.Dict).With("name", jinja.Quote(t.Name))
		if t.Description != "" || complete {
			function.With("description", jinja.Quote(t.Description))
		}
		if t.Parameters != nil {
			function.With("parameters", t.Parameters)
		} else if complete {
			function.With("parameters", new(jinja.Dict).With("type", jinja.Own("object")).With("properties", &jinja.Dict{}))
		}
		values[i] = new(jinja.Dict).With("type", jinja.Own("function")).With("function", function)
	}
	return values
}
