package tests

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// drawAttention returns a case with any of the options, and a gradient for its result.
func drawAttention(r *rand.Rand, dtype oa.DType) (attention, array) {
	batch, keyHeads, queries := 1+r.IntN(2), 1+r.IntN(2), pick(r, 1, extent(r, 8), extent(r, 40), extent(r, 150))
	heads, keys := keyHeads*(1+r.IntN(3)), pick(r, queries, extent(r, 200), extent(r, min(9000/queries, 1200)))
	width := pick(r, 8, 32, 64, extent(r, 80))
	valueWidth, cached := pick(r, width, width, extent(r, 80)), weightType(r, dtype)
	a := attention{
		q: noise(r, dtype, 2, batch, queries, heads, width),
		k: noise(r, cached, 1, batch, keys, keyHeads, width),
		v: noise(r, cached, 1, batch, keys, keyHeads, valueWidth),
		options: oa.AttentionOptions{
			Causal: r.IntN(2) == 0, Scale: pick(r, 0, 0.25), Window: pick(r, 0, 0, extent(r, keys)), SoftCap: pick(r, 0, 0, 1.5),
		},
	}
	pairs := func() []int {
		return []int{pick(r, 1, batch), pick(r, 1, heads), pick(r, 1, queries), pick(r, 1, keys, keys, keys)}[r.IntN(4)/3*2:]
	}
	if r.IntN(2) == 0 {
		// Scattered keys, a run of them as in a cache, or all but a run as in a ring.
		kind, from, to := r.IntN(3), r.IntN(keys)*r.IntN(2), 1+r.IntN(keys)
		a.mask = new(tabulate(oa.Bool, pairs(), func(i []int) float64 {
			query, key := i[len(i)-2], i[len(i)-1]
			inside := key >= min(from, to) && key < max(from, to)+query
			return indicator(query%7 != 3 && []bool{r.IntN(3) > 0, inside, !inside}[kind])
		}))
	}
	if r.IntN(4) == 0 {
		a.bias = new(noise(r, dtype, 2, pairs()...).apply(func(bias float64) float64 { return pick(r, bias, bias, bias, -inf) }))
	}
	if r.IntN(4) == 0 {
		a.sinks = new(noise(r, dtype, 3, heads))
	}
	return a, factor(r, dtype, 8, a.resultShape()...)
}

// variablesOf sometimes leaves the bias and the sinks constant, so that both forms of the gradient meet them.
func variablesOf(r *rand.Rand, a attention) int {
	return pick(r, 3, len(a.inputs())-int(indicator(a.mask != nil)))
}

func TestSweepAttention(t *testing.T) {
	sweep(t, 100, 6, func(r *rand.Rand, dtype oa.DType) problem {
		a, g := drawAttention(r, dtype)
		return a.problem(g, variablesOf(r, a))
	})
}

// NaN must reach just those results and gradients that depend on it, which the oracle finds by skipping hidden pairs.
func TestSweepAttentionWithNaN(t *testing.T) {
	sweep(t, 60, 6, func(r *rand.Rand, dtype oa.DType) problem {
		a, g := drawAttention(r, dtype)
		a.options.Causal = a.options.Causal || a.mask == nil
		spoiled := pick(r, a.q, a.k, a.v, a.v, g)
		for range 2 {
			spoiled.data[r.IntN(len(spoiled.data))] = math.NaN()
		}
		a.spoilUnseen(r)
		return a.problem(g, variablesOf(r, a))
	})
}

// spoilUnseen fills the keys and values that no query sees with NaN and infinities.
func (a attention) spoilUnseen(r *rand.Rand) {
	group := a.q.shape[2] / a.k.shape[2]
	for _, i := range positions(a.k.shape[:3]) {
		seen := false
		for row := 0; !seen && row < a.q.shape[1]*group; row++ {
			seen = a.sees(i[0], i[2]*group+row%group, row/group, i[1])
		}
		if !seen {
			garbage := slices.Repeat([]float64{pick(r, math.NaN(), inf, -inf)}, max(a.k.shape[3], a.v.shape[3]))
			copy(line(a.k, i...), garbage)
			copy(line(a.v, i...), garbage)
		}
	}
}
