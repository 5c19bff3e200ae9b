package oa

import (
	"bytes"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Read waits for the matrix, and returns its values in row-major order. T must match the dtype.
func Read[T Element](m *Matrix) ([]T, error) { return tensor.Read[T]("oa.Read", m.core()) }

// ReadF32 waits for the matrix, and returns its values in row-major order, converted from any dtype.
func (m *Matrix) ReadF32() ([]float32, error) {
	const name = "oa.Matrix.ReadF32"
	if m.DType() == F32 {
		return tensor.Read[float32](name, m.core())
	}
	converted, err := apply(name, abi.OpCast, tensor.Ints(int(F32)), m)
	if err != nil {
		return nil, err
	}
	defer converted.core().Close()
	return tensor.Read[float32](name, converted.core())
}

// Bytes waits for the matrix, and returns its values in row-major order, little-endian.
func (m *Matrix) Bytes() ([]byte, error) { return m.core().Bytes("oa.Matrix.Bytes") }

// WithData calls f with the matrix's values in row-major order, on any device. If f changes them and returns nil, they
// are written back. The slice is a copy, and means nothing once f returns. T must match the dtype.
func WithData[T Element](m *Matrix, f func([]T) error) error {
	const name = "oa.WithData"
	if f == nil {
		return tensor.Errorf(ErrArgument, name, "the function is nil")
	}
	values, err := tensor.Read[T](name, m.core())
	if err != nil {
		return err
	}
	before := bytes.Clone(tensor.AsBytes(values))
	if err := f(values); err != nil || bytes.Equal(before, tensor.AsBytes(values)) {
		return err
	}
	changed, err := tensor.FromSlice(name, m.core().Engine(), m.Shape(), values)
	if err != nil {
		return err
	}
	defer changed.Close()
	return mutate(name, abi.OpCopyFrom, none, m, (*Matrix)(changed))
}

// At waits for the matrix, and returns the element at a row-major position.
func (m *Matrix) At(i int) (float64, error) { return m.at("oa.Matrix.At", i) }

// Item waits for a matrix of one element, and returns it.
func (m *Matrix) Item() (float64, error) {
	const name = "oa.Matrix.Item"
	if m.core().Usable() && m.NumElements() != 1 {
		return 0, tensor.Errorf(ErrShape, name, "the matrix must have one element, got shape %v", m.Shape())
	}
	return m.at(name, 0)
}

func (m *Matrix) at(name string, i int) (float64, error) {
	element, err := apply(name, abi.OpElement, tensor.Ints(i), m)
	if err != nil {
		return 0, err
	}
	defer element.core().Close()
	data, err := element.core().Bytes(name)
	if err != nil {
		return 0, err
	}
	return tensor.Decode(m.core().DType(), data), nil
}

// Set writes the element at a row-major position, converting the value to the dtype.
func (m *Matrix) Set(i int, v float64) error {
	const name = "oa.Matrix.Set"
	element, err := apply(name, abi.OpElement, tensor.Ints(i), m)
	if err != nil {
		return err
	}
	defer element.core().Close()
	return mutate(name, abi.OpFill, tensor.Reals(v), element)
}

// To copies the matrix to an engine. The copy is outside any gradient graph, unless the engine is the matrix's own.
func (m *Matrix) To(e *Engine) *Matrix {
	const name = "oa.Matrix.To"
	if e == m.Engine() {
		return Chain(apply(name, abi.OpCopy, none, m))
	}
	data, err := m.core().Bytes(name)
	if err != nil {
		return Chain(nil, err)
	}
	return Chain(result(tensor.Upload(name, e.core(), m.core().DType(), m.Shape(), data)))
}
