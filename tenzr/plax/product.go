package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// DotGeneral multiplies lhs and rhs and sums over the contracting axes, separately for each position of the batch axes.
// The result has the batch axes, then the other axes of lhs, then those of rhs.
func DotGeneral(lhs, rhs *tenzr.Array, lhsContract, rhsContract, lhsBatch, rhsBatch []int) *tenzr.Array {
	c := begin("plax.DotGeneral", lhs, rhs)
	c.sameDType(sides, lhs, rhs)
	return c.apply(abi.OpDotGeneral, tensor.Lists(lhsContract, rhsContract, lhsBatch, rhsBatch), lhs, rhs)
}

// ConvConfig is the geometry of a convolution. Any field may be nil for its default.
type ConvConfig struct {
	// These have an entry for each spatial axis.
	Strides         []int // the step between windows; 1 by default
	LHSDilation     []int // the spacing of the input's elements, as in a transposed convolution; 1 by default
	RHSDilation     []int // the spacing of the filter's taps; 1 by default
	PadLow, PadHigh []int // zeros around the dilated input; negative padding crops

	// These name axes, as jax.lax.ConvDimensionNumbers does. Each is 0, 1, 2... by default.
	LHSSpec []int // the input's batch, feature and spatial axes: {0, 3, 1, 2} for NHWC
	RHSSpec []int // the filter's output-feature, input-feature and spatial axes: {3, 2, 0, 1} for HWIO
	OutSpec []int // the result's batch, feature and spatial axes
}

// ConvGeneral slides the filter rhs over the input lhs, along 1 to 3 spatial axes. The filter is not flipped.
func ConvGeneral(lhs, rhs *tenzr.Array, cfg ConvConfig) *tenzr.Array {
	return begin("plax.ConvGeneral", lhs, rhs).convolve(lhs, rhs, cfg)
}

// Conv2d is [ConvGeneral] for an input [batch, in, height, width] and a filter [out, in, height, width], with the same
// padding on both sides.
func Conv2d(x, w *tenzr.Array, stride, padding [2]int) *tenzr.Array {
	c := begin("plax.Conv2d", x, w)
	if x.Rank() != 4 || w.Rank() != 4 {
		c.refuse(abi.ErrShape, "the input and the filter must have rank 4: left %v, right %v", x.Shape(), w.Shape())
	}
	return c.convolve(x, w, ConvConfig{Strides: stride[:], PadLow: padding[:], PadHigh: padding[:]})
}

func (c *call) convolve(lhs, rhs *tenzr.Array, cfg ConvConfig) *tenzr.Array {
	c.sameDType(sides, lhs, rhs)
	args := tensor.Lists(cfg.Strides, cfg.LHSDilation, cfg.RHSDilation, cfg.PadLow, cfg.PadHigh, cfg.LHSSpec, cfg.RHSSpec, cfg.OutSpec)
	return c.apply(abi.OpConv, args.And(1), lhs, rhs)
}
