package tenzr

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// DType is an element type: [oa.F32], [oa.I32] and so on.
type DType = oa.DType

// Array is an immutable tensor on an engine, or else an error. Its methods accept nil.
type Array tensor.Tensor

func (a *Array) tensor() *tensor.Tensor { return (*tensor.Tensor)(a) }

func chain(t *tensor.Tensor, err error) *Array { return (*Array)(tensor.Chain(t, err)) }

// FromMatrix returns the matrix's present values, which a later write to it leaves alone. Gradients flow back to the
// matrix.
func FromMatrix(m *oa.Matrix) *Array {
	return chain(tensor.Apply("tenzr.FromMatrix", abi.OpCopy, tensor.Args{}, (*tensor.Tensor)(m)))
}

// FromError returns an array that carries the error. With it, a function given to [Grad] passes on the failure of a
// [ShardMap] or a [Plan.Run].
func FromError(err error) *Array {
	if err == nil {
		err = tensor.Errorf(abi.ErrArgument, "tenzr.FromError", "the error is nil")
	}
	return chain(nil, err)
}

// Matrix returns a copy that package oa can read and write. Gradients flow back to the array.
func (a *Array) Matrix() *oa.Matrix {
	return (*oa.Matrix)(chain(tensor.Apply("tenzr.Array.Matrix", abi.OpCopy, tensor.Args{}, a.tensor())))
}

// Read returns the values in row-major order. T must match the dtype.
func Read[T oa.Element](a *Array) ([]T, error) { return tensor.Read[T]("tenzr.Read", a.tensor()) }

// Item returns the value of an array of one element, of any dtype.
func (a *Array) Item() (float64, error) {
	const name = "tenzr.Array.Item"
	if err := a.tensor().Check(name); err != nil {
		return 0, err
	}
	if a.tensor().Count() != 1 {
		return 0, tensor.Errorf(abi.ErrShape, name, "the array must have one element, got shape %v", a.Shape())
	}
	return (*oa.Matrix)(a).Item()
}

// Shape returns the extent of each axis, or nil for an array that carries an error.
func (a *Array) Shape() []int { return a.tensor().Shape() }

// Rank returns the number of axes.
func (a *Array) Rank() int { return a.tensor().Rank() }

// DType returns the element type.
func (a *Array) DType() DType { return DType(a.tensor().DType()) }

// Engine returns the engine that holds the array, or nil for one that carries an error.
func (a *Array) Engine() *oa.Engine { return (*oa.Engine)(a.tensor().Engine()) }

// Err returns the error that the array carries, or says why it cannot be used. It does not wait for the device.
func (a *Array) Err() error { return a.tensor().Check("tenzr.Array") }

// Close frees the array now rather than when the collector finds it. Arrays that were made from it stay valid.
func (a *Array) Close() error {
	a.tensor().Close()
	return nil
}

// Keep takes the array out of every enclosing Scope, and returns it.
func (a *Array) Keep() *Array { return (*Array)(a.tensor().Keep("tenzr.Array.Keep")) }

// String waits for the array, and returns its dtype, shape and values. Of a large one it shows the edges.
func (a *Array) String() string {
	if err := a.Err(); err != nil {
		return "Array(" + err.Error() + ")"
	}
	return (*oa.Matrix)(a).String()
}

// Scope runs f and frees every array that f made on this goroutine, except those that it returns or keeps.
func Scope(f func() ([]*Array, error)) ([]*Array, error) {
	if f == nil {
		return nil, tensor.Errorf(abi.ErrArgument, "tenzr.Scope", "the function is nil")
	}
	results, err := tensor.Scope(func() ([]*tensor.Tensor, error) {
		results, err := f()
		return tensorsOf(results), err
	})
	return arraysOf(results), err
}

func tensorsOf(arrays []*Array) (tensors []*tensor.Tensor) {
	for _, a := range arrays {
		tensors = append(tensors, a.tensor())
	}
	return tensors
}

func arraysOf(tensors []*tensor.Tensor) (arrays []*Array) {
	for _, t := range tensors {
		arrays = append(arrays, (*Array)(t))
	}
	return arrays
}
