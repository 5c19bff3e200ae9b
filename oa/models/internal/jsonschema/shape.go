package jsonschema

import (
	"encoding/binary"
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// shape is one way to meet some schemas: with one option taken from each anyOf and oneOf, the nodes that all hold.
type shape struct {
	nodes  []*node
	types  types
	rivals []rival
}

// rival is a oneOf, of which only the chosen option may match.
type rival struct {
	options
	chosen int
}

func keyOf(nodes []*node) (key []byte) {
	for _, n := range nodes {
		key = binary.AppendUvarint(key, uint64(n.serial))
	}
	return key
}

// shapes returns the ways to meet all the nodes.
func (c *compiler) shapes(nodes ...*node) []shape {
	key := string(keyOf(nodes))
	found, known := c.knownShapes[key]
	if c.spend(1+len(nodes)) && !known {
		found = c.gather(nil, shape{types: anyType}, nodes, nil)
		c.knownShapes[key] = found
	}
	return found
}

// gather extends a shape by more nodes, and then in every way by the open options.
func (c *compiler) gather(found []shape, s shape, more []*node, open []options) []shape {
	s.nodes, open = slices.Clone(s.nodes), slices.Clone(open)
	var add func(n *node)
	add = func(n *node) {
		if c.spend(1+len(s.nodes)/16) && !slices.Contains(s.nodes, n) {
			s.nodes, s.types, open = append(s.nodes, n), s.types&n.types, append(open, n.options...)
			for _, other := range n.all {
				add(other)
			}
		}
	}
	for _, n := range more {
		add(n)
	}
	switch {
	case !c.spend(work.Allocation+len(s.nodes)+4*(len(open)+len(s.rivals))) || s.types == 0:
		return found
	case len(open) == 0:
		s.nodes = slices.DeleteFunc(s.nodes, func(n *node) bool { return !n.constrains() })
		return append(found, s)
	}
	for i, option := range open[0].nodes {
		next := s
		if open[0].onlyOne {
			next.rivals = append(slices.Clip(s.rivals), rival{open[0], i})
		}
		if found = c.gather(found, next, []*node{option}, open[1:]); !c.spend(1) {
			break
		}
	}
	return found
}

// each returns the nodes that f finds in those of the shape.
func (s shape) each(f func(*node) *node) (found []*node) {
	for _, n := range s.nodes {
		if other := f(n); other != nil && !slices.Contains(found, other) {
			found = append(found, other)
		}
	}
	return found
}

// property returns the schemas of an object's member.
func (c *compiler) property(s shape, name string) (found []*node) {
	for _, n := range s.nodes {
		before := len(found)
		if listed := n.properties[name]; listed != nil {
			found = append(found, listed)
		}
		for _, p := range n.patterned {
			if c.meets(&value{kind: text, text: name}, p.names, surely) {
				found = append(found, p.values)
			}
		}
		if len(found) == before && n.additional != nil {
			found = append(found, n.additional)
		}
	}
	return found
}

func (s shape) span(of func(*node) span) span {
	all := anyCount
	for _, n := range s.nodes {
		all = all.within(of(n))
	}
	return all
}

// listed returns the shortest enum, or nil.
func (s shape) listed() (shortest *listed) {
	for _, n := range s.nodes {
		if n.listed != nil && (shortest == nil || len(n.listed.values) < len(shortest.values)) {
			shortest = n.listed
		}
	}
	return shortest
}

// written returns the types that are generated. A schema with properties and no type allows a number too, but means an object.
func (s shape) written() types {
	concerned := types(0)
	for _, n := range s.nodes {
		if concerned |= n.concerns; n.typed {
			return s.types
		}
	}
	if concerned == 0 {
		return s.types
	}
	return s.types & concerned
}

// keyword returns where the shape has one of those keywords, for a message.
func (c *compiler) keyword(s shape, names ...string) *value {
	for _, name := range names {
		for _, n := range s.nodes {
			if v := n.source.members[name]; v != nil {
				return v
			}
		}
	}
	return c.root
}
