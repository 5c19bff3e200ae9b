package oa

import "github.com/scoria-ml/scoria/internal/tensor"

// Scope runs f, and frees every tensor that it made on the calling goroutine, except those that it keeps and those that
// it returns without an error. Scopes nest.
//
// A scope may be around a long loop: once it has grown by 256 MiB, the tensors that nothing refers to are collected.
func Scope(f func() ([]*Matrix, error)) ([]*Matrix, error) {
	if f == nil {
		return nil, tensor.Errorf(ErrArgument, "oa.Scope", "the function is nil")
	}
	results, err := tensor.Scope(func() ([]*tensor.Tensor, error) {
		results, err := f()
		return cores(results), err
	})
	return matrices(results), err
}
