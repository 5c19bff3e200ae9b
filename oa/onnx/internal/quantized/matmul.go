package quantized

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// The plan joins a Cast, the scales and a bias that follow MatMulInteger into its kernel, so a dynamically quantised
// layer needs no pattern.
func init() {
	run.Register(run.Op{Name: "MatMulInteger", Since: 10, Inputs: run.Count{2, 4}, Build: func(n *run.Node) run.Kernel {
		multiply := matMul(n, integerOperands, false)
		return func(c *run.Call) { c.Return(multiply(c)) }
	}})
	run.Register(run.Op{Name: "QLinearMatMul", Since: 10, Inputs: run.Count{8, 8}, Build: scaledMatMul})
	run.Register(run.Op{Domain: run.Own, Name: ownMatMul, Inputs: run.Count{2, 9}, Build: scaledMatMul})
}

var (
	integerOperands = operands{x: 0, weights: 1, xZero: 2, weightZero: 3}
	linearOperands  = operands{x: 0, xZero: 2, weights: 3, weightZero: 5}
)

// The other inputs of QLinearMatMul and QLinearConv.
const xScale, weightScale, yScale, yZero, biasInput = 1, 4, 6, 7, 8

// perRow shapes a scale or a zero point of the left factor, which may be nil, to broadcast with it.
func perRow(x *oa.Matrix) *oa.Matrix {
	switch {
	case x == nil:
		return nil
	case x.NumElements() == 1:
		return x.Reshape()
	case x.Rank() == 1:
		return x.Unsqueeze(1)
	}
	return x
}

// matMul returns the function that gives the I32 product. Transposed weights are [columns, depth].
func matMul(n *run.Node, o operands, transposed bool) func(*run.Call) *oa.Matrix {
	order := []int{1, 0}
	if transposed {
		order = []int{0, 1}
	}
	if weights, zero := o.constants(n, func(shape []int) bool { return len(shape) == 2 }, order[0]); weights != nil {
		weights = weights.Permute(order...)
		held, columns, depth := hold(n, pack(weights, zero)), weights.Size(0), weights.Size(1)
		n.Drop(o.weights)
		return func(c *run.Call) *oa.Matrix {
			needBytes(c, o.x, o.xZero)
			return rowsOf(c, o, depth).times(held.on(c), columns)
		}
	}
	return func(c *run.Call) *oa.Matrix {
		needBytes(c, o.x, o.xZero)
		needBytes(c, o.weights, o.weightZero)
		weights, zero := c.In(o.weights), c.In(o.weightZero)
		if weights.Rank() == 2 {
			weights = weights.Permute(order...)
			return rowsOf(c, o, weights.Size(1)).times(pack(weights, zero), weights.Size(0))
		}
		x, w := less(c.In(o.x), perRow(c.In(o.xZero)), oa.I32), less(weights, zero, oa.I32)
		switch {
		case w.Rank() == 1:
			return x.Unsqueeze(0).MatMul(w.Unsqueeze(1)).Squeeze(-1).Squeeze(0)
		case x.Rank() == 1:
			return x.Unsqueeze(0).MatMul(w).Squeeze(-2)
		}
		return x.MatMul(w)
	}
}

func rowsOf(c *run.Call, o operands, depth int) rows {
	x := c.In(o.x)
	last := x.Rank() - 1
	if last < 0 || x.Size(last) != depth {
		c.Failf(oa.ErrShape, "inner sizes differ: left %v, and the weights have %d", x.Shape(), depth)
	}
	shape := append(x.Shape()[:last:last], dev.RoundUp(depth, wordBytes))
	x, zero := unsigned(x, perRow(c.In(o.xZero)))
	if zero != nil && zero.NumElements() != 1 {
		zero = dev.Expand(zero, slices.Concat(shape[:last], []int{1})...)
	}
	return rows{dev.Extend(x, last, shape[last], 0), shape, denseStrides(shape), 1, zero}
}

func scaledMatMul(n *run.Node) run.Kernel {
	multiply := matMul(n, linearOperands, n.Type == ownMatMul && n.Bool("transB", false))
	return func(c *run.Call) {
		columns := c.In(weightScale)
		if columns.NumElements() == 1 {
			columns = columns.Reshape()
		}
		setScaled(c, rescale(c, multiply(c), perRow(c.In(xScale)), columns))
	}
}

// rescale turns I32 sums into real values, or with a scale for the result into its codes. The bias, which runs along
// the last axis, is I32 in the units of the sums, or else real.
func rescale(c *run.Call, sums, left, right *oa.Matrix) *oa.Matrix {
	scale, bias := dev.As(left, oa.F32).Mul(dev.As(right, oa.F32)), c.In(biasInput)
	if bias != nil && bias.DType() == oa.I32 {
		sums, bias = sums.Add(bias), nil
	}
	if c.Has(yScale) {
		step := dev.As(perRow(c.In(yScale)), oa.F32)
		scale = scale.Div(step)
		if bias != nil {
			bias = bias.Div(step)
		}
	}
	y := sums.Cast(oa.F32).Mul(scale)
	if bias != nil {
		y = y.Add(bias)
	}
	if !c.Has(yScale) {
		return y
	}
	return encode(y, perRow(c.In(yZero)).Cast(oa.F32), c.Value(yZero).Elem, true)
}

func setScaled(c *run.Call, y *oa.Matrix) {
	if c.Has(yZero) {
		c.SetAs(0, y, c.Value(yZero).Elem)
	} else {
		c.Return(y)
	}
}
