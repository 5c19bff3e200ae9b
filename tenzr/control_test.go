package tenzr_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func same(in ...array) arrays { return in }

func runningSums(x array) array {
	_, ys := mustScan(func(sum, x arrays) (next, y arrays) {
		next = arrays{plax.Add(sum[0], x[0])}
		return next, next
	}, arrays{tenzr.Zeros(x.Engine(), oa.F32, x.Shape()[1:])}, arrays{x}, tenzr.ScanOptions{})
	return ys[0]
}

func countUpTo(in ...array) (arrays, error) {
	return tenzr.While(func(c ...array) array { return plax.Lt(c[0], in[0]) },
		func(c ...array) arrays { return arrays{plus(c[0], 1)} }, tenzr.FullLike(in[0], 0))
}

func TestOnlyPredicatesReachTheHost(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		waits := func(f function, x array) (array, int64) {
			before := e.Stats().HostWaits
			return first(f(x)), e.Stats().HostWaits - before
		}
		loop, sign := jitted(countUpTo), jitted(func(in ...array) (arrays, error) {
			return tenzr.Cond(in[0], func(x ...array) arrays { return arrays{plus(x[0], 1)} }, same, in[0])
		})
		for _, n := range []float32{3, 0} {
			x := tenzr.Scalar(e, oa.F32, float64(n))
			count, loopWaits := waits(loop, x)
			chosen, condWaits := waits(sign, x)
			sums, scanWaits := waits(jitted(unary(runningSums)), vector(e, n, 1, 2))
			wantValues(t, count, n)
			wantValues(t, chosen, n+min(n, 1))
			wantValues(t, sums, n, n+1, n+3)
			if loopWaits != int64(n)+1 || condWaits != 1 || scanWaits != 0 {
				t.Errorf("the host waited %d times for %v turns, %d for a branch and %d for a scan", loopWaits, n, condWaits, scanWaits)
			}
		}
	})
}

func TestALongScanTakesLinearWorkAndMemory(t *testing.T) {
	cost := func(steps int) oa.Stats {
		e := enginetest.Open(t, "cpu")
		gradient := jitted(failing(tenzr.Grad(func(x ...array) array { return total(runningSums(x[0])) })))
		got := first(gradient(tenzr.Full(e, oa.F32, []int{steps, 4}, 1)))
		wantValues(t, at(at(got, 0), 0), float32(steps))
		wantValues[float32](t, at(at(got, steps-1), 3), 1)
		return e.Stats()
	}
	short, long := cost(1000), cost(10000)
	if long.Dispatches > 10*short.Dispatches || long.PeakBytes > 11*short.PeakBytes {
		t.Errorf("ten times the steps cost %+v, against %+v", long, short)
	}
}

func TestGoroutinesShareAPlanWithLoopsAndNothingLeaks(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	plan := tenzr.Jit(failing(tenzr.Grad(func(x ...array) array { return plax.Add(programs["nested"](x...), programs["while"](x...)) })))
	gradient := func() (values []float32) {
		_, err := tenzr.Scope(func() (_ arrays, err error) {
			values, err = tenzr.Read[float32](first(plan.Run(context.Background(), wave(e, 3, 3), wave(e, 4, 3))))
			return nil, err
		})
		return enginetest.Must(values, err)
	}
	var group sync.WaitGroup
	got := make([][]float32, 4)
	for i := range got {
		group.Go(func() { got[i] = gradient() })
	}
	group.Wait()
	if want := gradient(); slices.ContainsFunc(got, func(values []float32) bool { return !slices.Equal(values, want) }) {
		t.Errorf("got %v, want %v", got, want)
	}
	if check(t, plan.Close()); e.Stats().LiveBytes != 0 {
		t.Errorf("%d bytes are live", e.Stats().LiveBytes)
	}
}

func TestAnEndlessLoopCanBeCancelled(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	plan := tenzr.Jit(countUpTo)
	if _, err := plan.Run(ctx, tenzr.Scalar(e, oa.F32, 1e30)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	wantValues[float32](t, first(plan.Run(context.Background(), tenzr.Scalar(e, oa.F32, 2))), 2)
	check(t, plan.Close())
}

// The gradient of a sum of x * noise is the noise, if it draws the same.
func TestEachStepAndExampleDrawsItsOwnNumbers(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	noisy := func(seed uint64) program {
		return func(x ...array) array {
			return plax.Mul(x[0], tenzr.RandomUniform(e, oa.F32, x[0].Shape(), 0, 1, seed))
		}
	}
	scanned := func(f program) program {
		return func(x ...array) array {
			_, ys := mustScan(func(_, x arrays) (next, y arrays) { return nil, arrays{f(x...)} }, nil, x, tenzr.ScanOptions{})
			return ys[0]
		}
	}
	vmapped := func(f program) program { return tenzr.Vmap(f, nil, nil) }
	for seed, distinct := range []int{9, 1} {
		for _, outer := range []func(program) program{scanned, vmapped} {
			for _, inner := range []func(program) program{scanned, vmapped} {
				var drawn array
				gradient := tenzr.Grad(func(x ...array) array {
					drawn = outer(inner(noisy(uint64(seed))))(x...).Keep()
					return total(drawn)
				})(tenzr.Full(e, oa.F32, []int{3, 3}, 1))
				values := enginetest.Must(tenzr.Read[float32](drawn))
				wantValues(t, gradient[0], values...)
				if slices.Sort(values); len(slices.Compact(values)) != distinct {
					t.Errorf("seed %d drew %v", seed, drawn)
				}
			}
		}
	}
}

func TestAnUnusedCarryMakesNoNaN(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	wantValues[float32](t, tenzr.Grad(func(x ...array) array {
		carry, _ := mustScan(func(c, _ arrays) (next, y arrays) {
			return arrays{plax.Add(c[0], c[0]), plax.Sqrt(c[0])}, arrays{plax.Log(c[0])}
		}, arrays{x[0], x[0]}, nil, tenzr.ScanOptions{Length: 3})
		return carry[0]
	})(vector(e, 0))[0], 8)
}

func TestACustomVJPMayUseGradButNotCloseOverItsArguments(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	gradientOf := func(forward func(outer, x array) array) array {
		return tenzr.Vmap(derivative(func(outer ...array) array {
			return tenzr.CustomVJP(func(x ...array) (results, residuals arrays) { return arrays{forward(outer[0], x[0])}, nil },
				func(_, g arrays) arrays { return g })(outer...)[0]
		}), nil, nil)(vector(e, 3, 4))
	}
	wantValues[float32](t, gradientOf(func(_, x array) array { return derivative(sumOfSquares)(x) }), 1, 1)
	wantError(t, gradientOf(plax.Mul).Err(), oa.ErrArgument, "closes over")
}

// MatMulNT has no batching rule, and runs for each example.
func TestVmapSeesThroughPackageOA(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	w := tenzr.Full(e, oa.F32, []int{1, 8}, 2).Matrix()
	check(t, w.SetRequiresGrad(true))
	f := tenzr.Vmap(tenzr.ValueAndGrad(func(x ...array) array {
		return tenzr.FromMatrix(enginetest.Must(oa.Recompute(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
			return []*oa.Matrix{in[0].Dropout(0.5, 0).MatMulNT(w).Reshape()}, nil
		}, x[0].Matrix()))[0])
	}), nil, nil)
	values, gradients := f(tenzr.Full(e, oa.F32, []int{6, 1, 8}, 1))
	sums := enginetest.Must(tenzr.Read[float32](values))
	wantValues(t, plax.ReduceSum(gradients[0], []int{1, 2}, false), sums...)
	check(t, total(values).Matrix().Backward())
	wantValues(t, total(tenzr.FromMatrix(w.GradMatrix().Scale(2))), enginetest.Must(tenzr.Read[float32](total(values)))...)
	if slices.Min(sums) == slices.Max(sums) {
		t.Errorf("every example has dropped as many: %v", sums)
	}
}

// In BF16, a running total of ones would stop at 256.
func TestAScanAddsUpGradientsInF32(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	gradient := derivative(func(w ...array) array {
		_, ys := mustScan(func(_, _ arrays) (next, y arrays) { return nil, w }, nil, arrays{tenzr.Zeros(e, oa.I32, []int{512})}, tenzr.ScanOptions{})
		return total(ys[0])
	})(tenzr.Scalar(e, oa.BF16, 1))
	wantValues[float32](t, plax.ConvertElementType(gradient, oa.F32), 512)
}

func TestEmptyLoopsAndBatches(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	none := tenzr.Zeros(e, oa.F32, []int{0})
	for _, f := range []program{
		func(x ...array) array { return runningSums(x[0]) },
		tenzr.Vmap(func(x ...array) array { return first(countUpTo(x...)) }, nil, nil),
		tenzr.Vmap(func(x ...array) array { return first(tenzr.Cond(x[0], same, same, x...)) }, nil, nil),
	} {
		wantValues[float32](t, f(none))
		wantValues[float32](t, first(jitted(failing(tenzr.Grad(func(x ...array) array { return total(f(x...)) })))(none)))
	}
}

func TestTransformsInsideAShardMap(t *testing.T) {
	mesh, e := line(t, "cpu", 2)
	spec := []tenzr.PartitionSpec{{{"x"}}}
	f := tenzr.ShardMap(unary(func(x array) array {
		_, ys := mustScan(func(_, x arrays) (next, y arrays) { return nil, arrays{psum(x[0])} }, nil, arrays{x}, tenzr.ScanOptions{})
		return tenzr.Vmap(func(x ...array) array { return total(plax.AllGather(x[0], 0, nil)) }, nil, nil)(plax.Reshape(ys[0], []int{2, 1}))
	}), mesh, spec, spec)
	for _, f := range []function{f, jitted(f)} {
		wantValues[float32](t, first(f(vector(e, 1, 2, 10, 20))), 22, 44, 22, 44)
		wantValues[float32](t, tenzr.Grad(func(x ...array) array { return total(first(f(x...))) })(vector(e, 1, 2, 10, 20))[0], 4, 4, 4, 4)
	}
	_, err := tenzr.Vmap(f, nil, nil)(tenzr.Zeros(e, oa.F32, []int{3, 4}))
	wantError(t, err, oa.ErrUnsupported, "cannot be called inside tenzr.Vmap")
}

func TestTransformsRefuse(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	two, three, one := vector(e, 1, 2), vector(e, 1, 2, 3), tenzr.Scalar(e, oa.F32, 1)
	errorOf := func(_ arrays, err error) error { return err }
	scanning := func(f func(...array) arrays, xs ...array) error {
		_, _, err := tenzr.Scan(func(c, _ arrays) (next, y arrays) { return f(c...), nil }, arrays{two}, xs, tenzr.ScanOptions{})
		return err
	}
	summed, reading := listed(func(x ...array) array { return total(x[0]) }), func(x ...array) (arrays, error) {
		_, err := x[0].Item()
		return x, err
	}
	squared := func(x ...array) array {
		return first(tenzr.While(func(c ...array) array { return plax.Lt(c[0], plus(one, 9)) }, listed(sumOfSquares), x...))
	}
	for _, c := range []struct {
		err, kind error
		text      string
	}{
		{tenzr.Vmap(same, nil, nil)(two, three)[1].Err(), oa.ErrShape, "2 in argument 0, 3 in argument 1"},
		{tenzr.Vmap(same, []int{1}, nil)(two)[0].Err(), oa.ErrArgument, "argument 0 of shape [2] has no axis 1"},
		{tenzr.Vmap(same, []int{0, 0}, nil)(two)[0].Err(), oa.ErrArgument, "2 axes for 1 arguments"},
		{tenzr.Vmap(same, []int{tenzr.Unmapped}, nil)(two)[0].Err(), oa.ErrArgument, "must be mapped"},
		{tenzr.Vmap(same, nil, []int{tenzr.Unmapped})(two)[0].Err(), oa.ErrArgument, "differs between examples"},
		{tenzr.Vmap(same, nil, []int{1})(two)[0].Err(), oa.ErrArgument, "axis 1 is out of range for result 0"},
		{tenzr.Vmap(func(x ...array) array { return plax.Add(x[0], two) }, nil, nil)(two).Err(), oa.ErrShape, "left [], right [2]"},
		{tenzr.Vmap(func(x ...array) array { return x[0].Keep() }, nil, nil)(two).Err(), oa.ErrArgument, "may not write in place, Keep"},
		{errorOf(tenzr.Vmap(reading, nil, nil)(two)), oa.ErrArgument, "cannot read"},
		{scanning(summed, two), oa.ErrShape, "array 0 is F32 [] against F32 [2]"},
		{scanning(same, two, three), oa.ErrShape, "the length is 2, but array 1 of xs has shape [3]"},
		{scanning(same, one), oa.ErrShape, "no axis to scan over"},
		{errorOf(tenzr.Cond(one, same, summed, two)), oa.ErrShape, "the branches must return alike"},
		{errorOf(tenzr.Cond(two, same, same)), oa.ErrShape, "must be a scalar"},
		{errorOf(tenzr.Switch(one, []func(...array) arrays{same})), oa.ErrDType, "must be an integer"},
		{errorOf(tenzr.While(sumOfSquares, same, two)), oa.ErrDType, "must be a Bool"},
		{derivative(derivative(squared))(plus(one, 1)).Err(), oa.ErrUnsupported, "no second derivative"},
	} {
		wantError(t, c.err, c.kind, c.text)
	}
}
