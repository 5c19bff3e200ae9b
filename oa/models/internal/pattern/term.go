package pattern

import (
	"encoding/binary"
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// term is a condition on the rest of a string. A pattern becomes a graph of them, and each state of its automaton is a
// Boolean formula over those that look at the next character.
type term int32

const (
	never term = iota
	always
	atStart
	atEnd
)

type termKind uint8

const (
	constant termKind = iota
	reads             // the next character is in the set, and the part holds after it
	follows           // the last character is in the set
	anyOf
	allOf
	not
)

type termNode struct {
	kind  termKind
	set   int
	parts []term
}

// beforeText is the group of the character before the first.
const beforeText = -1

type terms struct {
	most   int // characters in a string
	budget *work.Budget
	nodes  []termNode
	known  map[string]term
	sets   []set
	setIDs map[string]int

	members     [][]bool // by set, then by group of characters
	looksBehind bool
	settled     map[[2]int32]term
	loops       int // how often settle has met a term that it was settling
}

func newTerms(most int, budget *work.Budget) *terms {
	return &terms{most: most, budget: budget, nodes: make([]termNode, atEnd+1), known: map[string]term{}, setIDs: map[string]int{}, settled: map[[2]int32]term{}}
}

func (t *terms) add(n termNode) term {
	t.budget.Spend(work.Allocation + len(n.parts))
	t.nodes = append(t.nodes, n)
	return term(len(t.nodes) - 1)
}

func (t *terms) intern(kind termKind, set int, parts ...term) term {
	key := binary.AppendUvarint(append(make([]byte, 0, 64), byte(kind)), uint64(set))
	for _, part := range parts {
		key = binary.AppendUvarint(key, uint64(part))
	}
	found, ok := t.known[string(key)]
	if !ok {
		found = t.add(termNode{kind, set, slices.Clone(parts)})
		t.known[string(key)] = found
	}
	return found
}

func (t *terms) setID(c class, negated bool) int {
	t.budget.Spend(len(c[0]) + len(c[1]))
	s := c.characters(negated)
	var key []byte
	for _, r := range s {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(r.low)), uint64(r.high))
	}
	id, ok := t.setIDs[string(key)]
	if !ok {
		id, t.sets = len(t.sets), append(t.sets, s)
		t.setIDs[string(key)] = id
	}
	return id
}

// build returns the term of a match that is followed by next.
func (t *terms) build(s *syntax, next term, negated bool) term {
	if !t.budget.Spend(1) {
		return never
	}
	var assertion term
	switch s.operator {
	case character:
		return t.intern(reads, t.setID(s.class, negated), next)
	case concatenation:
		for _, part := range slices.Backward(s.parts) {
			next = t.build(part, next, negated)
		}
		return next
	case alternation:
		each := make([]term, len(s.parts))
		for i, part := range s.parts {
			each[i] = t.build(part, next, negated)
		}
		return t.intern(anyOf, 0, each...)
	case repetition:
		return t.repeat(s, next, negated)
	case textStart:
		assertion = atStart
	case textEnd:
		assertion = atEnd
	case lookahead:
		assertion = t.build(s.parts[0], always, negated)
	case lookbehind:
		assertion, t.looksBehind = t.intern(follows, t.setID(s.class, negated)), true
	case negation:
		assertion = t.intern(not, 0, t.build(s.parts[0], always, !negated))
	}
	return t.intern(allOf, 0, assertion, next)
}

func (t *terms) repeat(s *syntax, next term, negated bool) term {
	body := func(next term) term { return t.build(s.parts[0], next, negated) }
	if s.parts[0].operator == character {
		set := t.setID(s.parts[0].class, negated)
		body = func(next term) term { return t.intern(reads, set, next) }
	}
	rest := next
	if s.most >= t.most {
		rest = t.add(termNode{kind: anyOf})
		parts := []term{body(rest), next}
		t.nodes[rest].parts = parts
	}
	for i := s.least; s.most < t.most && i < s.most && !t.budget.Spent(); i++ {
		rest = t.add(termNode{kind: anyOf, parts: []term{body(rest), next}})
	}
	for i := 0; i < s.least && t.budget.Spend(1); i++ {
		rest = body(rest)
	}
	return rest
}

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
