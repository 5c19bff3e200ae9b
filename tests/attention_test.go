package tests

import (
	"fmt"
	"math"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

func floatTypes(e *oa.Engine) []oa.DType {
	if isCPU(e) {
		return []oa.DType{oa.F16, oa.BF16, oa.F32, oa.F64}
	}
	return []oa.DType{oa.F16, oa.BF16, oa.F32}
}

// series returns one head of width 1.
func series(dtype oa.DType, values ...float64) array {
	return list(dtype, values...).reshaped(1, len(values), 1, 1)
}

func TestAttentionShowsOnlyVisibleNaNAndInf(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		nan := math.NaN()
		for _, dtype := range floatTypes(e) {
			one, level := series(dtype, 1), series(dtype, 0, 0, 0, 0, 0)
			spoiled := series(dtype, 2, 2, nan)
			// Sinks that require grad take the composite form.
			for _, sinks := range (matrices{nil, list(dtype, -inf).leafOn(e)}) {
				for _, c := range []struct {
					q, k, v, want array
					options       oa.AttentionOptions
				}{
					{one, spoiled, spoiled, series(dtype, 2), oa.AttentionOptions{Mask: list(oa.Bool, 1, 1, 0).on(e)}},
					{one, spoiled, spoiled, series(dtype, 2), oa.AttentionOptions{Bias: list(dtype, 0, 0, -inf).on(e)}},
					{one, spoiled, spoiled, series(dtype, nan), oa.AttentionOptions{Mask: list(oa.Bool, 1, 0, 1).on(e)}},
					{level, level, series(dtype, 2, 4, inf, -inf, nan), series(dtype, 2, 3, inf, nan, nan), oa.AttentionOptions{Causal: true}},
					{level, level, series(dtype, nan, -inf, 2, 4, 6), series(dtype, nan, nan, -inf, 3, 5), oa.AttentionOptions{Causal: true, Window: 2}},
					{level, level, series(dtype, inf, 1, 2, 3, nan), series(dtype, inf, inf, 2, nan, nan), oa.AttentionOptions{Window: 2}},
				} {
					c.options.Sinks = sinks
					got := c.q.on(e).Attention(c.k.on(e), c.v.on(e), c.options)
					expectWithin(t, fmt.Sprint(c.v.data, " with sinks ", sinks != nil), got, c.want, tolerances[dtype])
				}
			}
		}
	})
}

func TestAttentionRefusesBadOptions(t *testing.T) {
	e := shared(t, "cpu", 1)
	of := func(dtype oa.DType, shape ...int) *oa.Matrix { return zerosOf(dtype, shape).on(e) }
	x, half := of(oa.F32, 1, 3, 2, 4), of(oa.F16, 1, 3, 2, 4)
	for want, cases := range map[error][]oa.AttentionOptions{
		oa.ErrArgument: {{Window: -1}, {SoftCap: -1}, {SoftCap: inf}, {SoftCap: math.NaN()}, {Scale: -1}},
		oa.ErrShape:    {{Bias: of(oa.F32, 2)}, {Sinks: of(oa.F32, 3)}, {Sinks: of(oa.F32, 1, 2)}},
		oa.ErrDType:    {{Bias: of(oa.Bool, 3)}, {Bias: of(oa.F64, 3)}, {Sinks: of(oa.I32, 2)}},
	} {
		for _, options := range cases {
			expectError(t, x.Attention(x, x, options).Err(), want)
		}
	}
	expectError(t, x.Attention(half, x, oa.AttentionOptions{}).Err(), oa.ErrDType)
	expectError(t, half.Attention(x, x, oa.AttentionOptions{}).Err(), oa.ErrDType)
	check(t, x.Attention(half, half, oa.AttentionOptions{Window: math.MaxInt}).Err())
}

// Each weight is a millionth, which F16 holds to only 1.3%.
func TestF16AttentionOverAMillionKeys(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		ones := func(times int) *oa.Matrix { return oa.Chain(oa.FullOf(e, oa.F16, []int{1, times, 1, 1}, 1)) }
		keys := ones(1_000_000)
		expectWithin(t, "the mean", ones(1).Attention(keys, keys, oa.AttentionOptions{}).Flatten(), list(oa.F16, 1), tolerances[oa.F16])
	})
}

func TestF16AttentionAndItsGradients(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		r := seeded(1)
		a := attention{q: noise(r, oa.F16, 2, 1, 24, 1, 16), k: noise(r, oa.F16, 1, 1, 40, 1, 16), v: noise(r, oa.F16, 1, 1, 40, 1, 16)}
		a.problem(factor(r, oa.F16, 8, 1, 24, 1, 16), 3).solve(t, r, []*oa.Engine{e})
	})
}
