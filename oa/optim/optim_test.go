package optim_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/optim"
	"gonum.org/v1/gonum/floats"
)

type parameters = map[string]*oa.Matrix

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func upload(e *oa.Engine, values ...float64) *oa.Matrix {
	narrow := make([]float32, len(values))
	for i, value := range values {
		narrow[i] = float32(value)
	}
	return must(oa.FromF32On(e, []int{len(values)}, narrow))
}

func leaf(t *testing.T, e *oa.Engine, values ...float64) *oa.Matrix {
	m := upload(e, values...)
	check(t, m.SetRequiresGrad(true))
	return m
}

func expectClose(t *testing.T, what string, m *oa.Matrix, want ...float64) {
	t.Helper()
	for i, got := range must(m.ReadF32()) {
		if !(math.Abs(float64(got)-want[i]) <= 2e-6*max(1, math.Abs(want[i]))) {
			t.Fatalf("%s[%d] is %v, want %v", what, i, got, want[i])
		}
	}
}

func normals(random *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

func testAdamW(t *testing.T, e *oa.Engine, captured bool) {
	const n = 37
	random := rand.New(rand.NewPCG(1, 2))
	config := optim.AdamWConfig{Beta1: 0.8, Beta2: 0.999, Epsilon: 1e-3, WeightDecay: 0.3}
	want, mean, square, wantIdle := normals(random, n), make([]float64, n), make([]float64, n), 2.0
	x, idle := leaf(t, e, want...), leaf(t, e, wantIdle)
	optimizer := must(optim.NewAdamW(parameters{"x": x, "tied to x": x, "idle": idle}, config))

	calls := 0
	step := func(gradient ...*oa.Matrix) ([]*oa.Matrix, error) {
		calls++
		return nil, errors.Join(optimizer.ZeroGrad(), x.Mul(gradient[0]).Sum(-1).Backward(), optimizer.Step())
	}
	if captured {
		plan := oa.Capture(step)
		step = func(gradient ...*oa.Matrix) ([]*oa.Matrix, error) { return plan.Run(context.Background(), gradient...) }
	}
	for count := 1.0; count <= 6; count++ {
		rate, gradient := 0.1/count, normals(random, n)
		check(t, optimizer.SetRate(rate))
		must(step(upload(e, gradient...)))
		for i, g := range gradient {
			mean[i] += (1 - config.Beta1) * (g - mean[i])
			square[i] += (1 - config.Beta2) * (g*g - square[i])
			root := math.Sqrt(square[i] / (1 - math.Pow(config.Beta2, count)))
			want[i] -= rate * (config.WeightDecay*want[i] + mean[i]/(1-math.Pow(config.Beta1, count))/(root+config.Epsilon))
		}
		expectClose(t, "x", x, want...)
		expectClose(t, "idle", idle, wantIdle)
		expectClose(t, "steps", optimizer.State()["steps"], count)
	}
	if captured && calls != 1 {
		t.Errorf("traced %d times", calls)
	}
}

func TestAdamW(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		t.Run("eager", func(t *testing.T) { testAdamW(t, e, false) })
		t.Run("captured", func(t *testing.T) { testAdamW(t, e, true) })
	})
}

func TestSGD(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, config := range []optim.SGDConfig{{}, {Momentum: 0.9, WeightDecay: 0.3}, {Momentum: 0.5, Nesterov: true}} {
			const n = 37
			random := rand.New(rand.NewPCG(5, 6))
			want, velocity := normals(random, n), make([]float64, n)
			x := leaf(t, e, want...)
			optimizer := must(optim.NewSGD(parameters{"x": x}, config))
			step := func(gradient ...*oa.Matrix) ([]*oa.Matrix, error) {
				return nil, errors.Join(optimizer.ZeroGrad(), x.Mul(gradient[0]).Sum(-1).Backward(), optimizer.Step())
			}
			plan := oa.Capture(step)
			for count := range 6 {
				rate, gradient := 0.1/float64(count+1), normals(random, n)
				check(t, optimizer.SetRate(rate))
				if count%3 == 0 {
					must(step(upload(e, gradient...)))
				} else {
					must(plan.Run(context.Background(), upload(e, gradient...)))
				}
				floats.AddScaled(gradient, config.WeightDecay, want)
				floats.AddScaledTo(velocity, gradient, config.Momentum, velocity)
				if config.Nesterov {
					floats.AddScaled(want, -rate, floats.AddScaledTo(gradient, gradient, config.Momentum, velocity))
				} else {
					floats.AddScaled(want, -rate, velocity)
				}
				expectClose(t, "x", x, want...)
			}
			if config.Momentum != 0 {
				expectClose(t, "velocity", optimizer.State()["velocity.x"], velocity...)
			}
		}
	})
}

func TestSchedules(t *testing.T) {
	nan := math.NaN()
	for name, c := range map[string]struct {
		schedule optim.Schedule
		want     []float64
	}{
		"cosine":      {optim.Cosine(5, 1, 3), []float64{5, 4, 2, 1, 1}},
		"linear":      {optim.Linear(6, 0, 3), []float64{6, 4, 2, 0, 0}},
		"step decay":  {optim.StepDecay(8, 0.5, 2), []float64{8, 8, 4, 4, 2}},
		"warm-up":     {optim.Warmup(2, optim.Linear(6, 0, 2)), []float64{3, 6, 6, 3, 0}},
		"no warm-up":  {optim.Warmup(0, optim.Linear(6, 0, 2)), []float64{6, 3}},
		"no steps":    {optim.Cosine(1, 0, 0), []float64{nan}},
		"no period":   {optim.StepDecay(1, 1, 0), []float64{nan}},
		"no schedule": {optim.Warmup(1, nil), []float64{nan}},
	} {
		for step, want := range c.want {
			if got := c.schedule(step); math.Abs(got-want) > 1e-12 || math.IsNaN(got) != math.IsNaN(want) {
				t.Errorf("%s: step %d has the rate %v, want %v", name, step, got, want)
			}
		}
	}
}

func TestClipGradNorm(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, limit := range []float64{0.5, 1000} {
			gradient := normals(rand.New(rand.NewPCG(3, 4)), 300)
			a, b := leaf(t, e, gradient[:7]...), leaf(t, e, gradient[7:]...)
			check(t, errors.Join(a.AccumulateGrad(a.Detach()), b.AccumulateGrad(b.Detach())))
			norm := floats.Norm(gradient, 2)
			expectClose(t, "norm", must(optim.ClipGradNorm(parameters{"a": a, "b": b, "idle": leaf(t, e, 1)}, limit)), norm)
			floats.Scale(min(limit/norm, 1), gradient)
			expectClose(t, "a", a.GradMatrix(), gradient[:7]...)
			expectClose(t, "b", b.GradMatrix(), gradient[7:]...)
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadArguments(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	x, closed, defaults := leaf(t, e, 1), leaf(t, e, 1), optim.DefaultAdamW()
	good, orphan := parameters{"x": x}, must(optim.NewAdamW(parameters{"closed": closed}, defaults))
	check(t, closed.Close())
	traced := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) { return nil, orphan.SetRate(1) })
	for name, c := range map[string]struct{ got, want error }{
		"no parameters": {errorOf(optim.NewAdamW(nil, defaults)), oa.ErrArgument},
		"nil":           {errorOf(optim.NewAdamW(parameters{"x": nil}, defaults)), oa.ErrArgument},
		"no gradient":   {errorOf(optim.NewAdamW(parameters{"x": x.Detach()}, defaults)), oa.ErrArgument},
		"no leaf":       {errorOf(optim.ClipGradNorm(parameters{"x": x.Neg()}, 1)), oa.ErrArgument},
		"two engines":   {errorOf(optim.NewAdamW(parameters{"x": x, "y": leaf(t, enginetest.Open(t, "cpu"), 1)}, defaults)), oa.ErrEngineMismatch},
		"no epsilon":    {errorOf(optim.NewAdamW(good, optim.AdamWConfig{Rate: 1})), oa.ErrArgument},
		"beta of one":   {errorOf(optim.NewAdamW(good, optim.AdamWConfig{Beta2: 1, Epsilon: 1})), oa.ErrArgument},
		"only Nesterov": {errorOf(optim.NewSGD(good, optim.SGDConfig{Nesterov: true})), oa.ErrArgument},
		"nil SGD":       {(*optim.SGD)(nil).Step(), oa.ErrArgument},
		"traced rate":   {errorOf(traced.Run(t.Context(), x)), oa.ErrArgument},
		"NaN rate":      {orphan.SetRate(math.NaN()), oa.ErrArgument},
		"zero limit":    {errorOf(optim.ClipGradNorm(good, 0)), oa.ErrArgument},
		"nil optimiser": {(*optim.AdamW)(nil).Step(), oa.ErrArgument},
		"closed":        {orphan.Step(), oa.ErrClosed},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
