package tests

import (
	"fmt"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// The sizes are large enough for a GPU's tiled products, which take F16 as it is.
func TestF16AttentionAndItsGradients(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		r := seeded(1)
		q, k, v := noise(r, oa.F16, 2, 1, 24, 1, 16), noise(r, oa.F16, 1, 1, 40, 1, 16), noise(r, oa.F16, 1, 1, 40, 1, 16)
		g := factor(r, oa.F16, 8, 1, 24, 1, 16)
		got := pullBack(matrices{q.on(e), k.on(e), v.on(e)}, 3, g.on(e), func(x matrices) *oa.Matrix {
			return x[0].Attention(x[1], x[2], oa.AttentionOptions{Scale: 0.25})
		})
		expectWithin(t, "the result", got[0], attention(q, k, v, false, nil, 0.25), tolerances[oa.F16])
		for i, want := range attentionGradients(q, k, v, g, attentionWeights(q, k, false, nil, 0.25), 0.25) {
			expectWithin(t, fmt.Sprint("gradient ", i), got[1+i], want, gradientSlack*tolerances[oa.F16])
		}
	})
}

// Each weight is a millionth, which F16 holds to only 1.3%.
func TestF16AttentionOverAMillionKeys(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		ones := func(times int) *oa.Matrix { return oa.Chain(oa.FullOf(e, oa.F16, []int{1, times, 1, 1}, 1)) }
		keys := ones(1_000_000)
		expectWithin(t, "the mean", ones(1).Attention(keys, keys, oa.AttentionOptions{}).Flatten(), list(oa.F16, 1), tolerances[oa.F16])
	})
}
