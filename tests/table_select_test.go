package tests

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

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
