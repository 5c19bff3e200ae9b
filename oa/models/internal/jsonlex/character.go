package jsonlex

import "strings"

// phase is what the next byte is for.
type phase uint8

const (
	opening phase = iota
	between
	closed
	escape
	utf3 // that many bytes remain
	utf2
	utf1
	hex4 // that many digits remain
	hex3
	hex2
	hex1
	high2 // of the first half of a surrogate pair
	high1
	lowSlash
	lowU
	lowD
	low3
)

// Within a character, its bytes so far leave 1<<bits characters possible, though none below least.
var phases = [...]struct {
	bits  uint8
	least rune
	next  phase
}{
	utf3: {18, 0x10000, utf2}, utf2: {12, 0x800, utf1}, utf1: {6, 0x80, between},
	hex4: {16, 0x80, hex3}, hex3: {12, 0x80, hex2}, hex2: {8, 0x80, hex1}, hex1: {4, 0x80, between},
	high2: {18, 0x10000, high1}, high1: {14, 0x10000, lowSlash},
	lowSlash: {10, 0x10000, lowU}, lowU: {10, 0x10000, lowD}, lowD: {10, 0x10000, low3}, low3: {10, 0x10000, hex2},
}

// narrow reads a byte of a character that takes several. With the last, the phase is between and first is the character.
func narrow(p phase, first rune, b byte) (phase, rune, bool) {
	next := phases[p].next
	switch p {
	case closed:
		return 0, 0, false
	case between:
		switch {
		case b >= 0xf0:
			return utf3, rune(b-0xf0) << 18, true
		case b >= 0xe0:
			return utf2, rune(b-0xe0) << 12, true
		case b >= 0xc2:
			return utf1, rune(b-0xc0) << 6, true
		}
		return escape, 0, b == '\\'
	case escape:
		if i := strings.IndexByte(`"\/bfnrt`, b); i >= 0 {
			return between, rune("\"\\/\b\f\n\r\t"[i]), true
		}
		return hex4, 0, b == 'u'
	case utf3, utf2, utf1:
		first += rune(b&0x3f) << phases[next].bits
		return next, first, b&0xc0 == 0x80 && first >= phases[p].least
	case lowSlash:
		return next, first, b == '\\'
	case lowU:
		return next, first, b == 'u'
	case lowD:
		return next, first, b == 'd' || b == 'D'
	}
	digit := rune(strings.IndexByte("0123456789abcdefABCDEF", b))
	if digit >= 16 {
		digit -= 6
	}
	switch {
	case p == low3:
		digit -= 0xc
	case p == hex3 && first == 0xd000 && digit >= 8:
		return high2, 0x10000 + (digit-8)<<18, digit < 0xc
	}
	first += digit << phases[next].bits
	return next, first, digit >= 0 && (next != between || first < ' ' || first > '~')
}
