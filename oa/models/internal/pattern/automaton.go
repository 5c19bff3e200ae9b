package pattern

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/oa/models/internal/recent"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// State is where an automaton stands after some characters.
type State uint16

// Every automaton has these two states. From all but Dead, some string is accepted.
const (
	Free State = iota // whatever follows is accepted
	Dead
)

// MostStates is the most that an automaton may have.
const MostStates = 10000

// Automaton accepts the strings in which all of some expressions are found. It never changes.
type Automaton struct {
	alphabet
	Start State
	// Key is the same for automata that are.
	Key string

	next     []State // by state, then by group
	distance []int32 // the fewest characters until a state accepts
	cost     work.Budget
	taken    []bool // by group: whether any state reads it
}

var automata = recent.New[[sha256.Size]byte, *Automaton](4 << 20)

// Compile returns the automaton of all the patterns together, but for their Least and Most. It may be wrong about strings
// of over most characters, which saves the states of counts that no other reaches.
func Compile(patterns []*Pattern, most int, budget *work.Budget) (*Automaton, error) {
	if len(patterns) == 0 {
		most = Unbounded
	}
	sources := binary.AppendUvarint(nil, uint64(most))
	for _, p := range patterns {
		sources = append(sources, p.Key...)
	}
	key, before := sha256.Sum256(sources), *budget
	if a, found := automata.Get(key); found { // at the same price, so that a refusal does not depend on earlier calls
		if !budget.Spend(int(a.cost)) {
			return nil, ErrTooLarge
		}
		return a, nil
	}
	t := newTerms(most, budget)
	each := make([]term, len(patterns))
	for i, p := range patterns {
		each[i] = t.build(anywhere(p.root), always, false)
	}
	a, err := t.explore(t.intern(allOf, 0, each...))
	if err != nil {
		return nil, err
	}
	a.cost = before - *budget
	automata.Put(key, a, a.Bytes())
	return a, nil
}

// Bytes estimates its memory.
func (a *Automaton) Bytes() int { return 512 + 2*len(a.next) + 4*len(a.distance) + 6*len(a.starts) }

func (t *terms) explore(root term) (*Automaton, error) {
	letters, ok := t.divide()
	if !ok {
		return nil, ErrTooLarge
	}
	a := &Automaton{alphabet: letters}
	formulas, states := []term{Free: always, Dead: never}, map[term]State{always: Free, never: Dead}
	stateOf := func(formula term) State {
		s, found := states[formula]
		if !found {
			s, formulas = State(len(formulas)), append(formulas, formula)
			states[formula] = s
		}
		return s
	}
	a.Start = stateOf(t.settle(root, beforeText))
	var accepts []bool
	for s := 0; s < len(formulas); s++ {
		accepts, a.next = append(accepts, t.ends(formulas[s])), append(a.next, Dead)
		for group := 1; group < a.count; group++ {
			a.next = append(a.next, stateOf(t.read(formulas[s], group)))
		}
		switch {
		case len(formulas) > MostStates:
			return nil, fmt.Errorf("%w, with over %d states", ErrTooLarge, MostStates)
		case !t.budget.Spend(a.count):
			return nil, ErrTooLarge
		}
	}
	a.prune(accepts)
	hash := sha256.New()
	for _, part := range []any{a.Start, int32(len(accepts)), int32(len(a.starts)), a.starts, a.groups, a.next, a.distance} {
		_ = binary.Write(hash, binary.LittleEndian, part) // a hash takes everything
	}
	a.Key = string(hash.Sum(nil))
	return a, nil
}

const unreachable = -1

// prune leads to Dead in place of the states that accept nothing, and to Free in place of those that accept everything.
func (a *Automaton) prune(accepts []bool) {
	sources := make([][]State, len(accepts))
	for s := range State(len(accepts)) {
		for _, target := range a.targets(s) {
			sources[target] = append(sources[target], s)
		}
	}
	distanceTo := func(accepting bool) []int32 {
		distance := slices.Repeat([]int32{unreachable}, len(accepts))
		var queue []State
		for s := range accepts {
			if accepts[s] == accepting {
				distance[s], queue = 0, append(queue, State(s))
			}
		}
		for ; len(queue) > 0; queue = queue[1:] {
			for _, s := range sources[queue[0]] {
				if distance[s] == unreachable {
					distance[s], queue = distance[queue[0]]+1, append(queue, s)
				}
			}
		}
		return distance
	}
	a.distance = distanceTo(true)
	toFailure := distanceTo(false)
	simplified := func(s State) State {
		switch {
		case a.distance[s] == unreachable:
			return Dead
		case toFailure[s] == unreachable:
			return Free
		}
		return s
	}
	a.Start = simplified(a.Start)
	for i, s := range a.next {
		a.next[i] = simplified(s)
	}
	a.taken = make([]bool, a.count)
	own := a.next[2*a.count:]
	free := a.Start == Free || slices.Contains(own, Free)
	for i, s := range own {
		a.taken[i%a.count] = a.taken[i%a.count] || s != Dead || free
	}
}

// targets returns the states that one character leads to.
func (a *Automaton) targets(s State) []State {
	targets := slices.Clone(a.next[int(s)*a.count+1 : (int(s)+1)*a.count])
	slices.Sort(targets)
	return slices.Clone(slices.Compact(targets))
}

// Accepts reports whether a string may end in that state.
func (a *Automaton) Accepts(s State) bool { return a.distance[s] == 0 }

// ReadASCII is Read for a byte below 128.
func (a *Automaton) ReadASCII(s State, b byte) State {
	return a.next[int(s)*a.count+int(a.ascii[b%utf8.RuneSelf])]
}

// Read returns the state after a character.
func (a *Automaton) Read(s State, r rune) State {
	return a.next[int(s)*a.count+int(a.groups[a.interval(r)])]
}

// Groups returns how many kinds of character it tells apart.
func (a *Automaton) Groups() int { return a.count - 1 }

// Group returns the kind of a character.
func (a *Automaton) Group(r rune) int { return int(a.groups[a.interval(r)]) }

// Takes reports whether a character from low to high can come after any state but Free.
func (a *Automaton) Takes(low, high rune) bool {
	return slices.ContainsFunc(a.groups[a.interval(low):a.interval(high)+1], func(group uint16) bool { return a.taken[group] })
}

// Matches reports whether the string is accepted.
func (a *Automaton) Matches(text string) bool {
	s := a.Start
	for _, r := range text {
		s = a.Read(s, r)
	}
	return a.Accepts(s)
}

// Reads reports whether some character from low to high can be the string's count-th, within lengths unless that is nil.
func (a *Automaton) Reads(s State, low, high rune, lengths *Lengths, count int) bool {
	if high = min(high, unicode.MaxRune); low > high {
		return false
	}
	row := a.next[int(s)*a.count:]
	for i := a.interval(low); a.starts[i] <= high; i++ {
		if next := row[a.groups[i]]; next != Dead && (lengths == nil || lengths.Fits(next, count)) {
			return true
		}
	}
	return false
}
