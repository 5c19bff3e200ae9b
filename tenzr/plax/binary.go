package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// Add returns a + b.
func Add(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Add", abi.OpAdd, a, b) }

// Sub returns a - b.
func Sub(a, b *tenzr.Array) *tenzr.Array { return numericBinary("plax.Sub", abi.OpSub, a, b) }

// Mul returns a * b.
func Mul(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Mul", abi.OpMul, a, b) }

// Div returns a / b. Integers round toward zero, and an integer divided by zero has all bits set.
func Div(a, b *tenzr.Array) *tenzr.Array { return numericBinary("plax.Div", abi.OpDiv, a, b) }

// Remainder returns the remainder of a / b, with the sign of a. For integers, that of a / 0 is a.
func Remainder(a, b *tenzr.Array) *tenzr.Array {
	return numericBinary("plax.Remainder", abi.OpRemainder, a, b)
}

// Pow returns a to the power b. An integer other than 1 and -1 to a negative power is 0.
func Pow(a, b *tenzr.Array) *tenzr.Array { return numericBinary("plax.Pow", abi.OpPower, a, b) }

// Atan2 returns the angle of the point (b, a), for floats.
func Atan2(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Atan2", abi.OpAtan2, a, b) }

// Maximum returns the larger of a and b, or NaN if either is. At a tie each gets half the gradient.
func Maximum(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Maximum", abi.OpMaximum, a, b) }

// Minimum returns the smaller of a and b, or NaN if either is. At a tie each gets half the gradient.
func Minimum(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Minimum", abi.OpMinimum, a, b) }

// Eq returns a == b, as Bool.
func Eq(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Eq", abi.OpEq, a, b) }

// Ne returns a != b, as Bool. It is the only comparison that is true of a NaN.
func Ne(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Ne", abi.OpNe, a, b) }

// Lt returns a < b, as Bool.
func Lt(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Lt", abi.OpLt, a, b) }

// Le returns a <= b, as Bool.
func Le(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Le", abi.OpLe, a, b) }

// Gt returns a > b, as Bool.
func Gt(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Gt", abi.OpGt, a, b) }

// Ge returns a >= b, as Bool.
func Ge(a, b *tenzr.Array) *tenzr.Array { return binary("plax.Ge", abi.OpGe, a, b) }

func binary(name string, op abi.Op, a, b *tenzr.Array) *tenzr.Array {
	c := begin(name, a, b)
	c.alike(sides, a, b)
	return c.apply(op, tensor.Args{}, a, b)
}

func numericBinary(name string, op abi.Op, a, b *tenzr.Array) *tenzr.Array {
	c := begin(name, a, b)
	c.alike(sides, a, b)
	c.numeric(a)
	return c.apply(op, tensor.Args{}, a, b)
}

// Select returns onTrue where the Bool predicate holds, and onFalse elsewhere. The predicate may be a scalar.
func Select(pred, onTrue, onFalse *tenzr.Array) *tenzr.Array {
	c := begin("plax.Select", pred, onTrue, onFalse)
	c.alike(roles{"onTrue", "onFalse"}, onTrue, onFalse)
	if pred.Rank() > 0 {
		c.sameShape(roles{"predicate", "branches"}, pred, onTrue)
	}
	return c.apply(abi.OpSelect, tensor.Args{}, pred, onTrue, onFalse)
}

// Clamp returns Minimum(Maximum(x, lo), hi). Each bound may be a scalar. Where x equals a bound, neither gets a gradient.
func Clamp(lo, x, hi *tenzr.Array) *tenzr.Array {
	c := begin("plax.Clamp", lo, x, hi)
	for _, bound := range []*tenzr.Array{lo, hi} {
		c.sameDType(roles{"bound", "operand"}, bound, x)
		if bound.Rank() > 0 {
			c.sameShape(roles{"bound", "operand"}, bound, x)
		}
	}
	return c.apply(abi.OpClamp, tensor.Args{}, lo, x, hi)
}
