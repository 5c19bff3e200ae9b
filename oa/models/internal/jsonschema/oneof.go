package jsonschema

import "slices"

// Objects are told apart by members down to this depth.
const mostProofDepth = 4

// checkRivals refuses a oneOf unless nothing that is generated for the chosen option matches another.
func (c *compiler) checkRivals(s shape) {
	for _, r := range s.rivals {
		for i, other := range r.nodes {
			if i != r.chosen && !c.excludes([]shape{s}, c.shapes(other), 0) {
				c.fail(unsupported(r.source, "cannot be enforced, since a value might match both option %d and option %d: "+
					"use anyOf, or give each a required property with a const of its own", min(i, r.chosen), max(i, r.chosen)))
				return
			}
		}
	}
}

// excludes reports whether it is certain that no value generated for one of the shapes is valid for one of the others.
func (c *compiler) excludes(shapes, others []shape, depth int) bool {
	for _, s := range shapes {
		for _, other := range others {
			if !c.spend(len(s.nodes)+len(other.nodes)) || !c.excludesShape(s, other, depth) {
				return false
			}
		}
	}
	return true
}

func (c *compiler) excludesShape(s, other shape, depth int) bool {
	noneValid := func(values []*value, in shape) bool {
		return !slices.ContainsFunc(values, func(v *value) bool {
			return !slices.ContainsFunc(in.nodes, func(n *node) bool { return !c.meets(v, n, perhaps) })
		})
	}
	if s.listed() != nil {
		return noneValid(s.listed().values, other)
	}
	if other.listed() != nil {
		return noneValid(other.listed().values, s)
	}
	common := s.written() & other.types
	if common&number != 0 {
		if a, b := c.numbers(s), c.numbers(other); apart(a.High, b.Low) || apart(b.High, a.Low) {
			common &^= number
		}
	}
	both := shape{nodes: slices.Concat(s.nodes, other.nodes)}
	if length := both.span(func(n *node) span { return n.length }); length.least > length.most {
		common &^= text
	}
	if count := both.span(func(n *node) span { return n.count }); count.least > count.most {
		common &^= array
	}
	return common == 0 || common == object && depth < mostProofDepth && c.excludesObject(s, other, depth+1)
}

// excludesObject looks for a member that must be there for one of the two, and cannot suit both.
func (c *compiler) excludesObject(s, other shape, depth int) bool {
	m := c.membersOf(s)
	differs := func(name string) bool {
		return c.excludes(c.shapes(c.property(s, name)...), c.shapes(c.property(other, name)...), depth)
	}
	if slices.ContainsFunc(m.names, func(name string) bool { return c.spend(1) && m.required[name] && differs(name) }) {
		return true
	}
	for _, n := range other.nodes {
		for _, name := range n.required {
			if _, written := m.required[name]; c.spend(1) && (!written && !m.open && len(m.patterned) == 0 || differs(name)) {
				return true
			}
		}
	}
	return false
}
