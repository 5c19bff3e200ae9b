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
	return withScalarInPlace("oa.Matrix.AddScalarInPlace", abi.OpAddScalar, m, s)
}

// SubScalarInPlace subtracts s from every element.
func (m *Matrix) SubScalarInPlace(s float64) error {
	return withScalarInPlace("oa.Matrix.SubScalarInPlace", abi.OpSubScalar, m, s)
}

// MulScalarInPlace multiplies every element by s.
func (m *Matrix) MulScalarInPlace(s float64) error {
	return withScalarInPlace("oa.Matrix.MulScalarInPlace", abi.OpScale, m, s)
}

// DivScalarInPlace divides every element by s.
func (m *Matrix) DivScalarInPlace(s float64) error {
	return withScalarInPlace("oa.Matrix.DivScalarInPlace", abi.OpDivScalar, m, s)
}

// Zero sets every element to zero.
func (m *Matrix) Zero() error { return mutate("oa.Matrix.Zero", abi.OpFill, tensor.Reals(0), m) }

// CopyFrom overwrites the matrix with src's values in row-major order, converted to its own dtype. The shapes may
// differ, but not the numbers of elements.
func (m *Matrix) CopyFrom(src *Matrix) error {
	return mutate("oa.Matrix.CopyFrom", abi.OpCopyFrom, none, m, src)
}

// SetRows writes rows[i] over row indices[i] of a contiguous matrix, as when a KV cache grows. The indices stay on the
// device. A negative one is skipped, and the last of a repeated one wins. One past the end is [ErrArgument], which on
// Vulkan comes from the next read that depends on the matrix.
func (m *Matrix) SetRows(indices, rows *Matrix) error {
	const name = "oa.Matrix.SetRows"
	if m.Rank() > 0 && m.Err() == nil {
		checked, err := tensor.Checked(name, indices.core(), abi.RowRule, m.Size(0))
		if err != nil {
			return err
		}
		defer checked.Close()
		indices = (*Matrix)(checked)
	}
	return mutate(name, abi.OpSetRows, none, m, indices, rows)
}
