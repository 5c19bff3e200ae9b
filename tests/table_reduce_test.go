package tests

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/scoria-ml/scoria/oa"
)

func reductionRows() (rows []row) {
	type m = *oa.Matrix
	x := fractions(n, 3, 5)
	folded := func(name string, axis int, call func(m, int) m, f func([]float64) float64) row {
		return unary(name, x, func(x m) m { return call(x, axis) }, func(x array) array { return fold(x, axis, f) })
	}
	normalised := func(name string, axis int, call func(m, int) m, f func(array, int) array) row {
		return unary(name, x, func(x m) m { return call(x, axis) }, func(x array) array { return f(x, (axis+3)%3) })
	}
	correct := func(logits, labels array) array {
		_, best := topK(logits, 1, 2)
		return zip(best.reshaped(labels.shape...), labels, func(a, b float64) float64 { return indicator(a == b) })
	}
	logits := reals(n, 3, 2).holding(1, 2, 2, 1, 3, 3, 0, nan)
	for _, r := range []row{
		folded("Sum", 1, m.Sum, floats.Sum),
		folded("Sum/everything", -1, m.Sum, floats.Sum),
		folded("Mean", 0, m.Mean, mean),
		folded("Mean/everything", -1, m.Mean, mean),
		folded("Max", 2, m.Max, floats.Max),
		folded("Max/everything", -1, m.Max, floats.Max),
		folded("Min", 1, m.Min, floats.Min),
		folded("Var", 2, func(x m, axis int) m { return x.Var(axis, 1) }, func(v []float64) float64 { return stat.Variance(v, nil) }),
		folded("Var/of a population", -1, func(x m, axis int) m { return x.Var(axis, 0) },
			func(v []float64) float64 { return stat.PopVariance(v, nil) }),
		folded("Norm", 1, m.Norm, func(v []float64) float64 { return floats.Norm(v, 2) }),
		folded("LogSumExp", 1, m.LogSumExp, floats.LogSumExp),
		unary("LogSumExp/far out", reals(n, 2).holding(1000, 1000, -inf, -inf, inf, 0, -1000, -inf),
			func(x m) m { return x.LogSumExp(1) }, func(x array) array { return fold(x, 1, floats.LogSumExp) }).but(kinked),
		normalised("Softmax", -1, m.Softmax, softmax),
		normalised("Softmax/inner axis", 1, m.Softmax, softmax),
		normalised("LogSoftmax", 2, m.LogSoftmax, logSoftmax),
		normalised("LogSoftmax/first axis", -3, m.LogSoftmax, logSoftmax),
		binaryRow("CategoricalAccuracyCount", logits, reals(n, 3).of(oa.U8).holding(1, 0, 0, 1, 9),
			m.CategoricalAccuracyCount,
			func(logits, labels array) array {
				return fold(correct(logits, labels), -1, floats.Sum).typed(oa.U32)
			}).but(flat),
		{
			"MaskedCategoricalAccuracyCount",
			[]input{logits, reals(n, 3).of(oa.I32).holding(1, 0, 0, 1, -1), reals(n, 3).holding(1, 0, -0.5)},
			func(x matrices) m { return x[0].MaskedCategoricalAccuracyCount(x[1], x[2]) },
			func(x []array) array {
				counted := zip(correct(x[0], x[1]), x[2], func(hit, mask float64) float64 {
					return hit * indicator(mask != 0)
				})
				return fold(counted, -1, floats.Sum).typed(oa.U32)
			},
			flat,
		},
	} {
		rows = append(rows, r.but(refusesEmpty))
	}
	running := func(x array, axis int) array {
		return x.along(axis, x.shape[axis], func(v []float64) []float64 { return floats.CumSum(v, v) })
	}
	counts := reals(n, 5).holding(3, -1, 4)
	rows = append(rows, normalised("CumSum", -1, m.CumSum, running), normalised("CumSum/first axis", 0, m.CumSum, running))
	for _, dtype := range []oa.DType{oa.I8, oa.I64} {
		rows = append(rows, unary("CumSum/"+dtype.String(), counts.of(dtype), func(x m) m { return x.CumSum(1) },
			func(x array) array { return running(x, 1).typed(oa.I64) }).but(onlyF32))
	}
	return rows
}
