package tensor

import (
	"encoding/binary"
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/half"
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
		return float64(half.FromF16(uint16(bits)))
	case abi.BF16:
		return float64(math.Float32frombits(uint32(bits) << 16))
	case abi.F32:
		return float64(math.Float32frombits(uint32(bits)))
	case abi.F64:
		return math.Float64frombits(bits)
	}
	return float64(bits)
}
