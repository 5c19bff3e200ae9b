package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/half"
)

// DType is the type of a tensor's elements.
type DType uint8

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
func ToFloat16(x float32) Float16 { return Float16(half.ToF16(x)) }

// Float32 returns the value, exactly.
func (h Float16) Float32() float32 { return half.FromF16(uint16(h)) }

// ToBFloat16 rounds to the nearest BFloat16, with ties to even.
func ToBFloat16(x float32) BFloat16 { return BFloat16(half.ToBF16(x)) }

// Float32 returns the value, exactly.
func (b BFloat16) Float32() float32 { return half.FromBF16(uint16(b)) }
