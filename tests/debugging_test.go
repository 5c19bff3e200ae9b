package tests

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// culprit notes the line that FindNaN should name.
type culprit struct{ line int }

func (c *culprit) is(m *oa.Matrix) *oa.Matrix {
	_, _, c.line, _ = runtime.Caller(1)
	return m
}

func (c *culprit) expect(t *testing.T, err error, op string, backward, inherited bool) oa.NaNError {
	t.Helper()
	found, is := errors.AsType[*oa.NaNError](err)
	if !is || !strings.HasSuffix(found.Op, op) || found.Line != c.line || !strings.HasSuffix(found.File, "debugging_test.go") ||
		found.Backward != backward || found.Inherited != inherited {
		t.Fatalf("got %v, want %s at line %d, backward %v, inherited %v", err, op, c.line, backward, inherited)
	}
	return *found
}

func TestFindNaNNamesTheFirstOp(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		var c culprit
		loss := func(in ...*oa.Matrix) (matrices, error) {
			root := c.is(in[0].Sqrt())
			return matrices{root.Mul(root).Sum(oa.AllAxes)}, nil
		}
		recomputed := func(in ...*oa.Matrix) (matrices, error) { return oa.Recompute(loss, in...) }
		for _, f := range []func(...*oa.Matrix) (matrices, error){loss, recomputed} {
			step := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
				out, err := f(in...)
				if err != nil {
					return nil, err
				}
				return nil, out[0].Backward()
			})
			search := func(x *oa.Matrix) error {
				return oa.FindNaN(func() error { return errorOf(step.Run(context.Background(), x)) })
			}
			sound, zero := trackedRow(e, 1, 4), trackedRow(e, 1, 0)
			check(t, search(sound))
			expectNear(t, "gradient", sound.GradMatrix(), 1, 1)
			c.expect(t, search(trackedRow(e, 1, -4)), "Sqrt", false, false)
			c.expect(t, search(trackedRow(e, 1, float32(math.NaN()))), "Sqrt", false, true)
			c.expect(t, search(zero), "Sqrt", true, false)
			expectEqual(t, "an accumulator is absent", zero.GradMatrix().IsEmpty(), true)
		}
	})
}

func TestFindNaNInOtherPlaces(t *testing.T) {
	e := shared(t, "cpu", 2)
	var c culprit
	infinite := must(oa.Full(e, []int{1, 2}, math.Inf(1)))
	norm := must(nn.NewLayerNorm(e, 2, 1e-5))
	found := c.expect(t, oa.FindNaN(func() error { c.is(nn.Sequential{norm}.Forward(infinite)); return nil }), "LayerNorm", false, false)
	expectEqual(t, "layer", found.Layer, "nn.LayerNorm")
	c.expect(t, oa.FindNaN(func() error { c.is(nil); return infinite.Clone().SubInPlace(infinite) }), "SubInPlace", false, false)

	x := trackedRow(e, 0)
	c.expect(t, oa.FindNaN(func() error { return c.is(x.Sqrt().Sub(x.Sqrt())).Backward() }), "Backward", true, false)

	inside := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
		return nil, oa.FindNaN(func() error { return c.is(in[0].Log()).Err() })
	})
	check(t, errorOf(inside.Run(context.Background(), trackedRow(e, 1))))
	c.expect(t, errorOf(inside.Run(context.Background(), trackedRow(e, -1))), "Log", false, false)

	scanned := tenzr.Vmap(func(xs ...*tenzr.Array) ([]*tenzr.Array, error) {
		_, ys, err := tenzr.Scan(func(_, x []*tenzr.Array) (next, y []*tenzr.Array) {
			return nil, []*tenzr.Array{tenzr.FromMatrix(c.is(plax.Log(x[0]).Matrix()))}
		}, nil, xs, tenzr.ScanOptions{})
		return ys, err
	}, nil, nil)
	xs := tenzr.FromSlice(e, []int{1, 3}, []float32{1, 2, -3})
	c.expect(t, oa.FindNaN(func() error { return errorOf(scanned(xs)) }), "plax.Log", false, false)
}

func TestCheckGradientFindsTheWrongElement(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x, errs := must(oa.FromF32On(e, []int{2, 2}, []float32{1, 2, 3, 4})), must(oa.Ones(e, []int{2, 2}))
		square := oa.Function{
			Forward: func(in ...*oa.Matrix) (out, saved matrices, err error) {
				return matrices{in[1].Mul(in[1])}, in[1:], nil
			},
			Backward: func(p oa.Pullback) (matrices, error) {
				return matrices{nil, p.Gradients[0].Mul(p.Saved[0]).Mul(errs).Scale(2)}, nil
			},
		}
		attempt := func() error {
			return oa.CheckGradient(func(in ...*oa.Matrix) *oa.Matrix { return must(square.Apply(in...))[0].Permute(1, 0) },
				matrices{x.Cast(oa.I32), x}, oa.GradientCheckOptions{})
		}
		check(t, attempt(), errs.Set(2, 1.05))
		found, is := errors.AsType[*oa.GradientError](attempt())
		if !is || found.Input != 1 || !slices.Equal(found.Element, []int{1, 0}) || !slices.Equal(found.Output, []int{0, 1}) ||
			math.Abs(found.Analytic-6.3) > 1e-4 || math.Abs(found.Numeric-6) > 1e-2 {
			t.Errorf("got %v", found)
		}
	})
}

func TestCheckGradientReachesALayersParameters(t *testing.T) {
	e := shared(t, "cpu", 2)
	layer, x := must(nn.NewLinear(e, 3, 4)), must(oa.Ones(e, []int{2, 3})).PhiloxNormal(0, 1, 1)
	model := nn.Sequential{layer, nn.Dropout(0.5), nn.ReLU()}
	attempt := func(f func(...*oa.Matrix) *oa.Matrix, in ...*oa.Matrix) error {
		return oa.CheckGradient(f, in, oa.GradientCheckOptions{})
	}
	check(t, attempt(func(in ...*oa.Matrix) *oa.Matrix { return model.Forward(in[0]).Sum(oa.AllAxes) }, x, layer.Weight))
	check(t, attempt(func(in ...*oa.Matrix) *oa.Matrix { return in[0].Softmax(1) }, x.Cast(oa.F64)))
	expectEqual(t, "an accumulator is absent", layer.Bias.GradMatrix().IsEmpty(), true)
	_, wrong := errors.AsType[*oa.GradientError](attempt(func(...*oa.Matrix) *oa.Matrix { return layer.Forward(x).Detach() }, layer.Weight))
	expectEqual(t, "a cut gradient is wrong", wrong, true)
	expectError(t, attempt(func(in ...*oa.Matrix) *oa.Matrix { return in[0] }, x.Cast(oa.BF16)), oa.ErrDType)
}
