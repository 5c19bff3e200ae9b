package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// AddInPlace adds o to the matrix. As in the other writes in place, o broadcasts to the matrix's shape, and
// outside [NoGrad] neither may require grad.
func (m *Matrix) AddInPlace(o *Matrix) error {
	return mutate("oa.Matrix.AddInPlace", abi.OpInto, tensor.Ints(int(abi.OpAdd)), m, m, o)
}

// SubInPlace subtracts o from the matrix.
func (m *Matrix) SubInPlace(o *Matrix) error {
	return mutate("oa.Matrix.SubInPlace", abi.OpInto, tensor.Ints(int(abi.OpSub)), m, m, o)
}

// MulInPlace multiplies the matrix by o, element by element.
func (m *Matrix) MulInPlace(o *Matrix) error {
	return mutate("oa.Matrix.MulInPlace", abi.OpInto, tensor.Ints(int(abi.OpMul)), m, m, o)
}

// DivInPlace divides the matrix by o.
func (m *Matrix) DivInPlace(o *Matrix) error {
	return mutate("oa.Matrix.DivInPlace", abi.OpInto, tensor.Ints(int(abi.OpDiv)), m, m, o)
}

// AddScalarInPlace adds s to every element.
func (m *Matrix) AddScalarInPlace(s float64) error {
	return mutate("oa.Matrix.AddScalarInPlace", abi.OpInto, tensor.Reals(s).And(int(abi.OpAddScalar)), m, m)
}

// SubScalarInPlace subtracts s from every element.
func (m *Matrix) SubScalarInPlace(s float64) error {
	return mutate("oa.Matrix.SubScalarInPlace", abi.OpInto, tensor.Reals(s).And(int(abi.OpSubScalar)), m, m)
}

// MulScalarInPlace multiplies every element by s.
func (m *Matrix) MulScalarInPlace(s float64) error {
	return mutate("oa.Matrix.MulScalarInPlace", abi.OpInto, tensor.Reals(s).And(int(abi.OpScale)), m, m)
}

// DivScalarInPlace divides every element by s.
func (m *Matrix) DivScalarInPlace(s float64) error {
	return mutate("oa.Matrix.DivScalarInPlace", abi.OpInto, tensor.Reals(s).And(int(abi.OpDivScalar)), m, m)
}

// Zero sets every element to zero.
func (m *Matrix) Zero() error { return mutate("oa.Matrix.Zero", abi.OpFill, tensor.Reals(0), m) }

// CopyFrom overwrites the matrix with src's values in row-major order, converted to its own dtype. The shapes may
// differ, but not the numbers of elements.
func (m *Matrix) CopyFrom(src *Matrix) error {
	return mutate("oa.Matrix.CopyFrom", abi.OpCopyFrom, none, m, src)
}

// SetRows writes rows[i] over row indices[i] of a contiguous matrix, as when a KV cache grows. The indices stay on the
// device. One that is out of range is skipped, and the last of a repeated one wins.
func (m *Matrix) SetRows(indices, rows *Matrix) error {
	return mutate("oa.Matrix.SetRows", abi.OpSetRows, none, m, indices, rows)
}
