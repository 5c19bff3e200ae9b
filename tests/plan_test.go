package tests

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestWhatATraceIsKeyedBy(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		traces := 0
		p := capture(func(x matrices) *oa.Matrix {
			traces++
			return x[0].Add(x[1])
		})
		a := counting(oa.F32, 2, 3)
		same, other := a.on(e), shared(t, "cpu", 1)
		expectTraces := func(why string, more int, x, y *oa.Matrix) {
			for _, want := range []int{traces + more, traces + more} {
				expect(t, why, run(p, x, y), zip(must(fetch(x)), must(fetch(y)), add))
				expectEqual(t, "traces after "+why, traces, want)
			}
		}
		expectEqual(t, "traces before a run", traces, 0)
		expectTraces("the first run", 1, a.on(e), a.on(e))
		expectTraces("other strides and values", 0, a.in(scrambled)(e), zip(a, a, mul).in(spaced)(e))
		expectTraces("another shape", 1, a.on(e), counting(oa.F32, 3).on(e))
		expectTraces("another dtype", 1, a.typed(oa.I32).on(e), a.typed(oa.I32).on(e))
		expectTraces("another engine", 1, a.on(other), a.on(other))
		expectTraces("RequiresGrad", 1, a.leafOn(e), a.on(e))
		expectTraces("one matrix twice", 1, same, same)
		check(t, oa.NoGrad(func() error {
			expectTraces("NoGrad", 1, a.on(e), a.on(e))
			return nil
		}))
		expectError(t, run(p, same, a.on(other)).Err(), oa.ErrEngineMismatch)
		expectError(t, run(p, same, nil).Err(), oa.ErrArgument)
		expectError(t, run(p, same, same.View(5)).Err(), oa.ErrShape)
		check(t, p.Close(), p.Close())
		expectError(t, run(p, same, same).Err(), oa.ErrClosed)
	})
}

func TestTheShapeCacheIsBoundedAndNeverFails(t *testing.T) {
	for _, device := range []string{"cpu", "vulkan"} {
		t.Run(device, func(t *testing.T) {
			// There is room for only a few of the largest arenas.
			e := enginetest.Open(t, device, oa.WithMemoryLimit(mebibyte))
			traces := 0
			p := capture(func(x matrices) *oa.Matrix {
				traces++
				return x[0].Softmax(1).Sum(-1)
			})
			for batch := range 129 {
				scoped(func() {
					batch = batch%128 + 1
					expect(t, "the sum", run(p, must(oa.Ones(e, []int{batch, 256}))), list(oa.F32, float64(batch)))
				})
			}
			expectEqual(t, "traces, when the first shape comes again", traces, 129)
			check(t, p.Close())
			expectEqual(t, "live bytes after Close", e.Stats().LiveBytes, 0)
		})
	}
}

func TestEffectsHappenOncePerRun(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		counter, w := list(oa.F32, 0).on(e), list(oa.F32, 1, 2).leafOn(e)
		p := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
			return nil, errors.Join(counter.AddScalarInPlace(1), w.Mul(in[0]).Sum(-1).Backward(),
				in[1].MulScalarInPlace(2))
		})
		x, written := list(oa.F32, 3, 4).leafOn(e), list(oa.F32, 1, 5).in(spaced)(e)
		must(p.Describe(x, written))
		for range 3 {
			must(p.Run(t.Context(), x, written))
		}
		expect(t, "a counter", counter, list(oa.F32, 3))
		expect(t, "a weight's gradient", w.GradMatrix(), list(oa.F32, 9, 12))
		expect(t, "an input's gradient", x.GradMatrix(), list(oa.F32, 3, 6))
		expect(t, "a written input", written, list(oa.F32, 8, 40))
		must(p.Run(t.Context(), x.Neg(), written))
		expect(t, "the gradient behind an input", x.GradMatrix(), list(oa.F32, 2, 4))
	})
}

func TestResultsBelongToTheCaller(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		w := list(oa.F32, 5).on(e)
		p := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
			return matrices{in[0].Neg(), in[0], w, list(oa.F32, 7).on(e), must(oa.Ones(e, []int{1}))}, nil
		})
		x := list(oa.F32, 2).on(e)
		first, second := must(p.Run(t.Context(), x)), must(p.Run(t.Context(), x))
		for _, m := range second {
			check(t, m.Zero(), m.Close())
		}
		third := must(p.Run(t.Context(), x))
		check(t, errorOf(p.Run(t.Context(), x.Neg())), p.Close(), x.Zero(), w.Zero())
		for _, results := range []matrices{first, third} {
			expect(t, "the results", oa.Chain(oa.Concat(results, 0)), list(oa.F32, -2, 2, 5, 7, 1))
		}
	})
}

func TestGoValuesAreFrozenAndClosedOverMatricesAreNot(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		scale, data, w := 2.0, []float32{10}, list(oa.F32, 100).on(e)
		p := capture(func(x matrices) *oa.Matrix {
			constant := must(oa.FromF32On(e, []int{1}, data))
			return oa.Chain(constant, constant.AddInPlace(x[0].Scale(scale))).Add(w)
		})
		one := list(oa.F32, 1).on(e)
		expect(t, "the first run", run(p, one), list(oa.F32, 112))
		scale, data[0] = 3, 20
		check(t, w.Set(0, 200))
		expect(t, "the second run", run(p, one), list(oa.F32, 212))

		// The plan holds a weight that is closed, but a new trace cannot use it.
		check(t, w.Close(), list(oa.F32, nan).on(e).Err())
		runtime.GC()
		expect(t, "a run after the weight is closed", run(p, one), list(oa.F32, 212))
		expectError(t, run(p, one.View()).Err(), oa.ErrClosed)
	})
}

func TestKeptStateIsInitialisedOnce(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		var total, first, fromHost, random, w *oa.Matrix
		p := capture(func(x matrices) *oa.Matrix {
			if total == nil {
				total, first = must(oa.Full(e, []int{1}, 100)).Keep(), x[0].Sum(-1).Keep()
				fromHost, random = list(oa.F32, 1000).on(e).Keep(), total.PhiloxUniform(0, 1, 0).Keep()
				w = list(oa.F32, 1).leafOn(e).Keep()
			}
			err := errors.Join(total.AddInPlace(x[0].Sum(-1)), fromHost.AddScalarInPlace(1), w.Scale(2).Backward())
			return oa.Chain(total.Add(first), err)
		})
		e.SetRNGSeed(3)
		scoped(func() { expect(t, "the first run", run(p, list(oa.F32, 1).on(e)), list(oa.F32, 102)) })
		expect(t, "the second run", run(p, list(oa.F32, 2).on(e)), list(oa.F32, 104))
		expect(t, "a run of another shape", run(p, list(oa.F32, 3, 4).on(e)), list(oa.F32, 111))
		check(t, p.Close())
		expect(t, "state from the host", fromHost, list(oa.F32, 1003))
		expect(t, "a kept weight's gradient", w.GradMatrix(), list(oa.F32, 6))
		expect(t, "random state", random, uniform([]int{1}, splitMix(3, 1), 0))
		expectEqual(t, "the sequence after one draw", e.RNGState(), 3+splitMixStep)
	})
}

func TestRandomOpsInAPlan(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		p := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
			x := in[0]
			x.PhiloxNormal(0, 1, 0) // dead work still takes its seed
			return matrices{
				x.Dropout(0.5, 0), x.Dropout(0.5, 9), x.PhiloxNormal(0, 1, 9), x.SampleLogits(1, 0, 1, 9),
			}, nil
		})
		e.SetRNGSeed(1)
		for round, rows := range []int{5, 5, 6, 5} {
			a := noise(seeded(round), oa.F32, 1, rows, 7)
			results := must(p.Run(t.Context(), a.on(e)))
			for i, want := range []array{
				dropout(a, 0.5, splitMix(1, 2*round+2), 0), dropout(a, 0.5, 9, round), normal(a.shape, 9, round),
				sample(a, 1, 0, 1, 9, round),
			} {
				expect(t, fmt.Sprint("result ", i, " of run ", round), results[i], want)
			}
		}
	})
}

func TestWhatATraceRefuses(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		w := list(oa.F32, 1).on(e)
		var escaped *oa.Matrix
		results := must(runOnce(func(in ...*oa.Matrix) (matrices, error) {
			escaped = in[0].Neg()
			for _, x := range (matrices{escaped, w}) {
				for _, err := range []error{
					errorOf(x.Item()), errorOf(x.ReadF32()), errorOf(x.Bytes()), errorOf(oa.Read[float32](x)),
					e.Sync(t.Context()),
					oa.WithData(x, func([]float32) error { return nil }), x.To(shared(t, "cpu", 1)).Err(),
				} {
					expectError(t, err, oa.ErrArgument)
				}
			}
			expectError(t, errorOf(oa.Ones(shared(t, "cpu", 1), nil)), oa.ErrEngineMismatch)
			expectEqual(t, "what is no read", fmt.Sprint(escaped.Err(), escaped.Shape(), escaped), "<nil> [1] F32 [1]")

			elsewhere := make(chan error)
			go func() { elsewhere <- escaped.Neg().Err(); elsewhere <- errorOf(w.Neg().Item()) }()
			expectError(t, <-elsewhere, oa.ErrArgument)
			return matrices{escaped}, <-elsewhere
		}, w))
		expect(t, "the result", results[0], list(oa.F32, -1))
		expectError(t, escaped.Neg().Err(), oa.ErrClosed)
	})
}

func TestAFailedTraceLeavesEverythingUsable(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		w := list(oa.F32, 1).on(e)
		before := e.Stats().LiveBytes
		var ending func(x *oa.Matrix) (matrices, error)
		p := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
			check(t, w.AddInPlace(list(oa.F32, 1).on(e)))
			return ending(in[0])
		})
		for want, bad := range map[error]func(*oa.Matrix) (matrices, error){
			io.EOF:         func(x *oa.Matrix) (matrices, error) { return matrices{x}, io.EOF },
			oa.ErrShape:    func(x *oa.Matrix) (matrices, error) { return matrices{x, x.View(2)}, nil },
			oa.ErrArgument: func(*oa.Matrix) (matrices, error) { return matrices{nil}, nil },
			oa.ErrClosed:   func(x *oa.Matrix) (matrices, error) { return matrices{x}, x.Close() },
		} {
			ending = bad
			expectError(t, run(p, w).Err(), want)
		}
		ending = func(*oa.Matrix) (matrices, error) { return nil, oa.NoGrad(func() error { panic("in a trace") }) }
		expectEqual(t, "the panic", recovered(func() { run(p, w) }), any("in a trace"))
		expectEqual(t, "live bytes", e.Stats().LiveBytes, before)
		expect(t, "the weight", w, list(oa.F32, 1))

		ending = func(x *oa.Matrix) (matrices, error) { return matrices{x.Neg()}, nil }
		expect(t, "a run on the very matrix that the plan writes", run(p, w), list(oa.F32, -2))
	})
}

func TestARunInsideATraceOrAGradientIsInlined(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		square := capture(func(x matrices) *oa.Matrix { return x[0].Mul(x[0]) })
		outer := capture(func(x matrices) *oa.Matrix { return run(square, run(square, x[0]).AddScalar(1)) })
		x := list(oa.F32, 2).on(e)
		expect(t, "the inner plan alone", run(square, x), list(oa.F32, 4))
		expect(t, "the outer plan", run(outer, x), list(oa.F32, 25))
		expectEqual(t, "its dispatches", dispatches(e, func() { run(outer, x) }), 1)
		slopes := gradients(matrices{x}, []int{0}, func(x matrices) *oa.Matrix { return run(outer, x[0]) })
		expect(t, "its gradient", slopes[0], list(oa.F32, 40))
	})
}

// A step of a small mixture of experts, whose routes, masks and rate change from run to run.
func TestACapturedTrainingStepMatchesTheEagerOne(t *testing.T) {
	const tokens, width, experts = 12, 8, 4
	each(t, func(t *testing.T, e *oa.Engine) {
		train := func(captured bool) (state matrices, traces int) {
			r := seeded(1)
			router := noise(r, oa.F32, 1, experts, width).leafOn(e)
			weights := noise(r, oa.F32, 1, experts, width, width).leafOn(e)
			bias := must(oa.Zeros(e, []int{experts}))
			step := func(in ...*oa.Matrix) (matrices, error) {
				traces++
				x, rate := in[0], in[1]
				probs := x.MatMulNT(router).Softmax(-1)
				routes := must(oa.TopK(probs.Add(bias), 2, -1)).Indices
				plan := must(oa.MoEExpertPlan(routes, experts))
				packed := x.MoEGather(plan).GroupedMatMulNT(weights, plan.Offsets)
				y := packed.MoECombine(probs.MoERouteWeights(routes), plan)
				loss := y.Dropout(0.25, 0).Sub(x).Pow(2).Mean(-1)
				check(t, router.ZeroGrad(), weights.ZeroGrad(), loss.Backward())
				for _, w := range (matrices{router, weights}) {
					check(t, oa.NoGrad(func() error { return w.SubInPlace(w.GradMatrix().Mul(rate)) }))
				}
				return matrices{loss}, oa.MoERoutingBiasUpdate(routes.TopKMask(experts), bias, 2, 0.01)
			}
			if p := oa.Capture(step); captured {
				step = func(in ...*oa.Matrix) (matrices, error) { return p.Run(t.Context(), in...) }
			}
			e.SetRNGSeed(1)
			waits := e.Stats().HostWaits
			for i := range 4 {
				x, rate := noise(r, oa.F32, 1, tokens, width), list(oa.F32, 1/float64(i+1))
				state = append(state, must(step(x.on(e), rate.on(e)))...)
			}
			expectEqual(t, "waits", e.Stats().HostWaits, waits)
			return append(state, router, weights, bias), traces
		}
		eager, _ := train(false)
		captured, traces := train(true)
		expectEqual(t, "traces", traces, 1)
		for i, want := range eager {
			expect(t, fmt.Sprint("loss or weight ", i), captured[i], must(fetch(want)))
		}
	})
}
