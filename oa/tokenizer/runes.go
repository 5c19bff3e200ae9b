package tokenizer

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// runeSet is a class of characters. Those of tables.go stand in for package unicode's, because Hugging Face's library
// draws its classes from several versions of Unicode, and because ids must not change with the version of Go.
type runeSet struct {
	bounds []rune // where membership begins, ends, begins again and so on
	ascii  [utf8.RuneSelf]bool
}

func newRuneSet(bounds ...rune) *runeSet {
	s := &runeSet{bounds: bounds}
	for r := range s.ascii {
		s.ascii[r] = s.search(rune(r))
	}
	return s
}

func (s *runeSet) has(r rune) bool {
	if r < utf8.RuneSelf {
		return s.ascii[r]
	}
	return s.search(r)
}

func (s *runeSet) search(r rune) bool {
	passed, _ := slices.BinarySearch(s.bounds, r+1)
	return passed%2 == 1
}

// isWordRune is \w as Unicode defines it for regular expressions.
func isWordRune(r rune) bool {
	return letters.has(r) ||
		unicode.In(r, unicode.Nd, unicode.Nl, unicode.M, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// runesLength returns the bytes of a text's first characters.
func runesLength(text string, count int) (length int) {
	for range count {
		_, size := utf8.DecodeRuneInString(text[length:])
		length += size
	}
	return length
}
