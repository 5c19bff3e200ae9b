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

func full(name string, e *Engine, dtype DType, shape []int, value float64) (*Matrix, error) {
	return result(tensor.ApplyOn(name, e.core(), abi.OpFull, tensor.Reals(value).And(int(dtype)).Lists(shape)))
}
