package oa

import (
	"slices"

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

// IndexSelect returns the positions of an axis that the indices [count] name, as when a batch is drawn from a data set.
// An index out of range is [ErrArgument], which on Vulkan comes from the first read that depends on it.
func IndexSelect(x, indices *Matrix, dim int) (*Matrix, error) {
	return compose("oa.IndexSelect", func() *Matrix {
		if x.Size(dim) < 0 {
			return refuse(ErrArgument, "axis %d is out of range for shape %v", dim, x.Shape())
		}
		if indices.Rank() != 1 {
			return refuse(ErrShape, "the indices must have rank 1, got shape %v", indices.Shape())
		}
		swap := []int{0, 1, 2, 3, 4, 5, 6, 7}[:x.Rank()]
		axis := (dim + x.Rank()) % x.Rank()
		swap[0], swap[axis] = axis, 0
		moved := x.Permute(swap...)
		if moved.Err() != nil {
			return moved
		}
		others, width := moved.Shape()[1:], 1
		for _, extent := range others {
			width *= extent
		}
		rows := Chain(result(tensor.Checked("", indices.core(), abi.IndexRule, x.Size(dim))))
		return moved.Reshape(x.Size(dim), width).Gather(rows).Reshape(slices.Concat(indices.Shape(), others)...).Permute(swap...)
	}, x, indices)
}
