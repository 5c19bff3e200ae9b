package oa

import "github.com/scoria-ml/scoria/internal/tensor"

// MixedPrecision runs f so that, with [BF16], each F32 matrix product on the calling goroutine rounds its factors to
// BF16. That is faster on processors and GPUs with BF16 instructions. With [F32] it rounds none, as outside any call, so
// a part of a model can be taken out again. Calls nest.
//
// Nothing changes its dtype: sums, results, weights and gradients stay F32, so the weights are the master copy and the
// loss needs no scaling. The products are [Linear], [MatMul], [MatMulNT], [MatMulNTEpilogue], [GroupedMatMulNT],
// plax.DotGeneral and the ops made of them, but not attention or convolutions. Their gradients are rounded likewise,
// wherever Backward is called. A [Plan] has one trace for each precision.
func MixedPrecision(dtype DType, f func() error) error {
	const name = "oa.MixedPrecision"
	switch {
	case dtype != BF16 && dtype != F32:
		return tensor.Errorf(ErrDType, name, "the precision must be BF16 or F32, got %v", dtype)
	case f == nil:
		return tensor.Errorf(ErrArgument, name, "the function is nil")
	}
	return tensor.Rounding(dtype == BF16, f)
}
