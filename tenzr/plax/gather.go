package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// Gather returns the slices of x along an axis that a vector of indices names. The result has shape
// [len(indices), the other axes of x...]. An index out of range is clamped: a negative one becomes 0.
func Gather(x, indices *tenzr.Array, axis int) *tenzr.Array {
	return begin("plax.Gather").apply(abi.OpGatherAxis, tensor.Ints(axis), x, indices)
}

// Scatter returns x with each slice of the updates combined into the slice along an axis that its index names.
// The indices and the updates have the shapes of [Gather]'s indices and result. An index that is negative or past the
// end is skipped. Repeated indices are combined in a fixed order, so the result is the same on every run.
func Scatter(x, indices, updates *tenzr.Array, axis int, op Combiner) *tenzr.Array {
	return scatter("plax.Scatter", abi.OpScatterAxis, x, indices, updates, axis, op)
}

// ScatterAdd is [Scatter] with [CombineAdd].
func ScatterAdd(x, indices, updates *tenzr.Array, axis int) *tenzr.Array {
	return scatter("plax.ScatterAdd", abi.OpScatterAxis, x, indices, updates, axis, CombineAdd)
}

// TakeAlongAxis returns the element of x that each index names along an axis. The indices have the rank of x, and the
// two broadcast on the other axes. A negative index counts from the end, and one still out of range is clamped.
func TakeAlongAxis(x, indices *tenzr.Array, axis int) *tenzr.Array {
	return begin("plax.TakeAlongAxis").apply(abi.OpTakeAlongAxis, tensor.Ints(axis), x, indices)
}

// PutAlongAxis returns x with each value combined into the element that its index names along an axis. The indices have
// the rank of x and broadcast to it on the other axes, and the values broadcast to the shape that this gives.
// A negative index counts from the end, and one still out of range is skipped.
func PutAlongAxis(x, indices, values *tenzr.Array, axis int, op Combiner) *tenzr.Array {
	return scatter("plax.PutAlongAxis", abi.OpPutAlongAxis, x, indices, values, axis, op)
}

func scatter(name string, op abi.Op, x, indices, updates *tenzr.Array, axis int, combiner Combiner) *tenzr.Array {
	c := begin(name, x, indices, updates)
	c.sameDType(roles{"operand", "updates"}, x, updates)
	return c.apply(op, tensor.Ints(axis, c.updater(combiner)), x, indices, updates)
}
