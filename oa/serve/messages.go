package serve

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa/models"
)

// cacheHints are how clients ask other servers to keep a prefix. Here every prefix is kept.
var cacheHints = []string{"cache_control", "prompt_cache_breakpoint"}

// content takes a parameter that is a string, or a list of parts whose texts are joined.
func (p *parameters) content(name string) string {
	if !isList(p.fields[name]) {
		return optional(p, name, "", "a string or a list of parts", nil)
	}
	var text strings.Builder
	p.objects(name, maxParts, func(p *parameters) {
		switch kind := p.requiredText("type"); kind {
		case "text", "input_text", "output_text", "reasoning_text", "summary_text":
			text.WriteString(p.requiredText("text"))
		case "refusal":
			text.WriteString(p.requiredText("refusal"))
		default:
			p.unsupported("type", " %.40q is not supported: the model reads only text", kind)
		}
		p.ignore(cacheHints...)
		p.ignore("annotations", "logprobs", "parsed") // of an answer that is sent back
	})
	return text.String()
}

// readMessage takes a message of /v1/chat/completions.
func readMessage(p *parameters) models.Message {
	p.require("role")
	m := models.Message{Role: models.Role(p.word("role", "", "system", "developer", "user", "assistant", "tool")), Name: p.text("name")}
	if m.Role != models.RoleAssistant {
		p.require("content")
	}
	m.Content = p.content("content")
	switch m.Role {
	case models.RoleTool:
		m.ToolCallID = p.text("tool_call_id")
	case models.RoleAssistant:
		m.Content += p.text("refusal")
		m.Reasoning = cmp.Or(p.text("reasoning_content"), p.text("reasoning"))
		p.objects("tool_calls", maxTools, func(p *parameters) {
			id := p.text("id")
			nested.function(p, func(p *parameters) { m.ToolCalls = append(m.ToolCalls, readCall(p, id)) })
			p.ignore("index")
		})
		p.ignore("annotations", "parsed", "provider_specific_fields") // which clients add to an answer, and send back
	}
	p.ignore(cacheHints...)
	p.ignore("id")
	// Some clients have one type for all roles, and send its unused fields empty.
	maps.DeleteFunc(p.fields, func(_ string, raw json.RawMessage) bool {
		return slices.Contains([]string{`""`, "[]", "{}"}, string(raw))
	})
	return m
}

func readCall(p *parameters, id string) models.ToolCall {
	call := models.ToolCall{ID: id, Name: p.requiredText("name")}
	if isObject(p.fields["arguments"]) { // as transformers and Ollama have them
		call.Arguments = string(p.take("arguments"))
	} else {
		call.Arguments = p.text("arguments")
	}
	p.ignore("parsed_arguments")
	return call
}

// readItem takes an item of the input of /v1/responses. The reasoning, message and calls of one turn are separate items
// there, and become one message.
func (c *conversation) readItem(p *parameters) {
	switch kind := cmp.Or(p.text("type"), "message"); kind {
	case "message":
		p.require("role")
		p.require("content")
		role, content := models.Role(p.word("role", "", "system", "developer", "user", "assistant")), p.content("content")
		if role == models.RoleAssistant {
			c.turn(func(m *models.Message) bool { return m.Content == "" }).Content = content
		} else {
			c.messages = append(c.messages, models.Message{Role: role, Content: content})
		}
	case "reasoning":
		reasoning := cmp.Or(p.content("content"), p.content("summary"))
		if p.text("encrypted_content") != "" && reasoning == "" {
			p.unsupported("encrypted_content", " is another server's, and cannot be read here")
		}
		if reasoning != "" {
			c.turn(func(*models.Message) bool { return false }).Reasoning = reasoning
		}
	case "function_call":
		turn := c.turn(func(*models.Message) bool { return true })
		turn.ToolCalls = append(turn.ToolCalls, readCall(p, p.requiredText("call_id")))
	case "function_call_output":
		p.require("output")
		c.messages = append(c.messages, models.Message{
			Role: models.RoleTool, ToolCallID: p.requiredText("call_id"), Name: p.text("name"), Content: p.content("output"),
		})
	case "item_reference":
		p.unsupported("type", " %q is not supported: %s", kind, stateless)
	default:
		p.unsupported("type", " %.40q is not supported: an item is a message, reasoning, function_call or function_call_output", kind)
	}
	p.ignore("id", "status", "phase")
}

// turn returns the last message if that is the assistant's and has room, and otherwise starts a new one.
func (c *conversation) turn(hasRoom func(*models.Message) bool) *models.Message {
	if last := len(c.messages) - 1; last < 0 || c.messages[last].Role != models.RoleAssistant || !hasRoom(&c.messages[last]) {
		c.messages = append(c.messages, models.Message{Role: models.RoleAssistant})
	}
	return &c.messages[len(c.messages)-1]
}
