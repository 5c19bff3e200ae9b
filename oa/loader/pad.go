package loader

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// PadSequences stacks sequences [time, ...] into [batch, time, ...], with the value after each one's end, and returns their
// I32 lengths. The time is rounded up to a multiple, so that a plan meets few shapes.
func PadSequences(sequences []*oa.Matrix, value float64, multiple int) (padded, lengths *oa.Matrix, err error) {
	const call = "loader.PadSequences"
	if len(sequences) == 0 || multiple < 1 || multiple > math.MaxInt32 {
		return nil, nil, tensor.Errorf(oa.ErrArgument, call, "there must be sequences and a positive multiple, got %d and %d", len(sequences), multiple)
	}
	counts, time := make([]int32, len(sequences)), 1
	for i, s := range sequences {
		if err := (*tensor.Tensor)(s).Check(call); err != nil {
			return nil, nil, err
		}
		if s.Rank() == 0 {
			return nil, nil, tensor.Errorf(oa.ErrShape, call, "sequence %d has no axis", i)
		}
		counts[i], time = int32(s.Size(0)), max(time, s.Size(0))
	}
	time = (time + multiple - 1) / multiple * multiple
	both, err := oa.Scope(func() ([]*oa.Matrix, error) {
		rows := make([]*oa.Matrix, len(sequences))
		for i, s := range sequences {
			rows[i] = s.Pad(append(make([]int, 2*s.Rank()-1), time-s.Size(0)), oa.PadOptions{Value: value})
		}
		both := []*oa.Matrix{oa.Chain(oa.Stack(rows, 0)), oa.Chain(oa.FromSlice(sequences[0].Engine(), []int{len(counts)}, counts))}
		return both, cmp.Or(both[0].Err(), both[1].Err())
	})
	if err != nil {
		return nil, nil, err
	}
	return both[0], both[1], nil
}
