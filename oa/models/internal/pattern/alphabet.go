package pattern

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// alphabet sorts the characters into groups that no set of a pattern tells apart. Group 0 is the surrogates, which no string
// has.
type alphabet struct {
	starts []rune   // of the intervals, and then one past the last character
	groups []uint16 // by interval
	count  int
	ascii  [utf8.RuneSelf]uint16
}

const mostGroups = 1 << 12

var surrogates = span{0xd800, 0xdfff}

// divide makes the alphabet of the terms' sets, and notes which groups each holds.
func (t *terms) divide() (a alphabet, ok bool) {
	a.starts = []rune{0, surrogates.low, surrogates.high + 1, unicode.MaxRune + 1}
	for _, s := range t.sets {
		for _, r := range s {
			a.starts = append(a.starts, r.low, r.high+1)
		}
	}
	slices.Sort(a.starts)
	a.starts = slices.Clone(slices.Compact(a.starts))
	intervals := func(r span) (from, to int) { return a.interval(r.low), a.interval(r.high) + 1 }

	// Each set splits the groups that it touches.
	labels, next := make([]int, len(a.starts)-1), 0
	for _, s := range t.sets {
		split := map[int]int{}
		for _, r := range s {
			from, to := intervals(r)
			if !t.budget.Spend(2 * (to - from)) {
				return a, false
			}
			for i := from; i < to; i++ {
				if split[labels[i]] == 0 {
					next++
					split[labels[i]] = next
				}
				labels[i] = split[labels[i]]
			}
		}
	}
	numbers := map[int]int{}
	a.groups = make([]uint16, len(labels))
	for i, label := range labels {
		if a.starts[i] < surrogates.low || a.starts[i] > surrogates.high {
			if numbers[label] == 0 {
				numbers[label] = len(numbers) + 1
			}
			a.groups[i] = uint16(numbers[label])
		}
	}
	if a.count = len(numbers) + 1; a.count > mostGroups || !t.budget.Spend(len(t.sets)*a.count/4) {
		return a, false
	}
	for r := range a.ascii {
		a.ascii[r] = a.groups[a.interval(rune(r))]
	}
	for _, s := range t.sets {
		members := make([]bool, a.count)
		for _, r := range s {
			from, to := intervals(r)
			for _, group := range a.groups[from:to] {
				members[group] = true
			}
		}
		t.members = append(t.members, members)
	}
	return a, true
}

func (a *alphabet) interval(r rune) int {
	i, found := slices.BinarySearch(a.starts, r)
	if found {
		return i
	}
	return i - 1
}

// Alike returns the range around a character whose members every state treats as that one.
func (a *alphabet) Alike(r rune) (low, high rune) {
	i := a.interval(r)
	return a.starts[i], a.starts[i+1] - 1
}
