package tenzr

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// FromSlice returns an array of a copy of the values, which are in row-major order.
func FromSlice[T oa.Element](e *oa.Engine, shape []int, values []T) *Array {
	return chain(tensor.FromSlice("tenzr.FromSlice", (*tensor.Engine)(e), shape, values))
}

// Scalar returns an array of rank 0. The value is converted as by plax.ConvertElementType.
func Scalar(e *oa.Engine, dtype DType, value float64) *Array {
	return full("tenzr.Scalar", e, dtype, nil, value)
}

// Zeros returns an array of zeros.
func Zeros(e *oa.Engine, dtype DType, shape []int) *Array {
	return full("tenzr.Zeros", e, dtype, shape, 0)
}

// Full returns an array that has one value everywhere. It takes the memory of one element.
func Full(e *oa.Engine, dtype DType, shape []int, value float64) *Array {
	return full("tenzr.Full", e, dtype, shape, value)
}

// FullLike is [Full] with the engine, dtype and shape of x. Since plax broadcasts nothing, this is how a constant
// enters arithmetic: plax.Mul(x, tenzr.FullLike(x, 0.5)).
func FullLike(x *Array, value float64) *Array {
	const name = "tenzr.FullLike"
	if err := x.tensor().Check(name); err != nil {
		return chain(nil, err)
	}
	return full(name, x.Engine(), x.DType(), x.Shape(), value)
}

func full(name string, e *oa.Engine, dtype DType, shape []int, value float64) *Array {
	args := tensor.Reals(value).And(int(dtype)).Lists(nil)
	scalar, err := tensor.ApplyOn(name, (*tensor.Engine)(e), abi.OpFull, args)
	if err != nil || len(shape) == 0 {
		return chain(scalar, err)
	}
	defer scalar.Close()
	return chain(tensor.Apply(name, abi.OpBroadcastInDim, tensor.Lists(shape, nil), scalar))
}

// Iota returns an array in which each element is its own position along the axis.
func Iota(e *oa.Engine, dtype DType, shape []int, axis int) *Array {
	args := tensor.Ints(int(dtype)).Lists(shape).And(axis)
	return chain(tensor.ApplyOn("tenzr.Iota", (*tensor.Engine)(e), abi.OpIota, args))
}

// RandomUniform returns floats drawn evenly from [low, high), the same as [oa.PhiloxUniform] gives. Seed 0 takes the
// engine's next seed. Inside [Jit], every run draws new values.
func RandomUniform(e *oa.Engine, dtype DType, shape []int, low, high float32, seed uint64) *Array {
	const name = "tenzr.RandomUniform"
	return draw(name, abi.OpPhiloxUniform, full(name, e, dtype, shape, 0), low, high, seed)
}

// RandomNormal returns normally distributed floats, the same as [oa.PhiloxNormal] gives. The seed works as in
// [RandomUniform].
func RandomNormal(e *oa.Engine, dtype DType, shape []int, mean, stddev float32, seed uint64) *Array {
	const name = "tenzr.RandomNormal"
	return draw(name, abi.OpPhiloxNormal, full(name, e, dtype, shape, 0), mean, stddev, seed)
}

func draw(name string, op abi.Op, like *Array, first, second float32, seed uint64) *Array {
	defer like.tensor().Close()
	return chain(tensor.Apply(name, op, tensor.Reals(float64(first), float64(second)).And(int(seed)), like.tensor()))
}
