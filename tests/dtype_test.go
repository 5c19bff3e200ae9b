package tests

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

func dtypesOn(e *oa.Engine) (all []oa.DType) {
	for dtype := oa.Bool; dtype < oa.F64 || (dtype == oa.F64 && isCPU(e)); dtype++ {
		all = append(all, dtype)
	}
	return all
}

func fromWords(e *oa.Engine, dtype oa.DType, words []uint64) *oa.Matrix {
	var data []byte
	for _, word := range words {
		data = append(data, binary.LittleEndian.AppendUint64(nil, word)[:dtype.Size()]...)
	}
	return oa.Chain(oa.FromBytes(e, dtype, []int{len(words)}, data))
}

// wordsOf returns each element's bits, sign-extended for signed integers.
func wordsOf(m *oa.Matrix) (words []uint64) {
	for element := range slices.Chunk(must(m.Bytes()), m.DType().Size()) {
		words = append(words, tensor.Word(abi.DType(m.DType()), element))
	}
	return words
}

func isSignedInteger(dtype oa.DType) bool { return dtype >= oa.I8 && dtype <= oa.I64 }

// wrapped returns what an integer dtype keeps of a word.
func wrapped(dtype oa.DType, word uint64) uint64 {
	if dtype == oa.Bool {
		return min(word, 1)
	}
	return tensor.Word(abi.DType(dtype), binary.LittleEndian.AppendUint64(nil, word))
}

// edgeCases returns the values at which a dtype's conversions and arithmetic go wrong first.
func edgeCases(e *oa.Engine, dtype oa.DType) *oa.Matrix {
	if isFloat(dtype) {
		return list(dtype, 0, math.Copysign(0, -1), 1, -1, 0.75, -2.5, 127.5, -129, 300, 2049, 65520, -4e4, 3e9,
			-0x1p31, 0x1p63, 1e20, -1e20, 1e-5, inf, -inf, nan).on(e)
	}
	top := uint64(1) << (8*dtype.Size() - 1)
	words := []uint64{0, 1, 2, 7, 100, 256, 257, 2049, 1<<24 + 1, 1 << 32, 1<<53 + 1, top, top - 1, math.MaxUint64,
		math.MaxUint64 - 6}
	for i := range words {
		words[i] = wrapped(dtype, words[i])
	}
	return fromWords(e, dtype, words)
}

func roundTrip[T oa.Element](t *testing.T, e *oa.Engine, name string, values ...T) {
	m := must(oa.FromSlice(e, []int{len(values)}, values))
	expectEqual(t, "the dtype", m.DType().String(), name)
	expectEqual(t, "the size", m.ByteSize(), binary.Size(values))
	if got := must(oa.Read[T](m)); !slices.Equal(got, values) {
		t.Errorf("%v came back as %v", values, got)
	}
}

func TestEveryElementTypeRoundTrips(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		roundTrip(t, e, "Bool", true, false, true)
		roundTrip[uint8](t, e, "U8", 0, math.MaxUint8, 1)
		roundTrip[uint16](t, e, "U16", 0, math.MaxUint16, 1)
		roundTrip[uint32](t, e, "U32", 0, math.MaxUint32)
		roundTrip[uint64](t, e, "U64", 0, math.MaxUint64)
		roundTrip[int8](t, e, "I8", math.MinInt8, math.MaxInt8)
		roundTrip[int16](t, e, "I16", math.MinInt16, math.MaxInt16)
		roundTrip[int32](t, e, "I32", math.MinInt32, math.MaxInt32)
		roundTrip[int64](t, e, "I64", math.MinInt64, math.MaxInt64)
		roundTrip[oa.Float16](t, e, "F16", 0x3c00, 0x0001, 0xfc00)
		roundTrip[oa.BFloat16](t, e, "BF16", 0x3f80, 0x0001, 0xff80)
		roundTrip[float32](t, e, "F32", math.MaxFloat32, math.SmallestNonzeroFloat32)
		if isCPU(e) {
			roundTrip[float64](t, e, "F64", math.MaxFloat64, 0.1)
		} else {
			expectError(t, errorOf(oa.FromSlice(e, []int{1}, []float64{1})), oa.ErrUnsupported)
			expectError(t, list(oa.F32, 1).on(e).Cast(oa.F64).Err(), oa.ErrUnsupported)
		}
	})
}

func TestMovingElementsKeepsTheirBits(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, dtype := range dtypesOn(e) {
			x := edgeCases(e, dtype).Narrow(0, 0, 15).View(3, 5)
			want := must(x.Bytes())
			turned := x.Transpose(0, 1).Permute(1, 0)
			joined := oa.Chain(oa.Concat(matrices{turned.Slice(1, 0, 2), x.Narrow(1, 2, 5)}, 1))
			gathered := joined.Gather(list(oa.I32, 0, 1, 2).on(e))
			if got := must(gathered.To(shared(t, "cpu", 1)).Bytes()); !bytes.Equal(got, want) {
				t.Errorf("%v: got %x, want %x", dtype, got, want)
			}
		}
		// Any byte but 0 is true.
		expect(t, "a Bool as F32", fromWords(e, oa.Bool, []uint64{0, 1, 2, 255}).Cast(oa.F32), list(oa.F32, 0, 1, 1, 1))
	})
}

// saturated converts a float to an integer dtype.
func saturated(dtype oa.DType, value float64) uint64 {
	bits := 8 * dtype.Size()
	switch limit := math.Ldexp(1, bits-1); {
	case dtype == oa.Bool:
		return uint64(indicator(value != 0))
	case math.IsNaN(value):
		return 0
	case isSignedInteger(dtype) && value >= limit:
		return 1<<(bits-1) - 1
	case isSignedInteger(dtype):
		return uint64(int64(max(value, -limit)))
	case value >= 2*limit:
		return 1<<bits - 1
	}
	return uint64(max(value, 0))
}

func TestCastBetweenAllDTypes(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, from := range dtypesOn(e) {
			x := edgeCases(e, from)
			values, words := must(fetch(x)), wordsOf(x)
			for _, to := range dtypesOn(e) {
				// Each pair is a shader to compile, so Vulkan takes those with F32 and a quarter of the rest.
				if !isCPU(e) && from != oa.F32 && to != oa.F32 && (from+to)%4 != 0 {
					continue
				}
				what, y := fmt.Sprint(from, " to ", to), x.Cast(to)
				if isFloat(to) {
					expectWithin(t, what, y, values.as(to), 0)
					continue
				}
				for i, got := range wordsOf(y) {
					want := wrapped(to, words[i])
					if isFloat(from) {
						want = saturated(to, values.data[i])
					}
					expectEqual(t, fmt.Sprint(what, " of ", values.data[i]), got, want)
				}
			}
		}
	})
}

func TestArithmeticInAllDTypes(t *testing.T) {
	t.Parallel()
	type m = *oa.Matrix
	quotient := func(z, a, b *big.Int) *big.Int {
		if b.Sign() == 0 {
			return big.NewInt(-1)
		}
		return z.Quo(a, b)
	}
	ops := []struct {
		name    string
		call    func(a, b m) m
		real    func(a, b float64) float64
		integer func(z, a, b *big.Int) *big.Int
	}{
		{"+", m.Add, add, (*big.Int).Add}, {"-", m.Sub, sub, (*big.Int).Sub},
		{"*", m.Mul, mul, (*big.Int).Mul}, {"/", m.Div, div, quotient},
	}
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, dtype := range dtypesOn(e) {
			x := edgeCases(e, dtype)
			values, words := must(fetch(x)), wordsOf(x)
			integer := func(i int) *big.Int {
				if isSignedInteger(dtype) {
					return big.NewInt(int64(words[i]))
				}
				return new(big.Int).SetUint64(words[i])
			}
			for _, op := range ops {
				what, y := fmt.Sprint(dtype, " ", op.name), op.call(x.Unsqueeze(1), x)
				if isFloat(dtype) {
					expectWithin(t, what, y, zip(values.reshaped(len(words), 1), values, op.real).as(dtype), 0)
					continue
				}
				for i, got := range wordsOf(y) {
					a, b := integer(i/len(words)), integer(i%len(words))
					exact := op.integer(new(big.Int), a, b)
					want := wrapped(dtype, exact.And(exact, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
					expectEqual(t, fmt.Sprint(what, " of ", a, " and ", b), got, want)
				}
			}
		}
	})
}

func TestIntegerOpsWithScalarsAndFolds(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, e *oa.Engine) {
		u, i := list(oa.U8, 3, 200).on(e), list(oa.I32, -7, math.MaxInt32).on(e)
		expect(t, "adding a negative", u.AddScalar(-3), list(oa.U8, 0, 197))
		expect(t, "a bound past the range", u.ClampMax(300), list(oa.U8, 3, 200))
		expect(t, "Equal to a number past the range", u.Equal(259), list(oa.F32, 0, 0))
		expect(t, "Equal to a fraction", i.Equal(-7.5), list(oa.F32, 0, 0))
		expect(t, "a quotient", i.DivScalar(2), list(oa.I32, -3, math.MaxInt32/2))
		expect(t, "a square", i.Pow(2), list(oa.I32, 49, 1))
		expect(t, "the largest", i.Neg().Max(0), list(oa.I32, 7))
		expect(t, "a value past the range", oa.Chain(oa.FullOf(e, oa.I8, []int{1}, -1e9)), list(oa.I8, -128))
	})
}

// The host's conversions are the oracle of the others, so they are checked against the definition.
func TestHalfPrecisionOnTheHost(t *testing.T) {
	for bits := range oa.Float16(0x7c00) {
		value := math.Ldexp(float64(bits&0x3ff)+1024*indicator(bits >= 0x400), max(int(bits>>10), 1)-25)
		midway := float32(value + math.Ldexp(0.5, max(int(bits>>10), 1)-25))
		if float64(bits.Float32()) != value || oa.ToFloat16(float32(-value)) != bits|0x8000 ||
			oa.ToFloat16(midway) != bits+bits&1 || oa.ToFloat16(math.Nextafter32(midway, 0)) != bits {
			t.Fatalf("F16 %#x, which is %v", bits, value)
		}
	}
	expectEqual(t, "a tie below even", oa.ToBFloat16(257).Float32(), 256)
	expectEqual(t, "a tie above even", oa.ToBFloat16(259).Float32(), 260)
	expectEqual(t, "a NaN", math.IsNaN(float64(oa.ToBFloat16(math.Float32frombits(0x7f800001)).Float32())), true)
}
