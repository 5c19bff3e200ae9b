package graph

import (
	"math"
	"strconv"

	"github.com/scoria-ml/scoria/oa"
)

// Elem is the type of a tensor's elements, as the file numbers it.
type Elem int

// The types.
const (
	Undefined Elem = iota
	Float
	Uint8
	Int8
	Uint16
	Int16
	Int32
	Int64
	String
	Bool
	Float16
	Double
	Uint32
	Uint64
	Complex64
	Complex128
	BFloat16
	Float8E4M3FN
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Uint4
	Int4
	Float4E2M1
	Float8E8M0
	Uint2
	Int2
	Float6E2M3
	Float6E3M2
)

type elemTraits struct {
	name  string
	dtype oa.DType
	bits  int // zero if no dtype holds it
}

var elems = [...]elemTraits{
	Undefined: {name: "undefined"}, String: {name: "string"}, Complex64: {name: "complex64"}, Complex128: {name: "complex128"},
	Float: {"float", oa.F32, 32}, Double: {"double", oa.F64, 64}, Float16: {"float16", oa.F16, 16}, BFloat16: {"bfloat16", oa.BF16, 16},
	Uint8: {"uint8", oa.U8, 8}, Uint16: {"uint16", oa.U16, 16}, Uint32: {"uint32", oa.U32, 32}, Uint64: {"uint64", oa.U64, 64},
	Int8: {"int8", oa.I8, 8}, Int16: {"int16", oa.I16, 16}, Int32: {"int32", oa.I32, 32}, Int64: {"int64", oa.I64, 64},
	Bool: {"bool", oa.Bool, 8}, Uint4: {"uint4", oa.U8, 4}, Int4: {"int4", oa.I8, 4}, Uint2: {"uint2", oa.U8, 2}, Int2: {"int2", oa.I8, 2},
	Float8E4M3FN: {"float8e4m3fn", oa.F32, 8}, Float8E4M3FNUZ: {"float8e4m3fnuz", oa.F32, 8},
	Float8E5M2: {"float8e5m2", oa.F32, 8}, Float8E5M2FNUZ: {"float8e5m2fnuz", oa.F32, 8}, Float8E8M0: {"float8e8m0", oa.F32, 8},
	Float4E2M1: {"float4e2m1", oa.F32, 4}, Float6E2M3: {"float6e2m3", oa.F32, 6}, Float6E3M2: {"float6e3m2", oa.F32, 6},
}

var elemsByDType = [...]Elem{
	oa.Bool: Bool, oa.U8: Uint8, oa.U16: Uint16, oa.U32: Uint32, oa.U64: Uint64, oa.I8: Int8, oa.I16: Int16, oa.I32: Int32,
	oa.I64: Int64, oa.F16: Float16, oa.BF16: BFloat16, oa.F32: Float, oa.F64: Double,
}

// ElemOf returns the type that is that dtype.
func ElemOf(dtype oa.DType) Elem { return elemsByDType[dtype] }

func (e Elem) traits() elemTraits {
	if e < 0 || int(e) >= len(elems) {
		return elemTraits{name: "number " + strconv.Itoa(int(e))}
	}
	return elems[e]
}

// String returns the name in ONNX's specification.
func (e Elem) String() string { return e.traits().name }

// DType returns the dtype that holds every value of the type.
func (e Elem) DType() oa.DType { return e.traits().dtype }

// Bits returns the size of an element in a file, or 0 for a type that no dtype holds.
func (e Elem) Bits() int { return e.traits().bits }

// Narrow reports whether the type is held in a wider dtype.
func (e Elem) Narrow() bool { return e >= Float8E4M3FN && e.Bits() != 0 }

// Supported reports whether a value can have the type.
func (e Elem) Supported() bool { return e == String || e.Bits() != 0 }

// decode returns the value of a narrow float.
func (e Elem) decode(code int) float32 {
	nan := float32(math.NaN())
	switch {
	case e == Float8E8M0 && code == 0xff, e == Float8E4M3FN && code&0x7f == 0x7f, e == Float8E5M2 && code&0x7f > 0x7c,
		(e == Float8E4M3FNUZ || e == Float8E5M2FNUZ) && code == 0x80:
		return nan
	case e == Float8E8M0:
		return float32(math.Ldexp(1, code-127))
	case e == Float8E5M2 && code&0x7f == 0x7c:
		return float32(math.Inf(0x7f - code))
	}
	form := smallFloats[e]
	sign := 1 << (e.Bits() - 1)
	exponent, fraction := code&^sign>>form.fraction, code&(1<<form.fraction-1)
	if exponent > 0 {
		fraction += 1 << form.fraction
	}
	value := float32(math.Ldexp(float64(fraction), max(exponent, 1)-form.bias-form.fraction))
	if code&sign != 0 {
		return -value
	}
	return value
}

var smallFloats = map[Elem]struct{ fraction, bias int }{
	Float8E4M3FN: {3, 7}, Float8E4M3FNUZ: {3, 8}, Float8E5M2: {2, 15}, Float8E5M2FNUZ: {2, 16},
	Float4E2M1: {1, 1}, Float6E2M3: {3, 1}, Float6E3M2: {2, 3},
}
