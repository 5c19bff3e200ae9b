package tests

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
)

type unaryOp = func(x *oa.Matrix) *oa.Matrix

// bothWays calls the test with f itself, and with a plan of it.
func bothWays(f unaryOp, test func(way string, f unaryOp)) {
	plan := capture(func(in matrices) *oa.Matrix { return f(in[0]) })
	defer plan.Close()
	test("eagerly", f)
	test("in a plan", func(x *oa.Matrix) *oa.Matrix { return run(plan, x) })
}

func expectRefusal(t *testing.T, what string, m *oa.Matrix, says string) {
	t.Helper()
	if _, err := m.ReadF32(); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), says) {
		t.Errorf("%s: got %v, want an error that says %q", what, err, says)
	}
}

func TestAnIndexOutOfRangeIsAnError(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x, table := f32([]int{2, 2}, 1, 2, 3, 4).on(e), must(nn.NewEmbedding(e, 2, 3))
		for says, c := range map[string]struct {
			f   unaryOp
			bad []float64
		}{
			"CrossEntropy is out of range for 2 classes": {x.CrossEntropy, []float64{2, 1 << 32}},
			"Embedding of 2 rows":                        {table.Forward, []float64{2, -1}},
			"IndexSelect":                                {func(i *oa.Matrix) *oa.Matrix { return x.IndexSelect(i, 1) }, []float64{2, -1}},
			"SetRows": {func(i *oa.Matrix) *oa.Matrix {
				y := x.Clone()
				return oa.Chain(y, y.SetRows(i, x))
			}, []float64{2}},
		} {
			bothWays(c.f, func(way string, f unaryOp) {
				for _, index := range c.bad {
					bad, good := f(list(oa.I64, 0, index).on(e)), f(list(oa.I64, 0, 1).on(e))
					check(t, e.Sync(t.Context()), errorOf(good.ReadF32()))
					expectRefusal(t, way, bad.Add(good).ArgMax(0), says)
					// What was written in place fails only once.
					if says != "SetRows" {
						expectRefusal(t, way, bad, says)
						expectRefusal(t, way, bad.To(shared(t, "cpu", 1)), says)
					}
					check(t, errorOf(good.ReadF32()), errorOf(x.ReadF32()))
				}
			})
		}
	})
}

func TestAStepWithABadLabelChangesNothing(t *testing.T) {
	type optimiser interface {
		nn.Module
		ZeroGrad() error
		Step() error
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		model := nn.Sequential{must(nn.NewEmbedding(e, 2, 3)), must(nn.NewLinear(e, 3, 2))}
		tokens, good, bad := list(oa.I32, 1, 0).on(e), list(oa.I32, 0, 1).on(e), list(oa.I32, 0, 2).on(e)
		for _, o := range []optimiser{
			must(optim.NewAdamW(nn.Parameters(model), optim.DefaultAdamW())),
			must(optim.NewSGD(nn.Parameters(model), optim.SGDConfig{Rate: 0.1, Momentum: 0.9, Nesterov: true, WeightDecay: 0.1})),
		} {
			state := func() string { return fmt.Sprint(bytesOf(nn.Group{"model": model, "optimiser": o}.State())) }
			bothWays(func(labels *oa.Matrix) *oa.Matrix {
				loss := model.Forward(tokens).CrossEntropy(labels)
				return oa.Chain(loss.Detach(), errors.Join(o.ZeroGrad(), loss.Backward(), o.Step()))
			}, func(way string, step unaryOp) {
				scoped(func() { step(good) })
				before := e.Stats()
				for range 20 {
					scoped(func() { check(t, step(good).Err()) })
				}
				if after := e.Stats(); after.HostWaits != before.HostWaits || after.LiveBytes > before.LiveBytes+1024 {
					t.Errorf("%s: steps that read nothing went from %+v to %+v", way, before, after)
				}
				kept := state()
				expectRefusal(t, way, step(bad), "label")
				expectEqual(t, way+": the state is as it was", state() == kept, true)
				check(t, errorOf(step(good).Item()))
				expectEqual(t, way+": the next step changes it", state() != kept, true)
			})
		}
	})
}

func bytesOf(state map[string]*oa.Matrix) map[string][]byte {
	all := map[string][]byte{}
	for name, m := range state {
		all[name] = must(m.Bytes())
	}
	return all
}

func TestAnIgnoredRowGetsNoGradient(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, junk := range []float64{-inf, inf, nan} {
			bothWays(func(x *oa.Matrix) *oa.Matrix { return x.CrossEntropy(list(oa.I64, 0, -100).on(e)) }, func(way string, f unaryOp) {
				logits := f32([]int{2, 2}, 0, 0, junk, junk).leafOn(e)
				loss := f(logits)
				expect(t, way, loss, list(oa.F32, math.Ln2))
				check(t, loss.Backward())
				expect(t, way, logits.GradMatrix(), f32([]int{2, 2}, -0.5, 0.5, 0, 0))
			})
		}
	})
}

func TestIntegersWidenOrFail(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		pixels, truths, large := list(oa.U8, 200, 100, 255).on(e), list(oa.Bool, 1, 0, 1).on(e), list(oa.I32, 2e9, 2e9).on(e)
		row, image := pixels.Unsqueeze(0), pixels.Reshape(1, 1, 1, 3)
		for name, c := range map[string]struct {
			got  *oa.Matrix
			want array
		}{
			"a count":          {truths.Sum(oa.AllAxes), list(oa.I64, 2)},
			"a running count":  {truths.CumSum(0), list(oa.I64, 1, 1, 2)},
			"a sum":            {pixels.Sum(0), list(oa.I64, 555)},
			"a signed sum":     {list(oa.I16, -30000, -30000).on(e).Sum(0), list(oa.I64, -60000)},
			"a sum that fits":  {list(oa.I32, 2e9, 2e9, -2e9).on(e).Sum(0), list(oa.I32, 2e9)},
			"a product":        {row.MatMulNT(row).Flatten(), list(oa.I64, 115025)},
			"a convolution":    {image.Conv2d(image, nil, oa.Conv2dOptions{}).Flatten(), list(oa.I64, 115025)},
			"a shift that fit": {pixels.AddScalar(-100), list(oa.U8, 100, 0, 155)},
			"a power":          {list(oa.I8, -2, 2).on(e).Pow(7).Narrow(0, 0, 1).Cast(oa.I32), array{}},
			"a whole power":    {list(oa.U8, 3, 2).on(e).Pow(5), list(oa.U8, 243, 32)},
			"no bound":         {pixels.ClampMin(-inf), list(oa.U8, 200, 100, 255)},
			"a large sum":      {large.Sum(0), array{}},
			"a large CumSum":   {large.CumSum(0), array{}},
			"a doubling":       {pixels.Scale(2), array{}},
			"a centring":       {pixels.SubScalar(128), array{}},
			"in place":         {func(x *oa.Matrix) *oa.Matrix { return oa.Chain(x, x.AddScalarInPlace(1)) }(pixels.Clone()), array{}},
		} {
			if c.want.data == nil {
				expectRefusal(t, name, c.got, "overflows")
			} else {
				expect(t, name, c.got, c.want)
			}
		}
		for _, err := range []error{
			pixels.Scale(1.0 / 255).Err(), pixels.DivScalar(255).Err(), pixels.AddScalar(300).Err(), pixels.ClampMin(300).Err(),
			large.AddScalar(0.5).Err(), large.ClampMax(0.5).Err(), large.Scale(nan).Err(), truths.Mean(0).Err(),
			pixels.MaskedFill(truths, -1).Err(),
			pixels.MulScalarInPlace(0.5), pixels.DivScalarInPlace(2), large.SubScalarInPlace(1e10),
		} {
			expectError(t, err, oa.ErrDType)
		}
		expectError(t, errorOf(oa.Arange(e, oa.U8, 257)), oa.ErrArgument)
	})
}
