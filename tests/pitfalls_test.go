package tests

import (
	"math"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// Small inputs on which other tensor libraries have failed.
func TestPitfalls(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, e *oa.Engine) {
		vector := func(values ...float64) *oa.Matrix { return list(oa.F32, values...).on(e) }
		full := func(dtype oa.DType, value float64, shape ...int) *oa.Matrix {
			return oa.Chain(oa.FullOf(e, dtype, shape, value))
		}
		base := vector(-2)
		twice := capture(func(x matrices) *oa.Matrix {
			y := x[0].MatMulNT(x[1])
			return y.Add(y)
		})
		for name, c := range map[string]struct {
			got  *oa.Matrix
			want array
		}{
			"tanh far out":          {vector(-150, 150).Tanh(), list(oa.F32, -1, 1)},
			"GELU far out":          {vector(-14, 21).GELU(), list(oa.F32, 0, 21)},
			"tanh's GELU far out":   {vector(-14, 21, -1e20, 1e20).GELUTanh(), list(oa.F32, 0, 21, 0, 1e20)},
			"sigmoid far out":       {vector(-200, 200, -inf, inf).Sigmoid(), list(oa.F32, 0, 1, 0, 1)},
			"exp at the edges":      {vector(nan, -inf, inf, -200, 89).Exp(), list(oa.F32, nan, 0, inf, 0, inf)},
			"log at the edges":      {vector(nan, 0, inf, -1).Log(), list(oa.F32, nan, -inf, inf, nan)},
			"sine of a large angle": {vector(1e9, inf).Sin(), list(oa.F32, math.Sin(1e9), nan)},
			"clamping NaN":          {vector(nan, -inf).ClampMin(0).ClampMax(1).ReLU(), list(oa.F32, nan, 0)},
			"a negative base": {
				oa.Chain(oa.Concat(matrices{base.Pow(2), base.Pow(3), base.Pow(5), base.Pow(0.5)}, 0)),
				list(oa.F32, 4, -8, -32, nan),
			},
			"a view in a product": {
				vector(1, 2, 3, 4, 5, 6).View(2, 3).Narrow(1, 1, 3).MatMulNT(vector(1, 0, 0, 1).View(2, 2)).Flatten(),
				list(oa.F32, 2, 3, 5, 6),
			},
			"zero times infinity in a product": {vector(0, 1).View(1, 2).MatMulNT(vector(inf, 1).View(1, 2)).Flatten(),
				list(oa.F32, nan)},
			"rows far apart in softmax": {
				vector(1000, 1000, 1, 2, -inf, -inf, -inf, 0, nan, 0).View(5, 2).Softmax(-1).Flatten(),
				list(oa.F32, 0.5, 0.5, sigmoid(-1), sigmoid(1), nan, nan, 0, 1, nan, nan),
			},
			"an empty depth with a bias": {
				full(oa.F32, 0, 2, 0).Linear(full(oa.F32, 0, 3, 0), vector(1, 2, 3)).Flatten(),
				list(oa.F32, 1, 2, 3, 1, 2, 3),
			},
			"ties in top-k":    {must(oa.TopK(vector(1, 1, 1, 5), 2, -1)).Indices, list(oa.I32, 3, 0)},
			"NaN in arg-max":   {vector(2, nan, 7).SampleLogits(0, 0, 1, 1), list(oa.I32, 1)},
			"NaN in max":       {vector(2, nan, 7).Max(-1), list(oa.F32, nan)},
			"a mean of halves": {full(oa.F16, 2, 256, 256).Mean(-1), list(oa.F16, 2)},
			"a sum of BF16":    {full(oa.BF16, 1, 4096).Sum(-1), list(oa.BF16, 4096)},
			"a fused product of one column": {
				run(twice, vector(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12).View(4, 3), full(oa.F32, 1, 1, 3)).Flatten(),
				list(oa.F32, 12, 30, 48, 66),
			},
		} {
			expect(t, name, c.got, c.want)
		}
	})
}

func TestFullyMaskedAttentionIsZero(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, e *oa.Engine) {
		a := noise(seeded(1), oa.F32, 1, 1, 3, 2, 4)
		q, k, v := a.leafOn(e), a.leafOn(e), a.leafOn(e)
		y := q.Attention(k, v, oa.AttentionOptions{Mask: list(oa.Bool, 0).on(e)})
		check(t, y.Sum(-1).Backward())
		for _, m := range (matrices{y, q.GradMatrix(), k.GradMatrix(), v.GradMatrix()}) {
			expectWithin(t, "a result or a gradient", m, zip(a, a, sub), 0)
		}
	})
}

func TestTopPKeepsTheTokenThatCrossesIt(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		drawn := func(p float32, probabilities ...float64) []int32 {
			logits := list(oa.F32, probabilities...).on(e).Log().Unsqueeze(0).RepeatInterleave(500, 0)
			return slices.Compact(slices.Sorted(slices.Values(must(oa.Read[int32](logits.SampleLogits(1, 0, p, 7))))))
		}
		for _, c := range [][2][]int32{
			{drawn(1e-8, 0.5, 0.3, 0.2), {0}}, {drawn(0.6, 0.5, 0.25, 0.25), {0, 1}},
			{drawn(1, 0, 0.5, 0, 0.5, 0), {1, 3}},
		} {
			if !slices.Equal(c[0], c[1]) {
				t.Errorf("drew the tokens %v, want %v", c[0], c[1])
			}
		}
	})
}

func TestAnIdleExpertsGradientIsZero(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		scoped(func() {
			for range 20 {
				must(oa.Full(e, []int{3, 2, 2}, nan)) // left in the pool
			}
		})
		x, w := f32([]int{3, 2}, 1, 2, 3, 4, 5, 6).on(e), noise(seeded(1), oa.F32, 1, 3, 2, 2).leafOn(e)
		check(t, x.GroupedMatMulNT(w, list(oa.U32, 0, 2, 2, 3).on(e)).Sum(-1).Backward())
		expectWithin(t, "the gradient", w.GradMatrix(), f32([]int{3, 2, 2}, 4, 6, 4, 6, 0, 0, 0, 0, 5, 6, 5, 6), 0)
	})
}
