package tests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func counting(dtype oa.DType, shape ...int) array { return fresh(array{dtype, shape, nil}).places }

func TestDescriptionOfAView(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x := counting(oa.I16, 2, 3, 4).on(e)
		v := x.Narrow(2, 1, 3).Permute(2, 0, 1)
		expectEqual(t, "the description",
			fmt.Sprint(v.DType(), v.Shape(), v.Stride(), v.Rank(), v.NumElements(), v.ByteSize(), v.ByteOffset(),
				v.Size(-1), v.Size(3), v.Size(-4)),
			"I16 [2 2 3] [1 12 4] 3 12 24 2 3 -1 -1")
		v.Shape()[0], v.Stride()[0] = 9, 9
		expectEqual(t, "the shape and strides after a write to them", fmt.Sprint(v.Shape(), v.Stride()),
			"[2 2 3] [1 12 4]")
		expectEqual(t, "Engine", v.Engine(), e)
		expectEqual(t, "Device", v.Device(), e.Device())
		expectEqual(t, "IsHostAccessible", v.IsHostAccessible(), isCPU(e))
		expectEqual(t, "IsOnDevice", v.IsOnDevice(), !isCPU(e))
		expectEqual(t, "MemoryPlacement", v.MemoryPlacement().String(),
			map[bool]string{true: "host", false: "device"}[isCPU(e)])
		expectEqual(t, "a view's HeapSlot", v.HeapSlot(), x.HeapSlot())
		expectEqual(t, "whether a clone has the same HeapSlot", x.Clone().HeapSlot() == x.HeapSlot(), isCPU(e))
		check(t, x.Close())
		for _, empty := range (matrices{nil, {}, x, v.Narrow(0, 1, 1), v.GradMatrix()}) {
			if !empty.IsEmpty() || empty.HasStorage() || empty.HeapSlot() != -1 || empty.IsOnDevice() ||
				empty.IsHostAccessible() {
				t.Errorf("%v does not count as empty", empty)
			}
		}
	})
}

func TestWhatSharesStorage(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, e *oa.Engine) {
		x := counting(oa.F32, 1, 2, 3).on(e)
		views := matrices{
			x.View(6), x.Reshape(3, 2), x.Flatten(), x.Squeeze(0), x.Squeeze(1), x.Unsqueeze(0), x.Permute(2, 1, 0),
			x.Narrow(2, 0, 1), x.Detach(), x.AsMatrixView(), must(oa.Split(x, []int{1, 1}, 1))[0],
		}
		copies := matrices{
			x.Clone(), x.Contiguous(), x.Copy(), x.Cast(oa.F32), x.To(e), x.Slice(0, 0, 1), x.Transpose(0, 1), x.Sum(0),
			x.RepeatInterleave(1, 0), oa.Chain(oa.Concat(matrices{x}, 0)), x.Permute(0, 2, 1).Reshape(6), x.Pow(1),
			x.Dropout(0, 1),
		}
		version := x.ObserveStorageMutationVersion()
		check(t, x.Set(0, 9), x.MarkStorageMutation())
		for i, m := range views {
			expectEqual(t, fmt.Sprint("view ", i), must(m.At(0)), 9)
			expectEqual(t, "its version", m.CurrentStorageMutationVersion(), version+2)
		}
		for i, m := range copies {
			expectEqual(t, fmt.Sprint("copy ", i), must(m.At(0)), 0)
		}
	})
}

func TestHostAccess(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		given := []int32{0, 1, 2, 3, 4, 5}
		x := must(oa.FromSlice(e, []int{2, 3}, given))
		given[0] = 100
		v := x.Permute(1, 0).Narrow(0, 1, 3)
		check(t, v.Set(1, -7.9), oa.WithData(v, func(values []int32) error {
			values[2] += 10 * values[1]
			return nil
		}))
		want := array{oa.I32, []int{2, 3}, []float64{0, 1, -68, 3, -7, 5}}
		expect(t, "the matrix", x, want)
		expectEqual(t, "ReadF32", fmt.Sprint(must(v.ReadF32())), "[1 -7 -68 5]")
		expectEqual(t, "Item", must(v.Narrow(0, 1, 2).Narrow(1, 1, 2).Item()), 5)

		version := x.CurrentStorageMutationVersion()
		check(t, oa.WithData(x, func([]int32) error { return nil }))
		expectError(t, oa.WithData(x, func(values []int32) error { clear(values); return io.EOF }), io.EOF)
		expect(t, "the matrix after a read and a failure", x, want)
		expectEqual(t, "its version", x.CurrentStorageMutationVersion(), version)
	})
}

func TestString(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for want, m := range map[string]*oa.Matrix{
			"F32 [] 0.1":                         f32(nil, 0.1).on(e),
			"F32 [2 0]":                          f32([]int{2, 0}).on(e),
			"Bool [2] [true false]":              list(oa.Bool, 1, 0).on(e),
			"U64 [1] [18446744073709551615]":     fromWords(e, oa.U64, []uint64{1<<64 - 1}),
			"F16 [3] [NaN -Inf 1.5]":             list(oa.F16, nan, -inf, 1.5).leafOn(e),
			"I32 [1000] [0 1 2 ... 997 998 999]": counting(oa.I32, 1000).on(e),
			"I32 [2 2]\n[[  0 -20]\n [-10 -30]]": counting(oa.I32, 2, 2).on(e).Scale(-10).Permute(1, 0),
		} {
			expectEqual(t, "String", m.String(), want)
		}
		for _, shape := range [][]int{{1000, 1000}, {4, 4, 4, 4, 4, 4, 4, 4}} {
			if text := must(oa.Ones(e, shape)).String(); len(text) > 3000 || !strings.Contains(text, "...") {
				t.Errorf("a large matrix prints as %s", text)
			}
		}
	})
}

func TestChoosingADevice(t *testing.T) {
	devices := must(oa.Devices())
	expectEqual(t, "the first device", devices[0].Spec(), "cpu")
	automatic := enginetest.Open(t, "auto").Device()
	expectEqual(t, "whether auto took the CPU or a real GPU", automatic.Spec() == "cpu" || automatic.IsGPU(), true)

	t.Setenv("SCORIA_DEVICE", "abacus")
	expectError(t, errorOf(oa.NewEngine()), oa.ErrArgument)
	t.Setenv("SCORIA_DEVICE", "cpu")
	e := must(oa.Default())
	oa.SetRNGSeed(5)
	expectEqual(t, "the default engine's state", e.RNGState(), 5)
	expectEqual(t, "FromF32's engine", must(oa.FromF32(nil, []float32{1})).Engine(), e)
	check(t, e.Close())
	check(t, errors.Join(errorOf(oa.FromF32(nil, []float32{1})), must(oa.Default()).Close()))
}

func TestOnlyReadsAndSyncsWait(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		before := e.Stats()
		x := list(oa.F32, 1, 2).on(e).Neg()
		check(t, x.Set(0, 1), x.Err())
		expectEqual(t, "waits for ops", e.Stats().HostWaits, before.HostWaits)
		check(t, e.Sync(context.Background()), errorOf(x.Bytes()))
		expectEqual(t, "waits", e.Stats().HostWaits, before.HostWaits+2)
		expectEqual(t, "dispatches", e.Stats().Dispatches, before.Dispatches+2)
	})
}
