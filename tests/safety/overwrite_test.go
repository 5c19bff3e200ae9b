package safety

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// A kernel that reads an index or a key twice, and trusts it the second time, goes astray when it changes in between.
// Vulkan orders whole kernels, so only the CPU can.
func TestFuzzOverwritesDuringKernels(t *testing.T) {
	const rows, width = 6000, 4
	e := enginetest.Open(t, "cpu", oa.WithThreads(2))
	random := rand.New(rand.NewPCG(1, 2))
	drawn := func(value func(i int) int32) *oa.Matrix {
		values := make([]int32, rows)
		for i := range values {
			values[i] = value(i)
		}
		return must(oa.FromSlice(e, []int{rows}, values))
	}
	contents := []*oa.Matrix{
		drawn(func(int) int32 { return 0 }),
		drawn(func(i int) int32 { return int32(i) }),
		drawn(func(int) int32 { return random.Int32N(8) }),
		drawn(func(int) int32 { return int32(random.Uint32()) }),
		drawn(func(i int) int32 { return int32(rows - 700*(i%9)) }),
		drawn(func(int) int32 { return math.MaxInt32 }),
	}
	indices, offsets, keys := contents[0].Clone(), contents[0].Cast(oa.U32), contents[0].Cast(oa.F32)
	var writes []func() error
	for _, source := range contents {
		for _, target := range []*oa.Matrix{indices, offsets, keys} {
			converted := source.Cast(target.DType())
			writes = append(writes, func() error { return target.CopyFrom(converted) })
		}
	}

	x, experts := must(oa.Ones(e, []int{rows, width})), must(oa.Ones(e, []int{8, width, width}))
	if err := errors.Join(x.SetRequiresGrad(true), experts.SetRequiresGrad(true)); err != nil {
		t.Fatal(err)
	}
	// Converting the pointers shares the storage, which FromMatrix would copy.
	array := func(m *oa.Matrix) *tenzr.Array { return (*tenzr.Array)(m) }
	backward := func(m *oa.Matrix) error { return m.Sum(-1).Backward() }
	madeUp := oa.ExpertPlan{
		Counts: offsets.Narrow(0, 0, 8), Offsets: offsets.Narrow(0, 0, 9),
		PackedToken: offsets, PackedExpert: offsets, PackedSlot: offsets, Inverse: offsets,
	}
	for name, read := range map[string]func() error{
		"Gather":          func() error { return backward(x.Gather(indices)) },
		"GatherLastDim":   func() error { return backward(x.GatherLastDim(indices.Reshape(rows, 1))) },
		"CrossEntropy":    func() error { return backward(x.CrossEntropy(indices)) },
		"SetRows":         func() error { return x.Detach().Clone().SetRows(indices, x.Detach()) },
		"Scatter":         func() error { return plax.ScatterAdd(array(keys), array(indices), array(keys), 0).Err() },
		"MoEExpertPlan":   func() error { return errorOf(oa.MoEExpertPlan(indices.Reshape(rows/2, 2), 8)) },
		"MoEGather":       func() error { return backward(x.MoEGather(madeUp)) },
		"MoECombine":      func() error { return backward(x.MoECombine(keys.Reshape(rows, 1), madeUp)) },
		"GroupedMatMulNT": func() error { return backward(x.GroupedMatMulNT(experts, madeUp.Offsets)) },
		"Sort":            func() error { return errors.Join(keys.Sort(0, false).Err(), indices.ArgSort(0, true).Err()) },
		"short sorts":     func() error { return keys.Reshape(rows/12, 12).ArgSort(1, false).Err() },
		"TopK":            func() error { return errors.Join(errorOf(oa.TopK(keys, 5, 0)), errorOf(oa.TopK(keys, 900, 0))) },
		"ArgMax":          func() error { return keys.ArgMax(0).Err() },
		"SampleLogits":    func() error { return keys.Reshape(1, rows).SampleLogits(1, 50, 0.9, 1).Err() },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), max(*fuzzTime/10, 100*time.Millisecond))
			var writer sync.WaitGroup
			defer writer.Wait()
			defer cancel()
			writer.Go(func() {
				for ctx.Err() == nil {
					if err := writes[random.IntN(len(writes))](); err != nil {
						t.Error(err)
					}
				}
			})
			for more := true; more; more = ctx.Err() == nil {
				// An op may refuse indices that are out of range, and a gradient those that it sees have been overwritten.
				if _, err := oa.Scope(func() ([]*oa.Matrix, error) { return nil, read() }); err != nil {
					if expectKind(t, name, err, oa.ErrArgument); !strings.Contains(err.Error(), "overwritten") &&
						!strings.Contains(err.Error(), "out of range") {
						t.Fatal(err)
					}
				}
			}
		})
	}
}
