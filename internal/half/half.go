// Package half converts between float32 and the bits of the two 16-bit float types.
package half

import "math"

// ToF16 rounds to the nearest IEEE 754 half-precision number, with ties to even.
func ToF16(x float32) uint16 {
	sign := uint16(math.Float32bits(x) >> 31 << 15)
	size := math.Abs(float64(x))
	switch {
	case math.IsNaN(size):
		return sign | 0x7e00
	case size >= 65520:
		return sign | 0x7c00
	case size < 0x1p-14: // subnormal
		return sign | uint16(math.RoundToEven(size*0x1p24))
	}
	// A significand that rounds up to 2048 carries into the exponent.
	bits := math.Float32bits(x)&^(1<<31) - (127-15)<<23
	return sign | uint16((bits+0xfff+bits>>13&1)>>13)
}

// FromF16 returns the value of an IEEE 754 half-precision number.
func FromF16(h uint16) float32 {
	sign, rest := uint32(h>>15)<<31, uint32(h&0x7fff)<<13
	if h&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112
}

// ToBF16 rounds to the upper 16 bits of a float32, with ties to even.
func ToBF16(x float32) uint16 {
	bits := math.Float32bits(x)
	if math.IsNaN(float64(x)) {
		return uint16(bits>>16 | 0x40)
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// FromBF16 returns the float32 whose upper 16 bits are given.
func FromBF16(b uint16) float32 { return math.Float32frombits(uint32(b) << 16) }
