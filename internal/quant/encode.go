package quant

import (
	"errors"
	"fmt"
	"math"

	"github.com/scoria-ml/scoria/internal/half"
)

// ErrRange is the cause of an error about a number that a format cannot hold.
var ErrRange = errors.New("out of range")

// No format with an F16 step reaches this, and below it the search's sums cannot overflow.
const beyondEveryStep = 1 << 30

// Encode fills dst, which must be exactly the blocks of src, with the nearest numbers that it finds. It refuses NaN,
// infinities and numbers too large for the format.
func Encode(format Format, dst []byte, src []float32) error {
	l, err := format.layoutFor(len(src), len(dst))
	if err != nil {
		return err
	}
	var largest uint32
	for _, x := range src {
		largest = max(largest, math.Float32bits(abs(x)))
	}
	if largest >= math.Float32bits(float32(math.Inf(1))) {
		return fmt.Errorf("%w: NaN and infinities cannot be converted to %v", ErrRange, format)
	}
	if !l.encode(format, dst, src, math.Float32frombits(largest)) {
		return fmt.Errorf("%w: a number is too large for %v", ErrRange, format)
	}
	return nil
}

// encode reports whether the numbers fit. None has a magnitude above largest.
func (l *layout) encode(format Format, dst []byte, src []float32, largest float32) bool {
	switch format {
	case F32:
		for i, x := range src {
			little.PutUint32(dst[4*i:], math.Float32bits(x))
		}
		return true
	case F16:
		for i, x := range src {
			little.PutUint16(dst[2*i:], half.ToF16(x))
		}
		return finite(half.FromF16(half.ToF16(largest)))
	case BF16:
		for i, x := range src {
			little.PutUint16(dst[2*i:], half.ToBF16(x))
		}
		return finite(half.FromBF16(half.ToBF16(largest)))
	}
	if format != MXFP4 && largest >= beyondEveryStep {
		return false
	}
	clear(dst)
	for e := (&encoder{layout: l}); len(src) > 0; dst, src = dst[l.bytes:], src[l.length:] {
		e.block, e.x = dst[:l.bytes], src[:l.length]
		switch {
		case format == MXFP4:
			e.withPowerStep()
		case format == Q8_0:
			// Products negate these bytes, so -128 stays unused: the step is never rounded down far enough to reach it.
			e.assign(0, line{scale: e.store(l.stepAt, roundedUp(abs(peak(e.x))/127))})
		case l.scales == nil:
			e.asOneGroup()
		default:
			e.inGroups()
		}
		if e.overflowed {
			return false
		}
		pack(e.block, &e.codes, l.codes)
	}
	return true
}

func finite(x float32) bool { return abs(x) <= math.MaxFloat32 }

// roundedUp returns x where F16 holds it to full precision, and otherwise the next subnormal F16 away from zero, so
// that tiny numbers are not clipped.
func roundedUp(x float32) float32 {
	if abs(x) >= 0x1p-14 {
		return x
	}
	return float32(math.Copysign(math.Ceil(float64(abs(x))*0x1p24)*0x1p-24, float64(x)))
}

// An encoder holds the block that is being written.
type encoder struct {
	*layout
	block      []byte
	x          []float32
	weights    [maxLength]float32
	codes      [maxLength]uint8
	overflowed bool
}

// store writes x as F16, and returns what was written.
func (e *encoder) store(at int, x float32) float32 {
	bits := half.ToF16(x)
	little.PutUint16(e.block[at:], bits)
	stored := half.FromF16(bits)
	e.overflowed = e.overflowed || !finite(stored)
	return stored
}

func (e *encoder) sample(g int) sample {
	return sample{e.x[g*e.group:][:e.group], e.weights[g*e.group:][:e.group], e.levels}
}

// assign gives each number of a group its nearest code.
func (e *encoder) assign(g int, l line) {
	by, codes := inverse(l.scale), e.codes[g*e.group:][:e.group]
	for i, x := range e.sample(g).x {
		codes[i] = e.levels.nearestCode[cellOf((x-l.offset)*by)]
	}
}

// fit returns the best line for a group, before its scale and offset are themselves rounded.
func (e *encoder) fit(g int) line {
	s := e.sample(g)
	switch {
	case !s.weigh():
		return line{}
	case e.baseAt == absent:
		return s.throughZero()
	}
	return s.withOffset(e.scales != nil)
}

func (e *encoder) asOneGroup() {
	best := e.fit(0)
	best.scale = e.store(e.stepAt, roundedUp(best.scale))
	if e.baseAt != absent {
		best.offset = e.store(e.baseAt, best.offset)
	}
	e.assign(0, best)
}

func (e *encoder) inGroups() {
	var scales, offsets [maxGroups]float32
	groups := e.groups()
	for g := range groups {
		best := e.fit(g)
		scales[g], offsets[g] = best.scale, -best.offset
	}
	step := e.store(e.stepAt, roundedUp(peak(scales[:])/e.scales.farthest()))
	var base float32
	if e.baseAt != absent {
		base = e.store(e.baseAt, roundedUp(peak(offsets[:])/e.scales.high))
	}
	var factors [maxLength]uint8
	for g := range groups {
		// The nearest integers are not always the best ones, so those on both sides are tried.
		best, least := line{}, float32(math.Inf(1))
		for _, scale := range around(scales[g] * inverse(step)) {
			for _, offset := range around(offsets[g] * inverse(base)) {
				l := line{step * e.scales.nearest[scale], -base * e.scales.nearest[offset]}
				if loss := e.sample(g).loss(l); loss < least {
					best, least = l, loss
					factors[g], factors[groups+g] = e.scales.nearestCode[scale], e.scales.nearestCode[offset]
				}
				if base == 0 {
					break
				}
			}
		}
		e.assign(g, best)
	}
	pack(e.block, &factors, e.factors)
}

// around returns the cells of the integers on either side of x.
func around(x float32) [2]int { return [2]int{cellOf(x - 0.5), cellOf(x + 0.5)} }

// withPowerStep tries the step that puts the largest number in [8, 16), which may clip it to 12, and the next.
func (e *encoder) withPowerStep() {
	_, power := math.Frexp(float64(peak(e.x)))
	// The least exponent is one whose step has a finite inverse, and the greatest one whose levels are all finite.
	exponent := uint8(min(max(power-4+128, 1), 252))
	if exponent < 252 && e.powerLoss(exponent+1) < e.powerLoss(exponent) {
		exponent++
	}
	e.block[0] = exponent
	e.assign(0, line{scale: powerStep(exponent)})
}

func (e *encoder) powerLoss(exponent uint8) (sum float64) {
	step := powerStep(exponent)
	for _, x := range e.x {
		miss := float64(x - step*e.levels.nearest[cellOf(x/step)])
		sum += miss * miss
	}
	return sum
}
