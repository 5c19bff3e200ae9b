package tests

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/oa"
)

// runAndCancel ends the run's context as soon as its first kernel is seen. The run may outpace that.
func runAndCancel(t *testing.T, e *oa.Engine, p *oa.Plan, in ...*oa.Matrix) error {
	check(t, e.Sync(t.Context()))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	launches := func() int64 { return e.Stats().Dispatches + e.Stats().Submits }
	before := launches()
	go func() {
		for launches() == before && ctx.Err() == nil {
			time.Sleep(100 * time.Microsecond)
		}
		cancel()
	}()
	return errorOf(p.Run(ctx, in...))
}

func TestCancellingALongRunUndoesItsWrites(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		const steps = 1500
		x, counter, given := must(oa.Zeros(e, []int{96, 96})), list(oa.F32, 0, 0).on(e), list(oa.F32, 0).on(e)
		p := oa.Capture(func(in ...*oa.Matrix) (_ matrices, err error) {
			err = errors.Join(in[0].AddScalarInPlace(1), x.Dropout(0.5, 0).Err())
			for range steps {
				err = errors.Join(err, x.CopyFrom(x.MatMulNT(x)),
					counter.Narrow(0, 1, 2).AddInPlace(x.Narrow(0, 0, 1).Max(-1).AddScalar(1)))
			}
			return nil, err
		})
		defer p.Close()
		must(p.Describe(given))
		for whole := range 10 {
			seeds, version := e.RNGState(), counter.CurrentStorageMutationVersion()
			if err := runAndCancel(t, e, p, given); err != nil {
				expectError(t, err, context.Canceled)
				expect(t, "the counter", counter, list(oa.F32, 0, float64(whole*steps)))
				expect(t, "the input", given, list(oa.F32, float64(whole)))
				expectEqual(t, "the seeds", e.RNGState(), seeds)
				expectEqual(t, "the version", counter.CurrentStorageMutationVersion(), version)
				return
			}
		}
		t.Error("no run was stopped")
	})
}

func TestACancelledStepUpdatesEveryParameterOrNone(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		var weights matrices
		for range 12 {
			weights = append(weights, noise(seeded(1), oa.F32, 0.1, 64, 64).leafOn(e))
		}
		p := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
			x := in[0]
			for _, w := range weights {
				x = x.MatMulNT(w).Tanh()
			}
			err := x.Sum(-1).Backward()
			for _, w := range weights {
				err = errors.Join(err, oa.NoGrad(func() error { return w.AddScalarInPlace(1) }))
			}
			return nil, err
		})
		defer p.Close()
		x := must(oa.Ones(e, []int{256, 64}))
		must(p.Describe(x))
		want, stepped := must(fetch(weights[0])), false
		for range rounds(e, 20, 5) {
			if err := runAndCancel(t, e, p, x); err == nil {
				want, stepped = zip(want, list(oa.F32, 1), add), true
			} else {
				expectError(t, err, context.Canceled)
			}
			for _, w := range weights {
				expect(t, "a weight", w, want)
				expectEqual(t, "whether it has a gradient", !w.GradMatrix().IsEmpty(), stepped)
			}
		}
	})
}
