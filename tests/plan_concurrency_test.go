package tests

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestManyGoroutinesRunOnePlan(t *testing.T) {
	const threads = 2
	for _, device := range []string{"cpu", "vulkan"} {
		t.Run(device, func(t *testing.T) {
			e := enginetest.Open(t, device, oa.WithThreads(threads))
			weights := noise(seeded(1), oa.F32, 0.1, 64, 64)
			w, traces := weights.on(e), 0
			p := capture(func(x matrices) *oa.Matrix {
				traces++
				return x[0].MatMulNT(w).Softmax(-1).MatMulNT(w)
			})
			before := e.Stats().LiveBytes
			var all sync.WaitGroup
			for worker := range 12 {
				all.Go(func() {
					a := noise(seeded(worker), oa.F32, 1, 32, 64)
					want := productNT(softmax(productNT(a, weights), 1), weights)
					for range 8 {
						scoped(func() { expect(t, "a result", run(p, a.on(e)), want) })
					}
				})
			}
			all.Wait()
			expectEqual(t, "traces", traces, 1)
			held := e.Stats().LiveBytes - before
			if arena := must(p.Describe(must(oa.Ones(e, []int{32, 64})))).ArenaBytes; held > threads*arena {
				t.Errorf("the plan holds %d bytes, with arenas of %d", held, arena)
			}
		})
	}
}

func TestRunsThatWriteOneMatrixTakeTurns(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		state := must(oa.Zeros(e, []int{64, 64}))
		// The read and the write are different kernels, so runs that overlapped would lose a step.
		step := func(matrices) *oa.Matrix {
			next := state.Max(-1).AddScalar(1)
			return oa.Chain(next, errors.Join(state.Zero(), state.AddInPlace(next)))
		}
		plans := []*oa.Plan{capture(step), capture(step)}
		var all sync.WaitGroup
		for worker := range 8 {
			all.Go(func() {
				for range 25 {
					expectError(t, run(plans[worker%2]).Err(), nil)
				}
			})
		}
		all.Wait()
		expect(t, "the count", state.Mean(-1), list(oa.F32, 200))
	})
}

func TestAnEndedContextRunsNothing(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		counter := list(oa.F32, 0).on(e)
		ctx, cancel := context.WithCancel(t.Context())
		p := oa.Capture(func(...*oa.Matrix) (matrices, error) {
			cancel()
			return nil, counter.AddScalarInPlace(1)
		})
		expired, release := context.WithDeadline(t.Context(), time.Time{})
		defer release()
		expectError(t, errorOf(p.Run(expired)), context.DeadlineExceeded)
		for range 2 { // during the trace, then before the run
			expectError(t, errorOf(p.Run(ctx)), context.Canceled)
		}
		expectError(t, e.Sync(ctx), context.Canceled)
		must(p.Run(t.Context()))
		expect(t, "the counter", counter, list(oa.F32, 1))
	})
}
