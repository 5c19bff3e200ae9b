package grammar

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// item is a rule in progress, and what follows it. Its state is a lexer's, or how many parts are done.
type item struct {
	rule  *Rule
	state State
	next  *stack
}

// stack is what remains to be matched: an item, any of several stacks, or nothing. Equal items are joined by the union of
// what follows them, which keeps the number of stacks from doubling at each ambiguous level.
type stack struct {
	item
	members []*stack
	serial  uint64
	visit   uint64 // the last expansion that came here
}

// expansion is the lexemes and tokens that a stack may start with.
type expansion struct {
	items    []item
	complete bool // it also matches the empty text
}

// stacks makes each stack once, so that what is known about it can be found again.
type stacks struct {
	budget     work.Budget // of the text whose turn it is
	bytes      int
	serial     uint64
	pushed     map[item]*stack
	unions     map[string]*stack
	expansions map[*stack]expansion

	visit   uint64
	entered map[item]bool
	found   expansion
}

// forget leaves the stacks that are in use valid.
func (s *stacks) forget() {
	s.bytes, s.pushed, s.unions = 0, map[item]*stack{}, map[string]*stack{}
	s.expansions, s.entered = map[*stack]expansion{}, map[item]bool{}
}

func (s *stacks) newStack(top item, members []*stack) *stack {
	s.serial++
	s.bytes += 128 + 16*len(members)
	s.budget.Spend(work.Allocation)
	return &stack{item: top, members: members, serial: s.serial}
}

func (s *stacks) push(top item) *stack {
	pushed := s.pushed[top]
	if pushed == nil {
		pushed = s.newStack(top, nil)
		s.pushed[top] = pushed
	}
	return pushed
}

// union returns what follows any of the items.
func (s *stacks) union(items []item) *stack {
	if len(items) == 1 {
		return items[0].next
	}
	var members []*stack
	for _, it := range items {
		if it.next.members == nil {
			members = append(members, it.next)
		} else if s.budget.Spend(len(it.next.members)) {
			members = append(members, it.next.members...)
		} else {
			return it.next
		}
	}
	slices.SortFunc(members, func(a, b *stack) int { return cmp.Compare(a.serial, b.serial) })
	if members = slices.Compact(members); len(members) == 1 {
		return members[0]
	}
	var key []byte
	for _, member := range members {
		key = binary.AppendUvarint(key, member.serial)
	}
	union := s.unions[string(key)]
	if union == nil {
		union = s.newStack(item{}, slices.Clone(members))
		s.unions[string(key)] = union
	}
	return union
}

// join merges, in place, the items that differ only in what follows.
func (s *stacks) join(items []item) []item {
	order := func(a, b item) int {
		return cmp.Or(cmp.Compare(a.rule.serial, b.rule.serial), cmp.Compare(a.state, b.state))
	}
	s.budget.Spend(len(items))
	slices.SortFunc(items, order)
	joined := items[:0]
	for len(items) > 0 {
		same := 1
		for same < len(items) && order(items[0], items[same]) == 0 {
			same++
		}
		joined, items = append(joined, item{items[0].rule, items[0].state, s.union(items[:same])}), items[same:]
	}
	return joined
}

func (s *stacks) expand(from *stack) expansion {
	if known, found := s.expansions[from]; found {
		return known
	}
	s.visit++
	s.found = expansion{items: s.found.items[:0]}
	clear(s.entered)
	s.resume(from)
	e := expansion{slices.Clone(s.join(s.found.items)), s.found.complete}
	s.expansions[from] = e
	s.bytes += 64 + 24*len(e.items)
	return e
}

func (s *stacks) resume(from *stack) {
	if from.visit == s.visit {
		return
	}
	from.visit = s.visit
	switch {
	case from.rule != nil:
		s.enter(from.item)
	case from.members == nil:
		s.found.complete = true
	default:
		items := make([]item, 0, len(from.members))
		for _, member := range from.members {
			if member.rule == nil {
				s.found.complete = true
			} else {
				items = append(items, member.item)
			}
		}
		for _, it := range s.join(items) {
			s.enter(it)
		}
	}
}

func (s *stacks) enter(it item) {
	r, done := it.rule, int(it.state)
	if !r.possible || !s.budget.Spend(1) {
		return
	}
	switch r.kind {
	case lexeme, token:
		if s.found.items = append(s.found.items, it); r.kind == lexeme && r.lexer.Accepts(0) {
			s.resume(it.next)
		}
	case sequence:
		switch len(r.parts) - done {
		case 0:
			s.resume(it.next)
		case 1:
			s.enter(item{r.parts[done], 0, it.next})
		default:
			s.enter(item{r.parts[done], 0, s.push(item{r, it.state + 1, it.next})})
		}
	case choice:
		if !s.entered[it] {
			s.entered[it] = true
			for _, part := range r.parts {
				s.enter(item{part, 0, it.next})
			}
		}
	case repeat:
		if done >= r.least {
			s.resume(it.next)
		}
		if r.most == Unbounded {
			s.enter(item{r.parts[0], 0, s.push(item{r, State(min(done+1, r.least)), it.next})})
		} else if done < r.most {
			s.enter(item{r.parts[0], 0, s.push(item{r, it.state + 1, it.next})})
		}
	}
}
