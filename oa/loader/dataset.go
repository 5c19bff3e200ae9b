package loader

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Dataset is a number of samples, and a way to make a batch of some.
type Dataset struct {
	Len int
	// Load runs on a worker's goroutine, in an oa.Scope. random depends only on the seed, the epoch and the batch's place in
	// it, so what is drawn from it repeats in a resumed run. Load should return soon after ctx ends.
	Load func(ctx context.Context, indices []int, random *rand.Rand) ([]*oa.Matrix, error)
}

// FromMatrices returns the data set whose sample i is position i of each matrix's first axis.
func FromMatrices(matrices ...*oa.Matrix) (Dataset, error) {
	const call = "loader.FromMatrices"
	if len(matrices) == 0 {
		return Dataset{}, tensor.Errorf(oa.ErrArgument, call, "there are no matrices")
	}
	for _, m := range matrices {
		if err := (*tensor.Tensor)(m).Check(call); err != nil {
			return Dataset{}, err
		}
		if m.Rank() == 0 || m.Size(0) != matrices[0].Size(0) {
			return Dataset{}, tensor.Errorf(oa.ErrShape, call, "the matrices must share a first axis, got %v and %v", matrices[0].Shape(), m.Shape())
		}
	}
	matrices = slices.Clone(matrices)
	return Dataset{matrices[0].Size(0), func(_ context.Context, indices []int, _ *rand.Rand) (batch []*oa.Matrix, err error) {
		rows := make([]int64, len(indices))
		for i, index := range indices {
			rows[i] = int64(index)
		}
		for _, m := range matrices {
			part, err := oa.IndexSelect(m, oa.Chain(oa.FromSlice(m.Engine(), []int{len(rows)}, rows)), 0)
			if err != nil {
				return nil, err
			}
			batch = append(batch, part)
		}
		return batch, nil
	}}, nil
}

// FromSamples returns a data set that loads one sample at a time, and stacks each of their matrices along a new first axis.
// Samples whose shapes differ need a Load of their own, which calls [PadSequences].
func FromSamples(count int, sample func(ctx context.Context, index int, random *rand.Rand) ([]*oa.Matrix, error)) Dataset {
	if sample == nil {
		return Dataset{Len: count}
	}
	return Dataset{count, func(ctx context.Context, indices []int, random *rand.Rand) (batch []*oa.Matrix, err error) {
		if ctx == nil {
			return nil, tensor.Errorf(oa.ErrArgument, "loader.FromSamples", "the context is nil")
		}
		var columns [][]*oa.Matrix
		for i, index := range indices {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			parts, err := sample(ctx, index, random)
			if err != nil {
				return nil, fmt.Errorf("sample %d: %w", index, err)
			}
			if i == 0 {
				columns = make([][]*oa.Matrix, len(parts))
			}
			if len(parts) != len(columns) {
				return nil, tensor.Errorf(oa.ErrShape, "loader.FromSamples", "sample %d has %d matrices, but sample %d has %d",
					indices[0], len(columns), index, len(parts))
			}
			for j, part := range parts {
				columns[j] = append(columns[j], part)
			}
		}
		for _, column := range columns {
			stacked, err := oa.Stack(column, 0)
			if err != nil {
				return nil, err
			}
			batch = append(batch, stacked)
		}
		return batch, nil
	}}
}

// Split deals the samples out at random into parts of those sizes, which must add up to the data set's, as PyTorch's
// random_split does.
func Split(data Dataset, seed uint64, sizes ...int) ([]Dataset, error) {
	const call = "loader.Split"
	if err := data.check(call); err != nil {
		return nil, err
	}
	const noEpoch = -1
	order, used := newShuffle(data.Len, seed, noEpoch), 0
	var parts []Dataset
	for _, size := range sizes {
		if size < 1 || size > data.Len-used {
			break
		}
		first := used
		used += size
		parts = append(parts, Dataset{size, func(ctx context.Context, indices []int, random *rand.Rand) ([]*oa.Matrix, error) {
			chosen := make([]int, len(indices))
			for i, index := range indices {
				if index < 0 || index >= size {
					return nil, tensor.Errorf(oa.ErrArgument, call, "a part of %d samples has no sample %d", size, index)
				}
				chosen[i] = order.at(first + index)
			}
			return data.Load(ctx, chosen, random)
		}})
	}
	if len(parts) < len(sizes) || used < data.Len {
		return nil, tensor.Errorf(oa.ErrArgument, call, "the sizes must be positive and add up to %d, got %v", data.Len, sizes)
	}
	return parts, nil
}

func (d Dataset) check(call string) error {
	if d.Load == nil || d.Len < 1 || d.Len > mostSamples {
		return tensor.Errorf(oa.ErrArgument, call, "the data set needs a Load, and 1 to %d samples, got %d", mostSamples, d.Len)
	}
	return nil
}
