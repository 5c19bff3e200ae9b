package oa

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Eq returns a == b as Bool. As in the other comparisons, the shapes broadcast and the dtypes must match.
// [FullLike] makes a number into an operand.
func Eq(a, b *Matrix) (*Matrix, error) { return apply("oa.Eq", abi.OpEq, none, a, b) }

// Ne returns a != b as Bool, which is true where either is NaN.
func Ne(a, b *Matrix) (*Matrix, error) { return apply("oa.Ne", abi.OpNe, none, a, b) }

// Lt returns a < b as Bool.
func Lt(a, b *Matrix) (*Matrix, error) { return apply("oa.Lt", abi.OpLt, none, a, b) }

// Le returns a <= b as Bool.
func Le(a, b *Matrix) (*Matrix, error) { return apply("oa.Le", abi.OpLe, none, a, b) }

// Gt returns a > b as Bool.
func Gt(a, b *Matrix) (*Matrix, error) { return apply("oa.Gt", abi.OpGt, none, a, b) }

// Ge returns a >= b as Bool.
func Ge(a, b *Matrix) (*Matrix, error) { return apply("oa.Ge", abi.OpGe, none, a, b) }

// Maximum returns the larger of each pair, or NaN if either is. A tie shares the gradient evenly.
func Maximum(a, b *Matrix) (*Matrix, error) { return apply("oa.Maximum", abi.OpMaximum, none, a, b) }

// Minimum is [Maximum] for the smaller of each pair.
func Minimum(a, b *Matrix) (*Matrix, error) { return apply("oa.Minimum", abi.OpMinimum, none, a, b) }

// Where returns a where the Bool condition is true, and b elsewhere. All three broadcast.
func Where(condition, a, b *Matrix) (*Matrix, error) {
	return apply("oa.Where", abi.OpSelect, none, condition, a, b)
}

// MaskedFill returns x with the value wherever the Bool mask is true. The two broadcast. An integer x must be able to
// hold the value, where an infinity stands for its extreme.
func MaskedFill(x, mask *Matrix, value float64) (*Matrix, error) {
	const name = "oa.MaskedFill"
	if x.DType() < F16 && !math.IsInf(value, 0) {
		if err := checkScalar(name, abi.OpFull, x, value); err != nil {
			return nil, err
		}
	}
	return compose(name, func() *Matrix { return mask.Where(x.scalar(value), x) }, x, mask)
}
