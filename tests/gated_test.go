package tests

import (
	"fmt"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

func swiGLUOf(a array) array {
	half := a.shape[1] / 2
	return zip(narrow(a, 1, 0, half).apply(silu), narrow(a, 1, half, 2*half), mul)
}

func TestAPlanGatesInsideTheProduct(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		// One shape for each method of the CPU: panels, blocks of depth, flipped, dots, vector, and parts of the depth.
		shapes := [][3]int{{61, 900, 40}, {400, 70, 700}, {20, 200, 130}, {1, 66, 64}, {50, 4, 200}, {12, 20, 2100}}
		for _, shape := range shapes[:rounds(e, len(shapes), 1)] {
			r, m, n, k := seeded(1), shape[0], shape[1], shape[2]
			x, w, bias := noise(r, oa.F32, 1, m, k), factor(r, oa.F32, k, n, k), noise(r, oa.F32, 1, n)
			for _, keepsProduct := range []bool{false, true} {
				f := func(in ...*oa.Matrix) (matrices, error) {
					product := in[0].Linear(in[1], in[2])
					return matrices{product.SwiGLU(), product}[:1+int(indicator(keepsProduct))], nil
				}
				in, name := (matrices{x.on(e), w.on(e), bias.on(e)}), fmt.Sprint(shape, keepsProduct)
				var got matrices
				launched := dispatches(e, func() { got = must(runOnce(f, in...)) })
				expect(t, name, got[0], swiGLUOf(zip(productNT(x, w), bias, add)))
				if !isCPU(e) {
					continue
				}
				expectEqual(t, "dispatches for "+name, launched, 1)
				for i, eager := range must(f(in...)) {
					expectWithin(t, name+" against eager code", got[i], must(fetch(eager)), 0)
				}
			}
		}
	})
}

func TestAPlanGathersInsideTheExpertsProduct(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		const width, hidden, experts = 100, 72, 4
		for _, tokens := range []int{300, 30, 2}[:rounds(e, 3, 1)] {
			r := seeded(tokens)
			x, weights := noise(r, oa.F32, 1, tokens, width), factor(r, oa.F32, width, experts, 2*hidden, width)
			routes := tabulate(oa.I32, []int{tokens, 2}, func([]int) float64 { return float64(r.IntN(experts)) })
			_, offsets, token, _, _, _ := expertPlan(routes, experts)
			token.data[0], token.data[1] = float64(tokens), 1<<32-1
			plan := must(oa.MoEExpertPlan(routes.on(e), experts))
			plan.PackedToken = token.on(e)
			gathered := tabulate(oa.F32, []int{2 * tokens, width}, func(at []int) float64 {
				return lookUp(x, int(token.data[at[0]]), at[1], 0)
			})

			f := func(in matrices) *oa.Matrix {
				return in[0].MoEGather(plan).GroupedMatMulNT(in[1], plan.Offsets).SwiGLU()
			}
			in, p := (matrices{x.on(e), weights.on(e)}), capture(f)
			expect(t, fmt.Sprint(tokens, " tokens"), run(p, in...), swiGLUOf(groupedProductNT(gathered, weights, offsets)))
			if isCPU(e) {
				expectWithin(t, "against eager code", run(p, in...), must(fetch(f(in))), 0)
				expectEqual(t, "dispatches", dispatches(e, func() { run(p, in...) }), 1)
			}
		}
	})
}
