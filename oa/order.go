package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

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

// ArgMax returns the I32 position of the largest along an axis, which goes from the shape; -1 is the last. The first
// NaN wins, and else the first of a tie.
func ArgMax(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.ArgMax", abi.OpArgExtreme, tensor.Ints(dim, tensor.Flag(true)), x)
}

// ArgMin is [ArgMax] for the smallest.
func ArgMin(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.ArgMin", abi.OpArgExtreme, tensor.Ints(dim, tensor.Flag(false)), x)
}

// Sort orders the values along an axis; -1 is the last. NaN is the largest.
func Sort(x *Matrix, dim int, descending bool) (*Matrix, error) {
	return apply("oa.Sort", abi.OpSort, tensor.Ints(dim, tensor.Flag(descending)), x)
}

// ArgSort returns the I32 positions that [Sort] takes its values from. Ties keep their order.
func ArgSort(x *Matrix, dim int, descending bool) (*Matrix, error) {
	return apply("oa.ArgSort", abi.OpArgsort, tensor.Ints(dim, tensor.Flag(descending)), x)
}
