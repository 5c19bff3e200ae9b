package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// FromF32 copies row-major values into a matrix on the default engine.
func FromF32(shape []int, values []float32) (*Matrix, error) {
	e, err := Default()
	if err != nil {
		return nil, err
	}
	return result(tensor.FromSlice("oa.FromF32", e.core(), shape, values))
}

// FromF32On copies row-major values into a matrix.
func FromF32On(e *Engine, shape []int, values []float32) (*Matrix, error) {
	return result(tensor.FromSlice("oa.FromF32On", e.core(), shape, values))
}

// FromSlice copies row-major values into a matrix of T's dtype.
func FromSlice[T Element](e *Engine, shape []int, values []T) (*Matrix, error) {
	return result(tensor.FromSlice("oa.FromSlice", e.core(), shape, values))
}

// FromBytes copies row-major, little-endian data into a matrix.
func FromBytes(e *Engine, dtype DType, shape []int, data []byte) (*Matrix, error) {
	return result(tensor.Upload("oa.FromBytes", e.core(), abi.DType(dtype), shape, data))
}

// Full returns an F32 matrix of one value.
func Full(e *Engine, shape []int, value float64) (*Matrix, error) {
	return full("oa.Full", e, F32, shape, value)
}

// FullOf returns a matrix of one value, converted to the dtype.
func FullOf(e *Engine, dtype DType, shape []int, value float64) (*Matrix, error) {
	return full("oa.FullOf", e, dtype, shape, value)
}

// Ones returns an F32 matrix of ones.
func Ones(e *Engine, shape []int) (*Matrix, error) { return full("oa.Ones", e, F32, shape, 1) }

// Zeros returns an F32 matrix of zeros.
func Zeros(e *Engine, shape []int) (*Matrix, error) { return full("oa.Zeros", e, F32, shape, 0) }

// FullLike returns a matrix of one value, with the shape, dtype and engine of like.
func FullLike(like *Matrix, value float64) (*Matrix, error) {
	const name = "oa.FullLike"
	if err := like.core().Check(name); err != nil {
		return nil, err
	}
	return full(name, like.Engine(), like.DType(), like.Shape(), value)
}

// Arange returns 0, 1, ..., n-1 in the dtype. An integer one must be able to hold them.
func Arange(e *Engine, dtype DType, n int) (*Matrix, error) {
	if dtype < F16 {
		if _, end := rangeOf(dtype); float64(n) > end {
			return nil, tensor.Errorf(ErrArgument, "oa.Arange", "%v cannot count up to %d", dtype, n-1)
		}
	}
	return result(tensor.ApplyOn("oa.Arange", e.core(), abi.OpIota, tensor.Ints(int(dtype)).Lists([]int{n}).And(0)))
}

// scalar returns a matrix of rank 0 with m's dtype and engine, or one that carries m's error.
func (m *Matrix) scalar(value float64) *Matrix {
	if err := m.Err(); err != nil {
		return Chain(nil, err)
	}
	return Chain(FullOf(m.Engine(), m.DType(), nil, value))
}

func full(name string, e *Engine, dtype DType, shape []int, value float64) (*Matrix, error) {
	return result(tensor.ApplyOn(name, e.core(), abi.OpFull, tensor.Reals(value).And(int(dtype)).Lists(shape)))
}
