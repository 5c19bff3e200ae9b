package models

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/scoria-ml/scoria/oa"
)

// ErrNotFinite is the error of a model whose logits or embeddings hold a NaN or an infinity.
var ErrNotFinite = errors.New("not finite: the model's weights are damaged, or its values overflow")

func notFinite(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }

// sample picks a token from logits [1, vocabulary]. It must run in a Scope. It stays outside the network's plan, so
// that requests with any options share one trace.
func sample(logits *oa.Matrix, step int, o GenerateOptions) (int32, error) {
	seed, err := oa.FromSlice(logits.Engine(), []int{2}, []uint64{o.Seed, uint64(step)})
	if err != nil {
		return 0, err
	}
	id := logits.SampleLogitsAt(o.Temperature, o.TopK, cmp.Or(o.TopP, 1), seed)
	// The sum is finite only if every logit is. It leaves the device with the id, in one read.
	both, err := oa.Concat([]*oa.Matrix{id.Cast(oa.F32).Flatten(), logits.Cast(oa.F32).Sum(1).Flatten()}, 0)
	if err != nil {
		return 0, err
	}
	values, err := both.ReadF32()
	if err != nil {
		return 0, err
	}
	if notFinite(values[1]) {
		return 0, fmt.Errorf("the logits are %w", ErrNotFinite)
	}
	return int32(values[0]), nil
}
