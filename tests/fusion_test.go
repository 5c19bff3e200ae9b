package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestFusion(t *testing.T) {
	type m = *oa.Matrix
	r := seeded(1)
	inputs := []array{noise(r, oa.F32, 1, 24, 16), factor(r, oa.F32, 16, 16, 16), noise(r, oa.F32, 1, 16),
		list(oa.U32, 0, 10, 24)}
	each(t, func(t *testing.T, e *oa.Engine) {
		var in matrices
		for _, a := range inputs {
			in = append(in, a.on(e))
		}
		for name, c := range map[string]struct {
			dispatches int64
			f          func(x, w, bias, offsets m) m
		}{
			"ten pointwise ops": {1, func(x, _, bias, _ m) m {
				return x.Scale(0.5).Exp().Mul(bias).Add(x).Abs().Sqrt().AddScalar(1).Log().Neg().Tanh()
			}},
			"casts": {1,
				func(x, _, bias, _ m) m { return x.Cast(oa.BF16).Add(bias.Cast(oa.BF16)).Cast(oa.F32) }},
			"a value used twice": {1, func(x, _, _, _ m) m { y := x.Sin(); return y.Mul(y.Cos()).Add(y) }},
			"a product, bias, GELU and sum": {1,
				func(x, w, bias, _ m) m { return x.MatMulNT(w).Add(bias).GELU().Add(x) }},
			"the same on three axes": {1, func(x, w, bias, _ m) m {
				x = x.View(2, 12, 16)
				return x.Linear(w, bias).GELU().Add(x)
			}},
			"a batched product": {1, func(x, w, bias, _ m) m {
				return x.View(2, 24, 8).MatMul(w.View(2, 8, 16)).Scale(0.5).Add(bias).Add(x)
			}},
			// On Vulkan, two small kernels put the offsets in order.
			"a grouped product": {int64(rounds(e, 1, 3)), func(x, w, _, offsets m) m {
				return x.GroupedMatMulNT(w.View(2, 8, 16), offsets).SiLU().Scale(2)
			}},
			"transposed factors":      {1, func(x, w, _, _ m) m { return w.Transpose(0, 1).MatMul(x.Transpose(0, 1)) }},
			"a transpose in a chain":  {1, func(_, w, _, _ m) m { return w.Neg().Transpose(0, 1).Add(w) }},
			"work before a reduction": {1, func(x, _, bias, _ m) m { return x.Sub(bias).Pow(2).Sum(1) }},
			"dead work":               {1, func(x, w, _, _ m) m { x.MatMulNT(w).Softmax(-1); return x.Neg() }},
		} {
			f := func(x matrices) m { return c.f(x[0], x[1], x[2], x[3]) }
			p := capture(f)
			expect(t, name, run(p, in...), must(fetch(f(in))))
			expectEqual(t, "dispatches for "+name, dispatches(e, func() { run(p, in...) }), c.dispatches)
		}
	})
}

func TestOneArenaServesARun(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := must(oa.Ones(e, []int{256, 256}))
		size := int64(x.ByteSize())
		p := capture(func(in matrices) *oa.Matrix {
			y := in[0]
			for range 20 {
				y = y.Softmax(-1)
			}
			return y
		})
		expectEqual(t, "the arena", must(p.Describe(x)).ArenaBytes, 2*size)
		for range 5 {
			check(t, run(p, x).Close())
		}
		expectEqual(t, "the peak: the input, the arena and one result", e.Stats().PeakBytes, 4*size)
		check(t, p.Close(), x.Close())
	})
}

func layer(x matrices) *oa.Matrix { return x[0].MatMulNT(x[0]).AddScalar(1).GELU().Softmax(-1) }

func TestAPlanDescribesItself(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x := counting(oa.F32, 4, 8).on(e)
		var d oa.PlanDescription
		expectEqual(t, "dispatches", dispatches(e, func() { d = must(capture(layer).Describe(x)) }), 0)
		expectEqual(t, "the kernels", fmt.Sprint(d.Kernels),
			"[{gemm [1 4 4 8] [MatMulNT AddScalar GELU]} {rowwise [4 4] [Softmax]}]")
		expectEqual(t, "the heading", strings.HasPrefix(d.String(), "2 kernels, arena of 64 bytes\n"), true)
	})
}

func TestProfile(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x, p := counting(oa.F32, 4, 8).on(e), capture(layer)
		want := must(fetch(run(p, x)))
		check(t, e.StartProfile(), x.Neg().Err())
		expectWithin(t, "a profiled run", run(p, x), want, 0)
		profile := must(e.StopProfile())
		check(t, x.Neg().Err())
		expectEqual(t, "kernels after the stop", len(must(e.StopProfile()).Kernels), 0)
		expectEqual(t, "lines in the table", strings.Count(profile.String(), "\n"), 4)

		var text bytes.Buffer
		var trace struct {
			TraceEvents []struct {
				Name, Ph string
				Ts, Dur  *float64
			}
		}
		check(t, profile.WriteChromeTrace(&text), json.Unmarshal(text.Bytes(), &trace))
		var names []string
		for _, event := range trace.TraceEvents {
			if names = append(names, event.Name); event.Ph != "X" || *event.Ts < 0 || *event.Dur < 0 {
				t.Errorf("the trace is %s", text.String())
			}
		}
		expectEqual(t, "the events", fmt.Sprint(names), "[Neg MatMulNT+AddScalar+GELU Softmax]")
	})
}

func TestAReplaysCallsIntoTheCoreDoNotGrowWithThePlan(t *testing.T) {
	x := counting(oa.F32, 4, 8).on(shared(t, "cpu", 2))
	calls := func(layers int) int64 {
		p := capture(func(in matrices) *oa.Matrix {
			for range layers {
				in[0] = layer(in)
			}
			return in[0]
		})
		// Cleanups on other goroutines count too, so take the least of several runs.
		least := int64(math.MaxInt64)
		for range 20 {
			before := runtime.NumCgoCall()
			check(t, run(p, x).Close())
			least = min(least, runtime.NumCgoCall()-before)
		}
		return least
	}
	expectEqual(t, "calls for 50 layers", calls(50), calls(1))
}
