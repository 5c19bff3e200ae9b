package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Abs returns |x|.
func Abs(x *Matrix) (*Matrix, error) { return apply("oa.Abs", abi.OpAbs, none, x) }

// Neg returns -x.
func Neg(x *Matrix) (*Matrix, error) { return apply("oa.Neg", abi.OpNeg, none, x) }

// Reciprocal returns 1/x.
func Reciprocal(x *Matrix) (*Matrix, error) { return apply("oa.Reciprocal", abi.OpReciprocal, none, x) }

// Sqrt returns the square root of x.
func Sqrt(x *Matrix) (*Matrix, error) { return apply("oa.Sqrt", abi.OpSqrt, none, x) }

// Rsqrt returns 1/sqrt(x).
func Rsqrt(x *Matrix) (*Matrix, error) { return apply("oa.Rsqrt", abi.OpRsqrt, none, x) }

// Sign returns -1, 0 or 1, and NaN for NaN. Like that of [Floor] and [Ceil], its gradient is zero.
func Sign(x *Matrix) (*Matrix, error) { return apply("oa.Sign", abi.OpSign, none, x) }

// Floor rounds floats down.
func Floor(x *Matrix) (*Matrix, error) { return apply("oa.Floor", abi.OpFloor, none, x) }

// Ceil rounds floats up.
func Ceil(x *Matrix) (*Matrix, error) { return apply("oa.Ceil", abi.OpCeil, none, x) }

// Exp returns e to the power x.
func Exp(x *Matrix) (*Matrix, error) { return apply("oa.Exp", abi.OpExp, none, x) }

// Log returns the natural logarithm of x.
func Log(x *Matrix) (*Matrix, error) { return apply("oa.Log", abi.OpLog, none, x) }

// Sin returns the sine of x.
func Sin(x *Matrix) (*Matrix, error) { return apply("oa.Sin", abi.OpSin, none, x) }

// Cos returns the cosine of x.
func Cos(x *Matrix) (*Matrix, error) { return apply("oa.Cos", abi.OpCos, none, x) }

// Erf returns the error function of x.
func Erf(x *Matrix) (*Matrix, error) { return apply("oa.Erf", abi.OpErf, none, x) }

// Copy returns x in new, row-major storage.
func Copy(x *Matrix) (*Matrix, error) { return apply("oa.Copy", abi.OpCopy, none, x) }

// Add returns a+b. As in the other binary ops, the shapes broadcast, the dtypes must match, and integers wrap.
func Add(a, b *Matrix) (*Matrix, error) { return apply("oa.Add", abi.OpAdd, none, a, b) }

// Sub returns a-b.
func Sub(a, b *Matrix) (*Matrix, error) { return apply("oa.Sub", abi.OpSub, none, a, b) }

// Mul returns a*b, element by element.
func Mul(a, b *Matrix) (*Matrix, error) { return apply("oa.Mul", abi.OpMul, none, a, b) }

// Div returns a/b. Integers truncate, and an integer divided by 0 has all bits set.
func Div(a, b *Matrix) (*Matrix, error) { return apply("oa.Div", abi.OpDiv, none, a, b) }

// AddScalar returns x+s. As in the other scalar ops, s is first rounded to the float type in which x is computed. With
// integers, s must be a whole number of their range, and a result that overflows Bool, 8 or 16 bits is an error.
func AddScalar(x *Matrix, s float64) (*Matrix, error) {
	return withScalar("oa.AddScalar", abi.OpAddScalar, x, s)
}

// SubScalar returns x-s.
func SubScalar(x *Matrix, s float64) (*Matrix, error) {
	return withScalar("oa.SubScalar", abi.OpSubScalar, x, s)
}

// Scale returns x*s.
func Scale(x *Matrix, s float64) (*Matrix, error) {
	return withScalar("oa.Scale", abi.OpScale, x, s)
}

// DivScalar returns x/s. Integers of 32 and 64 bits truncate, and smaller ones are refused.
func DivScalar(x *Matrix, s float64) (*Matrix, error) {
	return withScalar("oa.DivScalar", abi.OpDivScalar, x, s)
}

// Pow returns x to the power s.
func Pow(x *Matrix, s float64) (*Matrix, error) {
	return withScalar("oa.Pow", abi.OpPow, x, s)
}

// ClampMin raises the elements below s to s. NaN stays NaN.
func ClampMin(x *Matrix, s float64) (*Matrix, error) {
	return withScalar("oa.ClampMin", abi.OpClampMin, x, s)
}

// ClampMax lowers the elements above s to s. NaN stays NaN.
func ClampMax(x *Matrix, s float64) (*Matrix, error) {
	return withScalar("oa.ClampMax", abi.OpClampMax, x, s)
}

// Equal returns 1 where x equals s and 0 elsewhere, in x's dtype if that is a float type and else in F32.
// It has no gradient.
func Equal(x *Matrix, s float64) (*Matrix, error) {
	return apply("oa.Equal", abi.OpEqual, tensor.Reals(s), x)
}

// MulScalar is the chaining form of [Scale].
func (m *Matrix) MulScalar(s float64) *Matrix { return Chain(Scale(m, s)) }

// Clone returns the matrix in new, row-major storage.
func (m *Matrix) Clone() *Matrix { return Chain(apply("oa.Matrix.Clone", abi.OpCopy, none, m)) }

// Contiguous returns the matrix in new, row-major storage, even if it is row-major already.
func (m *Matrix) Contiguous() *Matrix {
	return Chain(apply("oa.Matrix.Contiguous", abi.OpCopy, none, m))
}

// Cast converts to a dtype, in new storage. A float becomes an integer by truncating and saturating, and NaN gives 0.
func (m *Matrix) Cast(d DType) *Matrix {
	return Chain(apply("oa.Matrix.Cast", abi.OpCast, tensor.Ints(int(d)), m))
}
