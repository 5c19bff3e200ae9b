package jsonlex

import (
	"cmp"
	"math/big"
	"strings"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
)

const digitsAndPoint = "0123456789."

// decimals reads the numbers between two, without sign or exponent, by comparing digits.
type decimals struct {
	low, high                 string // the digits before the point
	lowFraction, highFraction string // without zeros at the end
	places                    int
}

// newDecimals takes bounds that are multiplied by ten for each place.
func newDecimals(low, high *big.Int, places int) *decimals {
	split := func(n *big.Int) (whole, fraction string) {
		digits := n.String()
		digits = strings.Repeat("0", max(0, places+1-len(digits))) + digits
		return digits[:len(digits)-places], strings.TrimRight(digits[len(digits)-places:], "0")
	}
	d := &decimals{places: places}
	d.low, d.lowFraction = split(low)
	d.high, d.highFraction = split(high)
	return d
}

// decimalState says how the digits so far compare with as many of each bound's.
type decimalState struct {
	digits        int // before the point, or after it once it is read
	toLow, toHigh int8
	zero, point   bool
}

func (s decimalState) packed() grammar.State {
	packed := grammar.State(s.digits)<<24 | grammar.State(uint8(s.toLow))<<16 | grammar.State(uint8(s.toHigh))<<8
	if s.zero {
		packed |= 1
	}
	if s.point {
		packed |= 2
	}
	return packed
}

func decimalStateOf(s grammar.State) decimalState {
	return decimalState{int(s >> 24), int8(s >> 16), int8(s >> 8), s&1 != 0, s&2 != 0}
}

// atPoint compares with the bounds, if the part before the point has that many digits.
func (d *decimals) atPoint(s decimalState, digits int) (after decimalState, within bool) {
	after = decimalState{point: true,
		toLow: cmp.Or(int8(cmp.Compare(digits, len(d.low))), s.toLow), toHigh: cmp.Or(int8(cmp.Compare(digits, len(d.high))), s.toHigh)}
	return after, after.toLow >= 0 && after.toHigh <= 0
}

func compared(sofar int8, b byte, bound string, at int) int8 {
	switch {
	case sofar != 0:
		return sofar
	case at < len(bound):
		return int8(cmp.Compare(b, bound[at]))
	}
	return int8(cmp.Compare(b, '0'))
}

func (d *decimals) Step(packed grammar.State, b byte) (grammar.State, bool) {
	s := decimalStateOf(packed)
	switch {
	case b == '.' && !s.point && d.places > 0:
		after, within := d.atPoint(s, s.digits)
		return after.packed(), within
	case b < '0' || b > '9' || s.zero:
		return 0, false
	case s.point:
		s.toLow, s.toHigh = compared(s.toLow, b, d.lowFraction, s.digits), compared(s.toHigh, b, d.highFraction, s.digits)
		s.digits++
		return s.packed(), s.digits <= d.places && s.toLow >= 0 && s.toHigh <= 0
	}
	s.toLow, s.toHigh = compared(s.toLow, b, d.low, s.digits), compared(s.toHigh, b, d.high, s.digits)
	s.zero = s.digits == 0 && b == '0'
	s.digits++
	if s.zero {
		_, within := d.atPoint(s, 1)
		return s.packed(), within
	}
	fewest := max(s.digits, len(d.low))
	_, within := d.atPoint(s, fewest)
	if !within {
		_, within = d.atPoint(s, fewest+1)
	}
	return s.packed(), within
}

func (d *decimals) Accepts(packed grammar.State) bool {
	s, within := decimalStateOf(packed), false
	if s.point {
		within = s.digits > 0
	} else {
		s, within = d.atPoint(s, s.digits)
	}
	return within && (s.toLow > 0 || s.digits >= len(d.lowFraction))
}

func (d *decimals) Next(grammar.State) string { return digitsAndPoint }

// multiples reads the multiples of step from low to high, without sign or exponent. All count in parts of which one makes 1.
type multiples struct{ low, high, step, one int64 }

// A state holds the value so far, and below it how many bytes have come since the point, counting that.
const (
	valueShift = 8
	started    = 1 << 7
)

// unit returns the worth of the last digit.
func (m *multiples) unit(s grammar.State) int64 {
	unit := m.one
	for i := s % started; i > 1; i-- {
		unit /= 10
	}
	return unit
}

// within reports whether there is a multiple among count values from the first.
func (m *multiples) within(first, count int64) bool {
	return (max(first, m.low)+m.step-1)/m.step*m.step <= min(first+count-1, m.high)
}

func (m *multiples) Step(s grammar.State, b byte) (grammar.State, bool) {
	value, sincePoint := int64(s>>valueShift), s%started
	switch {
	case b == '.':
		return s + 1, s != 0 && sincePoint == 0 && m.one > 1 && m.within(value, m.one)
	case b < '0' || b > '9' || s == started:
		return 0, false
	case sincePoint > 0:
		unit := m.unit(s + 1)
		value += int64(b-'0') * unit
		return grammar.State(value)<<valueShift | started | (sincePoint + 1), unit > 0 && m.within(value, unit)
	}
	value = value*10 + int64(b-'0')*m.one
	s = grammar.State(value)<<valueShift | started
	if value == 0 {
		return s, m.within(0, m.one)
	}
	for count := m.one; value <= m.high; value, count = value*10, count*10 {
		if m.within(value, count) {
			return s, true
		}
	}
	return 0, false
}

func (m *multiples) Accepts(s grammar.State) bool {
	return s != 0 && s%started != 1 && m.within(int64(s>>valueShift), 1)
}

func (m *multiples) Next(grammar.State) string { return digitsAndPoint }
