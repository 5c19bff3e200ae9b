package grammar

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// A text earns steps with each token and may save some, for the first use of a large schema. So no format holds up the other
// texts of a batch for long.
const (
	stepsPerToken = 256 << 10
	mostSaved     = 8 << 20
)

var (
	errComplex   = fmt.Errorf("%w: the format is too complex: the options that are open here exceed the limit on work for a token", oa.ErrUnsupported)
	errUnspelled = fmt.Errorf("%w: the model has no token for what the format needs next", oa.ErrUnsupported)
	errMismatch  = errors.New("the format does not allow that token")
)

// Matcher follows one text, on one goroutine at a time. After an error it is of no use.
type Matcher struct {
	parser *Parser
	expansion
	started bool
	budget  work.Budget

	spare, ended []item
	allowed      mask
}

// Start begins a text.
func (p *Parser) Start() (*Matcher, error) {
	m := &Matcher{parser: p, budget: mostSaved}
	if !p.withBudget(&m.budget, func() { m.follow(nil, []item{{next: p.start}}) }) {
		return nil, errComplex
	}
	return m, nil
}

// Complete reports whether the text may end here.
func (m *Matcher) Complete() bool { return m.complete }

// Allowed has a bit for each token that may come next, and at least one. It is valid until the next call.
func (m *Matcher) Allowed() ([]uint64, error) {
	p, v := m.parser, m.parser.vocabulary
	if clear(m.allowed); m.allowed == nil {
		m.allowed = newMask(len(v.texts))
	}
	m.budget = min(m.budget+stepsPerToken, mostSaved)
	if !p.withBudget(&m.budget, func() {
		for _, it := range m.items {
			if it.rule.kind == lexeme && !p.budget.Spent() {
				p.allow(m.allowed, it)
			}
		}
		p.allowOnlyDecided(m.allowed, m.items)
	}) {
		return nil, errComplex
	}
	if m.allowed.remove(p.named...); !m.started {
		m.allowed.remove(v.notFirst...)
	}
	for _, it := range m.items {
		if it.rule.kind == token && !v.lacks(it.rule.id) {
			m.allowed.add(it.rule.id)
		}
	}
	if m.complete {
		m.allowed.add(v.ends...)
	}
	if !slices.ContainsFunc(m.allowed, func(word uint64) bool { return word != 0 }) {
		return nil, errUnspelled
	}
	return m.allowed, nil
}

// Advance adds a token to the text.
func (m *Matcher) Advance(id int32) error {
	p, v := m.parser, m.parser.vocabulary
	if v.lacks(id) {
		return errMismatch
	}
	if v.texts[id] != "" && !slices.Contains(p.named, id) {
		return m.AdvanceBytes(v.texts[id])
	}
	ends := m.complete && slices.Contains(v.ends, id)
	return m.advance(func() {
		m.follow(nil, slices.DeleteFunc(m.items, func(it item) bool { return it.rule.kind != token || it.rule.id != id }))
		m.complete = m.complete || ends
	})
}

// AdvanceBytes adds plain text.
func (m *Matcher) AdvanceBytes(text string) error {
	m.started = m.started || text != ""
	return m.advance(func() {
		for i := range len(text) {
			m.read(text[i])
		}
	})
}

func (m *Matcher) advance(f func()) error {
	switch {
	case !m.parser.withBudget(&m.budget, f):
		return errComplex
	case len(m.items) == 0 && !m.complete:
		return errMismatch
	}
	return nil
}

func (m *Matcher) read(b byte) {
	going, ended := m.spare[:0], m.ended[:0]
	for _, it := range m.items {
		if it.rule.kind != lexeme {
			continue
		}
		l, ok := it.rule.lexer, false
		if it.state, ok = l.Step(it.state, b); !ok {
			continue
		}
		if l.Next(it.state) != "" {
			going = append(going, it)
		}
		if l.Accepts(it.state) {
			ended = append(ended, it)
		}
	}
	m.spare, m.ended = m.items, ended
	m.follow(decide(going, ended))
}

// follow goes on with some items, and with what follows those that have ended.
func (m *Matcher) follow(going, ended []item) {
	var next expansion
	if len(ended) > 0 {
		next = m.parser.expand(m.parser.union(ended))
	}
	m.expansion = expansion{m.parser.join(append(going, next.items...)), next.complete}
}
