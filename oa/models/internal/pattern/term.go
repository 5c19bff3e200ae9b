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
