package tests

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestAccumulators(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x := list(oa.F32, 1, 2).leafOn(e)
		check(t, x.ZeroGrad())
		expectError(t, x.GradMatrix().Err(), oa.ErrArgument)
		gradient := x.MutGradMatrix()
		expect(t, "a new accumulator", gradient, list(oa.F32, 0, 0))

		loss := x.Mul(x).Sum(-1)
		expectEqual(t, "the graph", fmt.Sprint(x.GradFn(), x.IsLeaf(), loss.GradFn(), loss.IsLeaf()),
			"leaf true Sum false")
		check(t, loss.Backward(), x.Sum(-1).Backward(), x.AccumulateGrad(f32([]int{2, 1}, 10, 20).on(e)))
		expect(t, "the sum of three", gradient, list(oa.F32, 13, 25))
		expectError(t, loss.Backward(), oa.ErrArgument)

		check(t, x.MutAutograd().SetRequiresGrad(false))
		expectEqual(t, "whether a result is tracked", x.Neg().RequiresGrad(), false)
		check(t, x.SetRequiresGrad(true), x.AccumulateGrad(gradient), gradient.Close())
		expect(t, "a kept accumulator, doubled", x.GradMatrix(), list(oa.F32, 26, 50))
		check(t, x.ZeroGrad())
		expect(t, "a zeroed accumulator", x.GradMatrix(), list(oa.F32, 0, 0))

		y := x.Scale(3)
		check(t, y.DetachForGradAttach(true), y.Sum(-1).Backward())
		expect(t, "a new leaf's gradient", y.GradMatrix(), list(oa.F32, 1, 1))
		expect(t, "the old leaf's gradient", x.GradMatrix(), list(oa.F32, 0, 0))
	})
}

func TestGradientsAtKinksFollowPyTorch(t *testing.T) {
	t.Parallel()
	type m = *oa.Matrix
	each(t, func(t *testing.T, e *oa.Engine) {
		for name, c := range map[string]struct {
			f    func(m) m
			want []float64 // at -1, 0 and 0
		}{
			"Abs":      {m.Abs, []float64{-1, 0, 0}},
			"ReLU":     {m.ReLU, []float64{0, 0, 0}},
			"Sqrt":     {m.Sqrt, []float64{nan, inf, inf}},
			"ClampMin": {func(x m) m { return x.ClampMin(0) }, []float64{0, 1, 1}},
			"ClampMax": {func(x m) m { return x.ClampMax(-1) }, []float64{1, 0, 0}},
			"Pow 0":    {func(x m) m { return x.Pow(0) }, []float64{0, 0, 0}},
			"Pow 4":    {func(x m) m { return x.Pow(4) }, []float64{-4, 0, 0}},
			"Max":      {func(x m) m { return x.Max(0) }, []float64{0, 0.5, 0.5}},
			"TopK":     {func(x m) m { return must(oa.TopK(x, 1, 0)).Values }, []float64{0, 1, 0}},
			"Cast":     {func(x m) m { return x.Cast(oa.BF16).Scale(2) }, []float64{2, 2, 2}},
			"far out":  {func(x m) m { return x.Scale(200).Tanh().Add(x.Scale(200).SiLU()) }, []float64{0, 300, 300}},
		} {
			x := list(oa.F32, -1, 0, 0).leafOn(e)
			check(t, c.f(x).Sum(-1).Backward())
			expect(t, name, x.GradMatrix(), list(oa.F32, c.want...))
		}
	})
}

func TestOverwritingASavedValueIsAnError(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		zero := oa.Capture(func(in ...*oa.Matrix) (matrices, error) { return nil, in[0].Zero() })
		for name, overwrite := range map[string]func(*oa.Matrix) error{
			"a write to a view": func(c *oa.Matrix) error { return c.Narrow(0, 1, 2).AddScalarInPlace(1) },
			"Set":               func(c *oa.Matrix) error { return c.Set(0, 5) },
			"WithData": func(c *oa.Matrix) error {
				return oa.WithData(c, func(v []float32) error { clear(v); return nil })
			},
			"a mark": (*oa.Matrix).MarkStorageMutation,
			"a plan": func(c *oa.Matrix) error { return errorOf(zero.Run(t.Context(), c)) },
		} {
			x, c := list(oa.F32, 1, 2).leafOn(e), list(oa.F32, 3, 4).on(e)
			product, sum := x.Mul(c).Add(x).Sum(-1), x.Add(c).Sum(-1)
			check(t, overwrite(c))
			err := product.Backward()
			if expectError(t, err, oa.ErrArgument); !strings.Contains(fmt.Sprint(err), "Mul") {
				t.Errorf("%s: the error does not name the op: %v", name, err)
			}
			check(t, sum.Backward())
			expect(t, "the gradient of what saved nothing", x.GradMatrix(), list(oa.F32, 1, 1))
		}
	})
}

func TestTheGraphOutlivesItsHandles(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x := list(oa.F32, 1, 2).leafOn(e)
		loss := must(oa.Scope(func() (matrices, error) { return matrices{x.Scale(3).Pow(2).Sum(-1)}, nil }))[0]
		check(t, list(oa.F32, nan, nan).on(e).Err(), loss.Backward())
		expect(t, "the gradient", x.GradMatrix(), list(oa.F32, 18, 36))
	})
}

func TestNoGradHoldsForOneGoroutine(t *testing.T) {
	x := list(oa.F32, 1).leafOn(shared(t, "cpu", 2))
	check(t, oa.NoGrad(func() error {
		elsewhere := make(chan bool)
		go func() { elsewhere <- x.Neg().RequiresGrad() }()
		expectEqual(t, "tracked on another goroutine", <-elsewhere, true)
		check(t, oa.NoGrad(func() error { return nil }))
		expectEqual(t, "tracked inside", x.Neg().RequiresGrad(), false)
		return x.AddScalarInPlace(1)
	}))
	expectEqual(t, "tracked afterwards", x.Neg().RequiresGrad(), true)
	expect(t, "the leaf", x, list(oa.F32, 2))
}

// On Vulkan the ops are views, since the depth tests the host's stack and not the device.
func TestAGraph100000OpsDeep(t *testing.T) {
	t.Parallel()
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := list(oa.F32, 1).leafOn(e)
		check(t, x.MutGradMatrix().Err())
		before := e.Stats().LiveBytes
		for _, backward := range []bool{true, false} {
			scoped(func() {
				y := x.Neg()
				for range 100_000 {
					if isCPU(e) {
						y = y.Abs()
					} else {
						y = y.View(1)
					}
				}
				if backward {
					check(t, y.Abs().Backward())
				}
			})
			expectEqual(t, "live bytes", e.Stats().LiveBytes, before)
		}
		expect(t, "the gradient", x.GradMatrix(), list(oa.F32, 1))
		runtime.KeepAlive(x)
	})
}
