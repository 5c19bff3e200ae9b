package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Gather returns the rows of a table [N, D] at indices of any shape, as [count, D]. An index out of range gives NaN.
func Gather(x, indices *Matrix) (*Matrix, error) {
	return apply("oa.Gather", abi.OpGather, none, x, indices)
}

// GatherLastDim returns x[r, indices[r, k]] as [R, K]. An index out of range gives 0.
func GatherLastDim(x, indices *Matrix) (*Matrix, error) {
	return apply("oa.GatherLastDim", abi.OpGatherLastDim, none, x, indices)
}

// TopKResult holds values in descending order, and their I32 positions.
type TopKResult struct{ Values, Indices *Matrix }

// TopK returns the k largest along an axis, or all if there are fewer. NaN is the largest, and ties go to the lower
// position.
func TopK(x *Matrix, k, dim int) (TopKResult, error) {
	const largest, clampK = 1, 1
	r, err := applyMany("oa.TopK", abi.OpTopK, tensor.Ints(k, dim, largest, clampK), 2, x)
	if err != nil {
		return TopKResult{}, err
	}
	return TopKResult{r[0], r[1]}, nil
}
