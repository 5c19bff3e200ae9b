package jsonschema

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/pattern"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

var (
	openObject  = grammar.Sequence(grammar.Literal("{"), grammar.Space())
	closeObject = grammar.Literal("}")
	endObject   = grammar.Sequence(grammar.Space(), closeObject)
	colon       = grammar.Literals(":", ": ")
)

func keyRule(name string) *grammar.Rule {
	return grammar.Sequence(grammar.Literal(quoted(name)), colon)
}

// members says which are written for an object.
type members struct {
	names     []string        // in the order of the schema
	required  map[string]bool // has every name
	patterned []patterned
	open      bool // members that are neither named nor patterned may follow
	size      span
}

func (c *compiler) membersOf(s shape) *members {
	key := string(keyOf(s.nodes))
	if m := c.knownMembers[key]; m != nil {
		return m
	}
	m := &members{required: map[string]bool{}, size: s.span(func(n *node) span { return n.size })}
	c.knownMembers[key] = m
	add := func(names []string, required bool) {
		for _, name := range names {
			if !c.spend(4 + len(name)/8) {
				return
			}
			if _, known := m.required[name]; !known {
				m.names = append(m.names, name)
			}
			m.required[name] = required
		}
	}
	lists, invites, forbids := false, false, false
	for _, n := range s.nodes {
		add(n.names, false)
		m.patterned = append(m.patterned, n.patterned...)
		lists = lists || n.names != nil || n.patterned != nil
		invites, forbids = invites || n.additional != nil, forbids || n.additional != nil && n.additional.types == 0
	}
	for _, n := range s.nodes {
		add(n.required, true)
	}
	for _, n := range s.nodes { // Pydantic leaves a tag that has a default optional, and without it any option would match
		if _, known := m.required[n.discriminator]; known && n.discriminator != "" {
			m.required[n.discriminator] = true
		}
	}
	// Where a schema lists properties and says nothing of others, those are allowed, but not what its author wants.
	m.open = !forbids && (!lists || invites || m.size.least > len(m.names))
	return m
}

// objectBuilder makes the rules of an object's members from the i-th on, after count others.
type objectBuilder struct {
	*compiler
	*members
	listed       []*grammar.Rule // each with its key
	other        *grammar.Rule
	lastRequired int
	known        map[[2]int]*grammar.Rule
}

func (c *compiler) object(s shape) *grammar.Rule {
	b := &objectBuilder{compiler: c, members: c.membersOf(s), other: grammar.Choice(), lastRequired: -1, known: map[[2]int]*grammar.Rule{}}
	keys := s.each(func(n *node) *node { return n.keys })
	for i, name := range b.names {
		if !c.spend(3*work.Allocation + len(name) + len(s.nodes)*len(s.nodes)/16) {
			return grammar.Choice()
		}
		member := grammar.Sequence(keyRule(name), c.rule(c.property(s, name)...))
		for _, n := range keys {
			if !c.matches(&value{kind: text, text: name}, n, surely) {
				member = grammar.Choice()
			}
		}
		if b.listed = append(b.listed, member); b.required[name] {
			b.lastRequired = i
		}
	}
	if b.open || len(b.patterned) > 0 {
		if b.size.least > len(b.names)+1 {
			c.fail(unsupported(c.keyword(s, "minProperties"), "cannot be enforced where it takes several members of any name, since a name might come twice"))
		}
		var others []*grammar.Rule
		for _, p := range b.patterned {
			others = append(others, b.otherMember(s, keys, p.names.patterns[0].Key))
		}
		if b.open {
			others = append(others, b.otherMember(s, keys, ""))
		}
		b.other = grammar.Choice(others...)
	}
	c.spend(6 * work.Allocation)
	return grammar.Sequence(openObject, either(b.from(0, 0), closeObject, b.mayEnd(0, 0)))
}

// otherMember matches one whose name has the pattern of that key, if any, and no other. Nor is the name a listed one: a member that came
// twice could escape its own schema.
func (b *objectBuilder) otherMember(s shape, keys []*node, key string) *grammar.Rule {
	if !b.spend(work.Allocation * (len(s.nodes) + len(b.patterned))) {
		return grammar.Choice()
	}
	names := b.only(text)
	if names.concerns = text; len(s.nodes) > 0 {
		names.source = s.nodes[0].source
	}
	if len(b.names) > 0 {
		names.patterns = append(names.patterns, pattern.Except(b.names, &b.budget))
	}
	for _, p := range b.patterned {
		has := p.names.patterns[0]
		if has.Key != key {
			has = has.Not()
		}
		names.patterns = append(names.patterns, has)
	}
	values := s.each(func(n *node) *node {
		for _, p := range n.patterned {
			if p.names.patterns[0].Key == key {
				return p.values
			}
		}
		return n.additional
	})
	return grammar.Sequence(b.rule(append(slices.Clip(keys), names)...), colon, b.rule(values...))
}

func (b *objectBuilder) mayEnd(i, count int) bool { return i > b.lastRequired && count >= b.size.least }

// from matches at least one member, and the closing brace.
func (b *objectBuilder) from(i, count int) *grammar.Rule {
	if b.size.most > mostCount { // then counts beyond the least are all alike
		count = min(count, b.size.least)
	}
	rule := b.known[[2]int{i, count}]
	switch {
	case rule != nil:
		return rule
	case count >= b.size.most || !b.spend(4*work.Allocation), i == len(b.names) && count+1 < b.size.least:
		rule = grammar.Choice()
	case i == len(b.names):
		rule = grammar.Sequence(several(b.other, 1, b.size.most-count), endObject)
	default:
		rest := either(grammar.Sequence(comma, b.from(i+1, count+1)), endObject, b.mayEnd(i+1, count+1))
		if rule = grammar.Sequence(b.listed[i], rest); !b.required[b.names[i]] {
			rule = grammar.Choice(rule, b.from(i+1, count))
		}
	}
	b.known[[2]int{i, count}] = rule
	return rule
}
