package oa

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Reshape returns x under another shape with as many elements: a view if the strides allow it, and else a copy.
// One extent may be -1, and is then whatever the others leave.
func Reshape(x *Matrix, shape []int) (*Matrix, error) {
	return reshape("oa.Reshape", abi.OpReshape, x, shape)
}

func reshape(name string, op abi.Op, x *Matrix, shape []int) (*Matrix, error) {
	open := slices.Index(shape, -1)
	if open < 0 || x.Err() != nil {
		return apply(name, op, tensor.Lists(shape), x)
	}
	others := 1.0 // cannot overflow
	for i, extent := range shape {
		if i == open {
			continue
		}
		if extent < 0 {
			return nil, tensor.Errorf(ErrArgument, name, "only one extent may be -1, and no other negative, got %v", shape)
		}
		others *= float64(extent)
	}
	left := float64(x.NumElements()) / others
	if others == 0 || left != math.Trunc(left) {
		return nil, tensor.Errorf(ErrShape, name, "cannot reshape %v to %v: no one extent fits the place of -1", x.Shape(), shape)
	}
	shape = slices.Clone(shape)
	shape[open] = int(left)
	return apply(name, op, tensor.Lists(shape), x)
}

// Reshape is the chaining form of [Reshape].
func (m *Matrix) Reshape(shape ...int) *Matrix { return Chain(Reshape(m, shape)) }

// View is like [Reshape], but fails where that would copy.
func (m *Matrix) View(shape ...int) *Matrix { return m.view("oa.Matrix.View", shape) }

func (m *Matrix) view(name string, shape []int) *Matrix {
	return Chain(reshape(name, abi.OpView, m, shape))
}

// AsMatrixView returns the matrix itself, whose description is always current.
func (m *Matrix) AsMatrixView() *Matrix { return m }

// Flatten reshapes to one axis.
func (m *Matrix) Flatten() *Matrix {
	return Chain(apply("oa.Matrix.Flatten", abi.OpReshape, tensor.Lists([]int{m.NumElements()}), m))
}

// Squeeze returns a view without that axis if its extent is 1, and else a view of the same shape.
func (m *Matrix) Squeeze(dim int) *Matrix {
	shape := m.Shape()
	if m.Size(dim) == 1 {
		dim = (dim + len(shape)) % len(shape)
		shape = slices.Delete(shape, dim, dim+1)
	}
	return m.view("oa.Matrix.Squeeze", shape)
}

// Unsqueeze returns a view with a new axis of extent 1 at that place; -1 is the end.
func (m *Matrix) Unsqueeze(dim int) *Matrix {
	const name = "oa.Matrix.Unsqueeze"
	if err := m.core().Check(name); err != nil {
		return Chain(nil, err)
	}
	places := m.Rank() + 1
	if dim < -places || dim >= places {
		return Chain(nil, tensor.Errorf(ErrArgument, name, "axis %d is out of range for shape %v", dim, m.Shape()))
	}
	return m.view(name, slices.Insert(m.Shape(), (dim+places)%places, 1))
}

// Permute returns a view whose axis i is the matrix's axis dims[i].
func (m *Matrix) Permute(dims ...int) *Matrix {
	return Chain(apply("oa.Matrix.Permute", abi.OpPermute, tensor.Lists(dims), m))
}

// Transpose swaps two different axes, into new storage. [Matrix.Permute] gives a view instead.
func Transpose(x *Matrix, dim0, dim1 int) (*Matrix, error) {
	return apply("oa.Transpose", abi.OpTranspose, tensor.Ints(dim0, dim1), x)
}

// Narrow returns a view of positions start to end-1 of an axis.
func Narrow(x *Matrix, dim, start, end int) (*Matrix, error) {
	return apply("oa.Narrow", abi.OpNarrow, tensor.Ints(dim, start, end), x)
}

// Slice returns the same range as [Narrow], in new storage.
func Slice(x *Matrix, dim, start, end int) (*Matrix, error) {
	return apply("oa.Slice", abi.OpSlice, tensor.Ints(dim, start, end), x)
}

// Split cuts an axis into views of those sizes, which must add up to its extent. Its gradient costs less than that of
// a [Narrow] for each part.
func Split(x *Matrix, sizes []int, dim int) ([]*Matrix, error) {
	return applyMany("oa.Split", abi.OpSplit, tensor.Ints(dim).Lists(sizes), len(sizes), x)
}

// Concat joins matrices of one dtype along an axis.
func Concat(xs []*Matrix, dim int) (*Matrix, error) {
	const name = "oa.Concat"
	if len(xs) == 0 {
		return nil, tensor.Errorf(ErrArgument, name, "there is nothing to join")
	}
	return apply(name, abi.OpConcat, tensor.Ints(dim), xs...)
}

// Stack joins matrices of one shape and dtype along a new axis; -1 is the end.
func Stack(xs []*Matrix, dim int) (*Matrix, error) {
	return compose("oa.Stack", func() *Matrix {
		parts := make([]*Matrix, len(xs))
		for i, x := range xs {
			if !slices.Equal(x.Shape(), xs[0].Shape()) {
				return refuse(ErrShape, "shapes differ: %v and %v", xs[0].Shape(), x.Shape())
			}
			parts[i] = x.Unsqueeze(dim)
		}
		return Chain(Concat(parts, dim))
	}, xs...)
}

// RepeatInterleave repeats each position of an axis in place: [a b] becomes [a a b b].
func RepeatInterleave(x *Matrix, repeats, dim int) (*Matrix, error) {
	return apply("oa.RepeatInterleave", abi.OpRepeatInterleave, tensor.Ints(repeats, dim), x)
}
