package models

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/chat"
	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
)

// ErrPromptTooLong is the error of a conversation that outgrew [Decoder.ContextLength]. It matches [oa.ErrArgument].
var ErrPromptTooLong = fmt.Errorf("%w: the conversation is too long", oa.ErrArgument)

const (
	maxMessages  = 1 << 16
	maxStops     = 64
	maxStopBytes = 1 << 10
)

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %w", oa.ErrArgument, fmt.Errorf(format, args...))
}

func (m *Decoder) prepareChat(ctx context.Context, messages []Message, o ChatOptions) (*ChatPrompt, error) {
	if err := cmp.Or(checkCall(ctx, m.loaded()), o.GenerateOptions.check(), o.check(messages)); err != nil {
		return nil, err
	}
	template := m.templates.usual
	if len(o.Tools) > 0 {
		template = m.templates.withTools
	}
	dialect, err := template()
	if err != nil {
		return nil, err
	}
	conversation, err := o.conversation(messages, dialect)
	if err != nil {
		return nil, err
	}
	demands, schemas, err := o.demands(ctx)
	if err != nil {
		return nil, err
	}
	text, err := dialect.Render(ctx, conversation)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), templateError(err))
	}
	p := &ChatPrompt{model: m, text: text.String, shape: dialect.Shape(text, demands), options: o.GenerateOptions}
	if p.ids, err = m.encodeChat(dialect, text); err != nil {
		return nil, err
	}
	if rule := p.shape.Rule(); rule != nil {
		p.options.Format = formatOf(rule, p.shape.Key()+schemas)
	}
	_, err = m.newSampler(p.options, len(p.ids)) // for its refusals
	return p, err
}

func (m *Decoder) encodeChat(d *chat.Dialect, text jinja.Text) ([]int32, error) {
	limit := m.ContextLength()
	if len(text.String) > mostCountedBytes {
		const framing = 16 // more than any tokenizer puts around a text
		if _, fits := m.tokenizer.EncodeWithin(text.String, limit+framing); !fits {
			return nil, fmt.Errorf("%w: the model reads %d tokens", ErrPromptTooLong, limit)
		}
	}
	ids := d.Encode(text)
	if len(ids) > limit {
		return nil, fmt.Errorf("%w: it has %d tokens, and the model reads %d", ErrPromptTooLong, len(ids), limit)
	}
	return ids, m.checkPrompt(ids)
}

func (o ChatOptions) check(messages []Message) error {
	size := 0
	for _, message := range messages {
		size += len(message.Content) + len(message.Reasoning) + len(message.Name) + len(message.ToolCallID)
		for _, call := range message.ToolCalls {
			size += len(call.ID) + len(call.Name) + len(call.Arguments)
		}
	}
	switch {
	case len(messages) == 0:
		return refuse("there is no message")
	case len(messages) > maxMessages || size > jinja.MaxTextBytes:
		return fmt.Errorf("%w: it may have %d messages and %d bytes", ErrPromptTooLong, maxMessages, jinja.MaxTextBytes)
	case len(o.Stop) > maxStops || slices.ContainsFunc(o.Stop, func(s string) bool { return s == "" || len(s) > maxStopBytes || !utf8.ValidString(s) }):
		return refuse("Stop may have %d strings, each of 1 to %d bytes of UTF-8", maxStops, maxStopBytes)
	case o.Format != nil && len(o.Stop) > 0:
		return refuse("a stop string could cut an answer short of its Format")
	case o.Format != nil && o.Format.rule == nil:
		return refuse("the Format was never made")
	case o.IgnoreEnd && len(o.Tools) > 0:
		return refuse("a reply with Tools ends, so IgnoreEnd cannot apply")
	case !o.Continue:
	case messages[len(messages)-1].Role != RoleAssistant || len(messages[len(messages)-1].ToolCalls) > 0:
		return refuse("Continue needs a last message that is the assistant's, without tool calls")
	case o.Format != nil || o.ToolChoice == ToolsRequired:
		return refuse("an answer that is continued can have no Format, and cannot require a tool")
	}
	return o.checkTools()
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func (o ChatOptions) conversation(messages []Message, d *chat.Dialect) (c chat.Conversation, err error) {
	c = chat.Conversation{Turns: make([]chat.Turn, len(messages)), Uncalled: o.ToolChoice == ToolsNone, Continue: o.Continue}
	for i, message := range messages {
		if c.Turns[i], err = message.turn(); err != nil {
			return c, fmt.Errorf("message %d: %w", i, err)
		}
	}
	if c.Tools, err = describeTools(o.Tools); err != nil {
		return c, err
	}
	c.Variables = map[string]jinja.Value{}
	for _, name := range slices.Sorted(maps.Keys(o.Variables)) {
		if name == "messages" || name == "tools" || name == "add_generation_prompt" {
			return c, refuse("the variable %s comes from the conversation, and cannot be set", name)
		} else if !d.Reads(name) {
			return c, refuse("the chat template does not read the variable %.60q", name)
		}
		text, err := json.Marshal(o.Variables[name])
		if err == nil {
			c.Variables[name], err = jinja.FromJSON(text)
		}
		if err != nil {
			return c, refuse("the variable %s: %w", name, err)
		}
	}
	return c, nil
}

func (m Message) turn() (chat.Turn, error) {
	turn := chat.Turn{
		Role: string(m.Role), Content: jinja.Quote(validText(m.Content)),
		Name: validText(m.Name), Reasoning: validText(m.Reasoning), CallID: validText(m.ToolCallID),
	}
	switch {
	case !slices.Contains([]Role{RoleSystem, RoleDeveloper, RoleUser, RoleAssistant, RoleTool}, m.Role):
		return turn, refuse("the role must be system, developer, user, assistant or tool, got %.40q", m.Role)
	case m.Role != RoleAssistant && (m.Reasoning != "" || len(m.ToolCalls) > 0):
		return turn, refuse("only the assistant has reasoning or tool calls")
	case m.Role != RoleTool && m.ToolCallID != "":
		return turn, refuse("only a tool's message has the id of a call")
	}
	for i, call := range m.ToolCalls {
		text := cmp.Or(strings.TrimSpace(validText(call.Arguments)), "{}")
		arguments, err := jinja.FromJSON([]byte(text))
		if err != nil {
			return turn, refuse("the arguments of call %d: %w", i, err)
		} else if text[0] != '{' || call.Name == "" {
			return turn, refuse("call %d needs a name, and arguments that are a JSON object", i)
		}
		turn.Calls = append(turn.Calls, chat.Call{ID: validText(call.ID), Name: validText(call.Name), JSON: text, Arguments: arguments})
	}
	return turn, nil
}
