package pattern

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// Lengths knows from which states an automaton can still accept a string whose length lies in a range.
type Lengths struct {
	least, most int
	// excess[k][s] is how many more than k characters it takes to be accepted from s, with at least k. The last row holds
	// for every greater k.
	excess [][]int32
}

// Lengths prepares for strings of least to most characters.
func (a *Automaton) Lengths(least, most int, budget *work.Budget) (*Lengths, error) {
	l := &Lengths{least: least, most: most, excess: [][]int32{a.distance}}
	if least == 0 {
		return l, nil
	}
	targets, edges := make([][]State, len(a.distance)), 0
	for s := range targets {
		targets[s] = a.targets(State(s))
		edges += len(targets[s])
	}
	for budget.Spend(len(a.next) / 2); len(l.excess) <= least; {
		if !budget.Spend(work.Allocation + len(targets) + edges/8) {
			return nil, ErrTooLarge
		}
		last, row := l.excess[len(l.excess)-1], slices.Repeat([]int32{unreachable}, len(targets))
		for s := range row {
			for _, target := range targets[s] {
				if last[target] != unreachable && (row[s] == unreachable || last[target] < row[s]) {
					row[s] = last[target]
				}
			}
		}
		if slices.Equal(row, last) {
			break
		}
		l.excess = append(l.excess, row)
	}
	return l, nil
}

// Fits reports whether a string that is in that state after count characters can be completed.
func (l *Lengths) Fits(s State, count int) bool {
	lacking := max(0, l.least-count)
	excess := l.excess[min(lacking, len(l.excess)-1)][s]
	return excess != unreachable && count+lacking+int(excess) <= l.most
}

// Holds reports whether a string may have that length.
func (l *Lengths) Holds(count int) bool { return l.least <= count && count <= l.most }
