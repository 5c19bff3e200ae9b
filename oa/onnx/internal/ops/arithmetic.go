package ops

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

type combination = func(a, b matrix) matrix

func init() {
	register([]row{
		{"Add", 1, inputs{2, 2}, 1, computes, binary(matrix.Add)},
		{"Sub", 1, inputs{2, 2}, 1, computes, binary(matrix.Sub)},
		{"Mul", 1, inputs{2, 2}, 1, computes, binary(matrix.Mul)},
		{"Div", 1, inputs{2, 2}, 1, computes, binary(matrix.Div)},
		{"Mod", 10, inputs{2, 2}, 1, computes, mod},
		{"Pow", 1, inputs{2, 2}, 1, computes, plain(pow)},
		{"Max", 1, inputs{1, run.Many}, 1, computes, variadic(matrix.Maximum, false)},
		{"Min", 1, inputs{1, run.Many}, 1, computes, variadic(matrix.Minimum, false)},
		{"Sum", 1, inputs{1, run.Many}, 1, computes, variadic(matrix.Add, false)},
		{"Mean", 1, inputs{1, run.Many}, 1, computes, variadic(matrix.Add, true)},

		{"Equal", 1, inputs{2, 2}, 1, moves, binary(matrix.Eq)},
		{"Less", 1, inputs{2, 2}, 1, computes, binary(matrix.Lt)},
		{"Greater", 1, inputs{2, 2}, 1, computes, binary(matrix.Gt)},
		{"LessOrEqual", 12, inputs{2, 2}, 1, computes, binary(matrix.Le)},
		{"GreaterOrEqual", 12, inputs{2, 2}, 1, computes, binary(matrix.Ge)},
		{"And", 1, inputs{2, 2}, 1, computes, logical(binary(both))},
		{"Or", 1, inputs{2, 2}, 1, computes, logical(binary(either))},
		{"Xor", 1, inputs{2, 2}, 1, computes, logical(binary(matrix.Ne))},
		{"Not", 1, inputs{1, 1}, 1, computes, logical(unary(not))},
		{"Where", 9, inputs{3, 3}, 1, moves, plain(where)},
	})
}

func binary(f combination) builder {
	return plain(func(c call) {
		c.alike(0, 1)
		c.Return(f(c.In(0), c.In(1)))
	})
}

func logical(build builder) builder {
	return func(n *run.Node) kernel {
		k := build(n)
		return func(c call) {
			c.needType(0, graph.Bool)
			k(c)
		}
	}
}

// needAll refuses a node that leaves out one of its many inputs.
func needAll(n *run.Node) {
	for i := range n.NumInputs() {
		if !n.HasInput(i) {
			n.Invalid("input %d is missing", i)
		}
	}
}

func variadic(f combination, averages bool) builder {
	return func(n *run.Node) kernel {
		needAll(n)
		return func(c call) {
			total := wide(c.In(0))
			for i := 1; i < c.NumInputs(); i++ {
				c.alike(0, i)
				total = f(total, wide(c.In(i)))
			}
			if averages {
				total = c.needFloat(total).DivScalar(float64(c.NumInputs()))
			}
			c.Return(cast(total, c.Value(0).DType()))
		}
	}
}

func where(c call) {
	c.alike(1, 2)
	c.Return(c.In(0).Where(c.In(1), c.In(2)))
}

func mod(n *run.Node) kernel {
	if n.Bool("fmod", false) {
		return binary(remainder)(n)
	}
	return binary(modulo)(n)
}

// modulo has the sign of b, even where it is zero.
func modulo(a, b matrix) matrix {
	r, negative := remainder(a, b), below(b, 0)
	zero := like(r, 0)
	if isFloat(r) {
		zero = negative.Where(like(r, math.Copysign(0, -1)), zero)
	}
	return is(r, 0).Where(zero, below(r, 0).Ne(negative).Where(r.Add(b), r))
}

func pow(c call) {
	x := c.In(0)
	if e := c.Value(1); isFloat(x) && c.Known(1) && e.Count() == 1 && len(e.Shape()) <= x.Rank() {
		c.Return(x.Pow(c.Float(1)))
		return
	}
	switch y := c.In(1); {
	case isFloat(x):
		dtype := max(oa.F32, x.DType(), y.DType())
		c.Return(cast(power(cast(x, dtype), cast(y, dtype)), x.DType()))
	case isFloat(y):
		c.Return(integerToReal(c, x, y))
	default:
		c.Return(cast(power(cast(x, oa.I64), cast(y, oa.I64)), x.DType()))
	}
}

// integerToReal truncates x to the power y. A root that is a whole number must not be rounded to just below it.
func integerToReal(c call, x, y matrix) matrix {
	dtype := c.widest()
	slack := map[oa.DType]float64{oa.F32: 0x1p-22, oa.F64: 0x1p-51}[dtype]
	rough := power(x.Cast(dtype), cast(y, dtype))
	whole := pointwise(abi.OpRound, rough)
	rough = rough.Sub(whole).Abs().Le(whole.Abs().Scale(slack)).Where(whole, rough)
	return y.Eq(y.Floor()).Where(power(x, y.Cast(x.DType())), rough.Cast(x.DType()))
}
