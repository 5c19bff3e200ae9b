package jsonschema

import (
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

var (
	openArray  = grammar.Sequence(grammar.Literal("["), grammar.Space())
	closeArray = grammar.Literal("]")
	endArray   = grammar.Sequence(grammar.Space(), closeArray)
	comma      = grammar.Sequence(grammar.Literal(","), grammar.Space())
)

// several matches a list of least to most items, and at least one, with commas between them.
func several(item *grammar.Rule, least, most int) *grammar.Rule {
	switch {
	case most < 1:
		return grammar.Choice()
	case most > mostCount:
		return grammar.Sequence(item, grammar.Repeat(grammar.Sequence(comma, item), max(0, least-1), grammar.Unbounded))
	}
	return grammar.Sequence(item, grammar.Repeat(grammar.Sequence(comma, item), max(0, least-1), most-1))
}

// either matches a rule, or else an end if that is allowed.
func either(rule, end *grammar.Rule, mayEnd bool) *grammar.Rule {
	if mayEnd {
		return grammar.Choice(rule, end)
	}
	return rule
}

func (c *compiler) array(s shape) *grammar.Rule {
	count, prefix, unique := s.span(func(n *node) span { return n.count }), 0, false
	for _, n := range s.nodes {
		prefix, unique = max(prefix, len(n.prefix)), unique || n.unique
	}
	item := func(i int) []*node { return s.each(func(n *node) *node { return n.item(i) }) }
	var items *grammar.Rule // from the first to the bracket
	if unique && count.most > 1 {
		items = c.distinct(s, item(0), count, prefix)
	} else {
		prefix = min(prefix, count.most)
		items = grammar.Choice()
		// A tuple whose schema says nothing of further items gets none.
		if rest := item(prefix); count.most > prefix && (prefix == 0 || len(rest) > 0 || count.least > prefix) {
			items = grammar.Sequence(several(c.rule(rest...), count.least-prefix, count.most-prefix), endArray)
		}
		for i := prefix - 1; i >= 0 && c.spend(3*work.Allocation+len(s.nodes)); i-- {
			items = grammar.Sequence(c.rule(item(i)...), either(grammar.Sequence(comma, items), endArray, i+1 >= count.least))
		}
	}
	c.spend(6 * work.Allocation)
	return grammar.Sequence(openArray, either(items, closeArray, count.least == 0))
}

// Each subset of the values that may have been written needs a rule.
const mostDistinct = 12

// distinct matches an array's items, where none may come twice.
func (c *compiler) distinct(s shape, item []*node, count span, prefix int) *grammar.Rule {
	shapes := c.shapes(item...)
	var values []*value
	for _, option := range shapes {
		if option.listed() != nil {
			values = append(values, c.values(option)...)
		}
	}
	values = c.list(values).values
	if prefix > 0 || len(values) > mostDistinct || slices.ContainsFunc(shapes, func(s shape) bool { return s.listed() == nil }) {
		c.fail(unsupported(c.keyword(s, "uniqueItems"), "can be enforced only where the items are an enum of up to %d values", mostDistinct))
		return grammar.Choice()
	}
	each := make([]*grammar.Rule, len(values))
	for i, v := range values {
		each[i] = c.enum([]*value{v})
	}
	// By the set of those written: one more and the rest, and what follows the last.
	var more *grammar.Rule
	after := make([]*grammar.Rule, 1<<len(values))
	for used := len(after) - 1; used >= 0; used-- {
		var next []*grammar.Rule
		written := bits.OnesCount(uint(used))
		for i := range values {
			if used>>i&1 == 0 && written < count.most {
				next = append(next, grammar.Sequence(each[i], after[used|1<<i]))
			}
		}
		c.spend(work.Allocation * (3 + len(next)))
		more = grammar.Choice(next...)
		after[used] = either(grammar.Sequence(comma, more), endArray, written >= count.least)
	}
	return more
}
