// Package quantized has ONNX's operators on quantised tensors, and puts their products on the integer kernels.
package quantized

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/ops"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "QuantizeLinear", Since: 10, Inputs: run.Count{2, 3}, Build: quantizeLinear})
	run.Register(run.Op{Name: "DequantizeLinear", Since: 10, Inputs: run.Count{2, 3}, Late: true, Build: dequantizeLinear})
	run.Register(run.Op{Name: "DynamicQuantizeLinear", Since: 11, Inputs: run.Count{1, 1}, Outputs: 3, Build: dynamicQuantizeLinear})
}

// granularity says which elements share a scale and a zero point.
type granularity struct{ axis, block int }

func granularityOf(n *run.Node) granularity {
	g := granularity{n.Int("axis", 1), n.Int("block_size", 0)}
	if g.block < 0 {
		n.Invalid("block_size is negative: %d", g.block)
	}
	return g
}

// spread returns input i in a form that broadcasts with x.
func (g granularity) spread(c *run.Call, i int, x *oa.Matrix) *oa.Matrix {
	given := c.In(i)
	if given.NumElements() == 1 {
		return given.Reshape()
	}
	axis := c.Axis(g.axis, x.Rank())
	extent := x.Size(axis)
	want := []int{extent}
	block := min(g.block, max(extent, 1))
	if block > 0 {
		want = x.Shape()
		want[axis] = dev.RoundUp(extent, block) / block
	}
	if !slices.Equal(given.Shape(), want) {
		c.Failf(oa.ErrShape, "the scale and the zero point of %v need one element or shape %v, got %v", x.Shape(), want, given.Shape())
	}
	if block > 0 {
		return given.RepeatInterleave(block, axis).Narrow(axis, 0, extent)
	}
	return dev.Along(given, x.Rank()-1-axis)
}

func quantizeLinear(n *run.Node) run.Kernel {
	g, saturate := granularityOf(n), n.Bool("saturate", true)
	declared, precision := n.Elem("output_dtype", graph.Undefined), n.Elem("precision", graph.Undefined)
	if declared == graph.String || precision != graph.Undefined && (precision.Narrow() || precision.DType() < oa.F16) {
		n.Invalid("cannot divide in %v to give %v", precision, declared)
	}
	return func(c *run.Call) {
		x, elem := c.In(0), cmp.Or(declared, graph.Uint8)
		zero := oa.Chain(oa.Zeros(c.Engine(), nil))
		if c.Has(2) {
			zero, elem = g.spread(c, 2, x).Cast(oa.F32), c.Value(2).Elem
		}
		if declared != graph.Undefined && declared != elem {
			c.Failf(oa.ErrDType, "output_dtype is %v, but the zero point is %v", declared, elem)
		}
		if elem.Bits() > 16 || elem == graph.Bool || elem.DType() >= oa.F16 && !elem.Narrow() {
			c.Failf(oa.ErrDType, "%v is not a quantised type", elem)
		}
		scale := g.spread(c, 1, x)
		dtype := scale.DType()
		if precision != graph.Undefined {
			dtype = precision.DType()
		} else if dtype < oa.F16 {
			dtype = oa.F32
		}
		steps := dev.As(dev.As(x, dtype).Div(dev.As(scale, dtype)), oa.F32)
		c.SetAs(0, encode(steps, zero, elem, saturate), elem)
	}
}

// encode rounds F32 steps to a quantised type, about an F32 zero point.
func encode(steps, zero *oa.Matrix, elem graph.Elem, saturate bool) *oa.Matrix {
	if elem.DType() == oa.F32 {
		// Taking zero away keeps the sign of -0, which adding it would lose.
		return ops.RoundTo(steps.Sub(dev.Scalar(zero, 0).Sub(zero)), elem, saturate)
	}
	codes := steps.AddScalar(dev.Rounder).Sub(zero.Neg().AddScalar(dev.Rounder))
	if elem.Narrow() {
		levels, lowest := math.Exp2(float64(elem.Bits())), 0.0
		if elem.DType() == oa.I8 {
			lowest = -levels / 2
		}
		codes = codes.ClampMin(lowest).ClampMax(lowest + levels - 1)
	}
	return codes.Cast(elem.DType())
}

func dequantizeLinear(n *run.Node) run.Kernel {
	g, declared := granularityOf(n), n.Elem("output_dtype", graph.Undefined)
	if declared != graph.Undefined && (declared.Narrow() || declared.DType() < oa.F16) {
		n.Invalid("output_dtype is %v, which is not a full float type", declared)
	}
	return func(c *run.Call) {
		x := c.In(0)
		steps, scale := dev.As(x, oa.F32), g.spread(c, 1, x)
		if c.Has(2) {
			needSameElem(c, 0, 2)
			steps = steps.Sub(dev.As(g.spread(c, 2, x), oa.F32))
		}
		dtype := scale.DType()
		if declared != graph.Undefined {
			dtype = declared.DType()
		}
		if dtype < oa.F16 {
			c.Failf(oa.ErrDType, "the scale must be of a float type, got %v", dtype)
		}
		c.Return(dev.As(steps.Mul(dev.As(scale, oa.F32)), dtype))
	}
}

func needSameElem(c *run.Call, values, zero int) {
	if c.Has(zero) && c.Value(zero).Elem != c.Value(values).Elem {
		c.Failf(oa.ErrDType, "values of %v have a zero point of %v", c.Value(values).Elem, c.Value(zero).Elem)
	}
}

func dynamicQuantizeLinear(*run.Node) run.Kernel {
	return func(c *run.Call) {
		x := c.In(0)
		if x.DType() != oa.F32 {
			c.Failf(oa.ErrDType, "the input must be F32, got %v", x.DType())
		}
		low, high := dev.Fold(x, abi.Min).Reshape().ClampMax(0), dev.Fold(x, abi.Max).Reshape().ClampMin(0)
		scale := high.Sub(low).DivScalar(math.MaxUint8)
		scale = scale.MaskedFill(high.Eq(low), 1)
		zero := dev.RoundEven(low.Neg().Div(scale).ClampMax(math.MaxUint8))
		c.Return(encode(x.Div(scale), zero, graph.Uint8, true), scale, zero.Cast(oa.U8))
	}
}
