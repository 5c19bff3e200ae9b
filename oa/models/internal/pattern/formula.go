package pattern

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// combine makes a formula of formulas, in a form that equal ones mostly share.
func (t *terms) combine(kind termKind, parts []term) term {
	if kind == not {
		switch parts[0] {
		case never:
			return always
		case always:
			return never
		}
		return t.intern(not, 0, parts[0])
	}
	neutral, decisive := never, always
	if kind == allOf {
		neutral, decisive = always, never
	}
	flat := make([]term, 0, 16)
	for _, part := range parts {
		switch {
		case part == decisive:
			return decisive
		case t.nodes[part].kind == kind && t.budget.Spend(len(t.nodes[part].parts)):
			flat = append(flat, t.nodes[part].parts...)
		case part != neutral:
			flat = append(flat, part)
		}
	}
	slices.Sort(flat)
	switch flat = slices.Compact(flat); len(flat) {
	case 0:
		return neutral
	case 1:
		return flat[0]
	}
	return t.intern(kind, 0, flat...)
}

const settling term = -1

// settle returns the formula that a term amounts to after a character of that group.
func (t *terms) settle(x term, last int) term {
	n := t.nodes[x]
	switch {
	case x == atStart && last == beforeText, n.kind == follows && last != beforeText && t.members[n.set][last]:
		return always
	case x == atStart, n.kind == follows, !t.budget.Spend(1):
		return never
	case n.kind == constant, n.kind == reads:
		return x
	}
	key := [2]int32{int32(x), int32(last)}
	if formula, found := t.settled[key]; formula == settling {
		t.loops++ // as in (\b|a)*, where going round without reading adds nothing
		return never
	} else if found {
		return formula
	}
	t.settled[key] = settling
	loops := t.loops
	parts := slices.Clone(n.parts)
	if n.kind == anyOf {
		parts = t.choices(nil, x, map[term]bool{})
	}
	for i, part := range parts {
		parts[i] = t.settle(part, last)
	}
	t.budget.Spend(work.Allocation)
	formula := t.combine(n.kind, parts)
	if t.settled[key] = formula; t.loops != loops { // it holds only on the way that led here
		delete(t.settled, key)
	}
	return formula
}

// choices gathers what nested alternatives lead to. They may form a loop, as in (a*)*.
func (t *terms) choices(found []term, x term, seen map[term]bool) []term {
	if t.nodes[x].kind != anyOf {
		return append(found, x)
	}
	if !seen[x] && t.budget.Spend(2+len(t.nodes[x].parts)) {
		seen[x] = true
		for _, part := range t.nodes[x].parts {
			found = t.choices(found, part, seen)
		}
	}
	return found
}

// read returns what remains of a formula after a character of that group.
func (t *terms) read(x term, group int) term {
	n := t.nodes[x]
	switch {
	case !t.budget.Spend(1), x == atEnd, n.kind == reads && !t.members[n.set][group]:
		return never
	case n.kind == constant:
		return x
	case n.kind == reads && t.looksBehind:
		return t.settle(n.parts[0], group)
	case n.kind == reads:
		return t.settle(n.parts[0], 0)
	}
	parts := make([]term, 0, 8)
	for _, part := range n.parts {
		parts = append(parts, t.read(part, group))
	}
	return t.combine(n.kind, parts)
}

// ends reports whether a formula holds at the end of the string.
func (t *terms) ends(x term) bool {
	t.budget.Spend(1)
	switch n := t.nodes[x]; {
	case t.budget.Spent():
		return false
	case n.kind == anyOf:
		return slices.ContainsFunc(n.parts, t.ends)
	case n.kind == allOf:
		return !slices.ContainsFunc(n.parts, func(part term) bool { return !t.ends(part) })
	case n.kind == not:
		return !t.ends(n.parts[0])
	}
	return x == always || x == atEnd
}
