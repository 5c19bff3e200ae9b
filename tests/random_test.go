package tests

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// From the kat_vectors of Random123, by D. E. Shaw Research.
var philoxAnswers = []struct {
	counter [4]uint32
	key     uint64
	want    [4]uint32
}{
	{[4]uint32{}, 0, [4]uint32{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
	{
		[4]uint32{math.MaxUint32, math.MaxUint32, math.MaxUint32, math.MaxUint32}, math.MaxUint64,
		[4]uint32{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
	},
	{
		[4]uint32{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0_a4093822,
		[4]uint32{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1},
	},
}

// An engine's counters have two zero words, so it can give only the first answer. The oracle gives all.
func TestPhiloxKnownAnswers(t *testing.T) {
	for _, answer := range philoxAnswers {
		expectEqual(t, "the oracle's block", philox(answer.counter, answer.key), answer.want)
	}
	each(t, func(t *testing.T, e *oa.Engine) {
		e.SetRNGSeed(1<<64 - splitMixStep) // the next seed is 0
		for i, u := range must(must(oa.Zeros(e, []int{4})).PhiloxUniform(0, 1, 0).ReadF32()) {
			expectEqual(t, "a word", float64(u), unit(philoxAnswers[0].want[i]))
		}
	})
}

func TestUniformHasTheSameBitsEverywhere(t *testing.T) {
	const seed = 1<<63 + 12345
	shape := []int{7, 50_001}
	want, wantNormal := uniform(shape, seed, 0), normal(shape, seed, 0)
	scaled := must(fetch(must(oa.Zeros(shared(t, "cpu", 2), shape)).PhiloxUniform(-0.3, 0.7777, seed)))
	for _, on := range []struct {
		device  string
		threads int
	}{{"cpu", 1}, {"cpu", 2}, {"cpu", 3}, {"vulkan", 2}} {
		t.Run(fmt.Sprint(on.device, "/", on.threads), func(t *testing.T) {
			like := must(oa.Ones(shared(t, on.device, on.threads), shape))
			expectWithin(t, "uniform", like.PhiloxUniform(0, 1, seed), want, 0)
			expectWithin(t, "scaled uniform", like.PhiloxUniform(-0.3, 0.7777, seed), scaled, 0)
			expectWithin(t, "dropout", like.Dropout(0.5, seed),
				want.apply(func(u float64) float64 { return 2 * indicator(u >= 0.5) }), 0)
			expect(t, "normal", like.PhiloxNormal(0, 1, seed), wantNormal)
		})
	}
	average, deviation := stat.MeanStdDev(wantNormal.data, nil)
	if math.Abs(average) > 0.01 || math.Abs(deviation-1) > 0.01 {
		t.Errorf("the normal numbers have mean %v and deviation %v", average, deviation)
	}
}

func TestUniformStaysBelowItsBound(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, dtype := range dtypesOn(e)[oa.F16:] {
			for _, bounds := range [][2]float32{{0, 1}, {-1, 0}, {1024, 1032}, {-3e38, 3e38}} {
				if dtype == oa.F16 && bounds[1] > 65504 {
					continue
				}
				like := must(oa.FullOf(e, dtype, []int{20_000}, 0))
				values := must(fetch(like.PhiloxUniform(bounds[0], bounds[1], 3))).data
				low, high := slices.Min(values), slices.Max(values)
				if within := low >= rounded(dtype, float64(bounds[0])) && high < float64(bounds[1]); !within {
					t.Errorf("%v in %v reached from %v to %v", dtype, bounds, low, high)
				}
			}
		}
	})
}

func TestImplicitSeedsFollowSplitMix(t *testing.T) {
	expectEqual(t, "SplitMix64's first output", splitMix(0, 1), 0xe220a8397b1dcdaf)
	each(t, func(t *testing.T, e *oa.Engine) {
		a := list(oa.F32, 1, 2, 3, 4, 5)
		x := a.on(e)
		e.SetRNGSeed(42)
		expectWithin(t, "the first draw", x.PhiloxUniform(0, 1, 0), uniform(a.shape, splitMix(42, 1), 0), 0)
		state := e.RNGState()
		// Neither an explicit seed nor a refusal moves the sequence.
		check(t, x.PhiloxUniform(0, 1, 9).Err())
		expectError(t, x.Dropout(2, 0).Err(), oa.ErrArgument)
		for range 2 {
			expect(t, "the second draw", x.Dropout(0.5, 0), dropout(a, 0.5, splitMix(42, 2), 0))
			e.SetRNGSeed(state)
		}
	})
}

func TestRunningOutOfMemoryDrawsNoSeed(t *testing.T) {
	const elements = 1 << 16
	e := enginetest.Open(t, "cpu", oa.WithMemoryLimit(6*elements))
	x, state := must(oa.Ones(e, []int{elements})), e.RNGState()
	expectError(t, x.Dropout(0.5, 0).Err(), oa.ErrOutOfMemory)
	expectEqual(t, "the state", e.RNGState(), state)
}

// Rounding in F32 may move a draw to a neighbour in the scan, so the token's share must only lie close to the bar.
func TestSamplingFromALargeVocabulary(t *testing.T) {
	t.Parallel()
	const vocabulary, rows, temperature, seed = 256_000, 2, 0.75, 5
	logits, u := noise(seeded(1), oa.F32, 6, rows, vocabulary), uniform([]int{rows}, seed, 0)
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, c := range []struct {
			k int
			p float32
		}{{0, 0.9}, {0, 1}, {5000, 0.5}} {
			for row, token := range must(oa.Read[int32](logits.on(e).SampleLogits(temperature, c.k, c.p, seed))) {
				tokens, running := candidates(narrow(logits, 0, row, row+1).data, temperature, c.k, float64(c.p))
				i, kept := slices.Index(tokens, int(token)), running[len(running)-1]
				if bar := u.at(row); i < 0 || running[i]/kept < bar-1e-5 || (i > 0 && running[i-1]/kept > bar+1e-5) {
					t.Errorf("%+v: row %d drew token %d, candidate %d of %d", c, row, token, i, len(tokens))
				}
			}
		}
	})
}

// The strict form is a decoder's. Logits that repeat make the order among ties matter.
func TestSamplingWithTiesMasksAndMinP(t *testing.T) {
	t.Parallel()
	const rows, n, seed = 12, 1100, 9
	logits, u := noise(seeded(2), oa.F32, 6, rows, n), uniform([]int{rows}, seed, 0)
	for i, x := range logits.data {
		if logits.data[i] = math.Round(x*4) / 4; i%5 == 0 {
			logits.data[i] = math.Inf(-1)
		}
	}
	logits.data[3], logits.data[n+300] = math.NaN(), math.Inf(1)
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, c := range []struct {
			temperature float64
			k           int
			p, minP     float64
		}{{1, 0, 1, 0}, {1, 0, 1, 0.3}, {2, 3, 1, 0}, {2, 90, 0.8, 0}, {3, 0, 0.97, 0}, {1, 0, 0.99, 0.1}, {9, 650, 1, 0.5}, {1, 0, 0, 0}, {1e-3, 0, 0.5, 0}} {
			at := must(oa.FromSlice(e, []int{2}, []uint64{seed, 0}))
			ids := must(tensor.Apply("", abi.OpSampleLogits, tensor.Reals(c.temperature, c.p, c.minP).And(c.k), (*tensor.Tensor)(logits.on(e)), (*tensor.Tensor)(at)))
			for row, token := range must(oa.Read[int32]((*oa.Matrix)(ids))) {
				want := -1
				if row >= 2 {
					want = drawAbove(logits.data[row*n:][:n], c.temperature, c.k, c.p, c.minP, u.at(row))
				}
				if int(token) != want {
					t.Errorf("%+v: row %d drew token %d, not %d", c, row, token, want)
				}
			}
		}
		if got := must(oa.Read[int32](logits.on(e).SampleLogits(1, 5, 0.9, seed))); got[0] != 3 || got[1] != 300 {
			t.Errorf("NaN and +Inf do not take all the weight: drew %v", got[:2])
		}
	})
}

// drawAbove draws among the candidates whose weight is at least minP.
func drawAbove(logits []float64, temperature float64, k int, p, minP, u float64) int {
	tokens, _ := candidates(logits, temperature, k, p)
	top, total, running := slices.Max(logits), 0.0, []float64{}
	for _, token := range tokens {
		if weight := math.Exp((logits[token] - top) / temperature); weight >= minP {
			total += weight
		}
		running = append(running, total)
	}
	return tokens[slices.IndexFunc(running, func(sum float64) bool { return sum > u*total })]
}
