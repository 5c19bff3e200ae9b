package oa

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// isSmall reports whether d is Bool, or an integer type of at most 16 bits. Ordinary data overflows those.
func isSmall(d DType) bool { return d < F16 && d.Size() <= 2 }

// totalling runs an op that adds up many integers, as I64. Small inputs keep that result, and those of 32 bits get their
// own dtype back, or an error. Other dtypes go to the op as they are.
func totalling(name string, op func(in ...*Matrix) (*Matrix, error), inputs ...*Matrix) (*Matrix, error) {
	dtype := inputs[0].DType()
	if dtype >= F16 || dtype.Size() == 8 || slices.ContainsFunc(inputs, func(m *Matrix) bool { return m.DType() != dtype }) {
		return op(inputs...)
	}
	return compose(name, func() *Matrix {
		wide := make([]*Matrix, len(inputs))
		for i, m := range inputs {
			wide[i] = m.Cast(I64)
		}
		total := Chain(op(wide...))
		if isSmall(dtype) {
			return total
		}
		return fitting(total, total, dtype)
	}, inputs...)
}

func applyTotalling(name string, op abi.Op, args tensor.Args, inputs ...*Matrix) (*Matrix, error) {
	return totalling(name, func(in ...*Matrix) (*Matrix, error) { return apply(name, op, args, in...) }, inputs...)
}

// fitting converts x, which is an error if the same values in a wider type lie outside the dtype.
func fitting(x, wide *Matrix, dtype DType) *Matrix {
	return Chain(apply("", abi.OpCheckFit, tensor.Ints(int(dtype)), x, wide))
}

// rangeOf returns the least value of Bool or an integer type, and one past the greatest.
func rangeOf(d DType) (low, end float64) {
	switch bits := 8 * d.Size(); {
	case d == Bool:
		return 0, 2
	case d >= I8:
		return -math.Ldexp(1, bits-1), math.Ldexp(1, bits-1)
	default:
		return 0, math.Ldexp(1, bits)
	}
}

// checkScalar refuses a scalar that an op on integers would have to change.
func checkScalar(name string, op abi.Op, x *Matrix, s float64) error {
	dtype := x.DType()
	low, end := rangeOf(dtype)
	fits := s >= low && s < end
	switch op {
	case abi.OpClampMin:
		fits, s = s < end, max(s, low)
	case abi.OpClampMax:
		fits, s = s >= low, min(s, end)
	case abi.OpAddScalar, abi.OpSubScalar:
		fits = fits || (s < 0 && -s < end) // adding it to an unsigned type subtracts
	case abi.OpPow:
		fits = !math.IsInf(s, 0)
	default:
	}
	var refusal error
	if op == abi.OpDivScalar && isSmall(dtype) {
		refusal = tensor.Errorf(ErrDType, name, "dividing %v would drop the fractions: Cast to a float type first, or to I32 to truncate", dtype)
	} else if !fits || s != math.Trunc(s) {
		refusal = tensor.Errorf(ErrDType, name, "%v cannot hold the scalar %v: Cast to a float type first", dtype, s)
	}
	return tensor.FirstError(name, cores([]*Matrix{x}), refusal)
}

// withScalar runs an op of a matrix and a scalar. A result that overflows a small integer type is an error.
func withScalar(name string, op abi.Op, x *Matrix, s float64) (*Matrix, error) {
	if x.DType() >= F16 {
		return apply(name, op, tensor.Reals(s), x)
	}
	if err := checkScalar(name, op, x, s); err != nil {
		return nil, err
	}
	if !isSmall(x.DType()) || op == abi.OpClampMin || op == abi.OpClampMax {
		return apply(name, op, tensor.Reals(s), x)
	}
	return compose(name, func() *Matrix {
		of := func(m *Matrix) *Matrix { return Chain(apply(name, op, tensor.Reals(s), m)) }
		return fitting(of(x), of(x.Cast(F32)), x.DType())
	}, x)
}

// withScalarInPlace is withScalar into the matrix itself.
func withScalarInPlace(name string, op abi.Op, m *Matrix, s float64) error {
	if isSmall(m.DType()) {
		values, err := withScalar(name, op, m, s)
		if err != nil {
			return err
		}
		defer values.Close()
		return mutate(name, abi.OpCopyFrom, none, m, values)
	}
	if m.DType() < F16 {
		if err := checkScalar(name, op, m, s); err != nil {
			return err
		}
	}
	return mutate(name, abi.OpInto, tensor.Reals(s).And(int(op)), m, m)
}
