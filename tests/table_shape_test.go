package tests

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/scoria-ml/scoria/oa"
)

func shapeRows() []row {
	type m = *oa.Matrix
	x := reals(n, 3, 2)
	middle := func(x array) array { return narrow(x, 1, 1, 3) }
	return []row{
		unary("Reshape", x, func(x m) m { return x.Reshape(6, x.Size(0)) },
			func(x array) array { return x.reshaped(6, x.shape[0]) }),
		unary("View", reals(n, 6), func(x m) m { return x.View(x.Size(0), 2, 3) },
			func(x array) array { return x.reshaped(x.shape[0], 2, 3) }),
		unary("Flatten", x, m.Flatten, func(x array) array { return x.reshaped(len(x.data)) }),
		unary("Squeeze", reals(n, 1, 2), func(x m) m { return x.Squeeze(-2).Squeeze(1).Squeeze(9) },
			func(x array) array { return x.reshaped(x.shape[0], 2) }),
		unary("Unsqueeze", x, func(x m) m { return x.Unsqueeze(1).Unsqueeze(-1) },
			func(x array) array { return x.reshaped(x.shape[0], 1, 3, 2, 1) }),
		unary("Permute", x, func(x m) m { return x.Permute(-1, 0, 1) }, func(x array) array {
			return x.permuted(2, 0, 1)
		}),
		unary("Transpose", x, func(x m) m { return x.Transpose(-1, 0) }, func(x array) array {
			return x.permuted(2, 1, 0)
		}),
		unary("Narrow", x, func(x m) m { return x.Narrow(1, 1, 3) }, middle),
		unary("Slice", x, func(x m) m { return x.Slice(-2, 1, 3) }, middle),
		unary("Split", x, func(x m) m {
			parts, err := oa.Split(x, []int{1, 0, 2}, 1)
			return oa.Chain(append(parts, nil, nil, nil)[2], err)
		}, middle),
		unary("RepeatInterleave", x, func(x m) m { return x.RepeatInterleave(2, 1) }, func(x array) array {
			return x.along(1, 6, func(v []float64) []float64 { return []float64{v[0], v[0], v[1], v[1], v[2], v[2]} })
		}),
		binaryRow("Concat", reals(2, n), reals(2, 3),
			func(a, b m) m { return oa.Chain(oa.Concat(matrices{a, b, a}, -1)) },
			func(a, b array) array {
				a, b = a.permuted(1, 0), b.permuted(1, 0)
				return array{a.dtype, []int{2*a.shape[0] + 3, 2}, slices.Concat(a.data, b.data, a.data)}.permuted(1, 0)
			}),
		binaryRow("Stack", reals(n, 3), reals(n, 3),
			func(a, b m) m { return oa.Chain(oa.Stack(matrices{a, b}, -1)) },
			func(a, b array) array {
				return tabulate(a.dtype, []int{a.shape[0], 3, 2}, func(i []int) float64 { return []array{a, b}[i[2]].at(i[:2]...) })
			}),
	}
}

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
			func(x array) array { return running(x, 1) }).but(onlyF32))
	}
	return rows
}

func selectionRows() []row {
	type m = *oa.Matrix
	gather := func(table, indices array) array {
		return tabulate(table.dtype, []int{len(indices.data), table.shape[1]}, func(i []int) float64 {
			return lookUp(table, int(indices.data[i[0]]), i[1], nan)
		})
	}
	return []row{
		binaryRow("Gather", reals(3, 5), reals(n, 2).of(oa.U8).holding(2, 0, 2), m.Gather, gather),
		binaryRow("Gather/out of range", reals(3, 5), reals(n).of(oa.I64).holding(-1, 1, 3, 1<<32), m.Gather,
			gather).but(kinked),
		binaryRow("GatherLastDim", reals(n, 5), reals(n, 3).of(oa.I32).holding(4, 4, -1, 0, 5), m.GatherLastDim,
			gatherLastDim),
		binaryRow("IndexSelect", reals(2, 3, n), reals(4).of(oa.I64).holding(2, 0, 2),
			func(x, indices m) m { return x.IndexSelect(indices, -2) }, selected(1)),
		binaryRow("IndexSelect/out of range", reals(3), reals(n).of(oa.I32).holding(-1, 1, 3),
			func(x, indices m) m { return x.IndexSelect(indices, 0) }, selected(0)).but(kinked),
	}
}

func selected(axis int) func(x, indices array) array {
	return func(x, indices array) array {
		return x.along(axis, len(indices.data), func(line []float64) []float64 {
			row := array{x.dtype, []int{1, len(line)}, line}
			return indices.apply(func(i float64) float64 { return lookUp(row, 0, int(i), nan) }).data
		})
	}
}

func orderRows() []row {
	type m = *oa.Matrix
	best := func(x m, k, axis int) oa.TopKResult {
		r, err := oa.TopK(x, k, axis)
		return oa.TopKResult{Values: oa.Chain(r.Values, err), Indices: oa.Chain(r.Indices, err)}
	}
	ties := reals(n, 5).holding(1, 3, -2, 3, -2, 0)
	extreme := func(name string, call func(m, int) m, find func([]float64) int) row {
		return unary(name, ties, func(x m) m { return call(x, -1) }, func(x array) array {
			return fold(x, 1, func(v []float64) float64 { return float64(find(v)) }).reshaped(x.shape[0]).typed(oa.I32)
		}).but(flat)
	}
	return []row{
		extreme("ArgMax", m.ArgMax, floats.MaxIdx),
		extreme("ArgMin", m.ArgMin, floats.MinIdx),
		unary("Sort", reals(5, n), func(x m) m { return x.Sort(0, false) }, func(x array) array {
			return x.along(0, 5, func(v []float64) []float64 { return slices.Sorted(slices.Values(v)) })
		}),
		unary("ArgSort", ties, func(x m) m { return x.ArgSort(-1, true) }, func(x array) array {
			_, indices := topK(x, 5, 1)
			return indices
		}).but(flat),
		unary("TopK/values", reals(n, 6), func(x m) m { return best(x, 2, -1).Values }, func(x array) array {
			values, _ := topK(x, 2, 1)
			return values
		}),
		unary("TopK/indices", reals(5, n).holding(1, nan, 1, -inf, 0, 1, inf),
			func(x m) m { return best(x, 9, 0).Indices },
			func(x array) array {
				_, indices := topK(x, 9, 0)
				return indices
			}).but(flat),
	}
}
