package chat

import "strings"

// style is how a family of models writes calls: an opener, the list's start, then for each call a head, its arguments
// and the tail, with separators between, and at last the list's end. Markers in these stand for their control tokens.
type style struct {
	openers            []string
	listStart, listEnd string
	heads              []string // with NAME for the tool's
	tail, separator    string   // without a separator there is one call
	bare               bool     // the opener may be left out
	channels           bool     // OpenAI's harmony: each part of a reply is a message with a header
	ends               []string
}

const jsonHead = `{"name": "NAME", "arguments":`

var (
	hermes = &style{openers: []string{"<tool_call>"}, heads: []string{jsonHead}, tail: "}\n</tool_call>", separator: "\n<tool_call>"}
	// For a model that was taught no style that is known here.
	generic = &style{openers: hermes.openers, heads: hermes.heads, tail: hermes.tail, separator: hermes.separator, bare: true}
	granite = &style{
		openers: []string{"<|tool_call|>", "<tool_call>"}, listStart: "[", listEnd: "]",
		heads: []string{jsonHead}, tail: "}", separator: ",", bare: true,
	}
	llama = &style{
		openers: []string{"<|python_tag|>"}, tail: "}", bare: true, ends: []string{"<|eom_id|>"},
		heads: []string{`{"name": "NAME", "parameters":`, `{"type": "function", "name": "NAME", "parameters":`},
	}
	mistralList  = &style{openers: []string{"[TOOL_CALLS]"}, listStart: "[", listEnd: "]", heads: []string{jsonHead}, tail: "}", separator: ","}
	mistralNamed = &style{openers: []string{"[TOOL_CALLS]"}, heads: []string{"NAME[ARGS]"}, separator: "[TOOL_CALLS]"}
	harmony      = &style{channels: true, ends: []string{"<|return|>", "<|call|>"}, heads: []string{
		"<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>",
		" to=functions.NAME<|channel|>commentary json<|message|>",
	}}
)

func named(head, name string) string { return strings.Replace(head, "NAME", name, 1) }

// findStyle looks at how a template wrote a call of the named tool. It returns nil for a template that does not
// describe tools, or whose calls could not be read.
func findStyle(source, rendered, name string, shows abilities) *style {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	wrote := func(text string) bool { return strings.Contains(squeeze(rendered), squeeze(named(text, name))) }
	switch {
	case strings.Contains(source, "<|channel|>") && strings.Contains(source, "<|message|>"):
		return harmony
	case !shows.tools:
		return nil
	case wrote("<tool_call>" + jsonHead):
		return hermes
	case wrote("[TOOL_CALLS][" + jsonHead):
		return mistralList
	case wrote("[TOOL_CALLS]NAME"):
		return mistralNamed
	case wrote(llama.heads[0]):
		return llama
	case wrote("<|tool_call|>[" + jsonHead), !shows.calls && strings.Contains(source, "<|tool_call|>"):
		return granite
	case !shows.calls, wrote("<tool_call>"), wrote(jsonHead):
		return generic
	}
	return nil
}

// thought is how a model encloses its reasoning.
type thought struct{ open, close string }

var thoughts = []thought{{"<think>", "</think>"}, {"[THINK]", "[/THINK]"}}
