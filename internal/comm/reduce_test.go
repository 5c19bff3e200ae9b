package comm

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/half"
)

func TestNaNWinsAMinimumOrMaximum(t *testing.T) {
	for _, op := range []abi.Combiner{abi.Min, abi.Max} {
		for place := range 3 {
			parts := [][]byte{make([]byte, 4), make([]byte, 4), make([]byte, 4)}
			elements[float32](parts[place])[0] = float32(math.NaN())
			if Reduce(parts[0], parts, abi.F32, op); !math.IsNaN(float64(elements[float32](parts[0])[0])) {
				t.Errorf("combiner %d loses the NaN of rank %d", op, place)
			}
		}
	}
}

func TestReduceAtTheEdges(t *testing.T) {
	f16, bf16 := half.ToF16, half.ToBF16
	for name, c := range map[string]struct {
		dtype abi.DType
		op    abi.Combiner
		parts []any
		want  any
	}{
		"integers wrap":     {abi.I8, abi.Add, []any{int8(100), int8(100)}, int8(-56)},
		"unsigned order":    {abi.U64, abi.Max, []any{uint64(1), uint64(1 << 63)}, uint64(1 << 63)},
		"no F16 overflow":   {abi.F16, abi.Add, []any{f16(60000), f16(60000), f16(-60000)}, f16(60000)},
		"one BF16 rounding": {abi.BF16, abi.Add, []any{bf16(256), bf16(1), bf16(1)}, bf16(258)},
		"or":                {abi.Bool, abi.Add, []any{uint8(128), uint8(128)}, true},
		"and":               {abi.Bool, abi.Mul, []any{uint8(16), uint8(16)}, true},
		"product":           {abi.F64, abi.Mul, []any{1.5, -2.0, 4.0}, -12.0},
	} {
		// More than a block, and into the last part.
		repeated := func(value any) []byte {
			one, err := binary.Append(nil, binary.LittleEndian, value)
			if err != nil {
				t.Fatal(err)
			}
			return bytes.Repeat(one, blockElements+3)
		}
		var parts [][]byte
		for _, value := range c.parts {
			parts = append(parts, repeated(value))
		}
		got := parts[len(parts)-1]
		if Reduce(got, parts, c.dtype, c.op); !bytes.Equal(got, repeated(c.want)) {
			t.Errorf("%s: got %x, want %v", name, got[:c.dtype.Size()], c.want)
		}
	}
}
