// Package chat stands between a conversation and a model's own way of writing one: it renders the prompt, says which
// replies are allowed, and takes a reply apart as it is drawn.
package chat

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Dialect is a template and what it was found to do. It is safe for concurrent use.
type Dialect struct {
	*jinja.Template
	tokenizer *tokenizer.Tokenizer
	encoder   *tokenizer.ChatEncoder
	style     *style
	thought   *thought // or nil
	ends      []int32  // of a turn, which a model's settings may not list
	shows     abilities
}

// abilities say what a template writes out. It drops the rest, or raises an error.
type abilities struct {
	system, lateSystem, developer       bool
	systemToTheEnd                      bool // Mistral's write it into the last turn, if that is the user's
	tools, calls, severalCalls, results bool
	anyID                               bool // Mistral's want nine characters
}

// NewDialect parses a template, and tries it on a few conversations.
func NewDialect(source string, t *tokenizer.Tokenizer) (*Dialect, error) {
	template, err := jinja.Parse(strings.TrimPrefix(source, "\uFEFF"))
	if err != nil {
		return nil, err
	}
	d := &Dialect{Template: template, tokenizer: t, encoder: t.NewChatEncoder(source)}
	p := &prober{Dialect: d}
	p.findRoles(source)
	p.findTools(source)
	p.findEnds()
	for _, candidate := range thoughts {
		if _, isToken := d.token(candidate.close); d.thought == nil && (isToken || strings.Contains(source, candidate.close)) {
			d.thought = &candidate
		}
	}
	return d, p.err
}

// Reasons reports whether replies may begin with reasoning.
func (d *Dialect) Reasons() bool { return d.thought != nil || d.style.channels }

// DescribesTools reports whether the template's own words on tools are used.
func (d *Dialect) DescribesTools() bool { return d.shows.tools }

// token returns the control token that is spelled so.
func (d *Dialect) token(spelling string) (int32, bool) {
	id, present := d.tokenizer.ID(spelling)
	return id, present && d.encoder.IsControl(id)
}

type prober struct {
	*Dialect
	err error // which ends the trials
}

// try returns nothing if the template refuses the conversation.
func (p *prober) try(tools []Tool, turns ...Turn) string {
	if p.err != nil {
		return ""
	}
	text, err := p.render(context.Background(), Conversation{Turns: turns, Tools: tools}, turns[len(turns)-1].Role != assistant)
	if errors.Is(err, jinja.ErrLimit) {
		p.err = err
	}
	return text.String
}

func said(role, text string) Turn { return Turn{Role: role, Content: jinja.Quote(text)} }

var trialQuestion, trialAnswer = said(user, "Question."), said(assistant, "Trial answer")

func (p *prober) findRoles(source string) {
	const rule = "Trial rule"
	asked := p.try(nil, trialQuestion)
	untried := asked == "" // it may need variables
	if !untried && asked == p.try(nil, said(user, "Another question.")) {
		p.err = errors.New("it leaves out what the user says, as one does that wants a list of parts")
	}
	p.shows.system = untried || strings.Contains(p.try(nil, said(system, rule), trialQuestion), rule)
	p.shows.lateSystem = untried || p.shows.system &&
		strings.Count(p.try(nil, said(system, rule), trialQuestion, trialAnswer, said(system, rule+" too"), trialQuestion), rule) >= 2
	p.shows.systemToTheEnd = untried || strings.Contains(p.try(nil, said(system, rule), trialQuestion, trialAnswer), rule)
	p.shows.developer = (strings.Contains(source, `'developer'`) || strings.Contains(source, `"developer"`)) &&
		(untried || strings.Contains(p.try(nil, said(developer, rule), trialQuestion), rule))
}

func (p *prober) findTools(source string) {
	schema, _ := jinja.FromJSON([]byte(`{"type": "object", "properties": {"x": {"type": "string", "description": "X."}}, "required": ["x"]}`))
	tools := []Tool{{Name: "trial_tool", Description: "A tool.", Parameters: schema}}
	exchange := func(id string, names ...string) string {
		turns := []Turn{trialQuestion, {Role: assistant}}
		for _, name := range names {
			turns[1].Calls = append(turns[1].Calls, Call{id, name, `{"x": "y"}`, new(jinja.Dict).With("x", jinja.Own("y"))})
			turns = append(turns, Turn{Role: tool, Content: jinja.Own("Trial result"), CallID: id})
		}
		return p.try(tools, turns...)
	}
	const shortID, called = "123456789", "trial_call"
	one := exchange(shortID, called)
	p.shows.tools = strings.Contains(p.try(tools, trialQuestion), tools[0].Name)
	p.shows.calls, p.shows.results = strings.Contains(one, called), strings.Contains(one, "Trial result")
	p.shows.severalCalls = strings.Contains(exchange(shortID, called, "second_call"), "second_call")
	p.shows.anyID = !p.shows.calls || exchange("call_of_another_length", called) != ""
	if p.style = findStyle(source, one, called, p.shows); p.style == nil {
		p.style, p.shows.tools, p.shows.calls, p.shows.results = generic, false, false, false
	}
}

// findEnds takes the control token that the template writes after an answer.
func (p *prober) findEnds() {
	for _, spelling := range p.style.ends {
		if id, present := p.token(spelling); present {
			p.ends = append(p.ends, id)
		}
	}
	_, after, _ := strings.Cut(p.try(nil, trialQuestion, trialAnswer), trialAnswer.Content.String)
	ids := p.encoder.Encode(strings.TrimSpace(after), nil)
	if len(ids) > 0 && p.encoder.IsControl(ids[0]) && !p.style.channels && !slices.Contains(p.ends, ids[0]) {
		p.ends = append(p.ends, ids[0])
	}
}
