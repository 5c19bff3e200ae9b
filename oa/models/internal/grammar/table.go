package grammar

import "github.com/scoria-ml/scoria/oa/models/internal/work"

// table is what becomes of every token in one state of a [Broad] lexer, with a count of zero.
type table struct {
	inside tokenSet // the tokens that the lexeme holds whole
	groups []group  // the same, by the state that they lead to, if the lexer counts
	exits  []exit
	alike  string // which trie the exits are in
}

type group struct {
	end State
	tokenSet
}

// exit is a place in the trie where the lexeme may end, and below which lies a token that it does not hold.
type exit struct {
	node int32
	end  State
}

type tableKey struct {
	lexer string
	from  State
}

const (
	positionBits = 1<<CountShift - 1
	nodesPerStep = 4
)

func (v *Vocabulary) table(key tableKey, outline Lexer, alike string, counts bool, budget *work.Budget) *table {
	if t, found := v.tables.Get(key); found {
		return t
	}
	t := &table{alike: alike}
	s := &survey{trie: v.condensed(alike, budget), lexer: outline, counts: counts, size: len(v.texts), table: t, byPosition: map[State]*[]int32{}}
	s.descend(0, key.from)
	budget.Spend(s.visited / nodesPerStep)
	bytes := 512 + len(key.lexer) + t.inside.bytes() + 16*cap(t.exits) + 56*cap(t.groups)
	for _, g := range t.groups {
		bytes += g.bytes()
	}
	v.tables.Put(key, t, bytes)
	return t
}

// survey walks the whole trie for a table.
type survey struct {
	*trie
	lexer  Lexer
	counts bool

	size    int // of the vocabulary
	visited int
	*table

	// A group's number from 1, by position and then count. Most tokens lead to the same position as the one before.
	byPosition   map[State]*[]int32
	lastPosition State
	byCount      *[]int32
}

// descend reports whether the lexeme holds every token below the node.
func (s *survey) descend(node int32, from State) (whole bool) {
	whole = true
	s.visited += int(s.nodes[node].end-s.nodes[node].first) + int(s.nodes[node].to-s.nodes[node].from)/8
	for child, end := s.nodes[node].first, s.nodes[node].end; child < end; child++ {
		state, ok := s.lexer.Step(from, s.labels[child])
		if !ok {
			whole = false
			continue
		}
		n := &s.nodes[child]
		if ids := s.sorted[n.from:n.to]; len(ids) > 0 {
			if s.inside.add(ids, s.size); s.counts {
				s.groupOf(state).add(ids, s.size)
			}
		}
		if n.first < n.end && !s.descend(child, state) {
			if whole = false; s.lexer.Accepts(state) {
				s.exits = append(s.exits, exit{child, state})
			}
		}
	}
	return whole
}

func (s *survey) groupOf(end State) *group {
	position, count := end&positionBits, int(end>>CountShift)
	if s.byCount == nil || position != s.lastPosition {
		if s.lastPosition, s.byCount = position, s.byPosition[position]; s.byCount == nil {
			s.byCount = new([]int32)
			s.byPosition[position] = s.byCount
		}
	}
	for len(*s.byCount) <= count {
		*s.byCount = append(*s.byCount, 0)
	}
	number := &(*s.byCount)[count]
	if *number == 0 {
		s.groups = append(s.groups, group{end: end})
		*number = int32(len(s.groups))
	}
	return &s.groups[*number-1]
}

// addFitting adds the tokens that the lexeme holds within its limits, after a count so far. It takes the cheaper way: adding
// the groups that fit, or removing the others from the whole.
func (t *table) addFitting(to, scratch mask, l Broad, count State) {
	fits := make([]bool, 0, 512)
	adding, removing := 0, 0
	for i := range t.groups {
		g := &t.groups[i]
		if fits = append(fits, l.Fits(g.end+count)); fits[i] {
			adding += g.bytes()
		} else {
			removing += g.bytes()
		}
	}
	switch {
	case removing == 0:
		t.inside.addTo(to)
	case adding <= removing+16*len(to):
		for i := range t.groups {
			if fits[i] {
				t.groups[i].addTo(to)
			}
		}
	default:
		clear(scratch)
		t.inside.addTo(scratch)
		for i := range t.groups {
			if !fits[i] {
				t.groups[i].removeFrom(scratch)
			}
		}
		tokenSet{bits: scratch}.addTo(to)
	}
}
