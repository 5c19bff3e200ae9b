package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

// DynamicSlice returns the block of the given sizes that begins at starts, a vector with an integer for each axis.
// The starts stay on the device, and are clamped so that the block fits: a negative one becomes 0.
func DynamicSlice(x, starts *tenzr.Array, sizes []int) *tenzr.Array {
	return begin("plax.DynamicSlice").apply(abi.OpDynamicSlice, tensor.Lists(sizes), x, starts)
}

// DynamicSliceAt is [DynamicSlice] with a scalar start for each axis, all of one dtype.
func DynamicSliceAt(x *tenzr.Array, starts []*tenzr.Array, sizes []int) *tenzr.Array {
	c := begin("plax.DynamicSliceAt", x)
	vector := c.startVector(x, starts)
	defer tensorOf(vector).Close()
	return c.apply(abi.OpDynamicSlice, tensor.Lists(sizes), x, vector)
}

// DynamicUpdateSlice returns x with the update in place of the block that [DynamicSlice] would return.
func DynamicUpdateSlice(x, update, starts *tenzr.Array) *tenzr.Array {
	return begin("plax.DynamicUpdateSlice", x, update, starts).updateSlice(x, update, starts)
}

// DynamicUpdateSliceAt is [DynamicUpdateSlice] with a scalar start for each axis, all of one dtype.
func DynamicUpdateSliceAt(x, update *tenzr.Array, starts []*tenzr.Array) *tenzr.Array {
	c := begin("plax.DynamicUpdateSliceAt", x, update)
	vector := c.startVector(x, starts)
	defer tensorOf(vector).Close()
	return c.updateSlice(x, update, vector)
}

func (c *call) updateSlice(x, update, starts *tenzr.Array) *tenzr.Array {
	c.sameDType(roles{"operand", "update"}, x, update)
	return c.apply(abi.OpDynamicUpdateSlice, tensor.Args{}, x, update, starts)
}

func (c *call) startVector(x *tenzr.Array, starts []*tenzr.Array) *tenzr.Array {
	c.usable(starts)
	if len(starts) != x.Rank() {
		c.refuse(abi.ErrShape, "shape %v needs a start for each axis, got %d", x.Shape(), len(starts))
	}
	for _, start := range starts {
		if start.Rank() > 0 {
			c.refuse(abi.ErrShape, "each start must be a scalar, got shape %v", start.Shape())
		}
	}
	if len(starts) == 0 {
		return tenzr.Zeros(x.Engine(), oa.I32, []int{0})
	}
	return c.stack(starts, 0)
}
