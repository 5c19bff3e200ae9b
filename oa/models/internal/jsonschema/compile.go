// Package jsonschema turns a JSON Schema into a grammar of values that it accepts.
//
// The grammar need not have every valid value: members come in one order, and runs of digits and white space are short. It
// has no invalid one, and a keyword for which that cannot be promised is refused.
package jsonschema

import (
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/pattern"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// The limits on a schema.
const (
	MostBytes  = 1 << 20
	MostDepth  = 128     // of arrays and objects in its JSON
	mostValues = 200_000 // in its JSON
	mostSteps  = 5 << 20

	bytesPerStep = 4
)

type compiler struct {
	reader
	knownShapes  map[string][]shape
	knownMembers map[string]*members
	rules        map[string]*grammar.Rule
	automata     map[string]*pattern.Automaton
}

// Compile returns the rule of a schema that is [Plain], without white space around the value.
func Compile(schema []byte, onlyObjects bool) (*grammar.Rule, error) {
	root, err := parse(schema)
	if err != nil {
		return nil, err
	}
	c := &compiler{
		reader:      reader{budget: mostSteps, root: root, nodes: map[*value]*node{}},
		knownShapes: map[string][]shape{}, knownMembers: map[string]*members{},
		rules: map[string]*grammar.Rule{}, automata: map[string]*pattern.Automaton{},
	}
	nodes, what := []*node{c.node(root)}, "value"
	c.refuseLoops()
	if onlyObjects {
		nodes, what = append(nodes, c.only(object)), "object"
	}
	rule := c.rule(nodes...)
	switch {
	case c.err != nil:
		return nil, c.err
	case c.budget.Spent():
		return nil, fmt.Errorf("%w: the schema is too complex: its properties, options and patterns exceed the limit on work", oa.ErrUnsupported)
	}
	if rule = rule.Settle(len(schema) + bytesPerStep*int(mostSteps-c.budget)); !rule.Possible() {
		return nil, fmt.Errorf("%w: the schema is unsatisfiable: no %s can be written for %s", oa.ErrArgument, what, c.culprit(nodes[:1], 0).path())
	}
	return rule, nil
}

// culprit follows required members down to the schema that nothing meets.
func (c *compiler) culprit(nodes []*node, depth int) *value {
	for _, s := range c.shapes(nodes...) {
		for _, n := range s.nodes {
			for _, name := range n.required {
				if inner := c.property(s, name); len(inner) > 0 && depth < MostDepth/8 && !c.rule(inner...).Settle(0).Possible() {
					return c.culprit(inner, depth+1)
				}
			}
		}
	}
	return nodes[0].source
}

// only returns a schema that is nothing but a type.
func (c *compiler) only(t types) *node {
	n := c.newNode(c.root)
	n.types, n.typed = t, true
	return n
}

// rule matches what meets all the nodes.
func (c *compiler) rule(nodes ...*node) *grammar.Rule {
	var each []*grammar.Rule
	for _, s := range c.shapes(nodes...) {
		switch {
		case !c.spend(2 + len(s.nodes)):
			return grammar.Choice()
		case len(s.rivals) > 0 && s.listed() != nil:
			each = append(each, c.enum(c.values(s)))
		default:
			c.checkRivals(s)
			each = append(each, c.shapeRule(s))
		}
	}
	return grammar.Choice(each...)
}

var (
	nullRule    = grammar.Literal("null")
	booleanRule = grammar.Literals("true", "false")
)

func (c *compiler) shapeRule(s shape) *grammar.Rule {
	key := string(keyOf(s.nodes))
	if rule := c.rules[key]; rule != nil {
		return rule
	}
	rule, define := grammar.Forward()
	c.rules[key] = rule
	if c.spend(3*work.Allocation) && s.listed() != nil {
		define(c.enum(c.values(s)))
		return rule
	}
	var each []*grammar.Rule
	written := s.written()
	if written&null != 0 {
		each = append(each, nullRule)
	}
	if written&boolean != 0 {
		each = append(each, booleanRule)
	}
	if written&number != 0 {
		each = append(each, c.number(s))
	}
	if written&text != 0 {
		each = append(each, c.string(s))
	}
	if written&array != 0 {
		each = append(each, c.array(s))
	}
	if written&object != 0 {
		each = append(each, c.object(s))
	}
	define(grammar.Choice(each...))
	return rule
}

// enum matches each value as it is written, with any spacing.
func (c *compiler) enum(values []*value) *grammar.Rule {
	var scalars []string
	var each []*grammar.Rule
	for _, v := range values {
		if !c.spend(work.Allocation + 3*len(v.text) + len(v.name)) {
			break
		}
		switch v.kind {
		case text:
			scalars = append(scalars, quoted(v.text))
		case array, object:
			each = append(each, c.container(v))
		default:
			scalars = append(scalars, v.text)
		}
	}
	if len(scalars) > 0 {
		each = append(each, grammar.Literals(scalars...))
	}
	return grammar.Choice(each...)
}

func (c *compiler) container(v *value) *grammar.Rule {
	parts, end := []*grammar.Rule{openArray}, closeArray
	if v.kind == object {
		parts, end = []*grammar.Rule{openObject}, closeObject
	}
	for i, item := range v.items {
		if i > 0 {
			parts = append(parts, comma)
		}
		if v.kind == object {
			parts = append(parts, keyRule(item.name))
		}
		parts = append(parts, c.enum([]*value{item}))
	}
	if c.spend(2 * work.Allocation * len(parts)); len(v.items) > 0 {
		parts = append(parts, grammar.Space())
	}
	return grammar.Sequence(append(parts, end)...)
}
