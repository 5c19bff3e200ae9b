package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

// blockShape returns three extents in any order, of which one may be long.
func blockShape(r *rand.Rand) []int {
	shape := pick(r,
		[]int{1, 1 + r.IntN(3), extent(r, 60_000)},
		[]int{1 + r.IntN(3), extent(r, 100), extent(r, 700)},
		[]int{extent(r, 40), extent(r, 40), extent(r, 70)})
	return permutation(shape, r.Perm(3))
}

func TestSweepReductions(t *testing.T) {
	sweep(t, 80, 10, func(r *rand.Rand, dtype oa.DType) problem {
		shape, axis := blockShape(r), r.IntN(4)-1
		depth := count(shape)
		if axis >= 0 {
			depth = shape[axis]
		}
		a := factor(r, dtype, depth, shape...)
		return problem{
			name: fmt.Sprint(shape, " axis ", axis), inputs: []array{a},
			want: []array{fold(a, axis, floats.Sum), fold(a, axis, floats.Max), fold(a.apply(math.Abs), axis, mean)},
			call: func(x matrices) matrices { return matrices{x[0].Sum(axis), x[0].Max(axis), x[0].Abs().Mean(axis)} },
		}
	})
}

// Many rows are folded in parts, and wide ones in pieces.
func TestSweepColumnFolds(t *testing.T) {
	sweep(t, 12, 0, func(r *rand.Rand, _ oa.DType) problem {
		shape := pick(r, []int{1, 500 + r.IntN(1200), 64 + r.IntN(40)}, []int{2, 1 + r.IntN(12), 2000 + r.IntN(3000)}, []int{3, 530, 70})
		a := factor(r, oa.F32, shape[1], shape...)
		return problem{
			name: fmt.Sprint(shape), inputs: []array{a},
			want: []array{fold(a, 1, floats.Sum), fold(a, 1, floats.Max), fold(a, 1, floats.Min)},
			call: func(x matrices) matrices { return matrices{x[0].Sum(1), x[0].Max(1), x[0].Min(1)} },
		}
	})
}

func TestSweepSoftmax(t *testing.T) {
	sweep(t, 40, 6, func(r *rand.Rand, dtype oa.DType) problem {
		shape, axis := blockShape(r), pick(r, 0, 1, 2, 2, 2)
		a := noise(r, dtype, pick(r, 1.0, 8), shape...)
		logP := logSoftmax(a, axis)
		return problem{
			name: fmt.Sprint(shape, " axis ", axis), inputs: []array{a}, want: []array{logP.apply(math.Exp), logP},
			call: func(x matrices) matrices { return matrices{x[0].Softmax(axis), x[0].LogSoftmax(axis)} },
		}
	})
}

// Rows of two to four are interleaved in vectors, and longer ones transposed.
func TestSweepShortRows(t *testing.T) {
	width := 0
	sweep(t, 52, 3, func(r *rand.Rand, dtype oa.DType) problem {
		width = width%13 + 1
		a := noise(r, dtype, 1, extent(r, 3000), width)
		logP := logSoftmax(a, 1)
		return problem{
			name: fmt.Sprint(a.shape), inputs: []array{a, a.permuted(1, 0)},
			want: []array{a.permuted(1, 0), a, fold(a, 0, floats.Max), fold(a, 1, floats.Sum), logP.apply(math.Exp), logP},
			call: func(x matrices) matrices {
				return matrices{x[0].Transpose(0, 1), x[1].Transpose(0, 1), x[0].Max(0), x[0].Sum(1), x[0].Softmax(1), x[0].LogSoftmax(1)}
			},
		}
	})
}

func TestSweepNorms(t *testing.T) {
	sweep(t, 30, 4, func(r *rand.Rand, dtype oa.DType) problem {
		const epsilon = 0.125
		shape := blockShape(r)
		rows, width := shape[0]*shape[1], shape[2]
		a, w, bias := noise(r, dtype, 2, rows, width), noise(r, dtype, 1, width), noise(r, dtype, 1, width)
		g := factor(r, dtype, rows, rows, width)

		inverse := fold(zip(a, a, mul), 1, mean).apply(func(v float64) float64 { return 1 / math.Sqrt(v+epsilon) })
		unit, weighted := zip(a, inverse, mul), zip(g, w, mul)
		da := zip(zip(weighted, zip(unit, fold(zip(weighted, unit, mul), 1, mean), mul), sub), inverse, mul)
		dw := fold(zip(g, unit, mul), 0, floats.Sum).reshaped(width)
		return problem{
			name: fmt.Sprint(a.shape), inputs: []array{a, w, bias, g}, slack: gradientSlack,
			want: []array{rmsNorm(a, w, epsilon), da, dw, layerNorm(a, w, bias, epsilon)},
			call: func(x matrices) matrices {
				norm := func(x matrices) *oa.Matrix { return x[0].RMSNorm(x[1], epsilon) }
				return append(pullBack(x, 2, x[3], norm), x[0].LayerNorm(x[1], x[2], epsilon))
			},
		}
	})
}

// link is a step of a pointwise chain that keeps values small, and does not magnify their errors much.
type link struct {
	call   func(x, other *oa.Matrix) *oa.Matrix
	oracle func(x, other float64) float64
}

func links() []link {
	type m = *oa.Matrix
	alone := func(call func(m) m, f func(float64) float64) link {
		return link{func(x, _ m) m { return call(x) }, func(x, _ float64) float64 { return f(x) }}
	}
	return []link{
		{m.Add, add}, {m.Sub, sub}, {m.Mul, mul},
		{func(x, y m) m { return x.Mul(y).Add(y) }, func(x, y float64) float64 { return x*y + y }},
		{func(x, y m) m { return x.Div(y.Exp().AddScalar(1)) },
			func(x, y float64) float64 { return x / (math.Exp(y) + 1) }},
		alone(m.Tanh, math.Tanh), alone(m.Sin, math.Sin), alone(m.Cos, math.Cos), alone(m.Sigmoid, sigmoid),
		alone(m.GELU, gelu), alone(m.GELUTanh, geluTanh), alone(m.SiLU, silu),
		alone(func(x m) m { return x.Abs().AddScalar(1).Log() }, func(x float64) float64 {
			return math.Log1p(math.Abs(x))
		}),
		alone(func(x m) m { return x.Pow(2).AddScalar(1).Sqrt() }, func(x float64) float64 { return math.Hypot(x, 1) }),
		alone(func(x m) m { return x.Scale(-0.5).ClampMax(0.25) }, func(x float64) float64 { return min(-x/2, 0.25) }),
	}
}

func TestSweepPointwiseChains(t *testing.T) {
	sweep(t, 60, 5, func(r *rand.Rand, dtype oa.DType) problem {
		shape := blockShape(r)
		inputs := []array{
			noise(r, dtype, 1, shape...), noise(r, dtype, 1, shape[r.IntN(4):]...),
			noise(r, dtype, 1, with(shape, r.IntN(3), 1)...),
		}
		chain, want := make([]link, 1+r.IntN(8)), inputs[0]
		for i := range chain {
			chain[i] = pick(r, links()...)
			want = zip(want, inputs[i%3], chain[i].oracle)
		}
		return problem{
			name: fmt.Sprint(shape), inputs: inputs, want: []array{want}, slack: float64(1 + len(chain)),
			call: func(x matrices) matrices {
				y := x[0]
				for i, l := range chain {
					y = l.call(y, x[i%3])
				}
				return matrices{y}
			},
		}
	})
}
