package plax_test

import (
	"math"
	"math/rand/v2"
	"slices"

	"pgregory.net/rapid"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

const maxRank = 8

var (
	floats   = []oa.DType{oa.F32, oa.F16, oa.BF16, oa.F64}
	signed   = []oa.DType{oa.I32, oa.I8, oa.I64, oa.I16}
	integers = slices.Concat(signed, []oa.DType{oa.U8, oa.U32, oa.U64, oa.U16})
	numbers  = slices.Concat(floats, integers)
	anyDType = slices.Concat(floats, []oa.DType{oa.Bool}, integers)
)

type (
	array = *tenzr.Array
	attrs = map[string]any
)

// trial is one random call, with all that is needed to make it in plax, in plain Go and in JAX.
type trial struct {
	inputs   []host
	attrs    attrs // for messages and for JAX, with no axis negative
	run      func(in []array) array
	oracle   func(in []host) host
	accuracy accuracy
}

// operation draws trials of one function.
type operation struct {
	name   string
	dtypes []oa.DType
	draw   func(d *drawer) trial
}

var operations = slices.Concat(elementwiseOperations(), shapeOperations, indexOperations, orderOperations, foldOperations)

// style is the kind of values in a trial's arrays.
type style int

const (
	smooth  style = iota // floats of modest size, no two alike, none near a whole number or a half
	tied                 // few distinct values, with zeros
	special              // tied, with NaN, infinities and the ends of integer ranges
	wide                 // special, with floats of any size; only for ops that accumulate nothing
)

// drawer draws geometry through rapid, which can shrink it, and values from one seed.
type drawer struct {
	t       *rapid.T
	allowed []oa.DType // for operands and results; indices may have any
	ranks   []int
	dtype   oa.DType
	style   style
	random  *rand.Rand
	unused  []int // the smooth values that are left
}

func newDrawer(t *rapid.T, op operation, allowed []oa.DType, styles ...style) *drawer {
	d := &drawer{t: t, allowed: allowed, ranks: []int{2, 3, 1, 4, 0, 2, maxRank, 3}}
	d.random = rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	dtypes := slices.DeleteFunc(slices.Clone(op.dtypes), func(dtype oa.DType) bool { return !slices.Contains(allowed, dtype) })
	d.dtype, d.style = oneOf(d, dtypes...), oneOf(d, styles...)
	return d
}

// oneOf favours the first choices.
func oneOf[T any](d *drawer, choices ...T) T { return rapid.SampledFrom(choices).Draw(d.t, "choice") }

func (d *drawer) between(least, most int) int { return rapid.IntRange(least, most).Draw(d.t, "int") }
func (d *drawer) flag() bool                  { return rapid.Bool().Draw(d.t, "flag") }
func (d *drawer) extent() int                 { return oneOf(d, 3, 2, 4, 1, 5, 2, 3, 4, 1, 5, 3, 2, 6, 0, 3) }

func (d *drawer) permutation(n int) []int {
	return pick(upTo(n), rapid.Permutation(upTo(n)).Draw(d.t, "permutation")) // never nil, which JSON would keep
}

func (d *drawer) axes(rank int) []int { return d.permutation(rank)[:rank-d.between(0, rank)] }

// shape has at least that rank. One axis may be longer than a vector register or a workgroup.
func (d *drawer) shape(leastRank int) []int {
	rank := max(leastRank, oneOf(d, d.ranks...))
	if rank == maxRank {
		return each(rank, func(int) int { return oneOf(d, 2, 1) })
	}
	shape := each(rank, func(int) int { return d.extent() })
	if len(shape) > 0 && count(shape) <= 12 && d.flag() {
		shape[d.between(0, len(shape)-1)] = oneOf(d, 17, 33, 70, 130)
	}
	return shape
}

func (d *drawer) shapeAndAxis() ([]int, int) {
	shape := d.shape(1)
	return shape, d.between(0, len(shape)-1)
}

// spell may write an axis as counted from the end.
func (d *drawer) spell(axis, rank int) int { return axis - rank*d.between(0, 1) }

func (d *drawer) spellAll(axes []int, rank int) []int {
	return each(len(axes), func(i int) int { return d.spell(axes[i], rank) })
}

// list draws an entry for each axis, and returns it twice: the second is nil where that means the same.
func (d *drawer) list(n, fallback int, choices ...int) (values, given []int) {
	values = each(n, func(int) int { return oneOf(d, choices...) })
	if slices.ContainsFunc(values, func(value int) bool { return value != fallback }) {
		return values, values
	}
	return values, nil
}

func (d *drawer) combiner(choices ...plax.Combiner) plax.Combiner {
	return choices[d.random.IntN(len(choices))]
}

// array draws values that are safe to accumulate.
func (d *drawer) array(shape []int) host { return d.arrayOf(d.dtype, min(d.style, special), shape) }

func (d *drawer) arrayOf(dtype oa.DType, s style, shape []int) host {
	return build(dtype, shape, func([]int) word {
		if isFloat(dtype) {
			return narrow(dtype, fromFloat(d.float(s)))
		}
		return narrow(dtype, d.integer(dtype, s))
	})
}

func (d *drawer) float(s style) float64 {
	sign := float64(1 - 2*d.random.IntN(2))
	switch {
	case s == smooth:
		if len(d.unused) == 0 {
			d.unused = d.random.Perm(4096)
		}
		slot := d.unused[0]
		d.unused = d.unused[1:]
		return float64(1-slot%2*2) * (0.25 + (float64(slot/2)+0.5)/1024)
	case s >= special && d.random.IntN(8) == 0:
		return []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[d.random.IntN(3)]
	case s == wide && d.random.IntN(2) == 0:
		return sign * math.Exp2(d.random.NormFloat64()*16)
	}
	return sign * float64(d.random.IntN(6)) / 2
}

func (d *drawer) integer(dtype oa.DType, s style) word {
	top := word(1) << (8*dtype.Size() - 1)
	switch {
	case dtype == oa.Bool:
		return word(d.random.IntN(2))
	case s == smooth:
		return word(d.random.Uint64())
	case s >= special && d.random.IntN(3) == 0:
		return []word{top, top - 1, math.MaxUint64}[d.random.IntN(3)]
	}
	return word(d.random.IntN(8) - 2)
}

// indices draws integers of a dtype, mostly in [0, extent), but also negative, just past the end, and huge.
func (d *drawer) indices(dtype oa.DType, shape []int, extent int) host {
	return build(dtype, shape, func([]int) word {
		switch d.random.IntN(10) {
		case 0:
			return narrow(dtype, d.integer(dtype, special))
		case 1, 2:
			return narrow(dtype, word(d.random.IntN(2*extent+5)-extent-2))
		}
		return narrow(dtype, word(d.random.IntN(max(extent, 1))))
	})
}

// index reads an element of any integer dtype, keeping a huge one huge.
func (h host) index(at []int) int {
	if isSigned(h.dtype) {
		return int(h.at(at))
	}
	return int(min(h.at(at), math.MaxInt64))
}

func clamp(value, least, most int) int { return min(max(value, least), most) }
