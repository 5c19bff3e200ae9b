package tests

import (
	"bytes"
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

// A prompt may be cut anywhere, and decoded from a cache of any capacity, without changing a bit.
func TestAttentionOfAQueryIgnoresTheOthers(t *testing.T) {
	const length, capacity = 540, 800
	e, r := shared(t, "cpu", 3), seeded(1)
	for _, cached := range []oa.DType{oa.F32, oa.F16, oa.BF16} {
		cache := func() *oa.Matrix { return noise(r, cached, 1, 1, 2, capacity, 32).on(e).Permute(0, 2, 1, 3) }
		q, k, v := noise(r, oa.F32, 2, 1, length, 6, 32).on(e), cache(), cache()
		options := oa.AttentionOptions{Causal: true, Sinks: noise(r, oa.F32, 1, 6).on(e)}
		whole := q.Attention(k.Narrow(1, 0, length), v.Narrow(1, 0, length), options)
		for _, part := range [][2]int{{0, 1}, {255, 257}, {300, 305}, {500, 514}, {200, 539}, {539, 540}} {
			options.Causal = false
			options.Mask = tabulate(oa.Bool, []int{part[1] - part[0], capacity}, func(i []int) float64 {
				return indicator(i[1] <= part[0]+i[0])
			}).on(e)
			got := q.Narrow(1, part[0], part[1]).Attention(k, v, options)
			if !bytes.Equal(must(got.Bytes()), must(whole.Narrow(1, part[0], part[1]).Bytes())) {
				t.Errorf("with a cache of %v, queries %v differ from the whole prompt's", cached, part)
			}
		}
	}
}

func TestAttentionOfHugeValuesAndBiases(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		level := tabulate(oa.F32, []int{1, 600, 1, 1}, func([]int) float64 { return 1 })
		huge := level.apply(func(float64) float64 { return 3e38 }).as(oa.F32)
		// The lowest finite bias, which many models use as a mask, hides nothing by itself.
		options := oa.AttentionOptions{Bias: list(oa.F32, -math.MaxFloat32).on(e)}
		got := series(oa.F32, 1).on(e).Attention(level.on(e), huge.on(e), options)
		expectWithin(t, "the mean", got, series(oa.F32, 3e38), tolerances[oa.F32])
	})
}

// On the CPU, the scores of this many queries and keys would take 40 GB.
func TestAttentionWindowOverALongSequence(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		length := rounds(e, 100_000, 2_000)
		x := noise(seeded(1), oa.F32, 1, 1, length, 1, 1)
		want := tabulate(oa.F32, x.shape, func(i []int) float64 { return mean(x.data[max(i[1]-2, 0) : i[1]+1]) })
		got := zerosOf(oa.F32, x.shape).on(e).Attention(x.on(e), x.on(e), oa.AttentionOptions{Causal: true, Window: 3})
		expectWithin(t, "the running mean", got, want, tolerances[oa.F32])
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

// The keys span several of either back end's blocks, and the window starts inside one.
func TestAttentionWithEveryOptionAtOnce(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, causal := range []bool{true, false} {
			r := seeded(1)
			a := attention{
				q: noise(r, oa.F32, 2, 1, 70, 2, 8), k: noise(r, oa.BF16, 1, 1, 400, 1, 8), v: noise(r, oa.BF16, 1, 1, 400, 1, 4),
				bias: new(noise(r, oa.F32, 1, 2, 1, 400)), sinks: new(noise(r, oa.F32, 4, 2)),
				mask:    new(tabulate(oa.Bool, []int{400}, func(i []int) float64 { return indicator(i[0]%5 > 0) })),
				options: oa.AttentionOptions{Causal: causal, Window: 150, SoftCap: 2},
			}
			a.bias.data[333], a.bias.data[400+333] = -inf, -inf
			a.spoilUnseen(r)
			a.problem(factor(r, oa.F32, 8, a.resultShape()...), 3).solve(t, r, []*oa.Engine{e})
		}
	})
}

func TestF16AttentionAndItsGradients(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		r := seeded(1)
		a := attention{q: noise(r, oa.F16, 2, 1, 24, 1, 16), k: noise(r, oa.F16, 1, 1, 40, 1, 16), v: noise(r, oa.F16, 1, 1, 40, 1, 16)}
		a.problem(factor(r, oa.F16, 8, 1, 24, 1, 16), 3).solve(t, r, []*oa.Engine{e})
	})
}
