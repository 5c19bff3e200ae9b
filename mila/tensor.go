// Package mila is arithmetic on typed tensors, into results that the caller has allocated.
//
// Shapes must match: nothing broadcasts. A result may be one of the inputs, and writing it allocates no storage. With a
// nil [ExecutionContext] a call returns when its work is done, and with one it may return at once.
//
// Errors, engines and lifetimes are those of package [oa]. Everything is safe for concurrent use.
package mila

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Tensor is a row-major tensor of T. It may carry an error instead, which any call that is given it returns.
type Tensor[T oa.Element] tensor.Tensor

func (t *Tensor[T]) core() *tensor.Tensor { return (*tensor.Tensor)(t) }

// NewTensor returns a tensor of zeros in the engine's memory.
func NewTensor[T oa.Element](e *oa.Engine, shape ...int) (*Tensor[T], error) {
	args := tensor.Reals(0).And(int(tensor.DTypeOf[T]())).Lists(shape)
	t, err := tensor.ApplyOn("mila.NewTensor", (*tensor.Engine)(e), abi.OpFull, args)
	return (*Tensor[T])(t), err
}

// FromSlice copies row-major values into a tensor.
func FromSlice[T oa.Element](e *oa.Engine, shape []int, values []T) (*Tensor[T], error) {
	t, err := tensor.FromSlice("mila.FromSlice", (*tensor.Engine)(e), shape, values)
	return (*Tensor[T])(t), err
}

// Read waits for the tensor, and returns its values in row-major order.
func (t *Tensor[T]) Read() ([]T, error) { return tensor.Read[T]("mila.Tensor.Read", t.core()) }

// Shape returns a copy of the extents.
func (t *Tensor[T]) Shape() []int { return t.core().Shape() }

// Err returns the error that the tensor carries, or why it cannot be used. It does not wait for the device.
func (t *Tensor[T]) Err() error { return t.core().Check("mila.Tensor") }

// Close frees the tensor. Work that is already queued on it still runs. Closing again does nothing.
func (t *Tensor[T]) Close() error {
	t.core().Close()
	return nil
}

// Keep takes the tensor out of every enclosing [oa.Scope], and returns it.
func (t *Tensor[T]) Keep() *Tensor[T] { return (*Tensor[T])(t.core().Keep("mila.Tensor.Keep")) }

// Matrix returns a view of the same storage. Closing one of the two leaves the other open.
func (t *Tensor[T]) Matrix() *oa.Matrix {
	return (*oa.Matrix)(tensor.Chain(tensor.Apply("mila.Tensor.Matrix", abi.OpDetach, tensor.Args{}, t.core())))
}
