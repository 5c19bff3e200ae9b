package ranks

import (
	"cmp"
	"context"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

const (
	// A matrix of this size has a transfer to itself, since packing it would cost more than another transfer does.
	loneBytes = 512 << 10
	// Smaller ones are packed together, up to this size.
	bucketBytes = 4 << 20
)

func bytesOf(m *oa.Matrix) int { return m.NumElements() * m.DType().Size() }

// bucketsOf groups matrices of one dtype for transfer.
func bucketsOf(matrices []*oa.Matrix) (buckets [][]*oa.Matrix) {
	var open []*oa.Matrix
	var filled int
	for _, m := range matrices {
		if bytesOf(m) >= loneBytes {
			buckets = append(buckets, []*oa.Matrix{m})
			continue
		}
		if len(open) > 0 && (filled+bytesOf(m) > bucketBytes || m.DType() != open[0].DType()) {
			buckets, open, filled = append(buckets, open), nil, 0
		}
		open, filled = append(open, m), filled+bytesOf(m)
	}
	if len(open) > 0 {
		buckets = append(buckets, open)
	}
	return buckets
}

// AddMatrices replaces each matrix with its sum over the ranks, in a host step for each bucket.
func (g Group) AddMatrices(matrices []*oa.Matrix) error {
	const doing = "adding up the gradients"
	var packed []byte
	for _, bucket := range bucketsOf(matrices) {
		dtype := abi.DType(bucket[0].DType())
		step := tensor.HostStep{Name: doing, Run: func(_ context.Context, inputs, results [][]byte) error {
			if len(inputs) == 1 {
				return g.addBytes(doing, results[0], inputs[0], dtype)
			}
			packed = packed[:0]
			for _, input := range inputs {
				packed = append(packed, input...)
			}
			err := g.addBytes(doing, packed, packed, dtype)
			rest := packed
			for _, result := range results {
				rest = rest[copy(result, rest):]
			}
			return err
		}}
		inputs := make([]*tensor.Tensor, len(bucket))
		for i, m := range bucket {
			inputs[i] = (*tensor.Tensor)(m)
			step.Results = append(step.Results, inputs[i].Outline())
		}
		_, err := oa.Scope(func() ([]*oa.Matrix, error) {
			sums, err := step.Apply(nil, inputs...)
			for i, sum := range sums {
				err = cmp.Or(err, bucket[i].CopyFrom((*oa.Matrix)(sum)))
			}
			return nil, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
