package bench

import (
	"fmt"

	"github.com/scoria-ml/scoria/oa"
)

func moe(tokens, width, hidden, experts, k int) Workload {
	return Workload{
		Summary: fmt.Sprintf("SwiGLU MoE layer, %d tokens of %d, %d experts of %d, top %d", tokens, width, experts, hidden, k),
		Flops:   2*product(tokens, width, experts) + 6*product(tokens, k, width, hidden),
		prepare: func(in *Instance) step {
			x, router := in.normal(tokens, width), in.normal(experts, width)
			up := in.input(in.draw(experts, 2*hidden, width).DivScalar(16))
			down := in.input(in.draw(experts, width, hidden).DivScalar(16))
			return in.captured(func(v ...*oa.Matrix) (*oa.Matrix, error) { return moeLayer(v[0], router, up, down, k) }, x)
		},
	}
}

func moeLayer(x, router, up, down *oa.Matrix, k int) (*oa.Matrix, error) {
	probabilities := x.MatMulNT(router).Softmax(-1)
	top, err := oa.TopK(probabilities, k, -1)
	if err != nil {
		return nil, err
	}
	plan, err := oa.MoEExpertPlan(top.Indices, router.Size(0))
	if err != nil {
		return nil, err
	}
	hidden := x.MoEGather(plan).GroupedMatMulNT(up, plan.Offsets).SwiGLU()
	return oa.MoECombine(hidden.GroupedMatMulNT(down, plan.Offsets), probabilities.MoERouteWeights(top.Indices), plan)
}

// grouped is the experts' product alone, with expert i taking rows in proportion to share(i).
func grouped(rows, n, k, experts int, share func(i int) float64) Workload {
	running := make([]float64, experts+1)
	for i := range experts {
		running[i+1] = running[i] + share(i)
	}
	bounds := make([]uint32, experts+1)
	for i, total := range running {
		bounds[i] = uint32(float64(rows) * (total / running[experts]))
	}
	return Workload{
		Summary: fmt.Sprintf("grouped product, %s over %d experts", dims(rows, n, k), experts),
		Flops:   2 * product(rows, n, k),
		prepare: func(in *Instance) step {
			x, weights := in.normal(rows, k), in.normal(experts, n, k)
			offsets := in.input(in.check(oa.FromSlice(in.engine, []int{experts + 1}, bounds)))
			return func() (result, error) { return oa.GroupedMatMulNT(x, weights, offsets) }
		},
	}
}
