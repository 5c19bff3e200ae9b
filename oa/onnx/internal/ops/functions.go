package ops

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

type function = func(x matrix) matrix

func init() {
	for name, f := range map[string]function{
		"Ceil": matrix.Ceil, "Floor": matrix.Floor, "Round": RoundEven, "Reciprocal": matrix.Reciprocal, "Sqrt": matrix.Sqrt,
		"Exp": matrix.Exp, "Log": matrix.Log, "Erf": matrix.Erf,
		"Sin": matrix.Sin, "Cos": matrix.Cos, "Tan": tan, "Asin": asin, "Acos": acos, "Atan": atan,
		"Sinh": sinh, "Cosh": cosh, "Tanh": matrix.Tanh, "Asinh": asinh, "Acosh": acosh, "Atanh": atanh,
	} {
		register([]row{{name, 1, inputs{1, 1}, 1, computes, plain(ofReals(f))}})
	}
	register([]row{
		{"Expm1", 29, inputs{1, 1}, 1, computes, plain(ofReals(expm1))},
		{"Log1p", 29, inputs{1, 1}, 1, computes, plain(ofReals(log1p))},
		{"Abs", 1, inputs{1, 1}, 1, computes, unary(matrix.Abs)},
		{"Neg", 1, inputs{1, 1}, 1, computes, unary(matrix.Neg)},
		{"Sign", 9, inputs{1, 1}, 1, computes, unary(matrix.Sign)},
		{"IsNaN", 9, inputs{1, 1}, 1, moves, unary(isNaN)},
		{"IsInf", 10, inputs{1, 1}, 1, moves, isInf},
	})
}

func unary(f function) builder { return plain(func(c call) { c.Return(f(c.In(0))) }) }

// ofReals applies a function of F32 or F64 to any numbers.
func ofReals(f function) kernel {
	return func(c call) {
		x := c.In(0)
		c.Return(cast(f(c.real(x)), x.DType()))
	}
}

// real returns x in the float type in which it is computed.
func (c call) real(x matrix) matrix {
	if x.DType() == oa.Bool {
		c.Failf(oa.ErrDType, "it takes numbers, got bool")
	}
	if !isFloat(x) {
		return x.Cast(c.widest())
	}
	return wide(x)
}

func isInf(n *run.Node) kernel {
	negative, positive := n.Bool("detect_negative", true), n.Bool("detect_positive", true)
	return func(c call) {
		x := c.needFloat(c.In(0))
		switch {
		case negative && positive:
			c.Return(is(x.Abs(), math.Inf(1)))
		case negative:
			c.Return(is(x, math.Inf(-1)))
		case positive:
			c.Return(is(x, math.Inf(1)))
		default:
			c.Return(c.full(oa.Bool, 0, x.Shape()...))
		}
	}
}

// RoundEven rounds F32 or F64 to whole numbers, and halves to even ones.
func RoundEven(x *oa.Matrix) *oa.Matrix {
	away := pointwise(abi.OpRound, x)
	return is(x.Sub(away).Abs(), 0.5).Where(pointwise(abi.OpRound, x.Scale(0.5)).Scale(2), away)
}

// log1p scales log(w) by x/(w-1), which gives back what rounding w lost.
func log1p(x matrix) matrix {
	w := x.AddScalar(1)
	log := w.Log()
	return is(w, 1).Where(x, below(x, 1).Where(log.Mul(x.Div(w.SubScalar(1))), log))
}

// expm1 goes through tanh near 0, where exp(x)-1 would cancel.
func expm1(x matrix) matrix {
	t := x.Scale(0.5).Tanh()
	return below(x.Abs(), 1).Where(t.Scale(2).Div(oneMinus(t)), x.Exp().SubScalar(1))
}

func oneMinus(x matrix) matrix { return like(x, 1).Sub(x) }

// otherLeg returns sqrt(1 - x²), without cancellation near 1.
func otherLeg(x matrix) matrix { return oneMinus(x).Mul(x.AddScalar(1)).Sqrt() }

func tan(x matrix) matrix  { return pointwise(abi.OpTan, x) }
func asin(x matrix) matrix { return pointwise(abi.OpAtan2, x, otherLeg(x)) }
func acos(x matrix) matrix { return pointwise(abi.OpAtan2, otherLeg(x), x) }
func atan(x matrix) matrix { return pointwise(abi.OpAtan2, x, like(x, 1)) }
func sinh(x matrix) matrix { return x.Tanh().Mul(cosh(x)) }

// cosh works from the root of exp(|x|), which itself overflows before the result does.
func cosh(x matrix) matrix {
	root := x.Abs().Scale(0.5).Exp()
	half := root.Scale(0.5).Mul(root)
	return half.Add(like(x, 0.25).Div(half))
}

// orLogOfTwice returns y, or log(2x) where x is so large that 1 is nothing beside its square.
func orLogOfTwice(y, x matrix) matrix { return above(x, 0x1p28).Where(x.Log().AddScalar(math.Ln2), y) }

func asinh(x matrix) matrix {
	a, square := x.Abs(), x.Mul(x)
	return orLogOfTwice(log1p(a.Add(square.Div(square.AddScalar(1).Sqrt().AddScalar(1)))), a).Mul(x.Sign())
}

func acosh(x matrix) matrix {
	t := x.SubScalar(1)
	return orLogOfTwice(log1p(t.Add(t.Sqrt().Mul(x.AddScalar(1).Sqrt()))), x)
}

func atanh(x matrix) matrix {
	a := x.Abs()
	return log1p(a.Scale(2).Div(oneMinus(a))).Scale(0.5).Mul(x.Sign())
}
