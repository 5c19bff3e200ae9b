package plax_test

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

// word is one element on the host: the bits of a float64, or an integer extended to 64 bits.
type word uint64

func fromFloat(f float64) word { return word(math.Float64bits(f)) }
func (w word) float() float64  { return math.Float64frombits(uint64(w)) }

func fromBool(truth bool) word {
	if truth {
		return 1
	}
	return 0
}

func isFloat(d oa.DType) bool  { return slices.Contains(floats, d) }
func isSigned(d oa.DType) bool { return slices.Contains(signed, d) }

// formats gives each float type's significand bits and least and greatest binary exponents, as math.Frexp counts them.
var formats = map[oa.DType]struct{ digits, least, most int }{
	oa.F16: {11, -13, 16}, oa.BF16: {8, -125, 128}, oa.F32: {24, -125, 128}, oa.F64: {53, -1021, 1024},
}

// narrow rounds or wraps a word to what the dtype can hold.
func narrow(d oa.DType, w word) word {
	spare := 64 - 8*d.Size()
	switch {
	case d == oa.Bool:
		return min(w, 1)
	case isSigned(d):
		return word(int64(w) << spare >> spare)
	case !isFloat(d):
		return w << spare >> spare
	}
	format := formats[d]
	_, exponent := math.Frexp(w.float())
	unit := max(exponent, format.least) - format.digits
	rounded := math.Ldexp(math.RoundToEven(math.Ldexp(w.float(), -unit)), unit)
	if math.Abs(rounded) >= math.Ldexp(1, format.most) {
		rounded *= math.Inf(1)
	}
	return fromFloat(rounded)
}

// host is a dense array in plain Go. Oracles leave its words wide, and they are narrowed once, to compare.
type host struct {
	dtype oa.DType
	shape []int
	data  []word
}

func count(shape []int) int {
	n := 1
	for _, extent := range shape {
		n *= extent
	}
	return n
}

// positions yields every index of a shape in row-major order. The caller may change the slice.
func positions(shape []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		at := make([]int, len(shape))
		for flat := range count(shape) {
			for axis := len(shape) - 1; axis >= 0; axis-- {
				at[axis], flat = flat%shape[axis], flat/shape[axis]
			}
			if !yield(at) {
				return
			}
		}
	}
}

func build(dtype oa.DType, shape []int, f func(at []int) word) host {
	h := host{dtype: dtype, shape: shape}
	for at := range positions(shape) {
		h.data = append(h.data, f(at))
	}
	return h
}

// cell finds an element, broadcasting scalars and axes of extent 1.
func (h host) cell(at []int) *word {
	flat := 0
	for axis, extent := range h.shape {
		if flat *= extent; extent > 1 {
			flat += at[axis]
		}
	}
	return &h.data[flat]
}

func (h host) at(at []int) word { return *h.cell(at) }

func (h host) clone() host { return host{h.dtype, h.shape, slices.Clone(h.data)} }

func (h host) permuted(perm []int) host {
	return build(h.dtype, pick(h.shape, perm), func(at []int) word { return h.at(pick(at, inverse(perm))) })
}

func (h host) show(w word) any {
	switch {
	case isFloat(h.dtype):
		return w.float()
	case isSigned(h.dtype):
		return int64(w)
	}
	return uint64(w)
}

func (h host) String() string {
	values := make([]any, min(len(h.data), 48))
	for i := range values {
		values[i] = h.show(h.data[i])
	}
	return fmt.Sprint(h.dtype, h.shape, values)
}

func (h host) bytes() []byte {
	data := []byte{}
	for _, w := range h.data {
		bits, f := uint64(w), w.float()
		switch h.dtype {
		case oa.F32:
			bits = uint64(math.Float32bits(float32(f)))
		case oa.BF16:
			bits = uint64(oa.ToBFloat16(float32(f)))
		case oa.F16:
			bits = uint64(oa.ToFloat16(float32(f)))
		}
		data = append(data, binary.LittleEndian.AppendUint64(nil, bits)[:h.dtype.Size()]...)
	}
	return data
}

func fromBytes(dtype oa.DType, shape []int, data []byte) host {
	h := host{dtype: dtype, shape: shape}
	for element := range slices.Chunk(data, dtype.Size()) {
		var padded [8]byte
		copy(padded[:], element)
		w := word(binary.LittleEndian.Uint64(padded[:]))
		switch dtype {
		case oa.F32:
			w = fromFloat(float64(math.Float32frombits(uint32(w))))
		case oa.BF16:
			w = fromFloat(float64(oa.BFloat16(w).Float32()))
		case oa.F16:
			w = fromFloat(float64(oa.Float16(w).Float32()))
		}
		h.data = append(h.data, narrow(dtype, w))
	}
	return h
}

func (h host) upload(e *oa.Engine) *tenzr.Array {
	m, _ := oa.FromBytes(e, h.dtype, h.shape, h.bytes()) // without a matrix, the array carries an error
	return tenzr.FromMatrix(m)
}

func download(a *tenzr.Array) (host, error) {
	data, err := a.Matrix().Bytes()
	return fromBytes(a.DType(), a.Shape(), data), err
}

// accuracy says how closely floats must agree. Integers always agree exactly.
type accuracy int

const (
	exact   accuracy = iota // the same bits, but any NaN will do
	equal                   // the same, but for the sign of zero
	rounded                 // within the dtype's relative tolerance
	summed                  // the same, or close in absolute terms, since terms of size 1 may cancel
)

var tolerances = map[oa.DType]float64{oa.F16: 0x1p-10, oa.BF16: 0x1p-7, oa.F32: 4e-6, oa.F64: 1e-12}

func (a accuracy) accepts(d oa.DType) func(got, want float64) bool {
	return func(got, want float64) bool {
		// Devices may flush subnormal F32 results to zero.
		allowed := max(tolerances[d]*math.Abs(want), math.Ldexp(1, formats[d].least-formats[d].digits), 0x1p-126)
		if a == summed {
			allowed += 8 * min(tolerances[d], tolerances[oa.F32])
		}
		return a >= equal && got == want || a >= rounded && !math.IsInf(want, 0) && math.Abs(got-want) <= allowed
	}
}

// differ describes the first difference. `near` judges floats whose bits differ.
func differ(got, want host, near func(got, want float64) bool) error {
	if got.dtype != want.dtype || !slices.Equal(got.shape, want.shape) {
		return fmt.Errorf("got %v%v, want %v%v", got.dtype, got.shape, want.dtype, want.shape)
	}
	for i, g := range got.data {
		w := narrow(want.dtype, want.data[i])
		if g == w || isFloat(want.dtype) && (math.IsNaN(g.float()) && math.IsNaN(w.float()) || near(g.float(), w.float())) {
			continue
		}
		return fmt.Errorf("element %d is %v, want %v\ngot  %v\nwant %v", i, got.show(g), want.show(w), got, want)
	}
	return nil
}

func pick(values, at []int) []int {
	picked := make([]int, len(at))
	for i, place := range at {
		picked[i] = values[place]
	}
	return picked
}

func inverse(perm []int) []int {
	back := make([]int, len(perm))
	for i, place := range perm {
		back[place] = i
	}
	return back
}

func upTo(n int) []int { return each(n, func(i int) int { return i }) }

func each(n int, f func(i int) int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func with(values []int, i, value int) []int {
	changed := slices.Clone(values)
	changed[i] = value
	return changed
}

func without(values []int, i int) []int { return slices.Delete(slices.Clone(values), i, i+1) }
