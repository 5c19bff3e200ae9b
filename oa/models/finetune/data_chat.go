package finetune

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/models/internal/chat"
	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
)

var roles = []models.Role{models.RoleSystem, models.RoleDeveloper, models.RoleUser, models.RoleAssistant, models.RoleTool}

func (o *object) conversation() *chat.Conversation {
	c, teaches := &chat.Conversation{Variables: map[string]jinja.Value{}}, false
	o.each("messages", "message", func(message *object) {
		turn := message.turn()
		teaches = teaches || turn.Role == string(models.RoleAssistant) && !turn.Unlearned && len(c.Turns) > 0
		c.Turns = append(c.Turns, turn)
	})
	if !teaches {
		o.fail("it has no reply by the assistant, so there is nothing to learn from it")
	}
	if o.has("functions") {
		o.fail(`"functions" is the older form of "tools": write that`)
	}
	o.each("tools", "tool", func(tool *object) {
		tool.unwrapFunction()
		c.Tools = append(c.Tools, chat.Tool{Name: tool.name(), Description: tool.text("description"), Parameters: tool.value("parameters")})
	})
	var variables map[string]json.RawMessage
	o.read("chat_template_kwargs", "an object", &variables)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value, err := jinja.FromJSON(variables[name])
		if c.Variables[name] = value; err != nil {
			o.fail("the variable %.60q: %w", name, err)
		} else if name == "messages" || name == "tools" || name == "add_generation_prompt" {
			o.fail("the variable %s comes from the conversation, and cannot be set", name)
		}
	}
	return c
}

func (o *object) turn() chat.Turn {
	t := chat.Turn{
		Role: o.text("role"), Content: jinja.Quote(o.content()), Name: o.text("name"), CallID: o.text("tool_call_id"),
		Reasoning: cmp.Or(o.text("reasoning_content"), o.text("reasoning"), o.text("thinking")),
	}
	o.each("tool_calls", "call", func(call *object) { t.Calls = append(t.Calls, call.call()) })
	weight := 1.0
	o.read("weight", "0 or 1", &weight)
	t.Unlearned = weight == 0
	switch isAssistant := t.Role == string(models.RoleAssistant); {
	case !slices.Contains(roles, models.Role(t.Role)):
		o.fail(`"role" must be system, developer, user, assistant or tool, got %.40q`, t.Role)
	case o.has("function_call"):
		o.fail(`"function_call" is the older form of "tool_calls": write that`)
	case !isAssistant && (t.Reasoning != "" || len(t.Calls) > 0):
		o.fail("only the assistant has reasoning or tool calls")
	case len(t.Calls) == 0 && !o.has("content"):
		o.fail(`it has no "content"`)
	case len(t.Calls) == 0 && isAssistant && isBlank(t.Content.String) && !t.Unlearned:
		o.fail("the assistant's content is empty")
	case weight != 0 && weight != 1:
		o.fail(`"weight" must be 0 or 1`)
	}
	return t
}

func (o *object) content() string {
	if !o.has("content") || o.values["content"][0] != '[' {
		return o.text("content")
	}
	var whole strings.Builder
	o.each("content", "part", func(part *object) {
		if kind := part.text("type"); kind != "text" || !part.has("text") {
			part.fail(`only a part of the type "text", with a "text", can be read, got %.40q`, kind)
		}
		whole.WriteString(part.text("text"))
	})
	return whole.String()
}

func (o *object) call() chat.Call {
	id := o.text("id")
	o.unwrapFunction()
	call := chat.Call{ID: id, Name: o.name(), JSON: cmp.Or(string(o.nested("arguments")), "{}")}
	var err error
	if call.Arguments, err = jinja.FromJSON([]byte(call.JSON)); err != nil || call.JSON[0] != '{' {
		o.fail(`"arguments" must be a JSON object, or a string that holds one`)
	}
	return call
}

// unwrapFunction turns to the object that OpenAI's form has around a tool or a call.
func (o *object) unwrapFunction() {
	if o.has("function") {
		inner := objectOf(o.values["function"])
		o.values, o.err = inner.values, cmp.Or(o.err, inner.err)
	}
}

func (o *object) name() string {
	name := o.text("name")
	if name == "" {
		o.fail(`it has no "name"`)
	}
	return name
}

// value returns nil for an absent key.
func (o *object) value(key string) jinja.Value {
	if !o.has(key) {
		return nil
	}
	value, err := jinja.FromJSON(o.nested(key))
	if err != nil {
		o.fail("%q: %w", key, err)
	}
	return value
}
