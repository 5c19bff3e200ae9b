package jsonschema

import (
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/oa/models/internal/jsonlex"
	"github.com/scoria-ml/scoria/oa/models/internal/pattern"
)

// certainty is how a doubt is settled. There is doubt because a format here is narrower than its standard.
type certainty bool

const (
	surely  certainty = true
	perhaps certainty = false
)

// values returns those of a shape's enum that meet the rest of it.
func (c *compiler) values(s shape) (values []*value) {
	for _, v := range s.listed().values {
		ok := !slices.ContainsFunc(s.nodes, func(n *node) bool { return !c.meets(v, n, surely) })
		for _, r := range s.rivals {
			ok = ok && !c.othersMatch(v, r)
		}
		if ok {
			values = append(values, v)
		}
	}
	return values
}

func (c *compiler) othersMatch(v *value, r rival) bool {
	for i, other := range r.nodes {
		if i != r.chosen && c.matches(v, other, perhaps) {
			return true
		}
	}
	return false
}

func (c *compiler) matchesAll(v *value, nodes []*node, how certainty) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return !c.matches(v, n, how) })
}

// matches validates a value of the schema's own.
func (c *compiler) matches(v *value, n *node, how certainty) bool {
	if n == nil {
		return true
	}
	if !c.meets(v, n, how) || !c.matchesAll(v, n.all, how) {
		return false
	}
	for _, o := range n.options {
		chosen := slices.IndexFunc(o.nodes, func(option *node) bool { return c.matches(v, option, how) })
		if chosen < 0 || o.onlyOne && how == surely && c.othersMatch(v, rival{o, chosen}) {
			return false
		}
	}
	return true
}

// meets is matches for a node's own keywords.
func (c *compiler) meets(v *value, n *node, how certainty) bool {
	if !c.spend(2+len(v.text)/8) || n.types&v.kind == 0 {
		return false
	}
	if n.listed != nil {
		if identity := v.identity(); !c.spend(4+len(identity)/4) || !n.listed.identities[identity] {
			return false
		}
	}
	switch v.kind {
	case integer, fraction:
		return n.concerns&number == 0 || c.spend(20) && meetsNumber(v.number, n)
	case text:
		return n.concerns&text == 0 || c.meetsString(v.text, n, how)
	case array:
		for i, item := range v.items {
			if !c.spend(1) || !c.matches(item, n.item(i), how) {
				return false
			}
		}
		return n.count.holds(len(v.items)) && (!n.unique || len(c.list(v.items).values) == len(v.items))
	case object:
		for _, member := range v.items {
			if !c.spend(1) || !c.matchesAll(member, c.property(shape{nodes: []*node{n}}, member.name), how) ||
				!c.matches(&value{kind: text, text: member.name}, n.keys, how) {
				return false
			}
		}
		return n.size.holds(len(v.items)) && c.spend(len(n.required)) &&
			!slices.ContainsFunc(n.required, func(name string) bool { return v.members[name] == nil })
	}
	return true
}

func meetsNumber(x *big.Rat, n *node) bool {
	exactly := jsonlex.Bound{Value: x}
	return !slices.ContainsFunc(n.low, func(low jsonlex.Bound) bool { return apart(exactly, low) }) &&
		!slices.ContainsFunc(n.high, func(high jsonlex.Bound) bool { return apart(high, exactly) }) &&
		(n.multiple == nil || new(big.Rat).Quo(x, n.multiple).IsInt())
}

// apart reports whether no number is within both an upper and a lower bound.
func apart(high, low jsonlex.Bound) bool {
	if high.Value == nil || low.Value == nil {
		return false
	}
	order := high.Value.Cmp(low.Value)
	return order < 0 || order == 0 && (high.Exclusive || low.Exclusive)
}

func (c *compiler) meetsString(s string, n *node, how certainty) bool {
	if how == perhaps {
		lenient := *n
		lenient.format = nil
		n = &lenient
	}
	automaton, length := c.language(shape{nodes: []*node{n}})
	return automaton != nil && length.holds(utf8.RuneCountInString(s)) && automaton.Matches(s)
}

// language returns what a shape says of strings. The automaton is nil after a refusal.
func (c *compiler) language(s shape) (*pattern.Automaton, span) {
	var patterns []*pattern.Pattern
	for _, n := range s.nodes {
		if patterns = append(patterns, n.patterns...); n.format != nil {
			patterns = append(patterns, n.format)
		}
	}
	if !c.spend(1 + len(patterns)*len(patterns)) {
		return nil, anyCount
	}
	key, length := "", s.span(func(n *node) span { return n.length })
	for _, p := range patterns {
		key, length = key+p.Key, length.within(span{p.Least, p.Most})
	}
	key += strconv.Itoa(length.most)
	automaton, known := c.automata[key]
	if !known {
		var err error
		if automaton, err = pattern.Compile(patterns, length.most, &c.budget); err != nil {
			c.refusePattern(c.keyword(s, "pattern", "patternProperties", "format", "additionalProperties"), err)
		}
		c.automata[key] = automaton
	}
	return automaton, length
}
