package oa

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// DType is the type of a tensor's elements.
type DType uint8

// The dtypes.
const (
	Bool DType = iota
	U8
	U16
	U32
	U64
	I8
	I16
	I32
	I64
	F16
	BF16
	F32
	F64
)

// String returns the constant's name.
func (d DType) String() string { return abi.DType(d).String() }

// Size returns the bytes in one element, or 0 for an unknown dtype.
func (d DType) Size() int { return abi.DType(d).Size() }

// Element is the Go type of some dtype.
type Element interface {
	bool | uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | Float16 | BFloat16 | float32 | float64
}

// Float16 holds the bits of an IEEE 754 half-precision number.
type Float16 uint16

// BFloat16 holds the upper 16 bits of a float32.
type BFloat16 uint16

// ToFloat16 rounds to the nearest Float16, with ties to even.
func ToFloat16(x float32) Float16 {
	sign := Float16(math.Float32bits(x) >> 31 << 15)
	size := math.Abs(float64(x))
	switch {
	case math.IsNaN(size):
		return sign | 0x7e00
	case size >= 65520:
		return sign | 0x7c00
	}
	// Subnormal numbers share the smallest exponent. A significand that rounds up to 2048 carries into the exponent.
	_, exponent := math.Frexp(max(size, 0x1p-14))
	return sign | Float16((exponent+13)<<10+int(math.RoundToEven(math.Ldexp(size, 11-exponent))))
}

// Float32 returns the value, exactly.
func (h Float16) Float32() float32 { return tensor.WidenHalf(uint16(h)) }

// ToBFloat16 rounds to the nearest BFloat16, with ties to even.
func ToBFloat16(x float32) BFloat16 {
	bits := math.Float32bits(x)
	if math.IsNaN(float64(x)) {
		return BFloat16(bits>>16 | 0x40)
	}
	return BFloat16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 returns the value, exactly.
func (b BFloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }
