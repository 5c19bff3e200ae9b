package oa

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// AllAxes, as the axis of [Sum] or another fold, folds everything to shape [1]. It is -1, which to a fold does not mean the
// last axis: that is x.Rank()-1.
const AllAxes = -1

// Sum adds along an axis, which stays with extent 1, or along [AllAxes]. Other negative axes are refused.
func Sum(x *Matrix, dim int) (*Matrix, error) { return apply("oa.Sum", abi.OpSum, tensor.Ints(dim), x) }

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
		squares := in[0].Sub(in[0].Mean(dim)).Pow(2).Sum(dim)
		count := x.NumElements() / max(squares.NumElements(), 1)
		return squares.DivScalar(float64(max(count-correction, 0)))
	}, x)
}

// Norm returns the Euclidean length along an axis, which it takes as [Sum] does. At zero its gradient is zero.
func Norm(x *Matrix, dim int) (*Matrix, error) {
	return composeFloat("oa.Norm", func(in ...*Matrix) *Matrix {
		squares := in[0].Pow(2).Sum(dim)
		// This changes no value, but stops the root's infinite slope.
		return squares.MaskedFill(squares.Eq(squares.scalar(0)), 0).Sqrt()
	}, x)
}

// LogSumExp returns log(sum(exp(x))) along an axis, which it takes as [Sum] does, without overflow.
func LogSumExp(x *Matrix, dim int) (*Matrix, error) {
	return composeFloat("oa.LogSumExp", func(in ...*Matrix) *Matrix {
		top := in[0].Detach().Max(dim)
		top = top.MaskedFill(top.Abs().Eq(top.scalar(math.Inf(1))), 0) // Inf - Inf would be NaN
		return in[0].Sub(top).Exp().Sum(dim).Log().Add(top)
	}, x)
}

// CumSum returns the running sums along an axis; -1 is the last. Integers wrap, and Bool is refused.
func CumSum(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.CumSum", abi.OpCumSum, tensor.Ints(dim), x)
}
