package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// ExpertPlan packs the R = T*K routes of T tokens by expert, keeping their order within each. All fields are U32.
type ExpertPlan struct {
	Counts, Offsets           *Matrix // [E] and [E+1]: each expert's routes, and where they start
	PackedToken, PackedExpert *Matrix // [R]: of each packed row
	PackedSlot, Inverse       *Matrix // [R]: from a packed row to t*K+k, and back
}

// MoEExpertPlan plans the routes in indices [T, K], dropping none but those to an expert outside [0, numExperts).
func MoEExpertPlan(indices *Matrix, numExperts int) (ExpertPlan, error) {
	r, err := applyMany("oa.MoEExpertPlan", abi.OpMoEExpertPlan, tensor.Ints(numExperts), 6, indices)
	if err != nil {
		return ExpertPlan{}, err
	}
	return ExpertPlan{r[0], r[1], r[2], r[3], r[4], r[5]}, nil
}

// TopKMask returns F32 [T, numExperts], with 1 at each token's experts in indices [T, K] and 0 elsewhere.
func TopKMask(indices *Matrix, numExperts int) (*Matrix, error) {
	return apply("oa.TopKMask", abi.OpTopKMask, tensor.Ints(numExperts), indices)
}

// MoERouteWeights picks probs [T, E] at indices [T, K], and divides each row by its sum. A sum of 0 or less gives
// zeros. With K = 1 the result is constant, so a router learns nothing from it: [GatherLastDim] gives the probabilities.
func MoERouteWeights(probs, indices *Matrix) (*Matrix, error) {
	return apply("oa.MoERouteWeights", abi.OpMoERouteWeights, none, probs, indices)
}

// MoEGather copies the tokens x [T, D] into the plan's packed rows, [R, D].
func MoEGather(x *Matrix, plan ExpertPlan) (*Matrix, error) {
	return apply("oa.MoEGather", abi.OpMoEGather, none, x, plan.Offsets, plan.PackedToken, plan.PackedSlot, plan.Inverse)
}

// GroupedMatMulNT multiplies rows offsets[e] to offsets[e+1]-1 of x [R, D] by the transpose of weights[e], which is
// [N, D], for all experts in one kernel. With an F32 x, the weights may be F16 or BF16.
func GroupedMatMulNT(x, weights, offsets *Matrix) (*Matrix, error) {
	return apply("oa.GroupedMatMulNT", abi.OpGroupedMatMulNT, none, x, weights, offsets)
}

// MoECombine returns, as [T, D], the sum of each token's packed rows [R, D] weighted by its gates [T, K].
func MoECombine(packed, gates *Matrix, plan ExpertPlan) (*Matrix, error) {
	return apply("oa.MoECombine", abi.OpMoECombine, none, packed, gates,
		plan.Offsets, plan.PackedToken, plan.PackedSlot, plan.Inverse)
}

// MoERoutingBiasUpdate lowers the bias, [E] or [1, E], by gamma for each expert with more than its share of the routes
// in the mask [T, E], and raises it for each with fewer.
func MoERoutingBiasUpdate(mask, bias *Matrix, expertsPerToken int, gamma float32) error {
	args := tensor.Reals(float64(gamma)).And(expertsPerToken)
	return mutate("oa.MoERoutingBiasUpdate", abi.OpMoERoutingBiasUpdate, args, mask, bias)
}
