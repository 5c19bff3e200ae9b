package ops

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// smallFloat describes a float type of 8 bits or fewer.
type smallFloat struct {
	fraction      int     // bits
	lowest        int     // the exponent of the least normal number
	largest       float64 // finite
	overflow      float64 // what lies beyond the largest
	unsignedZeros bool
}

var smallFloats = map[graph.Elem]smallFloat{
	graph.Float8E4M3FN:   {3, -6, 448, math.NaN(), false},
	graph.Float8E4M3FNUZ: {3, -7, 240, math.NaN(), true},
	graph.Float8E5M2:     {2, -14, 57344, math.Inf(1), false},
	graph.Float8E5M2FNUZ: {2, -15, 57344, math.NaN(), true},
	graph.Float6E3M2:     {2, -2, 28, 28, false},
	graph.Float6E2M3:     {3, 0, 7.5, 7.5, false},
	graph.Float4E2M1:     {1, 0, 6, 6, false},
}

// RoundTo converts x to any type of numbers but float8e8m0, in the dtype that holds the type. Integers wrap, and
// narrow floats round to the nearest, with ties to even.
func RoundTo(x *oa.Matrix, to graph.Elem, saturate bool) *oa.Matrix {
	if form, ok := smallFloats[to]; ok {
		return cast(form.round(cast(x, max(x.DType(), oa.F32)), saturate), oa.F32)
	}
	if !to.Narrow() {
		return cast(x, to.DType())
	}
	// The bits that are kept go to the top of a byte and back, which extends their sign.
	whole := cast(x, oa.I64)
	top := whole.Cast(to.DType())
	shift := like(top, float64(int(1)<<(8-to.Bits())))
	y := top.Mul(shift).Div(shift)
	if isFloat(x) { // ONNX leaves a float that does not fit undefined, and its reference gives zero
		return y.Cast(oa.I64).Eq(whole).Where(y, like(y, 0))
	}
	return y
}

func (f smallFloat) round(x matrix, saturate bool) matrix {
	// The logarithm may miss by one next to a power of two, to which either spacing rounds.
	highest := math.Ilogb(f.largest)
	binades := float64(highest - f.lowest)
	binade := x.Abs().Log().Scale(math.Log2E).SubScalar(float64(f.lowest)).ClampMax(binades).Cast(oa.U32)
	twoTo := func(exponent matrix) matrix { return power(like(exponent, 2), exponent).Cast(x.DType()) }
	perStep := twoTo(like(binade, binades).Sub(binade)).Scale(math.Ldexp(1, f.fraction-highest))
	y := RoundEven(x.Mul(perStep)).Mul(twoTo(binade).Scale(math.Ldexp(1, f.lowest-f.fraction)))

	if saturate {
		f.overflow = f.largest
	}
	y = above(y.Abs(), f.largest).Where(y.Sign().Scale(f.overflow), y)
	if f.unsignedZeros {
		return is(y, 0).Where(like(y, 0), y)
	}
	if f.largest < 32 { // these have no NaN
		return isNaN(y).Where(like(y, 0), y)
	}
	return y
}

// roundToPowerOfTwo converts to float8e8m0, which has no sign and no zero.
func roundToPowerOfTwo(c call, x matrix, mode string, saturate bool) matrix {
	const bias, least, largest = 127, 0x1p-127, 0x1p127
	powers := make([]float32, 2*bias+1)
	for i := range powers {
		powers[i] = float32(math.Ldexp(1, i-bias))
	}
	a := cast(x, max(x.DType(), oa.F32)).Abs()
	table := cast(c.Must(oa.FromSlice(c.Engine(), []int{len(powers)}, powers)), a.DType())
	y := lookUp(table, a.Log().Scale(math.Log2E).AddScalar(bias+0.5).ClampMin(0).Cast(oa.I32))
	y = a.Lt(y).Where(y.Scale(0.5), y)
	switch mode {
	case "up":
		y = a.Gt(y).Where(y.Scale(2), y)
	case "nearest":
		y = a.Ge(y.Scale(1.5)).Where(y.Scale(2), y)
	}
	invalid := isNaN(a)
	if !saturate {
		invalid = either(invalid, either(either(below(a, least), is(a, 0)), either(above(y, largest), is(a, math.Inf(1)))))
	}
	return cast(invalid.Where(like(y, math.NaN()), y.ClampMin(least).ClampMax(largest)), oa.F32)
}
