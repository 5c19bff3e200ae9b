// Package dev has the few device ops that operators need beyond those of oa. As with a chaining method, a failure is
// carried by the result.
package dev

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Apply calls an op of the core.
func Apply(name string, op abi.Op, args tensor.Args, inputs ...*oa.Matrix) *oa.Matrix {
	cores := make([]*tensor.Tensor, len(inputs))
	for i, m := range inputs {
		cores[i] = (*tensor.Tensor)(m)
	}
	result, err := tensor.Apply(name, op, args, cores...)
	return oa.Chain((*oa.Matrix)(result), err)
}

// Scalar returns a matrix of rank 0 with like's dtype and engine.
func Scalar(like *oa.Matrix, value float64) *oa.Matrix {
	if like.Err() != nil {
		return like
	}
	return oa.Chain(oa.FullOf(like.Engine(), like.DType(), nil, value))
}

// Positions returns 0 to n-1, followed by that many axes of extent 1.
func Positions(e *oa.Engine, dtype oa.DType, n, trailing int) *oa.Matrix {
	return Along(oa.Chain(oa.Arange(e, dtype, n)), trailing)
}

// Along returns x's elements on one axis, followed by that many of extent 1.
func Along(x *oa.Matrix, trailing int) *oa.Matrix {
	return x.Reshape(append([]int{x.NumElements()}, slices.Repeat([]int{1}, trailing)...)...)
}

// As is Cast without a copy where the dtype is already that.
func As(x *oa.Matrix, dtype oa.DType) *oa.Matrix {
	if x.DType() == dtype {
		return x
	}
	return x.Cast(dtype)
}

// Wide returns x as F32, unless it is F64.
func Wide(x *oa.Matrix) *oa.Matrix { return As(x, max(x.DType(), oa.F32)) }

// Concat is oa.Concat, without a copy of a single part.
func Concat(axis int, parts ...*oa.Matrix) *oa.Matrix {
	if len(parts) == 1 {
		return parts[0]
	}
	return oa.Chain(oa.Concat(parts, axis))
}

// Expand broadcasts x, as a view.
func Expand(x *oa.Matrix, shape ...int) *oa.Matrix {
	return Apply("Expand", abi.OpBroadcastInDim, tensor.Lists(shape, nil), x)
}

// MoveAxis returns a view in which one axis has moved.
func MoveAxis(x *oa.Matrix, from, to int) *oa.Matrix {
	if x.Err() != nil {
		return x
	}
	return x.Permute(slices.Insert(slices.Delete(axesOf(x), from, from+1), to, from)...)
}

func axesOf(x *oa.Matrix) []int { return []int{0, 1, 2, 3, 4, 5, 6, 7}[:x.Rank()] }

// Pad puts a value of rank 0 before and after each axis.
func Pad(x, value *oa.Matrix, before, after []int) *oa.Matrix {
	if !slices.ContainsFunc(slices.Concat(before, after), func(n int) bool { return n != 0 }) {
		return x
	}
	return Apply("Pad", abi.OpPad, tensor.Lists(before, after, nil), x, value)
}

// Extend lengthens one axis to that extent, with the value.
func Extend(x *oa.Matrix, axis, extent int, value float64) *oa.Matrix {
	if x.Err() != nil || x.Size(axis) == extent {
		return x
	}
	after := make([]int, x.Rank())
	after[axis] = extent - x.Size(axis)
	return Pad(x, Scalar(x, value), make([]int, x.Rank()), after)
}

// Fold reduces axes, or all if none is named. They stay, with extent 1, and may be empty.
func Fold(x *oa.Matrix, combiner abi.Combiner, axes ...int) *oa.Matrix {
	if len(axes) == 0 {
		axes = axesOf(x)
	}
	return Apply("Reduce", abi.OpReduce, tensor.Ints(int(combiner)).Lists(axes).And(1, int(x.DType()), 0), x)
}

// Take reads x along an axis at the indices, which have x's rank and broadcast with it on the other axes. A negative
// one counts from the end, and one out of range is clamped.
func Take(x, indices *oa.Matrix, axis int) *oa.Matrix {
	return Apply("Take", abi.OpTakeAlongAxis, tensor.Ints(axis), x, indices)
}

// LookUp returns the elements of a table at indices of any shape. One out of range gives 0.
func LookUp(table, indices *oa.Matrix) *oa.Matrix {
	return table.Reshape(1, table.NumElements()).GatherLastDim(indices.Reshape(1, indices.NumElements())).Reshape(indices.Shape()...)
}

// Checked returns the indices as ones that are an error if any lies outside 0 to extent-1.
func Checked(name string, indices *oa.Matrix, extent int) *oa.Matrix {
	checked, err := tensor.Checked(name, (*tensor.Tensor)(indices), abi.IndexRule, extent)
	return oa.Chain((*oa.Matrix)(checked), err)
}

// Rounder rounds an F32 below 2²² to a whole number, with ties to even, when it is added and taken away again.
const Rounder = 3 << 22

// RoundEven rounds F32 or F64 values of moderate size, with ties to even.
func RoundEven(x *oa.Matrix) *oa.Matrix {
	if x.DType() == oa.F64 {
		return x.AddScalar(Rounder << 29).SubScalar(Rounder << 29)
	}
	return x.AddScalar(Rounder).SubScalar(Rounder)
}

// Count multiplies extents.
func Count(shape []int) int {
	count := 1
	for _, extent := range shape {
		count *= extent
	}
	return count
}

// RoundUp returns the least multiple of unit that is at least n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Floats uploads values as F64 if the dtype is that, and else as F32.
func Floats(e *oa.Engine, dtype oa.DType, shape []int, values []float64) *oa.Matrix {
	if dtype == oa.F64 {
		return oa.Chain(oa.FromSlice(e, shape, values))
	}
	return oa.Chain(oa.FromSlice(e, shape, Convert[float32](values)))
}

// Convert returns the numbers in another type.
func Convert[To, From float32 | float64 | int | int32 | int64](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}
