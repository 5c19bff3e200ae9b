package ops

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Relu", 1, inputs{1, 1}, 1, computes, unary(matrix.ReLU)},
		{"Sigmoid", 1, inputs{1, 1}, 1, computes, unary(matrix.Sigmoid)},
		{"Softplus", 1, inputs{1, 1}, 1, computes, unary(matrix.Softplus)},
		{"Softsign", 1, inputs{1, 1}, 1, computes, plain(ofReals(softsign))},
		{"Mish", 18, inputs{1, 1}, 1, computes, plain(ofReals(mish))},
		{"HardSwish", 14, inputs{1, 1}, 1, computes, plain(ofReals(hardSwish))},
		{"HardSigmoid", 1, inputs{1, 1}, 1, computes, activation(hardSigmoid)},
		{"LeakyRelu", 1, inputs{1, 1}, 1, computes, activation(leakyRelu)},
		{"ThresholdedRelu", 10, inputs{1, 1}, 1, computes, activation(thresholdedRelu)},
		{"Elu", 1, inputs{1, 1}, 1, computes, activation(elu)},
		{"Selu", 6, inputs{1, 1}, 1, computes, activation(selu)},
		{"Celu", 12, inputs{1, 1}, 1, computes, activation(celu)},
		{"Gelu", 20, inputs{1, 1}, 1, computes, activation(gelu)},
		{"Swish", 24, inputs{1, 1}, 1, computes, activation(swish)},
		{"Shrink", 9, inputs{1, 1}, 1, computes, activation(shrink)},
		{"GeGLU", 29, inputs{2, 2}, 1, computes, gated(gelu)},
		{"SwiGLU", 28, inputs{2, 2}, 1, computes, gated(swish)},
		{"PRelu", 7, inputs{2, 2}, 1, computes, plain(prelu)},
		{"Clip", 6, inputs{1, 3}, 1, computes, clip},
	})
}

func activation(read func(n *run.Node) function) builder {
	return func(n *run.Node) kernel { return ofReals(read(n)) }
}

func gated(read func(n *run.Node) function) builder {
	return func(n *run.Node) kernel {
		f := read(n)
		return func(c call) {
			c.alike(0, 1)
			gate := c.In(0)
			c.Return(cast(f(wide(gate)).Mul(wide(c.shaped(1, gate.Shape()...))), gate.DType()))
		}
	}
}

func softsign(x matrix) matrix  { return x.Div(x.Abs().AddScalar(1)) }
func mish(x matrix) matrix      { return x.Mul(x.Softplus().Tanh()) }
func hardSwish(x matrix) matrix { return x.Mul(ramp(x, 1.0/6, 0.5)) }

func ramp(x matrix, slope, offset float64) matrix {
	return x.Scale(slope).AddScalar(offset).ClampMax(1).ClampMin(0)
}

// single rounds a default as the file would have stored it.
func single(value float32) float64 { return float64(value) }

func hardSigmoid(n *run.Node) function {
	alpha, beta := n.Float("alpha", single(0.2)), n.Float("beta", 0.5)
	return func(x matrix) matrix { return ramp(x, alpha, beta) }
}

func leakyRelu(n *run.Node) function {
	alpha := n.Float("alpha", single(0.01))
	return func(x matrix) matrix { return x.LeakyReLU(alpha) }
}

func thresholdedRelu(n *run.Node) function {
	alpha := n.Float("alpha", 1)
	return func(x matrix) matrix { return above(x, alpha).Where(x, like(x, 0)) }
}

func elu(n *run.Node) function { return exponentialUnit(n.Float("alpha", 1), 1) }

func celu(n *run.Node) function {
	alpha := n.Float("alpha", 1)
	return exponentialUnit(alpha, alpha)
}

func selu(n *run.Node) function {
	unit, gamma := exponentialUnit(n.Float("alpha", single(1.6732632)), 1), n.Float("gamma", single(1.050701))
	return func(x matrix) matrix { return unit(x).Scale(gamma) }
}

func exponentialUnit(depth, width float64) function {
	return func(x matrix) matrix { return below(x, 0).Where(expm1(x.DivScalar(width)).Scale(depth), x) }
}

func gelu(n *run.Node) function {
	if n.Choice("approximate", "none", "tanh") == "tanh" {
		return matrix.GELUTanh
	}
	return matrix.GELU
}

func swish(n *run.Node) function {
	alpha := n.Float("alpha", 1)
	if alpha == 1 {
		return matrix.SiLU
	}
	return func(x matrix) matrix { return x.Mul(x.Scale(alpha).Sigmoid()) }
}

func shrink(n *run.Node) function {
	bias, bound := n.Float("bias", 0), n.Float("lambd", 0.5)
	return func(x matrix) matrix {
		return below(x, -bound).Where(x.AddScalar(bias), above(x, bound).Where(x.SubScalar(bias), like(x, 0)))
	}
}

func prelu(c call) {
	x := c.In(0)
	c.Return(below(x, 0).Where(x.Mul(c.In(1)), x))
}

func clip(n *run.Node) kernel {
	if n.Opset < 11 {
		if n.NumInputs() > 1 {
			n.Invalid("the bounds are attributes before opset 11")
		}
		const largest = 0x1.fffffep127
		low, high := n.Float("min", -largest), n.Float("max", largest)
		return ofReals(func(x matrix) matrix { return x.ClampMin(low).ClampMax(high) })
	}
	return func(c call) {
		// A bound that is a constant of the program lets a convolution apply it in registers.
		bound := func(x matrix, i int, byNumber func(matrix, float64) matrix, byTensor combination) matrix {
			switch {
			case !c.Has(i):
				return x
			case c.Known(i) && x.DType() == oa.F32 && c.Value(i).DType() == oa.F32 && !math.IsNaN(c.Float(i)):
				return byNumber(x, c.Float(i))
			}
			return byTensor(x, c.single(i))
		}
		c.Return(bound(bound(c.In(0), 1, matrix.ClampMin, matrix.Maximum), 2, matrix.ClampMax, matrix.Minimum))
	}
}
