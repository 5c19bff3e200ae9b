package tests

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
)

func mapped(name string, in input, call func(*oa.Matrix) *oa.Matrix, f func(float64) float64) row {
	return unary(name, in, call, func(x array) array { return x.apply(f) })
}

func withScalar(
	name string, in input, s float64, call func(*oa.Matrix, float64) *oa.Matrix, f func(x, s float64) float64,
) row {
	return mapped(name, in, func(x *oa.Matrix) *oa.Matrix { return call(x, s) }, func(x float64) float64 {
		return f(x, s)
	})
}

func zipped(name string, a, b input, call func(a, b *oa.Matrix) *oa.Matrix, f func(a, b float64) float64) row {
	return binaryRow(name, a, b, call, func(a, b array) array { return zip(a, b, f) })
}

func elementwiseRows() []row {
	type m = *oa.Matrix
	x, positive := reals(n, 5), positives(n, 5)
	same := func(v float64) float64 { return v }
	equal := func(v, s float64) float64 { return indicator(v == s) }
	return []row{
		mapped("Abs", x, m.Abs, math.Abs),
		mapped("Neg", x, m.Neg, func(v float64) float64 { return -v }),
		mapped("Reciprocal", positive, m.Reciprocal, func(v float64) float64 { return 1 / v }),
		mapped("Sqrt", positive, m.Sqrt, math.Sqrt),
		mapped("Rsqrt", positive, m.Rsqrt, func(v float64) float64 { return 1 / math.Sqrt(v) }),
		mapped("Sign", x, m.Sign, func(v float64) float64 { return math.Copysign(1, v) }),
		mapped("Floor", x, m.Floor, math.Floor),
		mapped("Ceil", x, m.Ceil, math.Ceil),
		mapped("Exp", x, m.Exp, math.Exp),
		mapped("Exp/rank 0", reals(), m.Exp, math.Exp),
		mapped("Log", positive, m.Log, math.Log),
		mapped("Sin", x, m.Sin, math.Sin),
		mapped("Cos", x, m.Cos, math.Cos),
		mapped("Tanh", x, m.Tanh, math.Tanh),
		mapped("Erf", x, m.Erf, math.Erf),
		mapped("Sigmoid", x, m.Sigmoid, sigmoid),
		mapped("ReLU", x, m.ReLU, func(v float64) float64 { return max(v, 0) }),
		withScalar("LeakyReLU", x, 0.2, m.LeakyReLU, func(v, slope float64) float64 { return max(v, v*slope) }),
		mapped("Softplus", x, m.Softplus, softplus),
		mapped("Softplus/at zero", x.holding(0), m.Softplus, softplus),
		mapped("Softplus/far out", x.holding(-inf, -200, 200, inf, nan), m.Softplus, softplus).but(kinked),
		mapped("GELU", x, m.GELU, gelu),
		mapped("GELUTanh", x, m.GELUTanh, geluTanh),
		mapped("SiLU", x, m.SiLU, silu),
		mapped("Copy", x, m.Copy, same),
		mapped("Clone", x, m.Clone, same),
		mapped("Contiguous", x, m.Contiguous, same),
		mapped("AsMatrixView", x, m.AsMatrixView, same),
		mapped("Detach", x, m.Detach, same).but(flat),
		mapped("To", x, func(x m) m { return x.To(x.Engine()) }, same),
		unary("Cast", x, func(x m) m { return x.Cast(oa.F32) },
			func(x array) array { return x.typed(oa.F32) }).but(onlyF32),

		zipped("Add", reals(n, 1, 3), reals(2, 1), m.Add, add),
		zipped("Add/8 axes", reals(2, 1, 2, 1, n, 1, 2, 1), reals(2, 1, 2, 1, 2, 1, 2), m.Add, add),
		zipped("Sub", reals(5), x, m.Sub, sub),
		zipped("Mul", x, reals(n, 1), m.Mul, mul),
		zipped("Mul/by rank 0", x, reals(), m.Mul, mul),
		mapped("Mul/by itself", x, func(x m) m { return x.Mul(x) }, func(v float64) float64 { return v * v }),
		zipped("Div", reals(n, 1), positives(1, 5), m.Div, div),

		withScalar("AddScalar", x, 0.3, m.AddScalar, add),
		withScalar("SubScalar", x, 0.3, m.SubScalar, sub),
		withScalar("Scale", x, -1.7, m.Scale, mul),
		withScalar("MulScalar", x, 3, m.MulScalar, mul),
		withScalar("DivScalar", x, 0.7, m.DivScalar, div),
		withScalar("Pow", positive, -1.3, m.Pow, math.Pow),
		withScalar("Pow/whole", x, 4, m.Pow, math.Pow),
		withScalar("Pow/cube", x, 3, m.Pow, math.Pow),
		withScalar("Pow/zero", x, 0, m.Pow, math.Pow),
		withScalar("ClampMin", x, -0.4, m.ClampMin, math.Max),
		withScalar("ClampMax", x, 0.4, m.ClampMax, math.Min),
		withScalar("FullLike", x, 2.5, m.FullLike, func(_, s float64) float64 { return s }).but(flat),
		withScalar("Equal", x.holding(0, math.Copysign(0, -1), nan, 1), 0, m.Equal, equal).but(flat),
	}
}

func comparisonRows() []row {
	type m = *oa.Matrix
	x, mask := reals(n, 5), reals(5).of(oa.Bool).holding(1, 0, 0)
	compared := func(name string, call func(a, b m) m, holds func(a, b float64) bool) row {
		return binaryRow(name, x.holding(1, 2, nan), reals(5).holding(2, 1), call, func(a, b array) array {
			return zip(a, b, func(a, b float64) float64 { return indicator(holds(a, b)) }).typed(oa.Bool)
		}).but(flat)
	}
	where := func(condition, a, b array) array {
		return tabulate(b.dtype, broadcast(a.shape, b.shape), func(i []int) float64 {
			return []array{b, a}[int(condition.at(i...))].at(i...)
		})
	}
	return []row{
		compared("Eq", m.Eq, func(a, b float64) bool { return a == b }),
		compared("Ne", m.Ne, func(a, b float64) bool { return a != b }),
		compared("Lt", m.Lt, func(a, b float64) bool { return a < b }),
		compared("Le", m.Le, func(a, b float64) bool { return a <= b }),
		compared("Gt", m.Gt, func(a, b float64) bool { return a > b }),
		compared("Ge", m.Ge, func(a, b float64) bool { return a >= b }),
		zipped("Maximum", x, reals(5).holding(-1, 0, 1), m.Maximum, math.Max),
		zipped("Minimum", x, reals(5).holding(-1, 0, 1), m.Minimum, math.Min),
		{
			"Where", []input{mask, reals(n, 1), x},
			func(x matrices) m { return x[0].Where(x[1], x[2]) },
			func(x []array) array { return where(x[0], x[1], x[2]) },
			0,
		},
		binaryRow("MaskedFill", x, mask, func(x, mask m) m { return x.MaskedFill(mask, -3) },
			func(x, mask array) array { return where(mask, list(x.dtype, -3), x) }),
	}
}

func writeRows() []row {
	type m = *oa.Matrix
	x := reals(n, 5)
	into := func(name string, write func(m, m) error, f func(a, b float64) float64) row {
		return zipped(name, x, positives(5), func(a, b m) m { return oa.Chain(a, write(a, b)) }, f).but(writes)
	}
	scalarInto := func(name string, write func(m, float64) error, f func(a, b float64) float64) row {
		return withScalar(name, x, 0.7, func(a m, s float64) m { return oa.Chain(a, write(a, s)) }, f).but(writes)
	}
	return []row{
		into("AddInPlace", m.AddInPlace, add),
		into("SubInPlace", m.SubInPlace, sub),
		into("MulInPlace", m.MulInPlace, mul),
		into("DivInPlace", m.DivInPlace, div),
		scalarInto("AddScalarInPlace", m.AddScalarInPlace, add),
		scalarInto("SubScalarInPlace", m.SubScalarInPlace, sub),
		scalarInto("MulScalarInPlace", m.MulScalarInPlace, mul),
		scalarInto("DivScalarInPlace", m.DivScalarInPlace, div),
		mapped("Zero", x.holding(nan, inf), func(x m) m { return oa.Chain(x, x.Zero()) },
			func(float64) float64 { return 0 }).
			but(writes),
		binaryRow("CopyFrom", x, reals(5, n).of(oa.I16),
			func(to, from m) m { return oa.Chain(to, to.CopyFrom(from)) },
			func(to, from array) array { return array{to.dtype, to.shape, from.data} }).but(writes),
		{
			"SetRows", []input{reals(3, 2), reals(n).of(oa.I64).holding(2, -1, 2, -1<<32), reals(n, 2)},
			func(x matrices) m { return oa.Chain(x[0], x[0].SetRows(x[1], x[2])) },
			func(x []array) array {
				return tabulate(x[0].dtype, x[0].shape, func(i []int) float64 {
					value := x[0].at(i...)
					for from, to := range x[1].data {
						if int(to) == i[0] {
							value = x[2].at(from, i[1])
						}
					}
					return value
				})
			},
			writes | needsDense,
		},
	}
}
