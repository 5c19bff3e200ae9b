package tensor

import (
	"encoding/binary"
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Word returns the bits of the little-endian element at the start of data. A signed integer's are sign-extended.
func Word(dtype abi.DType, data []byte) uint64 {
	var word [8]byte
	copy(word[:], data[:dtype.Size()])
	bits := binary.LittleEndian.Uint64(word[:])
	if dtype < abi.I8 || dtype > abi.I64 {
		return bits
	}
	unused := 64 - 8*dtype.Size()
	return uint64(int64(bits<<unused) >> unused)
}

// Decode returns the value of the little-endian element at the start of data.
func Decode(dtype abi.DType, data []byte) float64 {
	bits := Word(dtype, data)
	switch dtype {
	case abi.I8, abi.I16, abi.I32, abi.I64:
		return float64(int64(bits))
	case abi.F16:
		return float64(WidenHalf(uint16(bits)))
	case abi.BF16:
		return float64(math.Float32frombits(uint32(bits) << 16))
	case abi.F32:
		return float64(math.Float32frombits(uint32(bits)))
	case abi.F64:
		return math.Float64frombits(bits)
	}
	return float64(bits)
}

// WidenHalf returns the value of an IEEE 754 half-precision number.
func WidenHalf(h uint16) float32 {
	sign, rest := uint32(h>>15)<<31, uint32(h&0x7fff)<<13
	if h&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112
}
