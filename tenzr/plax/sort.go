package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// Sort orders x along an axis. It is stable in both directions. NaN is the largest value, and -0 equals +0.
func Sort(x *tenzr.Array, axis int, descending bool) *tenzr.Array {
	return begin("plax.Sort").apply(abi.OpSort, tensor.Ints(axis, tensor.Flag(descending)), x)
}

// Argsort returns the positions from which [Sort] takes its values.
func Argsort(x *tenzr.Array, axis int, descending bool) *tenzr.Array {
	return begin("plax.Argsort").apply(abi.OpArgsort, tensor.Ints(axis, tensor.Flag(descending)), x)
}

// Argmax returns the position of the first NaN along an axis, or else of the first largest value. The axis must not be
// empty, and is dropped.
func Argmax(x *tenzr.Array, axis int) *tenzr.Array {
	return begin("plax.Argmax").apply(abi.OpArgExtreme, tensor.Ints(axis, tensor.Flag(true)), x)
}

// Argmin is like [Argmax], for the smallest value.
func Argmin(x *tenzr.Array, axis int) *tenzr.Array {
	return begin("plax.Argmin").apply(abi.OpArgExtreme, tensor.Ints(axis, tensor.Flag(false)), x)
}

// TopKResult is what [TopK] returns. If it fails, both arrays carry the error.
type TopKResult struct {
	Values, Indices *tenzr.Array
}

// TopK returns the k largest or smallest values along an axis, in the order of [Sort], and their positions.
func TopK(x *tenzr.Array, k, axis int, largest bool) TopKResult {
	const clampK = 0
	results, err := tensor.ApplyMany("plax.TopK", abi.OpTopK, tensor.Ints(k, axis, tensor.Flag(largest), clampK), 2, tensorOf(x))
	if err != nil {
		failed := (*tenzr.Array)(tensor.Chain(nil, err))
		return TopKResult{failed, failed}
	}
	return TopKResult{(*tenzr.Array)(results[0]), (*tenzr.Array)(results[1])}
}
