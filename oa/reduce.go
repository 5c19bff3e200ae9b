package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Sum adds along an axis, which stays with extent 1. Axis -1 adds everything, to shape [1], and other negative axes
// are refused.
func Sum(x *Matrix, dim int) (*Matrix, error) { return apply("oa.Sum", abi.OpSum, tensor.Ints(dim), x) }

// Mean averages along an axis, which it takes as [Sum] does.
func Mean(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.Mean", abi.OpMean, tensor.Ints(dim), x)
}

// Max returns the largest along an axis, which it takes as [Sum] does. NaN is the largest.
func Max(x *Matrix, dim int) (*Matrix, error) { return apply("oa.Max", abi.OpMax, tensor.Ints(dim), x) }

// Softmax normalises exp(x) along an axis; -1 is the last. A row of only -Inf gives NaN.
func Softmax(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.Softmax", abi.OpSoftmax, tensor.Ints(dim), x)
}

// LogSoftmax returns the logarithm of [Softmax], without its underflow.
func LogSoftmax(x *Matrix, dim int) (*Matrix, error) {
	return apply("oa.LogSoftmax", abi.OpLogSoftmax, tensor.Ints(dim), x)
}

// CategoricalAccuracyCount returns, as U32 [1], how many rows of the logits are largest at their integer label.
func CategoricalAccuracyCount(logits, labels *Matrix) (*Matrix, error) {
	return apply("oa.CategoricalAccuracyCount", abi.OpAccuracyCount, none, logits, labels)
}

// MaskedCategoricalAccuracyCount is [CategoricalAccuracyCount] over the rows where the mask is not zero.
func MaskedCategoricalAccuracyCount(logits, labels, mask *Matrix) (*Matrix, error) {
	return apply("oa.MaskedCategoricalAccuracyCount", abi.OpAccuracyCount, none, logits, labels, mask)
}
