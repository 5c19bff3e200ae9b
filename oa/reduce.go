package oa

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// AllAxes makes [Sum] or another fold take everything to shape [1]. It is -1, which to a fold does not mean the
// last axis: that is x.Rank()-1.
const AllAxes = -1

// Sum adds along an axis, which stays with extent 1, or along [AllAxes]. Other negative axes are refused, as is
// an empty matrix.
//
// Bool and integers of 8 or 16 bits give I64. Others keep their dtype, and a sum that overflows 32 bits is an error.
func Sum(x *Matrix, dim int) (*Matrix, error) {
	return applyTotalling("oa.Sum", abi.OpSum, tensor.Ints(dim), x)
}

// Mean averages along an axis, which it takes as [Sum] does.
func Mean(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.Mean", abi.OpMean, tensor.Ints(dim), x)
}

// Max returns the largest along an axis, which it takes as [Sum] does. NaN is the largest.
func Max(x *Matrix, dim int) (*Matrix, error) { return apply("oa.Max", abi.OpMax, tensor.Ints(dim), x) }

// Min returns the smallest along an axis, which it takes as [Sum] does, or NaN if there is one.
func Min(x *Matrix, dim int) (*Matrix, error) { return apply("oa.Min", abi.OpMin, tensor.Ints(dim), x) }

// Var returns the variance along an axis, which it takes as [Sum] does. It divides by the count less the correction:
// 1 for a sample, as PyTorch does by default, or 0 for a population.
func Var(x *Matrix, dim, correction int) (*Matrix, error) {
	return composeFloat("oa.Var", func(in ...*Matrix) *Matrix {
		if correction < 0 {
			return refuse(ErrArgument, "the correction must not be negative, got %d", correction)
		}
		mean := in[0].Mean(dim)
		count := x.NumElements() / max(mean.NumElements(), 1)
		return meanSquare(in[0].Sub(mean), dim, max(count-correction, 0))
	}, x)
}

// meanSquare divides the sum of squares by the count, and overflows only if the quotient does.
func meanSquare(x *Matrix, dim, count int) *Matrix {
	scale := tensor.Headroom(int(math.Ceil(math.Sqrt(float64(count)))))
	return x.Scale(scale).Pow(2).Sum(dim).DivScalar(float64(count) * scale * scale)
}

// Norm returns the Euclidean length along an axis, which it takes as [Sum] does. At zero its gradient is zero.
func Norm(x *Matrix, dim int) (*Matrix, error) {
	return composeFloat("oa.Norm", func(in ...*Matrix) *Matrix {
		scale := safeScale(in[0], dim)
		squares := in[0].Mul(scale).Pow(2).Sum(dim)
		// This changes no value, but stops the root's infinite slope.
		return squares.MaskedFill(squares.Eq(squares.scalar(0)), 0).Sqrt().Div(scale)
	}, x)
}

// safeScale returns a factor for each line of a fold, with which its squares neither overflow nor vanish.
func safeScale(x *Matrix, dim int) *Matrix {
	return Chain(result(tensor.SafeScale("", x.Detach().Abs().Max(dim).core(), nil, true)))
}

// LogSumExp returns log(sum(exp(x))) along an axis, which it takes as [Sum] does, without overflow.
func LogSumExp(x *Matrix, dim int) (*Matrix, error) {
	return composeFloat("oa.LogSumExp", func(in ...*Matrix) *Matrix {
		top := in[0].Detach().Max(dim)
		top = top.MaskedFill(top.Abs().Eq(top.scalar(math.Inf(1))), 0) // Inf - Inf would be NaN
		return in[0].Sub(top).Exp().Sum(dim).Log().Add(top)
	}, x)
}

// CumSum returns the running sums along an axis; -1 is the last. It treats integers as [Sum] does.
func CumSum(x *Matrix, dim int) (*Matrix, error) {
	return applyTotalling("oa.CumSum", abi.OpCumSum, tensor.Ints(dim), x)
}
