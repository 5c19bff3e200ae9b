package tests

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/tenzr"
)

func trackedRow(e *oa.Engine, values ...float32) *oa.Matrix {
	m := must(oa.FromF32On(e, []int{len(values)}, values))
	if err := m.SetRequiresGrad(true); err != nil {
		panic(err)
	}
	return m
}

func expectNear(t *testing.T, what string, m *oa.Matrix, want ...float32) {
	t.Helper()
	got, err := m.ReadF32()
	if err != nil || len(got) != len(want) {
		t.Fatalf("%s: got %v, %v, want %v", what, got, err, want)
	}
	for i := range got {
		if !(math.Abs(float64(got[i]-want[i])) <= 1e-5*(1+math.Abs(float64(want[i])))) {
			t.Fatalf("%s: got %v, want %v", what, got, want)
		}
	}
}

// inEachMode calls f and Backward eagerly, in one plan, and with only f in a plan. Plans run twice, on one trace.
func inEachMode(t *testing.T, f func(in ...*oa.Matrix) *oa.Matrix, in matrices, verify func(mode string)) {
	t.Helper()
	calls := 0
	forward := func(in ...*oa.Matrix) (matrices, error) { calls++; return matrices{f(in...)}, nil }
	whole := oa.Capture(func(in ...*oa.Matrix) (matrices, error) { return nil, must(forward(in...))[0].Backward() })
	part := oa.Capture(forward)
	for mode, step := range map[string]func() error{
		"eager": func() error { return f(in...).Backward() },
		"whole": func() error { return errorOf(whole.Run(context.Background(), in...)) },
		"part":  func() error { return run(part, in...).Backward() },
	} {
		for range 2 {
			check(t, step())
			verify(mode)
		}
	}
	expectEqual(t, "calls of the traced function", calls, 2)
	for _, kernel := range must(whole.Describe(in...)).Kernels {
		expectEqual(t, "a host step", kernel.Family == "host", false)
	}
}

// scaledProduct has gradients that are ten and a hundred times too large, so that they can be told from the true ones.
var scaledProduct = oa.Function{
	Name: "product",
	Forward: func(in ...*oa.Matrix) (out, saved matrices, err error) {
		return matrices{in[0].Mul(in[1]), in[0].Neg(), in[0].Cast(oa.I32)}, matrices{in[0], in[1].Scale(10)}, nil
	},
	Backward: func(p oa.Pullback) (matrices, error) {
		return matrices{p.Gradients[0].Mul(p.Saved[1]).Sub(p.Gradients[1]), p.Gradients[0].Mul(p.Saved[0]).Scale(100)}, nil
	},
}

func TestFunctionUsesItsOwnGradient(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		a, b := trackedRow(e, 1, 2), trackedRow(e, 3, 4)
		plain := func(in ...*oa.Matrix) (matrices, error) { return scaledProduct.Apply(in...) }
		recomputed := func(in ...*oa.Matrix) (matrices, error) { return oa.Recompute(plain, in...) }
		for _, f := range []func(...*oa.Matrix) (matrices, error){plain, recomputed} {
			inEachMode(t, func(in ...*oa.Matrix) *oa.Matrix { return must(f(in...))[0].Sum(oa.AllAxes) }, matrices{a, b}, func(mode string) {
				expectNear(t, mode, a.GradMatrix(), 30, 40)
				expectNear(t, mode, b.GradMatrix(), 100, 200)
				check(t, a.ZeroGrad(), b.ZeroGrad())
			})
		}
	})
}

func TestFunctionHasSecondDerivatives(t *testing.T) {
	cube := oa.Function{
		Forward: func(in ...*oa.Matrix) (out, saved matrices, err error) {
			return matrices{in[0].Pow(3)}, matrices{in[0].Pow(2)}, nil
		},
		Backward: func(p oa.Pullback) (matrices, error) { return matrices{p.Gradients[0].Mul(p.Saved[0]).Scale(3)}, nil },
	}
	recomputed := func(in ...*oa.Matrix) (matrices, error) { return oa.Recompute(cube.Apply, in...) }
	for _, f := range []func(...*oa.Matrix) (matrices, error){cube.Apply, recomputed} {
		first := tenzr.Grad(func(x ...*tenzr.Array) *tenzr.Array { return tenzr.FromMatrix(must(f(x[0].Matrix()))[0]) })
		second := tenzr.Grad(func(x ...*tenzr.Array) *tenzr.Array { return first(x...)[0] })
		expectEqual(t, "6x", must(second(tenzr.Scalar(shared(t, "cpu", 0), oa.F32, 5))[0].Item()), 30)
	}
}

func TestFunctionRefusals(t *testing.T) {
	e := shared(t, "cpu", 0)
	x, w := trackedRow(e, 1, 2), trackedRow(e, 3, 4)
	attempt := func(forward func(x *oa.Matrix) *oa.Matrix, gradients ...*oa.Matrix) error {
		out, err := oa.Function{
			Name:     "mine",
			Forward:  func(in ...*oa.Matrix) (_, _ matrices, _ error) { return matrices{forward(in[0])}, nil, nil },
			Backward: func(oa.Pullback) (matrices, error) { return gradients, nil },
		}.Apply(x)
		if err != nil {
			return err
		}
		return out[0].Sum(oa.AllAxes).Backward()
	}
	neg := (*oa.Matrix).Neg
	for message, err := range map[string]error{
		"closes over":                          attempt(w.Mul, nil),
		"0 gradients came back for 1":          attempt(neg),
		"F32 [2], but its gradient is F32 [1]": attempt(neg, trackedRow(e, 1)),
	} {
		if err == nil || !strings.HasPrefix(err.Error(), "mine: ") || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
	expectError(t, errorOf(oa.Function{}.Apply(x)), oa.ErrArgument)

	y := must(oa.Recompute(func(...*oa.Matrix) (matrices, error) { return matrices{x.Mul(w).Sum(oa.AllAxes)}, nil }))[0]
	check(t, oa.NoGrad(w.Zero))
	expectError(t, y.Backward(), oa.ErrArgument)
}

// Since y = dropout(dropout(x w)), x dy/dx is y only if the gradient has met the same masks.
func TestRecomputeRepeatsDraws(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x, w := trackedRow(e, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12), trackedRow(e, 2)
		seen := must(oa.Zeros(e, x.Shape()))
		inEachMode(t, func(in ...*oa.Matrix) *oa.Matrix {
			y := must(oa.Recompute(func(in ...*oa.Matrix) (matrices, error) {
				inner := must(oa.Recompute(func(...*oa.Matrix) (matrices, error) { return matrices{in[0].Mul(w).Dropout(0.3, 0)}, nil }))
				return matrices{inner[0].Dropout(0.3, 7)}, nil
			}, in...))[0]
			check(t, seen.CopyFrom(y.Detach()))
			return y.Sum(oa.AllAxes)
		}, matrices{x}, func(mode string) {
			expectNear(t, mode, x.GradMatrix().Mul(x), must(seen.ReadF32())...)
			expectNear(t, mode, w.GradMatrix().Mul(w), must(seen.Sum(oa.AllAxes).ReadF32())...)
			check(t, x.ZeroGrad(), w.ZeroGrad())
		})
	})
}

func TestRecomputeWritesOnce(t *testing.T) {
	e := shared(t, "cpu", 0)
	x, unused, count := trackedRow(e, 1, 3), trackedRow(e, 0), must(oa.Full(e, []int{1}, 2))
	norm := must(nn.NewBatchNorm(e, 1, 1e-5))
	out := must(oa.Recompute(func(in ...*oa.Matrix) (matrices, error) {
		norm.Forward(in[0].Reshape(2, 1))
		before := in[0].Mul(count)
		err := count.AddScalarInPlace(1)
		return matrices{before.Mul(count), unused.Sqrt().Mul(in[0])}, err
	}, x))
	check(t, out[0].Sum(oa.AllAxes).Backward())
	expectNear(t, "gradient", x.GradMatrix(), 6, 6)
	expectNear(t, "count", count, 3)
	expectNear(t, "running mean", norm.RunningMean, 0.2)
}

func TestRecomputeSavesMemory(t *testing.T) {
	const blocks, depth, count = 8, 8, 1 << 14
	peak := func(recomputes, planned bool) int64 {
		e := enginetest.Open(t, "cpu")
		w, x := trackedRow(e, 0.5), must(oa.Ones(e, []int{count}))
		block := func(in ...*oa.Matrix) (matrices, error) {
			y := in[0]
			for range depth {
				y = y.Mul(w).Sin()
			}
			return matrices{y}, nil
		}
		step := func(in ...*oa.Matrix) (matrices, error) {
			for range blocks {
				if recomputes {
					in = must(oa.Recompute(block, in...))
				} else {
					in = must(oa.Scope(func() (matrices, error) { return block(in...) }))
				}
			}
			return nil, in[0].Sum(oa.AllAxes).Backward()
		}
		if planned {
			must(runOnce(step, x))
		} else {
			must(step(x))
		}
		return e.Stats().PeakBytes
	}
	for _, planned := range []bool{false, true} {
		with, without := peak(true, planned), peak(false, planned)
		if t.Log(planned, with, without); 3*with > without {
			t.Errorf("planned %v: a peak of %d bytes, against %d without recomputation", planned, with, without)
		}
	}
}
