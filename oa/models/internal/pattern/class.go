package pattern

import (
	"cmp"
	"slices"
	"sync"
	"unicode"
)

// set is characters, as sorted ranges that do not touch.
type set []span

type span struct{ low, high rune }

var anyCharacter = set{{0, unicode.MaxRune}}

func union(sets ...set) set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	merged := all[:0]
	for _, s := range all {
		if last := len(merged) - 1; last >= 0 && s.low <= merged[last].high+1 {
			merged[last].high = max(merged[last].high, s.high)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func (s set) complement() (rest set) {
	from := rune(0)
	for _, r := range s {
		if r.low > from {
			rest = append(rest, span{from, r.low - 1})
		}
		from = r.high + 1
	}
	if from <= unicode.MaxRune {
		rest = append(rest, span{from, unicode.MaxRune})
	}
	return rest
}

func setOf(characters string, tables ...*unicode.RangeTable) (s set) {
	for _, r := range characters {
		s = append(s, span{r, r})
	}
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, span{low, high})
			return
		}
		for r := low; r <= high; r += stride {
			s = append(s, span{r, r})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(s)
}

// class is what a character class means in ECMA-262, in Python and in RE2, whose \d, \s, \w and dot differ. A schema means
// the first, but its answers are checked by all three, so a text is made of the characters on which they agree.
type class [3]set

func plainClass(s set) class { return class{s, s, s} }

func (c class) complement() class {
	return class{c[0].complement(), c[1].complement(), c[2].complement()}
}

// characters returns those that every dialect matches, or under a negation those that any does.
func (c class) characters(negated bool) set {
	switch {
	case slices.Equal(c[0], c[1]) && slices.Equal(c[0], c[2]):
		return c[0]
	case negated:
		return union(c[:]...)
	}
	others := c.complement()
	return union(others[:]...).complement()
}

var dot = class{setOf("\n\r\u2028\u2029").complement(), setOf("\n").complement(), setOf("\n").complement()}

var shorthands = sync.OnceValue(func() map[rune]class {
	digits, word := set{{'0', '9'}}, set{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}
	// Any character may be a letter in a later Unicode, but for those that are something else already.
	noLetter := setOf("", unicode.Pd, unicode.Ps, unicode.Pe, unicode.Pi, unicode.Pf, unicode.Po, unicode.S, unicode.Z, unicode.Cc)
	classes := map[rune]class{
		'd': {digits, setOf("", unicode.Nd), digits},
		'w': {word, noLetter.complement(), word},
		's': {setOf("\t\n\v\f\r\ufeff", unicode.Z), setOf("\x1c\x1d\x1e\x1f", unicode.White_Space), setOf("\t\n\f\r ")},
	}
	for _, letter := range "dws" {
		classes[unicode.ToUpper(letter)] = classes[letter].complement()
	}
	return classes
})
