package tests

import (
	"slices"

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
