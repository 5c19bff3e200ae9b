package shaders

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
)

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

// asOnAGPU opens an engine that takes vector loads.
func asOnAGPU(t *testing.T, tuning string) *oa.Engine {
	t.Setenv("SCORIA_VULKAN_TUNING", "vectors=1,"+tuning)
	return enginetest.Open(t, "vulkan")
}

func eachFormat(t *testing.T, test func(t *testing.T, format quant.Format)) {
	for _, format := range quant.Formats() {
		if format != quant.F32 && format != quant.F16 {
			t.Run(format.String(), func(t *testing.T) { test(t, format) })
		}
	}
}

// randomBlocks draws bytes, so that every bit of a block matters. It keeps the blocks whose largest size suits.
func randomBlocks(e *oa.Engine, format quant.Format, suits func(largest float64) bool, shape ...int) (*oa.Matrix, []float32) {
	count := 1
	for _, extent := range shape {
		count *= extent
	}
	random := rand.NewChaCha8([32]byte{byte(format)})
	blocks, values := make([]byte, format.Bytes(count)), make([]float32, count)
	for at := 0; at < count; {
		block, decoded := blocks[format.Bytes(at):][:format.BlockBytes()], values[at:][:format.BlockLen()]
		must(random.Read(block))
		must(0, quant.Decode(format, decoded, block))
		if suits(float64(max(slices.Max(decoded), -slices.Min(decoded)))) {
			at += len(decoded)
		}
	}
	return must(oa.FromQuantized(e, oa.Format(format), shape, blocks)), values
}

func TestRowsDecodeExactly(t *testing.T) {
	e := asOnAGPU(t, "")
	eachFormat(t, func(t *testing.T, format quant.Format) {
		const rows, width = 67, 768
		// A device may flush what is subnormal in F32. Subnormal halves, infinities and NaN all stay in.
		table, values := randomBlocks(e, format, func(largest float64) bool { return !(largest < 1e-30) }, rows, width)
		picks := []int32{-1, rows - 1}
		for row := range int32(rows - 1) {
			picks = append(picks, rows-2-row)
		}
		got := must(table.Narrow(0, 1, rows).Gather(must(oa.FromSlice(e, []int{len(picks)}, picks))).ReadF32())
		for i, value := range got {
			want := float32(math.NaN())
			if row := i / width; row >= 2 {
				want = values[int(picks[row]+1)*width+i%width]
			}
			if value != want && !(math.IsNaN(float64(value)) && math.IsNaN(float64(want))) {
				t.Fatalf("element %d of pick %d is %v, not %v", i%width, i/width, value, want)
			}
		}
	})
}

// A product multiplies [rows, depth] by a quantised [columns, depth], or by one for each group of rows.
type product struct {
	rows, columns, depth int
	transposed           bool // the blocks run along the columns
	offsets              []uint32
}

func (p product) check(t *testing.T, e *oa.Engine, format quant.Format) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	a := make([]float32, p.rows*p.depth)
	for i := range a {
		a[i] = float32(random.NormFloat64())
	}
	x := must(oa.FromF32On(e, []int{p.rows, p.depth}, a))
	shape, columnStride, depthStride := []int{max(len(p.offsets)-1, 1), p.columns, p.depth}, p.depth, 1
	if p.transposed {
		shape[1], shape[2], columnStride, depthStride = p.depth, p.columns, 1, p.columns
	}
	w, b := randomBlocks(e, format, func(largest float64) bool { return largest > 1 && largest < 100 }, shape...)
	if p.transposed {
		w = w.Permute(0, 2, 1)
	}

	before, offsets := e.Stats(), p.offsets
	var y *oa.Matrix
	if offsets == nil {
		y, offsets = x.MatMulNT(w.Squeeze(0)), []uint32{0, uint32(p.rows)}
	} else {
		y = x.GroupedMatMulNT(w, must(oa.FromSlice(e, []int{len(offsets)}, offsets)))
	}
	got := must(y.ReadF32())
	if after := e.Stats(); after.PeakBytes > before.PeakBytes && after.PeakBytes-before.LiveBytes >= int64(4*len(b)) {
		t.Errorf("%+v: the weight was widened: %+v, then %+v", p, before, after)
	}
	for i, value := range got {
		row, column := i/p.columns, i%p.columns
		var want, size float64
		if group := slices.IndexFunc(offsets, func(end uint32) bool { return int(end) > row }) - 1; group >= 0 {
			for k, factor := range a[row*p.depth:][:p.depth] {
				term := float64(factor) * float64(b[group*p.columns*p.depth+column*columnStride+k*depthStride])
				want, size = want+term, size+math.Abs(term)
			}
		}
		if !(math.Abs(float64(value)-want) <= 1e-6*size) {
			t.Fatalf("%+v: [%d %d] is %v, not %v", p, row, column, value, want)
		}
	}
}

func TestAVectorTimesEachFormat(t *testing.T) {
	e := asOnAGPU(t, "vectors=0") // unrolled, the decoders are the same, and slow to compile
	eachFormat(t, func(t *testing.T, format quant.Format) {
		product{rows: 1, columns: 37, depth: 1280}.check(t, e, format)
	})
}

func TestVariantsOfQuantizedProducts(t *testing.T) {
	for name, c := range map[string]struct {
		tuning string
		format quant.Format
		product
	}{
		"one block":        {"vectors=0", quant.MXFP4, product{rows: 1, columns: 3, depth: 32}},
		"few rows":         {"", quant.Q4_0, product{rows: 3, columns: 66, depth: 96}},
		"few columns":      {"vectors=0", quant.Q6K, product{rows: 21, columns: 7, depth: 256}},
		"many rounds":      {"", quant.Q4K, product{rows: 1, columns: 9, depth: 16384 + 256}},
		"a long depth":     {"vectors=0", quant.Q4K, product{rows: 1, columns: 9, depth: 32768 + 256}},
		"thin groups":      {"vectors=0", quant.MXFP4, product{rows: 8, columns: 33, depth: 96, offsets: []uint32{1, 3, 3, 7}}},
		"tiles":            {"", quant.Q5K, product{rows: 70, columns: 130, depth: 256}},
		"tiles in parts":   {"vectors=0,split=64,units=64", quant.Q5_0, product{rows: 33, columns: 70, depth: 224}},
		"transposed":       {"vectors=0", quant.Q3K, product{rows: 1, columns: 256, depth: 37, transposed: true}},
		"transposed tiles": {"vectors=0", quant.Q8_0, product{rows: 40, columns: 96, depth: 132, transposed: true, offsets: []uint32{0, 35, 40}}},
	} {
		t.Run(name, func(t *testing.T) { c.check(t, asOnAGPU(t, c.tuning), c.format) })
	}
}
