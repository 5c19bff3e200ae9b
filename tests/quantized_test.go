package tests

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// One of each way that the kernels treat a format.
var someFormats = []oa.Format{oa.FormatBF16, oa.FormatQ8_0, oa.FormatQ4K, oa.FormatQ6K}

func TestQuantizedValues(t *testing.T) {
	eachFormat(t, formats, func(t *testing.T, e *oa.Engine, format oa.Format, unit int) {
		blocks, want := randomBlocks(seeded(1), format, 19, 3*unit)
		w := must(oa.FromQuantized(e, format, want.shape, blocks))
		expectWithin(t, "the values", w, want, 1e-7)
		expectEqual(t, "the format", w.Format(), format)
		expectEqual(t, "the size", w.ByteSize(), len(blocks))
		expectEqual(t, "the same blocks", bytes.Equal(must(w.QuantizedBytes()), blocks), true)
		expectEqual(t, "a clone's format", w.Clone().Format(), oa.Unquantized)

		ids := list(oa.I64, 18, 0, 7, 7)
		rows := tabulate(oa.F32, []int{4, 3 * unit}, func(i []int) float64 { return want.at(int(ids.data[i[0]]), i[1]) })
		expectWithin(t, "Gather", w.Gather(ids.on(e)), rows, 1e-7)
		expectWithin(t, "a view across blocks", w.Narrow(0, 2, 9).Narrow(1, 5, 70), narrow(narrow(want, 0, 2, 9), 1, 5, 70), 1e-7)
	})
}

func TestQuantizedProducts(t *testing.T) {
	eachFormat(t, formats, func(t *testing.T, e *oa.Engine, format oa.Format, unit int) {
		r := seeded(2)
		shapes := [][3]int{{1, 70, 3}, {23, 45, 2}, {2, 16, 1}, {3, 1, 1}, {5, 300, 2}, {7, 33, 5}, {12, 1600, 1}, {130, 530, 1}, {610, 40, 1}, {1, 2100, 2}}
		for _, s := range shapes[:rounds(e, len(shapes), 2)] {
			w, weights := randomQuantized(r, e, format, s[1], s[2]*unit)
			x := roundRows(r, s[0], s[2]*unit)
			expect(t, fmt.Sprint(s), x.on(e).MatMulNT(w), productNT(x, weights))
		}
	})
}

func TestQuantizedGradients(t *testing.T) {
	eachFormat(t, formats, func(t *testing.T, e *oa.Engine, format oa.Format, unit int) {
		r := seeded(3)
		for _, s := range [][3]int{{20, 37, 3}, {1, 700, 5}}[:rounds(e, 2, 1)] {
			w, weights := randomQuantized(r, e, format, s[1], s[2]*unit)
			upstream := noise(r, oa.F32, 1/math.Sqrt(float64(s[1])), s[0], s[1])
			x := roundRows(r, s[0], s[2]*unit).leafOn(e)
			check(t, x.Linear(w, nil).Mul(upstream.on(e)).Sum(oa.AllAxes).Backward())
			expect(t, "the input's gradient", x.GradMatrix(), productNT(upstream, weights.permuted(1, 0)))
		}
	})
}

func TestQuantizedProductsOfViewsWithEpilogues(t *testing.T) {
	eachFormat(t, someFormats, func(t *testing.T, e *oa.Engine, format oa.Format, unit int) {
		r := seeded(4)
		w, weights := randomQuantized(r, e, format, 80, 2*unit)
		for _, rows := range []int{1, 17} {
			x, scales := roundRows(r, rows, 2*unit), noise(r, oa.F32, 1, 80)
			product := productNT(x, weights)
			epilogue := oa.MatmulEpilogue{Alpha: 2, Beta: 1, ColScale: scales.on(e), DiagOutput: must(oa.Zeros(e, []int{rows}))}
			want := zip(product, scales, func(p, scale float64) float64 { return (2*p + 1) * scale })
			expect(t, "an epilogue", x.on(e).MatMulNTEpilogue(w, epilogue), want)
			expect(t, "its diagonal", epilogue.DiagOutput, tabulate(oa.F32, []int{rows}, func(i []int) float64 { return want.at(i[0], i[0]) }))

			gated := capture(func(in matrices) *oa.Matrix { return in[0].Linear(w, nil).SwiGLU() })
			want = zip(narrow(product, 1, 0, 40), narrow(product, 1, 40, 80), func(gate, up float64) float64 { return silu(gate) * up })
			expect(t, "a gate in a plan", run(gated, x.on(e)), want)
			check(t, gated.Close())

			expect(t, "a transposed input", x.permuted(1, 0).on(e).Permute(1, 0).MatMulNT(w), product)
			expect(t, "some rows", x.on(e).MatMulNT(w.Narrow(0, 3, 50)), narrow(product, 1, 3, 50))
			for _, depth := range [][2]int{{unit, 2 * unit}, {3, 40}} {
				cut := func(a array) array { return narrow(a, 1, depth[0], depth[1]) }
				expect(t, fmt.Sprint("depths ", depth), cut(x).on(e).MatMulNT(w.Narrow(1, depth[0], depth[1])), productNT(cut(x), cut(weights)))
			}
			expect(t, "on the left", w.MatMulNT(x.on(e)), product.permuted(1, 0))
			batched := x.on(e).MatMul(w.View(2, 40, 2*unit).Permute(0, 2, 1))
			expect(t, "a batch", batched, product.reshaped(rows, 2, 40).permuted(1, 0, 2))
		}
	})
}

func TestQuantizedExperts(t *testing.T) {
	eachFormat(t, someFormats, func(t *testing.T, e *oa.Engine, format oa.Format, unit int) {
		r := seeded(5)
		w, weights := randomQuantized(r, e, format, 4, 42, unit)
		x, offsets := roundRows(r, 40, unit), list(oa.I32, 3, 4, 4, 6, 37)
		leaf, upstream := x.leafOn(e), noise(r, oa.F32, 0.15, 40, 42)
		y := leaf.GroupedMatMulNT(w, offsets.on(e))
		expect(t, "the product", y, groupedProductNT(x, weights, offsets))
		check(t, y.Mul(upstream.on(e)).Sum(oa.AllAxes).Backward())
		expect(t, "the gradient", leaf.GradMatrix(), groupedProductNT(upstream, weights.permuted(0, 2, 1), offsets))

		routed := capture(func(in matrices) *oa.Matrix {
			plan := must(oa.MoEExpertPlan(in[1], 4))
			return in[0].MoEGather(plan).GroupedMatMulNT(w, plan.Offsets)
		})
		defer routed.Close()
		for _, tokens := range []int{1, 30} {
			x := roundRows(r, tokens, unit)
			experts := tabulate(oa.I32, []int{tokens, 2}, func([]int) float64 { return float64(r.IntN(5)) })
			_, offsets, token, _, _, _ := expertPlan(experts, 4)
			packed := tabulate(oa.F32, []int{2 * tokens, unit}, func(i []int) float64 { return x.at(int(token.data[i[0]]), i[1]) })
			expect(t, "routed in a plan", run(routed, x.on(e), experts.on(e)), groupedProductNT(packed, weights, offsets))
		}
	})
}

// Each term's error is at most half a step of its block, which is 1/254 of the block's largest value.
func TestRoundingOfTheOtherFactorIsBounded(t *testing.T) {
	eachFormat(t, someFormats, func(t *testing.T, e *oa.Engine, format oa.Format, _ int) {
		r := seeded(6)
		w, weights := randomQuantized(r, e, format, 48, 512)
		x := noise(r, oa.F32, 0.05, 20, 512)
		expectWithin(t, "plain values", x.on(e).MatMulNT(w), productNT(x, weights), 6*0.05/254*math.Sqrt(512))

		for _, size := range []float64{0x1p-100, 0x1p110} {
			scaled := roundRows(r, 3, 512)
			got := scaled.apply(func(v float64) float64 { return v * size }).on(e).MatMulNT(w).DivScalar(size)
			expectWithin(t, fmt.Sprint("values near ", size), got, productNT(scaled, weights), 1e-4)
		}
		x = roundRows(r, 12, 512)
		x.data[3], x.data[512+40] = inf, nan
		expect(t, "NaN and infinity", x.on(e).MatMulNT(w), productNT(x, weights))
	})
}

func TestAQuantizedRowDoesNotDependOnItsNeighbours(t *testing.T) {
	if os.Getenv("SCORIA_CPU_ISA") == "baseline" || !cpu.X86.HasAVX2 && !cpu.ARM64.HasASIMDDP {
		t.Skip("this instruction set multiplies in F32")
	}
	for _, format := range formats[1:] {
		r := seeded(7)
		blocks, _ := randomBlocks(r, format, 200, 512)
		x := noise(r, oa.F32, 1, 29, 512)
		last := func(threads, rows int) []float32 {
			e := shared(t, "cpu", threads)
			y := narrow(x, 0, 29-rows, 29).on(e).MatMulNT(must(oa.FromQuantized(e, format, []int{200, 512}, blocks)))
			return must(y.Narrow(0, rows-1, rows).ReadF32())
		}
		scoped(func() {
			for _, rows := range []int{2, 4, 11, 16, 17, 29} {
				expectEqual(t, fmt.Sprint(format, " alone and among ", rows), slices.Equal(last(1, 1), last(3, rows)), true)
			}
		})
	}
}

func TestQuantize(t *testing.T) {
	eachFormat(t, someFormats, func(t *testing.T, e *oa.Engine, format oa.Format, unit int) {
		x := noise(seeded(8), oa.F32, 1, 300, unit)
		expectWithin(t, "the values", must(oa.Quantize(x.on(e), format)), x, 0.12)
		x.data[77] = nan
		expectError(t, errorOf(oa.Quantize(x.on(e), format)), oa.ErrArgument)
	})
}

func TestQuantizedRefusals(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		w, want := randomQuantized(seeded(9), e, oa.FormatQ4_0, 4, 64)
		plain := want.on(e)
		for _, err := range []error{
			w.SetRequiresGrad(true), w.Zero(), w.AddInPlace(plain), w.CopyFrom(plain), w.Set(0, 1), w.Narrow(0, 1, 2).MulScalarInPlace(2),
			errorOf(runOnce(func(in ...*oa.Matrix) (matrices, error) { return nil, in[0].Zero() }, w)),
			errorOf(plain.QuantizedBytes()), errorOf(oa.Quantize(plain, oa.Unquantized)), errorOf(oa.Quantize(plain, 99)),
		} {
			expectError(t, err, oa.ErrArgument)
		}
		for _, err := range []error{
			errorOf(oa.Quantize(plain, oa.FormatQ4K)), errorOf(oa.FromQuantized(e, oa.FormatQ4_0, []int{2, 32}, make([]byte, 35))),
			errorOf(oa.FromQuantized(e, oa.FormatQ4_0, []int{32, 2}, make([]byte, 36))), errorOf(w.Permute(1, 0).QuantizedBytes()),
		} {
			expectError(t, err, oa.ErrShape)
		}
		expectError(t, errorOf(oa.Quantize(plain.Cast(oa.I32), oa.FormatQ4_0)), oa.ErrDType)
		expect(t, "the values afterwards", w, want)
	})
}

func TestFrozenWeightsAreNeverWidened(t *testing.T) {
	const width = 1024
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		r := seeded(10)
		quantized, values := randomQuantized(r, e, oa.FormatBF16, width, width)
		weights := matrices{quantized, values.as(oa.BF16).on(e), values.as(oa.F16).on(e)}
		blocks, _ := randomQuantized(r, e, oa.FormatQ4K, width, width)
		before := e.Stats().PeakBytes
		for _, w := range append(weights, blocks) {
			x := roundRows(r, 2, width).leafOn(e)
			y := x.Linear(w, nil).Add(x.GroupedMatMulNT(w.Unsqueeze(0), list(oa.I32, 0, 2).on(e)))
			check(t, y.Sum(oa.AllAxes).Backward())
			if w != blocks {
				want := productNT(tabulate(oa.F32, []int{2, width}, func([]int) float64 { return 2 }), values.permuted(1, 0))
				expectWithin(t, "the gradient", x.GradMatrix(), want, 1e-4)
			}
		}
		if grown := e.Stats().PeakBytes - before; grown > width*width {
			t.Errorf("the peak grew by %d bytes", grown)
		}
	})
}

func TestMappedTensors(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		r := seeded(11)
		blocks, weights := randomBlocks(r, oa.FormatQ4_0, 64, 64)
		dense := noise(r, oa.F16, 1, 5, 16)
		// The blocks end with the file, at the end of a page.
		contents := slices.Concat(make([]byte, 32), dense.bytes(), make([]byte, 4096-192-len(blocks)), blocks)
		path := filepath.Join(t.TempDir(), "tensors")
		check(t, os.WriteFile(path, contents, 0o400))
		file := must(os.Open(path))
		mapped := func(dtype abi.DType, format quant.Format, shape []int, offset, size int) (*oa.Matrix, error) {
			m, err := tensor.Map("Map", (*tensor.Engine)(e), dtype, format, shape, file, int64(offset), int64(size))
			return (*oa.Matrix)(m), err
		}
		w := must(mapped(abi.F32, quant.Q4_0, weights.shape, 4096-len(blocks), len(blocks)))
		first, second := must(mapped(abi.F16, quant.F32, dense.shape, 32, 160)), must(mapped(abi.F16, quant.F32, dense.shape, 32, 160))
		expectError(t, errorOf(mapped(abi.F16, quant.F32, dense.shape, 4000, 160)), oa.ErrArgument)
		check(t, file.Close(), first.Zero())
		if isCPU(e) {
			expectEqual(t, "the bytes that were copied", e.Stats().LiveBytes, 0)
		}
		x := roundRows(r, 1, 64)
		expect(t, "the product", x.on(e).MatMulNT(w), productNT(x, weights))
		expect(t, "another mapping of what was overwritten", second, dense)
		expectEqual(t, "the file is as it was", bytes.Equal(must(os.ReadFile(path)), contents), true)
	})
}

// A plan runs products of the same rows together, and in step where one's epilogue reads another's result.
func TestQuantizedProductsOfTheSameRows(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		r := seeded(12)
		var ws matrices
		var weights []array
		for _, format := range []oa.Format{oa.FormatQ4K, oa.FormatQ6K, oa.FormatBF16, oa.FormatQ4K, oa.FormatQ8_0} {
			w, values := randomQuantized(r, e, format, 330, 256)
			ws, weights = append(ws, w), append(weights, values)
		}
		reversed := tabulate(oa.I32, []int{330}, func(i []int) float64 { return float64(329 - i[0]) }).on(e)
		plan := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
			x, y := in[0], in[1]
			gated := x.MatMulNT(ws[0]).SiLU().Mul(x.MatMulNT(ws[1]))
			apart := matrices{y.MatMulNT(ws[2]), y.MatMulNT(ws[3].Narrow(0, 0, 70)), y.MatMulNT(ws[4])}
			first := x.MatMulNT(ws[3])
			shifted := x.MatMulNT(ws[4].Narrow(0, 0, 300)).Add(first.Narrow(1, 30, 330))
			crossed := y.MatMulNT(ws[0]).IndexSelect(reversed, 1).Add(y.MatMulNT(ws[1]))
			return append(apart, gated, shifted, crossed), nil
		})
		defer plan.Close()
		for _, rows := range []int{1, 9, 200}[:rounds(e, 3, 1)] {
			x, y := roundRows(r, rows, 256), roundRows(r, rows, 256)
			of := func(a array, i int) array { return productNT(a, weights[i]) }
			got := must(plan.Run(t.Context(), x.on(e), y.on(e)))
			for i, want := range []array{
				of(y, 2), narrow(of(y, 3), 1, 0, 70), of(y, 4),
				zip(of(x, 0).apply(silu), of(x, 1), mul),
				zip(narrow(of(x, 4), 1, 0, 300), narrow(of(x, 3), 1, 30, 330), add),
				zip(of(y, 0).along(1, 330, func(line []float64) []float64 { slices.Reverse(line); return line }), of(y, 1), add),
			} {
				expect(t, fmt.Sprint("result ", i, " of ", rows, " rows"), got[i], want)
			}
		}
	})
}
