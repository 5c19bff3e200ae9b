package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// ReduceSum adds along the axes, or along all if none is given. With keepDims they stay, with extent 1.
// The result has the dtype of x.
func ReduceSum(x *tenzr.Array, axes []int, keepDims bool) *tenzr.Array {
	return reduce("plax.ReduceSum", abi.Add, x, axes, keepDims)
}

// ReduceProd is like [ReduceSum], but multiplies.
func ReduceProd(x *tenzr.Array, axes []int, keepDims bool) *tenzr.Array {
	return reduce("plax.ReduceProd", abi.Mul, x, axes, keepDims)
}

// ReduceMax is like [ReduceSum], but takes the largest value, or NaN if there is one. Ties share the gradient evenly.
// The maximum of nothing is the dtype's lowest value.
func ReduceMax(x *tenzr.Array, axes []int, keepDims bool) *tenzr.Array {
	return reduce("plax.ReduceMax", abi.Max, x, axes, keepDims)
}

// ReduceMin is like [ReduceMax], but takes the smallest value.
func ReduceMin(x *tenzr.Array, axes []int, keepDims bool) *tenzr.Array {
	return reduce("plax.ReduceMin", abi.Min, x, axes, keepDims)
}

func reduce(name string, combiner abi.Combiner, x *tenzr.Array, axes []int, keepDims bool) *tenzr.Array {
	if len(axes) == 0 {
		axes = []int{0, 1, 2, 3, 4, 5, 6, 7}[:x.Rank()]
	}
	const firstWins = 0
	args := tensor.Ints(int(combiner)).Lists(axes).And(tensor.Flag(keepDims), int(x.DType()), firstWins)
	return begin(name).apply(abi.OpReduce, args, x)
}

// ReduceWindow combines the scalar init with each window of x, after padding x with init. Pass the combiner's identity
// as init: 0, 1, or an infinity.
//
// Each list has an entry for every axis. Nil strides are 1, and nil padding is 0. The first of a window's tied
// extremes, in row-major order, gets its gradient.
func ReduceWindow(x, init *tenzr.Array, window, strides, padLow, padHigh []int, op Combiner) *tenzr.Array {
	c := begin("plax.ReduceWindow", x, init)
	c.sameDType(roles{"operand", "initial value"}, x, init)
	return c.apply(abi.OpReduceWindow, tensor.Ints(c.reducer(op)).Lists(window, strides, padLow, padHigh), x, init)
}
