package comm

import (
	"unsafe"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/half"
)

// Reduce combines parts of dst's length element by element, in their order. dst may be one of them.
//
// Integers wrap, NaN wins a minimum or maximum, and F16 and BF16 are combined in F32 and rounded once. For Bool, add and
// max are or, and mul and min are and.
func Reduce(dst []byte, parts [][]byte, dtype abi.DType, op abi.Combiner) {
	reducers[dtype](dst, parts, op)
}

var reducers = [...]func(dst []byte, parts [][]byte, op abi.Combiner){
	abi.Bool: reduceBools,
	abi.U8:   reduceAs[uint8], abi.U16: reduceAs[uint16], abi.U32: reduceAs[uint32], abi.U64: reduceAs[uint64],
	abi.I8: reduceAs[int8], abi.I16: reduceAs[int16], abi.I32: reduceAs[int32], abi.I64: reduceAs[int64],
	abi.F16: reduceWidened(half.FromF16, half.ToF16), abi.BF16: reduceWidened(half.FromBF16, half.ToBF16),
	abi.F32: reduceAs[float32], abi.F64: reduceAs[float64],
}

type number interface {
	uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | float32 | float64
}

// Totals are kept in a block of this many elements, which stays in the first-level cache and lets dst be a part.
const blockElements = 1024

func elements[T number](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}

func reduceAs[T number](dst []byte, parts [][]byte, op abi.Combiner) {
	var block [blockElements]T
	results := elements[T](dst)
	for start := 0; start < len(results); start += blockElements {
		totals := block[:copy(block[:], elements[T](parts[0])[start:])]
		for _, part := range parts[1:] {
			combine(totals, elements[T](part)[start:], op)
		}
		copy(results[start:], totals)
	}
}

func reduceWidened(widen func(uint16) float32, round func(float32) uint16) func([]byte, [][]byte, abi.Combiner) {
	return func(dst []byte, parts [][]byte, op abi.Combiner) {
		var totals, values [blockElements]float32
		results := elements[uint16](dst)
		for start := 0; start < len(results); start += blockElements {
			count := min(blockElements, len(results)-start)
			for rank, part := range parts {
				for i, bits := range elements[uint16](part)[start:][:count] {
					values[i] = widen(bits)
				}
				if rank == 0 {
					totals = values
				} else {
					combine(totals[:count], values[:], op)
				}
			}
			for i, total := range totals[:count] {
				results[start+i] = round(total)
			}
		}
	}
}

func reduceBools(dst []byte, parts [][]byte, op abi.Combiner) {
	if op == abi.Add || op == abi.Max {
		reduceAs[uint8](dst, parts, abi.Max)
	} else {
		reduceAs[uint8](dst, parts, abi.Min)
	}
	// Any byte but zero is true.
	for i, b := range dst {
		dst[i] = min(b, 1)
	}
}

func combine[T number](totals, values []T, op abi.Combiner) {
	values = values[:len(totals)]
	switch op {
	case abi.Add:
		for i, v := range values {
			totals[i] += v
		}
	case abi.Mul:
		for i, v := range values {
			totals[i] *= v
		}
	case abi.Max:
		for i, v := range values {
			totals[i] = max(totals[i], v)
		}
	default:
		for i, v := range values {
			totals[i] = min(totals[i], v)
		}
	}
}
