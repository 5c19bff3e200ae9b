package ops

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
)

// The core's ops that oa lacks, or wraps in rules that are not ONNX's. Like oa's methods they carry an error on.

var (
	like      = dev.Scalar
	cast      = dev.As
	broadcast = dev.Expand
	moveAxis  = dev.MoveAxis
	pad       = dev.Pad
	take      = dev.Take
)

func apply(op abi.Op, args tensor.Args, in ...matrix) matrix {
	return dev.Apply("onnx", op, args, in...)
}

func pointwise(op abi.Op, in ...matrix) matrix { return apply(op, tensor.Args{}, in...) }

func isFloat(x matrix) bool { return x.DType() >= oa.F16 }

// wide returns 16-bit floats as F32, so that a chain of ops rounds only once.
func wide(x matrix) matrix {
	if x.DType() == oa.F16 || x.DType() == oa.BF16 {
		return x.Cast(oa.F32)
	}
	return x
}

func not(x matrix) matrix          { return x.Eq(like(x, 0)) }
func both(a, b matrix) matrix      { return a.Minimum(b) }
func either(a, b matrix) matrix    { return a.Maximum(b) }
func isNaN(x matrix) matrix        { return x.Ne(x) }
func remainder(a, b matrix) matrix { return pointwise(abi.OpRemainder, a, b) }
func power(a, b matrix) matrix     { return pointwise(abi.OpPower, a, b) }

func is(x matrix, value float64) matrix    { return x.Eq(like(x, value)) }
func below(x matrix, bound float64) matrix { return x.Lt(like(x, bound)) }
func above(x matrix, bound float64) matrix { return x.Gt(like(x, bound)) }

// inside is true from 0 up to the extent.
func inside(x matrix, extent int) matrix { return both(above(x, -1), below(x, float64(extent))) }

func reverse(x matrix, axes ...int) matrix {
	if len(axes) == 0 {
		return x
	}
	return apply(abi.OpReverse, tensor.Lists(axes), x)
}

func padAxis(x matrix, value float64, axis, before, after int) matrix {
	if x.Err() != nil {
		return x
	}
	none := make([]int, x.Rank())
	return pad(x, like(x, value), with(none, axis, before), with(none, axis, after))
}

// fold leaves the axes with extent 1. With none it does nothing.
func fold(x matrix, combiner abi.Combiner, axes ...int) matrix {
	if len(axes) == 0 {
		return x
	}
	return dev.Fold(x, combiner, axes...)
}

func sum(x matrix, axes ...int) matrix { return fold(x, abi.Add, axes...) }

// put is the inverse of take. It skips an index past the end.
func put(x, indices, values matrix, axis int, combiner abi.Combiner) matrix {
	return apply(abi.OpPutAlongAxis, tensor.Ints(axis, int(combiner)), x, indices, values)
}

// takeSlices replaces an axis by the positions that the indices name, in row-major order.
func takeSlices(x, indices matrix, axis int) matrix {
	if x.Err() != nil {
		return x
	}
	return take(x, indices.Reshape(with(filled(x.Rank(), 1), axis, indices.NumElements())...), axis)
}

// lookUp returns table[indices], for a table of one axis.
func lookUp(table, indices matrix) matrix {
	return takeSlices(table, indices, 0).Reshape(indices.Shape()...)
}

// matMul wraps integers, where oa's would widen them.
func matMul(a, b matrix) matrix { return pointwise(abi.OpMatMul, a, b) }
