package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// Neg returns -x.
func Neg(x *tenzr.Array) *tenzr.Array { return unary("plax.Neg", abi.OpNeg, x) }

// Abs returns |x|. Its gradient at 0 is 1.
func Abs(x *tenzr.Array) *tenzr.Array { return unary("plax.Abs", abi.OpAbsUpward, x) }

// Sign returns -1, 0 or 1. NaN and -0 come back as they are.
func Sign(x *tenzr.Array) *tenzr.Array { return unary("plax.Sign", abi.OpSign, x) }

// Exp returns e to the power x, for floats.
func Exp(x *tenzr.Array) *tenzr.Array { return unary("plax.Exp", abi.OpExp, x) }

// Log returns the natural logarithm, for floats.
func Log(x *tenzr.Array) *tenzr.Array { return unary("plax.Log", abi.OpLog, x) }

// Sqrt returns the square root, for floats.
func Sqrt(x *tenzr.Array) *tenzr.Array { return unary("plax.Sqrt", abi.OpSqrt, x) }

// Rsqrt returns 1 / Sqrt(x), for floats.
func Rsqrt(x *tenzr.Array) *tenzr.Array { return unary("plax.Rsqrt", abi.OpRsqrt, x) }

// Sin returns the sine of radians, for floats.
func Sin(x *tenzr.Array) *tenzr.Array { return unary("plax.Sin", abi.OpSin, x) }

// Cos returns the cosine of radians, for floats.
func Cos(x *tenzr.Array) *tenzr.Array { return unary("plax.Cos", abi.OpCos, x) }

// Tan returns the tangent of radians, for floats.
func Tan(x *tenzr.Array) *tenzr.Array { return unary("plax.Tan", abi.OpTan, x) }

// Tanh returns the hyperbolic tangent, for floats.
func Tanh(x *tenzr.Array) *tenzr.Array { return unary("plax.Tanh", abi.OpTanh, x) }

// Ceil rounds floats up.
func Ceil(x *tenzr.Array) *tenzr.Array { return unary("plax.Ceil", abi.OpCeil, x) }

// Floor rounds floats down.
func Floor(x *tenzr.Array) *tenzr.Array { return unary("plax.Floor", abi.OpFloor, x) }

// Round rounds floats to the nearest whole number, and halves away from zero.
func Round(x *tenzr.Array) *tenzr.Array { return unary("plax.Round", abi.OpRound, x) }

func unary(name string, op abi.Op, x *tenzr.Array) *tenzr.Array {
	c := begin(name, x)
	c.numeric(x)
	return c.apply(op, tensor.Args{}, x)
}

// ConvertElementType returns x in another dtype. A float becomes an integer by truncating and saturating, with NaN as 0.
// An integer wraps into a narrower one, and anything becomes Bool as x != 0.
func ConvertElementType(x *tenzr.Array, d tenzr.DType) *tenzr.Array {
	return begin("plax.ConvertElementType").apply(abi.OpCast, tensor.Ints(int(d)), x)
}
