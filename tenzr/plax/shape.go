package plax

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// Reshape returns the same elements, in row-major order, under another shape. No extent is inferred.
func Reshape(x *tenzr.Array, shape []int) *tenzr.Array {
	return begin("plax.Reshape").apply(abi.OpReshape, tensor.Lists(shape), x)
}

// Transpose reorders the axes: axis i of the result is axis perm[i] of x. It copies nothing.
func Transpose(x *tenzr.Array, perm []int) *tenzr.Array {
	return begin("plax.Transpose").apply(abi.OpPermute, tensor.Lists(perm), x)
}

// BroadcastInDim repeats x to fill a shape. Axis i of x becomes axis dims[i], and must have that extent or 1.
// Nil dims align the trailing axes. It copies nothing.
func BroadcastInDim(x *tenzr.Array, shape, dims []int) *tenzr.Array {
	return begin("plax.BroadcastInDim").apply(abi.OpBroadcastInDim, tensor.Lists(shape, dims), x)
}

// Reverse turns the given axes back to front.
func Reverse(x *tenzr.Array, dims []int) *tenzr.Array {
	return begin("plax.Reverse").apply(abi.OpReverse, tensor.Lists(dims), x)
}

// Slice returns the elements from start up to limit along each axis, with 0 <= start <= limit <= extent. Strides are
// positive, and nil means 1. It copies nothing.
func Slice(x *tenzr.Array, start, limit, strides []int) *tenzr.Array {
	return begin("plax.Slice").apply(abi.OpStridedSlice, tensor.Lists(start, limit, strides), x)
}

// Pad puts a scalar before, after and between the elements along each axis. Negative low or high padding crops, and nil
// means 0.
func Pad(x, value *tenzr.Array, low, high, interior []int) *tenzr.Array {
	c := begin("plax.Pad", x, value)
	c.sameDType(roles{"operand", "padding value"}, x, value)
	return c.apply(abi.OpPad, tensor.Lists(low, high, interior), x, value)
}

// Concatenate joins one or more arrays along an axis, the only one on which their shapes may differ.
func Concatenate(xs []*tenzr.Array, axis int) *tenzr.Array {
	c := begin("plax.Concatenate", xs...)
	c.joinable(xs)
	return c.apply(abi.OpConcat, tensor.Ints(axis), xs...)
}

// Stack joins one or more arrays of the same shape along a new axis.
func Stack(xs []*tenzr.Array, axis int) *tenzr.Array {
	return begin("plax.Stack", xs...).stack(xs, axis)
}

var members = roles{"first", "another"}

func (c *call) joinable(xs []*tenzr.Array) {
	if len(xs) == 0 {
		c.refuse(abi.ErrArgument, "there are no arrays to join")
	}
	for _, x := range xs {
		c.sameDType(members, xs[0], x)
	}
}

func (c *call) stack(xs []*tenzr.Array, axis int) *tenzr.Array {
	c.joinable(xs)
	parts := make([]*tenzr.Array, len(xs))
	for i, x := range xs {
		c.sameShape(members, xs[0], x)
		shape := slices.Insert(x.Shape(), c.axis(axis, x.Rank()+1), 1)
		parts[i] = c.apply(abi.OpReshape, tensor.Lists(shape), x)
		defer tensorOf(parts[i]).Close()
	}
	return c.apply(abi.OpConcat, tensor.Ints(axis), parts...)
}
