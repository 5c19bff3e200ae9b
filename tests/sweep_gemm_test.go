package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// gemmSizes covers tiles with every remainder, a few rows or columns, and depths that need blocking.
func gemmSizes(r *rand.Rand) (m, n, k int) {
	switch r.IntN(6) {
	case 0:
		return 1 + r.IntN(40), extent(r, 700), extent(r, 400)
	case 1:
		return extent(r, 700), 1 + r.IntN(40), extent(r, 400)
	case 2:
		return 1 + r.IntN(12), 1 + r.IntN(12), 1000 + r.IntN(20_000)
	case 3:
		return 1, extent(r, 1200), extent(r, 300)
	case 4:
		return 100 + r.IntN(200), 100 + r.IntN(200), 1 + r.IntN(600)
	}
	return extent(r, 130), extent(r, 130), extent(r, 130)
}

// factor returns values whose sums of that depth have a size of about 1.
func factor(r *rand.Rand, dtype oa.DType, depth int, shape ...int) array {
	return noise(r, dtype, 1/math.Sqrt(float64(depth)), shape...)
}

// weightType sometimes gives an F32 input narrower weights.
func weightType(r *rand.Rand, dtype oa.DType) oa.DType {
	if dtype == oa.F32 {
		return pick(r, oa.F32, oa.F32, oa.F16, oa.BF16)
	}
	return dtype
}

func TestSweepMatMulNT(t *testing.T) {
	sweep(t, 100, 14, func(r *rand.Rand, dtype oa.DType) problem {
		m, n, k := gemmSizes(r)
		a, b := noise(r, dtype, 1, m, k), factor(r, dtype, k, n, k)
		return problem{
			name: fmt.Sprintf("%dx%dx%d", m, n, k), inputs: []array{a, b}, want: []array{productNT(a, b)},
			call: func(x matrices) matrices { return matrices{x[0].MatMulNT(x[1])} },
		}
	})
}

func TestSweepEveryFewRows(t *testing.T) {
	rows := 0
	sweep(t, 80, 0, func(r *rand.Rand, _ oa.DType) problem {
		rows = rows%40 + 1
		n, k := extent(r, 200), extent(r, 200)
		a, b := noise(r, oa.F32, 1, rows, k), factor(r, weightType(r, oa.F32), k, n, k)
		return problem{
			name: fmt.Sprintf("%dx%dx%d", rows, n, k), inputs: []array{a, b}, want: []array{productNT(a, b)},
			call: func(x matrices) matrices { return matrices{x[0].Linear(x[1], nil)} },
		}
	})
}

func TestSweepVectorsTimesUntransposedMatrices(t *testing.T) {
	sweep(t, 40, 2, func(r *rand.Rand, dtype oa.DType) problem {
		m, n, k := 1+r.IntN(5), 60+extent(r, 200), 12+extent(r, 200)
		if r.IntN(2) == 0 {
			n, k = n+pick(r, 0, 1000), k+pick(r, 0, 1000)
		}
		a, b := noise(r, dtype, 1, m, k), factor(r, dtype, k, k, n)
		want := productNT(a, b.permuted(1, 0))
		return problem{
			name: fmt.Sprintf("%dx%dx%d", m, n, k), inputs: []array{a, b}, want: []array{want, want.permuted(1, 0)},
			call: func(x matrices) matrices { return matrices{x[0].MatMul(x[1]), x[1].Permute(1, 0).MatMulNT(x[0])} },
		}
	})
}

func TestSweepLinearWithEpilogue(t *testing.T) {
	sweep(t, 50, 4, func(r *rand.Rand, dtype oa.DType) problem {
		m, n, k := gemmSizes(r)
		narrowType := weightType(r, dtype)
		a, b := noise(r, dtype, 1, m, k), factor(r, narrowType, k, n, k)
		bias, residual := noise(r, narrowType, 1, n), noise(r, dtype, 1, m, n)
		return problem{
			name: fmt.Sprintf("%dx%dx%d", m, n, k), inputs: []array{a, b, bias, residual}, slack: 2,
			want: []array{zip(zip(productNT(a, b), bias, add).apply(gelu), residual, add)},
			call: func(x matrices) matrices { return matrices{x[0].Linear(x[1], x[2]).GELU().Add(x[3])} },
		}
	})
}

func TestSweepBatchedMatMul(t *testing.T) {
	sweep(t, 40, 6, func(r *rand.Rand, dtype oa.DType) problem {
		m, n, k, outer, inner := extent(r, 70), extent(r, 70), extent(r, 100), 1+r.IntN(3), 1+r.IntN(5)
		a := noise(r, dtype, 1, pick(r, 1, outer), inner, m, k)
		b := factor(r, dtype, k, outer, pick(r, 1, inner), k, n)
		return problem{
			name: fmt.Sprintf("%dx%dx%d", m, n, k), inputs: []array{a, b},
			want: []array{productNT(a, b.permuted(0, 1, 3, 2))},
			call: func(x matrices) matrices { return matrices{x[0].MatMul(x[1])} },
		}
	})
}

func TestSweepBatchesOfTinyProducts(t *testing.T) {
	sweep(t, 80, 3, func(r *rand.Rand, dtype oa.DType) problem {
		m, n, k, outer, inner := 1+r.IntN(8), 1+r.IntN(8), 1+r.IntN(8), 1+r.IntN(3), extent(r, 400)
		a, b := noise(r, dtype, 1, outer, inner, m, k), factor(r, dtype, k, pick(r, 1, outer), inner, k, n)
		want := productNT(a, b.permuted(0, 1, 3, 2))
		return problem{
			name: fmt.Sprint(a.shape, b.shape), inputs: []array{a, b}, want: []array{want, want.apply(math.Tanh)}, slack: 2,
			call: func(x matrices) matrices { return matrices{x[0].MatMul(x[1]), x[0].Neg().MatMul(x[1]).Tanh().Neg()} },
		}
	})
}

func TestSweepIntegerMatMulIsExact(t *testing.T) {
	sweep(t, 80, 3, func(r *rand.Rand, _ oa.DType) problem {
		m, n, k := gemmSizes(r)
		dtype := pick(r, oa.I8, oa.U8, oa.I16, oa.I32, oa.I64)
		wrap := func(a array) array {
			return a.apply(func(v float64) float64 { return float64(int64(wrapped(dtype, uint64(int64(v))))) })
		}
		a, b := wrap(noise(r, dtype, 30_000, m, k)), wrap(noise(r, dtype, 30_000, n, k))
		return problem{
			name: fmt.Sprintf("%v %dx%dx%d", dtype, m, n, k), inputs: []array{a, b}, want: []array{wrap(productNT(a, b))},
			// oa would widen them first.
			call: func(x matrices) matrices {
				product := plax.DotGeneral(tenzr.FromMatrix(x[0]), tenzr.FromMatrix(x[1]), []int{1}, []int{1}, nil, nil)
				return matrices{product.Matrix()}
			},
		}
	})
}

func TestSweepGroupedMatMul(t *testing.T) {
	sweep(t, 50, 6, func(r *rand.Rand, dtype oa.DType) problem {
		experts, n, k := 1+r.IntN(9), extent(r, 140), extent(r, 140)
		bounds := []float64{0}
		for range experts {
			bounds = append(bounds, slices.Max(bounds)+float64(pick(r, 0, 1, extent(r, 40), extent(r, 300))))
		}
		// Rows past the last group belong to no expert.
		rows, offsets := int(bounds[experts])+pick(r, 0, 0, 3), list(oa.U32, bounds...)
		x, w := noise(r, dtype, 1, rows, k), factor(r, weightType(r, dtype), k, experts, n, k)
		g := factor(r, dtype, max(rows, 1), rows, n)

		dw := array{dtype, w.shape, nil}
		for expert := range experts {
			part := func(a array) array {
				return narrow(a, 0, int(bounds[expert]), int(bounds[expert+1])).permuted(1, 0)
			}
			dw.data = append(dw.data, productNT(part(g), part(x)).data...)
		}
		want := []array{groupedProductNT(x, w, offsets), groupedProductNT(g, w.permuted(0, 2, 1), offsets), dw}
		if w.dtype != dtype {
			want = want[:2]
		}
		return problem{
			name: fmt.Sprintf("%vx%dx%d", bounds, n, k), inputs: []array{x, w, offsets, g}, want: want,
			call: func(x matrices) matrices {
				return pullBack(x, len(want)-1, x[3], func(x matrices) *oa.Matrix {
					return x[0].GroupedMatMulNT(x[1], x[2])
				})
			},
		}
	})
}

// Where BF16 dot products are used, they take even depths two at a time.
func TestSweepEvenDepthsOfBF16(t *testing.T) {
	sweep(t, 60, 0, func(r *rand.Rand, _ oa.DType) problem {
		m, n, k := gemmSizes(r)
		k += k % 2
		a, b := noise(r, oa.BF16, 1, m, k), factor(r, oa.BF16, k, n, k)
		return problem{
			name: fmt.Sprintf("%dx%dx%d", m, n, k), inputs: []array{a, b}, want: []array{productNT(a, b)},
			call: func(x matrices) matrices { return matrices{x[0].MatMulNT(x[1])} },
		}
	})
}
