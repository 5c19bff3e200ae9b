// Package gonum copies matrices between [oa] and gonum's [mat].
package gonum

import (
	"reflect"

	"gonum.org/v1/gonum/mat"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// From copies m to an engine, as a matrix of two axes. The dtype is F32, or F64 where the device has it.
func From(e *oa.Engine, dtype oa.DType, m mat.Matrix) (*oa.Matrix, error) {
	const name = "gonum.From"
	if v := reflect.ValueOf(m); !v.IsValid() || (v.Kind() == reflect.Pointer && v.IsNil()) {
		return nil, tensor.Errorf(oa.ErrArgument, name, "the matrix is nil")
	}
	switch dtype {
	case oa.F32:
		return upload[float32](name, e, m)
	case oa.F64:
		return upload[float64](name, e, m)
	}
	return nil, tensor.Errorf(oa.ErrDType, name, "the dtype must be F32 or F64, got %v", dtype)
}

func upload[T float32 | float64](name string, e *oa.Engine, m mat.Matrix) (*oa.Matrix, error) {
	rows, cols := m.Dims()
	// A diagonal or banded matrix may be far larger than its storage.
	if rows > 0 && cols > (1<<31-1)/rows {
		return nil, tensor.Errorf(oa.ErrArgument, name, "shape [%d %d] is past the limit of 2^31-1 elements", rows, cols)
	}
	values, row := make([]T, 0, rows*cols), make([]float64, cols)
	for i := range rows {
		for _, value := range mat.Row(row, i, m) {
			values = append(values, T(value))
		}
	}
	t, err := tensor.FromSlice(name, (*tensor.Engine)(e), []int{rows, cols}, values)
	return (*oa.Matrix)(t), err
}

// ToDense waits for a matrix of two axes and any dtype, and copies it. One of a single axis becomes a column. One with
// no elements gives gonum's empty matrix, which is 0 by 0.
func ToDense(m *oa.Matrix) (*mat.Dense, error) {
	const name = "gonum.ToDense"
	t := (*tensor.Tensor)(m)
	if err := t.Check(name); err != nil {
		return nil, err
	}
	if m.Rank() != 1 && m.Rank() != 2 {
		return nil, tensor.Errorf(oa.ErrShape, name, "the matrix must have rank 1 or 2, got shape %v", m.Shape())
	}
	if m.IsEmpty() {
		return &mat.Dense{}, nil
	}
	data, err := t.Bytes(name)
	if err != nil {
		return nil, err
	}
	values := make([]float64, m.NumElements())
	for i := range values {
		values[i] = tensor.Decode(t.DType(), data[i*t.DType().Size():])
	}
	return mat.NewDense(m.Size(0), len(values)/m.Size(0), values), nil
}
