package tensor_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// through applies a step that has one result, like x.
func through(step tensor.HostStep, x *oa.Matrix) *oa.Matrix {
	step.Name, step.Results = "step", []tensor.Outline{(*tensor.Tensor)(x).Outline()}
	results, err := step.Apply(nil, (*tensor.Tensor)(x))
	if err != nil {
		return (*oa.Matrix)(tensor.Chain(nil, err))
	}
	return (*oa.Matrix)(results[0])
}

// copying returns a host function that copies its input, unless f fails.
func copying(f func() error) tensor.HostFunc {
	return func(_ context.Context, inputs, results [][]byte) error {
		err := f()
		copy(results[0], inputs[0])
		return err
	}
}

func succeed() error { return nil }

func wantFloats(t *testing.T, m *oa.Matrix, want ...float32) {
	t.Helper()
	if got, err := m.ReadF32(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func trackedVector(e *oa.Engine, values ...float32) *oa.Matrix {
	w := enginetest.Must(oa.FromF32On(e, []int{len(values)}, values))
	return enginetest.Must(w, w.SetRequiresGrad(true))
}

func TestHostStepsCutAPlanAndPassGradientsOn(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		w := trackedVector(e, 1, 2)
		// Not the true gradient, so that only this function can have given it.
		step := tensor.HostStep{Run: copying(succeed), Saves: []int{0, 1}, Gradient: func(p tensor.Pullback) ([]*tensor.Tensor, error) {
			scaled := (*oa.Matrix)(p.Gradients[0]).Mul((*oa.Matrix)(p.Saved[0]).Add((*oa.Matrix)(p.Saved[1])))
			return []*tensor.Tensor{(*tensor.Tensor)(through(tensor.HostStep{Run: copying(succeed)}, scaled))}, nil
		}}
		f := func(...*oa.Matrix) ([]*oa.Matrix, error) {
			before := w.Scale(2).AddScalar(1)
			after := through(step, before).Add(before)
			return []*oa.Matrix{after.Detach()}, after.Sum(-1).Backward()
		}
		wantFloats(t, enginetest.Must(f())[0], 6, 10)
		wantFloats(t, w.GradMatrix(), 14, 22)
		plan := oa.Capture(f)
		for _, times := range []float32{2, 3} {
			wantFloats(t, enginetest.Must(plan.Run(t.Context()))[0], 6, 10)
			wantFloats(t, w.GradMatrix(), 14*times, 22*times)
		}
		// Work is still fused on each side of the two steps.
		if description := enginetest.Must(plan.Describe()); len(description.Kernels) > 8 {
			t.Errorf("the plan is\n%v", description)
		}
	})
}

func TestRunsKeepTheirTurnThroughHostStepsThatFailOrPanic(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	counter := enginetest.Must(oa.Zeros(e, []int{1}))
	failure, calls := errors.New("failure"), 0
	plan := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) {
		return nil, counter.CopyFrom(through(tensor.HostStep{Run: copying(func() error {
			time.Sleep(100 * time.Microsecond)
			if calls++; calls%10 == 0 {
				panic(failure)
			} else if calls%5 == 0 {
				return failure
			}
			return nil
		})}, counter.AddScalar(1)))
	})
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			defer func() { _ = recover() }()
			if _, err := plan.Run(t.Context()); err != nil && !errors.Is(err, failure) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	wantFloats(t, counter, 40)
}

func TestARunThatIsCancelledInAHostStepWritesNothing(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		w, state, x := trackedVector(e, 1), enginetest.Must(oa.Zeros(e, []int{2})), enginetest.Must(oa.Zeros(e, []int{1}))
		var during func() error
		step := tensor.HostStep{Run: copying(func() error { return during() })}
		plan := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
			return nil, errors.Join(state.AddScalarInPlace(1), w.Neg().Backward(), through(step, state).Err(),
				in[0].AddScalarInPlace(1), state.AddInPlace(through(step, in[0])))
		})
		for stopAt := range 2 {
			ctx, cancel := context.WithCancel(t.Context())
			during = func() error {
				if stopAt--; stopAt < 0 {
					cancel()
				}
				return ctx.Err()
			}
			if _, err := plan.Run(ctx, x); !errors.Is(err, context.Canceled) || !w.GradMatrix().IsEmpty() {
				t.Errorf("got %v, and gradient %v", err, w.GradMatrix())
			}
			wantFloats(t, state, 0, 0)
			wantFloats(t, x, 0)
		}
		during = succeed
		enginetest.Must(plan.Run(t.Context(), x))
		wantFloats(t, state, 2, 2)
		wantFloats(t, w.GradMatrix(), -1)
	})
}

func TestAGradientPassesThroughTheHostStepOfARun(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		w := trackedVector(e, 1, 2)
		step := tensor.HostStep{Run: copying(succeed), Gradient: func(p tensor.Pullback) ([]*tensor.Tensor, error) { return p.Gradients, nil }}
		plan := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) { return []*oa.Matrix{through(step, w.Mul(w))}, nil })
		for _, times := range []float32{1, 2} {
			if err := enginetest.Must(plan.Run(t.Context()))[0].Sum(-1).Backward(); err != nil {
				t.Fatal(err)
			}
			wantFloats(t, w.GradMatrix(), 2*times, 4*times)
		}
	})
}

func TestAHostStepsMemoryOutlivesItsEngine(t *testing.T) {
	for _, captured := range []bool{false, true} {
		e := enginetest.Open(t, "cpu")
		x := enginetest.Must(oa.Ones(e, []int{1 << 20}))
		f := func(...*oa.Matrix) ([]*oa.Matrix, error) {
			return nil, through(tensor.HostStep{Run: copying(e.Close)}, x.Neg()).Err()
		}
		if plan := oa.Capture(f); captured {
			f = func(...*oa.Matrix) ([]*oa.Matrix, error) { return plan.Run(t.Context()) }
		}
		if _, err := f(); !errors.Is(err, oa.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAFailedGradientChangesNothingAndAForgottenOneIsReleased(t *testing.T) {
	w := trackedVector(enginetest.Open(t, "cpu"), 1)
	failure, released := errors.New("failure"), make(chan struct{})
	y := through(tensor.HostStep{
		Run:      copying(succeed),
		Gradient: func(tensor.Pullback) ([]*tensor.Tensor, error) { return nil, failure },
		Release:  func() { close(released) },
	}, w).Add(w)
	if err := y.Backward(); !errors.Is(err, failure) || !w.GradMatrix().IsEmpty() {
		t.Errorf("got %v, and gradient %v", err, w.GradMatrix())
	}
	for {
		runtime.GC()
		select {
		case <-released:
			return
		case <-time.After(time.Millisecond):
		}
	}
}
