package tests

import (
	"math"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

// These sizes are past 65,535 workgroups, and past 2^24, where one F32 accumulator stops counting.

func TestTensOfMillionsOfElements(t *testing.T) {
	t.Parallel()
	const side = 4801
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		steps := counting(oa.I32, side).on(e)
		x := steps.Scale(side).Unsqueeze(1).Add(steps)
		expectEqual(t, "the last element", must(x.At(side*side-1)), side*side-1)
		expect(t, "the sum", x.Cast(oa.I64).Sum(oa.AllAxes), list(oa.I64, side*side*(side*side-1)/2))
		expectRefusal(t, "the sum in 32 bits", x.Sum(oa.AllAxes), "overflows")
		expect(t, "where the largest is", must(oa.TopK(x.Flatten(), 1, 0)).Indices, list(oa.I32, side*side-1))
		check(t, x.Close())

		tenths := must(oa.Full(e, []int{side * side}, 0.1))
		expect(t, "the sum of tenths", tenths.Sum(-1), list(oa.F32, side*side*float64(float32(0.1))))
		c := side*side - 1
		last := unit(philox([4]uint32{uint32(c / 4)}, 7)[c%4])
		expectEqual(t, "the last uniform number", must(tenths.PhiloxUniform(0, 1, 7).At(c)), last)
	})
}

func TestVeryTallAndVeryWide(t *testing.T) {
	t.Parallel()
	const long = 4_300_000
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		pair := f32([]int{1, 2}, 0.1, 2).on(e)
		tall := pair.RepeatInterleave(long, 0)
		check(t, tall.Set(2*long-1, 3))
		wide := tall.Transpose(0, 1)
		tenth := float64(float32(0.1))
		end := func(m *oa.Matrix, axis int) *oa.Matrix { return m.Narrow(axis, m.Size(axis)-2, m.Size(axis)).Flatten() }

		expect(t, "column sums", tall.Sum(0).Flatten(), list(oa.F32, long*tenth, 2*long+1))
		expect(t, "the last row sums", end(tall.Sum(1), 0), list(oa.F32, 2.1, 3.1))
		expect(t, "a wide log-softmax", end(wide.LogSoftmax(1), 1).Narrow(0, 0, 1), list(oa.F32, -math.Log(long)))
		expect(t, "a tall product", end(tall.MatMulNT(pair), 0), list(oa.F32, 4.01, 6.01))
		expect(t, "a wide product", end(pair.MatMulNT(tall), 1), list(oa.F32, 4.01, 6.01))
		expectWithin(t, "a deep product", wide.MatMulNT(wide).Flatten(),
			list(oa.F32, long*tenth*tenth, (2*long+1)*tenth, (2*long+1)*tenth, 4*long+5), 1e-5)

		rows := tall.Narrow(0, long-70_000, long)
		expect(t, "a tall softmax", end(rows.Softmax(1), 0),
			list(oa.F32, sigmoid(-1.9), sigmoid(1.9), sigmoid(-2.9), sigmoid(2.9)))
		expect(t, "a tall top-k", end(must(oa.TopK(rows, 1, 1)).Values, 0), list(oa.F32, 2, 3))
	})
}

func TestLiftedLimits(t *testing.T) {
	t.Parallel()
	const tokens, experts = 700, 1000
	indices := input{shape: []int{tokens, 3}, high: experts}.draw(seeded(1), oa.I64, 0)
	counts, offsets, _, _, slot, _ := expertPlan(indices, experts)
	scores := noise(seeded(2), oa.F32, 1, 5000)
	_, best := topK(scores, 3000, 0)
	table := counting(oa.F32, 2, 3)
	each(t, func(t *testing.T, e *oa.Engine) {
		plan := must(oa.MoEExpertPlan(indices.on(e), experts))
		expect(t, "the counts", plan.Counts, counts)
		expect(t, "the offsets", plan.Offsets, offsets)
		expect(t, "the slots", plan.PackedSlot, slot)
		expect(t, "the top 3000", must(oa.TopK(scores.on(e), 3000, 0)).Indices, best)

		x := table.leafOn(e)
		check(t, x.Gather(oa.Chain(oa.FullOf(e, oa.U8, []int{200_000}, 1))).Scale(0.1).Sum(-1).Backward())
		expectWithin(t, "a gradient with 200,000 collisions", x.GradMatrix(), f32(table.shape, 0, 0, 0, 2e4, 2e4, 2e4),
			1e-5)
	})
}
