package chat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
)

// Demands are what a caller asks of a reply.
type Demands struct {
	Callable []Callable
	Required bool          // a call is
	OneCall  bool          // at most
	Uncalled bool          // the model has read of tools, and may call none
	Answer   *grammar.Rule // nil for any text
	Continue bool          // the prompt ends within the answer
	Stop     []string
}

// Callable is a tool that a reply may call.
type Callable struct {
	Name      string
	Arguments *grammar.Rule
}

// Shape is what the replies to one prompt may look like. It is safe for concurrent use.
type Shape struct {
	*Dialect
	Demands
	start state
}

// Shape sees from the prompt's end whether the reasoning is yet to come, has begun or is over.
func (d *Dialect) Shape(prompt jinja.Text, demands Demands) *Shape {
	s := &Shape{d, demands, inAnswer}
	if n := len(prompt.Quoted); n > 0 {
		prompt = prompt.Slice(prompt.Quoted[n-1][1], len(prompt.String))
	}
	switch end := strings.TrimSpace(prompt.String); {
	case demands.Continue:
	case d.style.channels:
		s.start = inHeader
	case d.thought == nil || strings.HasSuffix(end, d.thought.close):
	case strings.HasSuffix(end, d.thought.open):
		s.start = inReasoning
	default:
		s.start = atOpening
	}
	return s
}

// Key tells apart the rules of one model for the same schemas.
func (s *Shape) Key() string {
	return fmt.Sprintf("%p %v %v %v %v", s.Dialect, s.start, s.Required, s.OneCall, s.Uncalled)
}

var markerPattern = regexp.MustCompile(`<[^<>\s]+>|\[[A-Z_/]+\]`)

// parts divides a pattern into its control tokens and the text between.
func (d *Dialect) parts(pattern string, text func(string), token func(int32)) {
	done := 0
	for _, match := range markerPattern.FindAllStringIndex(pattern, -1) {
		if id, present := d.token(pattern[match[0]:match[1]]); present {
			text(pattern[done:match[0]])
			token(id)
			done = match[1]
		}
	}
	text(pattern[done:])
}

func (d *Dialect) literal(pattern string) *grammar.Rule {
	var rules []*grammar.Rule
	d.parts(pattern, func(text string) {
		if text != "" {
			rules = append(rules, grammar.Literal(text))
		}
	}, func(id int32) { rules = append(rules, grammar.Token(id)) })
	return grammar.Sequence(rules...)
}

// textWithout leaves out the markers that are control tokens: a grammar that names one never takes it for text.
func (d *Dialect) textWithout(markers ...string) *grammar.Rule {
	return grammar.TextWithout(slices.DeleteFunc(slices.Clone(markers), func(marker string) bool {
		_, isToken := d.token(marker)
		return isToken
	})...)
}

// gap may be the blank line that follows reasoning.
var gap = grammar.Optional(grammar.Literals(" ", "\n", "\n\n"))

// Rule returns the replies that meet the demands, or nil if any does.
func (s *Shape) Rule() *grammar.Rule {
	if len(s.Callable) == 0 && !s.Uncalled && s.Answer == nil {
		return nil
	}
	var reply []*grammar.Rule
	switch s.start {
	case atOpening:
		reply = append(reply, grammar.Optional(grammar.Sequence(gap, s.literal(s.thought.open), s.reasoning())))
	case inReasoning:
		reply = append(reply, s.reasoning())
	default:
	}
	if s.style.channels {
		reply = append(reply, s.messages())
	} else {
		reply = append(reply, s.answerOrCalls())
	}
	ends := []*grammar.Rule{grammar.Sequence()}
	for _, id := range s.ends {
		ends = append(ends, grammar.Token(id))
	}
	return grammar.Sequence(append(reply, grammar.Choice(ends...))...)
}

func (s *Shape) reasoning() *grammar.Rule {
	return grammar.Sequence(s.textWithout(s.thought.close), s.literal(s.thought.close))
}

// bareHeads returns the texts that begin a call without an opener, and the tool of each.
func (s *Shape) bareHeads() (heads, names []string) {
	// An answer in JSON may look like a call. Only Llama has no other way to make one.
	if !s.style.bare || s.Answer != nil && !s.Required && s.style != llama {
		return nil, nil
	}
	return s.heads(s.style.listStart)
}

func (s *Shape) heads(prefix string) (heads, names []string) {
	for _, tool := range s.Callable {
		for _, head := range s.style.heads {
			heads, names = append(heads, prefix+named(head, tool.Name)), append(names, tool.Name)
		}
	}
	return heads, names
}

func (s *Shape) call() *grammar.Rule {
	var calls []*grammar.Rule
	for _, tool := range s.Callable {
		var heads []*grammar.Rule
		for _, head := range s.style.heads {
			rule := s.literal(named(head, tool.Name))
			if s.style == llama && s.Answer != nil { // the parser takes an answer that starts so for a call
				rule = grammar.Decisive(named(head, tool.Name))
			}
			heads = append(heads, rule)
		}
		calls = append(calls, grammar.Sequence(grammar.Choice(heads...), grammar.Space(), tool.Arguments))
	}
	return grammar.Sequence(grammar.Choice(calls...), s.literal(s.style.tail))
}

func (s *Shape) answerOrCalls() *grammar.Rule {
	bare, _ := s.bareHeads()
	triggers := slices.Concat(s.style.openers, bare)
	if s.start == atOpening { // else reasoning that is never closed would pass for an answer
		triggers = append(triggers, s.thought.open)
	}
	before := s.textWithout(triggers...)
	answer := before
	switch {
	case s.Answer != nil:
		before, answer = gap, grammar.Sequence(gap, s.Answer)
	case len(s.Callable) == 0: // no rule names the opener, so its token counts as its spelling
		answer = grammar.TextWithout(triggers...)
	case s.Required:
		before = gap
	}
	if len(s.Callable) == 0 {
		return answer
	}
	var openers []*grammar.Rule
	for _, opener := range s.style.openers {
		openers = append(openers, grammar.Sequence(s.literal(opener), grammar.Space()))
	}
	if len(bare) > 0 {
		openers = append(openers, grammar.Sequence())
	}
	call, more := s.call(), grammar.Sequence()
	// A model that was never taught to call tools tends to go on calling them.
	if s.style.separator != "" && !s.OneCall && s.shows.tools {
		more = grammar.Repeat(grammar.Sequence(s.literal(s.style.separator), grammar.Space(), call), 0, grammar.Unbounded)
	}
	calls := grammar.Sequence(before, grammar.Choice(openers...), s.literal(s.style.listStart), call, more, s.literal(s.style.listEnd))
	if s.Required {
		return calls
	}
	return grammar.Choice(answer, calls)
}

const messageStart, messageEnd = "<|message|>", "<|end|>"

// messages is a reply in harmony's channels.
func (s *Shape) messages() *grammar.Rule {
	text := s.textWithout(messageEnd)
	aside := func(channel string) *grammar.Rule {
		return grammar.Optional(grammar.Sequence(s.literal("<|channel|>"+channel+messageStart), text, s.literal(messageEnd+"<|start|>assistant")))
	}
	answer, preamble := text, aside("commentary")
	if s.Answer != nil || s.Required {
		preamble = grammar.Sequence()
	}
	if s.Answer != nil {
		answer = grammar.Sequence(grammar.Space(), s.Answer)
	}
	if s.Continue {
		return grammar.TextWithout(messageEnd)
	}
	var endings []*grammar.Rule
	if !s.Required {
		kind := grammar.Optional(s.literal(" <|constrain|>json"))
		endings = append(endings, grammar.Sequence(s.literal("<|channel|>final"), kind, s.literal(messageStart), answer))
	}
	if len(s.Callable) > 0 {
		endings = append(endings, grammar.Sequence(preamble, s.call()))
	}
	return grammar.Sequence(aside("analysis"), grammar.Choice(endings...))
}
