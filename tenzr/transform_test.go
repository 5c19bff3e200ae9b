package tenzr_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func sumOfSquares(x ...array) array { return plax.ReduceSum(plax.Mul(x[0], x[0]), nil, false) }

func derivative(f func(...array) array) func(...array) array {
	return func(x ...array) array { return tenzr.Grad(f)(x...)[0] }
}

func TestGradNests(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		f := func(x ...array) array { return sumOfSquares(sumOfSquares(x...)) }
		for _, want := range []float32{81, 108, 108, 72, 24, 0, 0} {
			wantValues(t, f(tenzr.Scalar(e, oa.F32, 3)), want)
			f = derivative(f)
		}
	})
}

// The inner derivative of x*y at y = x must not count x's own change, which the outer one then must.
func TestNestedGradsDoNotConfuseTheirArguments(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	outer := func(x ...array) array {
		value, inner := tenzr.ValueAndGrad(func(y ...array) array { return plax.Mul(x[0], y[0]) })(x[0])
		return plax.Mul(value, inner[0])
	}
	wantValues[float32](t, derivative(outer)(vector(e, 2)), 12)
}

func TestGradOfRepeatedUnusedAndStoppedArguments(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	x := vector(e, 3)
	gradients := tenzr.Grad(func(a ...array) array {
		return plax.Mul(sumOfSquares(a[0]), plax.Reshape(tenzr.StopGradient(a[1]), nil))
	})(x, x, vector(e, 1, 2))
	wantValues[float32](t, gradients[0], 18)
	wantValues[float32](t, gradients[1], 0)
	wantValues[float32](t, gradients[2], 0, 0)

	value, gradients := tenzr.ValueAndGrad(func(...array) array { return x })(vector(e, 1))
	wantValues[float32](t, value, 3)
	wantValues[float32](t, gradients[0], 0)
}

func TestGradientsCarryErrors(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	x := vector(e, 1, 2)
	wantError(t, derivative(func(a ...array) array { return a[0] })(x).Err(), oa.ErrShape, "one element")
	wantError(t, derivative(sumOfSquares)(tenzr.Scalar(e, oa.I32, 1)).Err(), oa.ErrDType, "I32")
	wantError(t, derivative(nil)(x).Err(), oa.ErrArgument, "nil")
	wantError(t, derivative(func(...array) array { return nil })(x).Err(), oa.ErrArgument, "nil")
	value, gradients := tenzr.ValueAndGrad(func(a ...array) array { return plax.Add(a[0], a[1]) })(x, vector(e, 1))
	for _, a := range append(gradients, value) {
		wantError(t, a.Err(), oa.ErrShape, "plax.Add")
	}
}

func TestGradLeavesOnlyItsResults(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	x := tenzr.Iota(e, oa.F32, []int{1000}, 0)
	before := e.Stats().LiveBytes
	check(t, derivative(func(a ...array) array { return sumOfSquares(derivative(sumOfSquares)(plax.Sin(a[0]))) })(x).Close())
	if after := e.Stats().LiveBytes; after != before {
		t.Errorf("live bytes went from %d to %d", before, after)
	}
	check(t, x.Close())
}

func TestJitTracesOncePerShapeAndComposesWithGrad(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		traces := 0
		plan := tenzr.Jit(func(x ...array) ([]array, error) {
			traces++
			return append(tenzr.Grad(sumOfSquares)(x...), x[0]), nil
		})
		var group sync.WaitGroup
		for i := range 8 {
			group.Go(func() {
				n := 1 + i%2
				results := enginetest.Must(plan.Run(t.Context(), tenzr.Full(e, oa.F32, []int{n}, float64(i))))
				wantValues(t, results[0], slices.Repeat([]float32{float32(2 * i)}, n)...)
				wantValues(t, results[1], slices.Repeat([]float32{float32(i)}, n)...)
			})
		}
		if group.Wait(); traces != 2 {
			t.Errorf("two shapes were traced %d times", traces)
		}
		through := func(x ...array) array { return sumOfSquares(enginetest.Must(plan.Run(t.Context(), x...))...) }
		wantValues[float32](t, derivative(through)(vector(e, 1, 2)), 8, 16)
	})
}

func TestJitFusesAndDrawsAnew(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := vector(e, 1, 2, 3)
		chain := tenzr.Jit(func(a ...array) ([]array, error) {
			return []array{plax.Add(plax.Abs(plax.Mul(a[0], tenzr.FullLike(a[0], -2))), a[0])}, nil
		})
		enginetest.Must(chain.Run(t.Context(), x))
		before := e.Stats().Dispatches
		results := enginetest.Must(chain.Run(t.Context(), x))
		if dispatches := e.Stats().Dispatches - before; dispatches != 1 {
			t.Errorf("the chain took %d dispatches", dispatches)
		}
		wantValues[float32](t, results[0], 3, 6, 9)

		noise := tenzr.Jit(func(...array) ([]array, error) { return []array{tenzr.RandomUniform(e, oa.F32, nil, 0, 1, 5)}, nil })
		draw := func() float64 { return enginetest.Must(enginetest.Must(noise.Run(t.Context()))[0].Item()) }
		if first, second := draw(), draw(); first == second {
			t.Errorf("two runs both drew %v", first)
		}
	})
}

func TestJitReportsFailures(t *testing.T) {
	x := vector(enginetest.Open(t, "cpu"), 1)
	run := func(ctx context.Context, plan *tenzr.Plan) error {
		_, err := plan.Run(ctx, x)
		return err
	}
	mismatched := tenzr.Jit(func(a ...array) ([]array, error) { return []array{plax.Reshape(a[0], []int{2})}, nil })
	wantError(t, run(t.Context(), mismatched), oa.ErrShape, "plax.Reshape")
	reading := tenzr.Jit(func(a ...array) ([]array, error) {
		_, err := a[0].Item()
		return nil, err
	})
	wantError(t, run(t.Context(), reading), oa.ErrArgument, "traced")
	wantError(t, run(t.Context(), tenzr.Jit(nil)), oa.ErrArgument, "nil")
	wantError(t, run(t.Context(), nil), oa.ErrArgument, "nil")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, run(cancelled, reading), context.Canceled, "tenzr.Plan.Run")
	check(t, reading.Close())
	wantError(t, run(t.Context(), reading), oa.ErrClosed, "closed")
}
