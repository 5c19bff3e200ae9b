package tests

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
)

var formats = []oa.Format{
	oa.FormatBF16, oa.FormatQ8_0, oa.FormatQ4_0, oa.FormatQ4_1, oa.FormatQ5_0, oa.FormatQ5_1, oa.FormatQ2K,
	oa.FormatQ3K, oa.FormatQ4K, oa.FormatQ5K, oa.FormatQ6K, oa.FormatIQ4NL, oa.FormatIQ4XS, oa.FormatMXFP4,
}

// eachFormat runs a subtest for each format on each back end. Its unit is a depth that the format can have.
func eachFormat(t *testing.T, some []oa.Format, test func(t *testing.T, e *oa.Engine, format oa.Format, unit int)) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, format := range some {
			t.Run(format.String(), inParallel(func(t *testing.T) { test(t, e, format, max(quant.Format(format).BlockLen(), 32)) }))
		}
	})
}

// randomBlocks returns blocks of random bits, so that every code occurs, and their values, which are at most 2.
func randomBlocks(r *rand.Rand, format oa.Format, shape ...int) ([]byte, array) {
	inner := quant.Format(format)
	type block struct {
		bytes  []byte
		values []float32
	}
	var stock []block
	for len(stock) < max(61, 4001/inner.BlockLen()) {
		b := block{make([]byte, inner.BlockBytes()), make([]float32, inner.BlockLen())}
		for i := range b.bytes {
			b.bytes[i] = byte(r.Uint32())
		}
		must(0, quant.Decode(inner, b.values, b.bytes))
		if largest := max(slices.Max(b.values), -slices.Min(b.values)); largest <= 2 && largest > 0.02 {
			stock = append(stock, b)
		}
	}
	var blocks []byte
	want := array{oa.F32, shape, nil}
	for len(want.data) < count(shape) {
		b := pick(r, stock...)
		blocks = append(blocks, b.bytes...)
		for _, value := range b.values {
			want.data = append(want.data, float64(value))
		}
	}
	return blocks, want
}

func randomQuantized(r *rand.Rand, e *oa.Engine, format oa.Format, shape ...int) (*oa.Matrix, array) {
	blocks, want := randomBlocks(r, format, shape...)
	return must(oa.FromQuantized(e, format, shape, blocks)), want
}

// roundRows returns rows that rounding leaves as they are, to 8 bits or to BF16, so that products can be held to the
// tolerance of F32. Each run of 32 has a scale of its own.
func roundRows(r *rand.Rand, shape ...int) array {
	depth := shape[len(shape)-1]
	var scale float64
	var peak int
	return tabulate(oa.F32, shape, func(index []int) float64 {
		k := index[len(index)-1]
		if k%32 == 0 {
			scale, peak = math.Ldexp(1, -7-r.IntN(3)-int(math.Log2(float64(depth))/2)), k+r.IntN(32)
		}
		if k == peak {
			return pick(r, -127.0, 127) * scale
		}
		return float64(r.IntN(255)-127) * scale
	})
}
