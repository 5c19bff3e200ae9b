package tests

import (
	"errors"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func TestRunsFollowRequiresGrad(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		calls := expectAsEager(t, func(wrap wrapper, see func(...any)) {
			w, v := list(oa.F32, 2).leafOn(e), list(oa.F32, 3).on(e)
			f := wrap(func(...*oa.Matrix) (matrices, error) { return nil, w.Mul(v).Backward() })
			for i := range 6 {
				see(errorOf(f()), w.GradMatrix(), v.GradMatrix())
				check(t, w.SetRequiresGrad(i%2 == 1), v.SetRequiresGrad(i%2 == 0))
			}
		})
		expectEqual(t, "traces, one for each state", calls, 2)
	})
}

func TestAFunctionMaySetRequiresGrad(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		expectAsEager(t, func(wrap wrapper, see func(...any)) {
			w := list(oa.F32, 2).leafOn(e)
			f := wrap(func(in ...*oa.Matrix) (matrices, error) {
				own := list(oa.F32, 7).leafOn(e)
				err := errors.Join(w.SetRequiresGrad(false), in[0].SetRequiresGrad(true), in[0].Mul(w).Mul(own).Backward())
				return matrices{in[0].Exp()}, err
			})
			leaf := wrap(func(in ...*oa.Matrix) (matrices, error) {
				made := in[0].Detach().Neg()
				return matrices{made}, errors.Join(made.SetRequiresGrad(true), made.Pow(2).Backward())
			})
			for range 3 {
				x := list(oa.F32, 1).on(e)
				see(must(f(x))[0].Backward(), x, x.GradMatrix(), w, w.GradMatrix(), must(leaf(x))[0].GradMatrix())
				check(t, w.SetRequiresGrad(true))
			}
		})
	})
}

func TestRunsFollowTheFieldsOfLayers(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		expectAsEager(t, func(wrap wrapper, see func(...any)) {
			e.SetRNGSeed(1)
			linear, norm := must(nn.NewLinear(e, 3, 3)), must(nn.NewBatchNorm(e, 3, 1e-5))
			model := nn.Sequential{linear, norm, nn.Tanh()}
			f := wrap(func(in ...*oa.Matrix) (matrices, error) { return matrices{model.Forward(in[0])}, nil })
			for _, change := range []func(){
				func() {}, func() { norm.Epsilon = 2 }, func() { norm.Momentum = 0.5 }, func() { norm.Frozen = true },
				func() { linear.Bias = list(oa.F32, 1, 2, 3).on(e) }, func() { model[2] = nn.Sigmoid() },
				func() { linear.Bias = nil }, func() { norm.Frozen = false }, func() { check(t, nn.Eval(model)) },
			} {
				change()
				see(must(f(counting(oa.F32, 4, 3).on(e)))[0], norm.RunningMean)
			}
		})
	})
}

func TestGuardSeesIntoSlicesAndMaps(t *testing.T) {
	e := shared(t, "cpu", 1)
	type part struct{ scales []float64 }
	settings := struct {
		parts []part
		named map[string][]float64
		count int
	}{[]part{{[]float64{1}}}, map[string][]float64{"a": {10}}, 0}
	traces := 0
	p := capture(func(x matrices) *oa.Matrix {
		traces++
		oa.Guard(&settings)
		// A change that is undone must not cost a trace for every run.
		settings.count++
		defer func() { settings.count-- }()
		oa.Guard(&settings.count)
		return x[0].Scale(settings.parts[0].scales[0] + settings.named["a"][0] + float64(100*len(settings.named)))
	})
	look := func(want float64, more int) {
		before := traces
		for range 4 {
			expect(t, "the result", run(p, list(oa.F32, 1).on(e)), list(oa.F32, want))
		}
		expectEqual(t, "traces", traces-before, more)
	}
	look(111, 2)
	settings.parts[0].scales[0] = 2
	look(112, 1)
	settings.named["a"][0] = 20
	look(122, 1)
	settings.named["b"] = nil
	look(222, 1)
}

func TestAClosedMatrixGivesWayToItsReplacement(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		w := list(oa.F32, 1).on(e)
		p := capture(func(matrices) *oa.Matrix { return w.Neg() })
		expect(t, "the first run", run(p), list(oa.F32, -1))
		check(t, w.Close())
		w = list(oa.F32, 2).on(e)
		expect(t, "the second", run(p), list(oa.F32, -2))
	})
}

func TestSeedsAndVersionsMoveAsTheyDoEagerly(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		expectAsEager(t, func(wrap wrapper, see func(...any)) {
			e.SetRNGSeed(1)
			state, x := list(oa.F32, 1, 2).on(e), list(oa.F32, 3, 4).on(e)
			reseeded := wrap(func(in ...*oa.Matrix) (matrices, error) {
				before := in[0].PhiloxUniform(0, 1, 0)
				e.SetRNGSeed(7)
				return matrices{before.Add(in[0].PhiloxNormal(0, 1, 0))}, nil
			})
			written := wrap(func(in ...*oa.Matrix) (matrices, error) {
				return nil, errors.Join(state.Zero(), state.AddInPlace(in[0]), in[0].MarkStorageMutation())
			})
			for range 3 {
				see(must(reseeded(x))[0], e.RNGState())
				see(errorOf(written(x)), state.CurrentStorageMutationVersion(), x.CurrentStorageMutationVersion())
			}
		})
	})
}

func TestViewsOfAnInputAliasAsTheyDoEagerly(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		expectAsEager(t, func(wrap wrapper, see func(...any)) {
			for _, view := range []func(*oa.Matrix) *oa.Matrix{
				func(x *oa.Matrix) *oa.Matrix { return x.Reshape(6) },
				func(x *oa.Matrix) *oa.Matrix { return x.View(6) },
				func(x *oa.Matrix) *oa.Matrix { return x.Permute(1, 0).Flatten() },
				func(x *oa.Matrix) *oa.Matrix { return x.Permute(1, 0).View(6) },
				func(x *oa.Matrix) *oa.Matrix { return x.Scale(float64(x.Stride()[0])) },
				(*oa.Matrix).Contiguous,
			} {
				f := wrap(func(in ...*oa.Matrix) (matrices, error) {
					v := view(in[0])
					return matrices{v}, v.AddScalarInPlace(10)
				})
				whole := func(shape ...int) *oa.Matrix { return counting(oa.F32, shape...).on(e) }
				for _, x := range (matrices{
					whole(3, 2).Permute(1, 0), whole(2, 3), whole(2, 5).Narrow(1, 1, 4), whole(2, 5).Narrow(1, 2, 5),
					whole(3, 3).Narrow(0, 1, 3),
				}) {
					results, err := f(x)
					if see(err, x); err == nil {
						see(results[0])
					}
				}
			}
		})
	})
}

func TestZeroGradFindsALaterAccumulator(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		expectAsEager(t, func(wrap wrapper, see func(...any)) {
			untracked := list(oa.F32, 1).on(e)
			f := wrap(func(in ...*oa.Matrix) (matrices, error) {
				return nil, errors.Join(untracked.ZeroGrad(), untracked.AccumulateGrad(in[0]))
			})
			for range 3 {
				see(errorOf(f(list(oa.F32, 5).on(e))), untracked.GradMatrix())
			}
		})
	})
}

func TestAQuantisedInputStaysEncoded(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		weight := func(seed int) *oa.Matrix {
			return must(oa.Quantize(noise(seeded(seed), oa.F32, 1, 8, 64).on(e), oa.FormatQ8_0))
		}
		x := noise(seeded(3), oa.F32, 0.1, 2, 64)
		calls := expectAsEager(t, func(wrap wrapper, see func(...any)) {
			var first *oa.Matrix
			f := wrap(func(in ...*oa.Matrix) (matrices, error) {
				if first == nil {
					first = in[1].Neg().Keep()
				}
				return matrices{in[0].MatMulNT(in[1]), in[1].Add(first)}, nil
			})
			for seed := range 2 {
				tracked := x.leafOn(e)
				results := must(f(tracked, weight(seed)))
				see(results[0], results[1], results[0].Sum(-1).Backward(), tracked.GradMatrix())
			}
			spoil := wrap(func(in ...*oa.Matrix) (matrices, error) { return nil, errors.Join(first.Zero(), in[0].Zero()) })
			see(errorOf(spoil(weight(0))))
		})
		expectEqual(t, "traces of the two functions", calls, 2)
		product, in := capture(func(x matrices) *oa.Matrix { return x[0].MatMulNT(x[1]) }), matrices{x.on(e), weight(1)}
		expectEqual(t, "dispatches", dispatches(e, func() { run(product, in...) }), dispatches(e, func() { in[0].MatMulNT(in[1]) }))
	})
}

func BenchmarkGuardedRun(b *testing.B) {
	e := must(oa.NewEngine())
	defer e.Close()
	var layers nn.Sequential
	for range 300 {
		layers = append(layers, must(nn.NewLinear(e, 4, 4)))
	}
	x := must(oa.Ones(e, []int{1, 4}))
	// The layers' work is dropped, which leaves their guards.
	for name, model := range map[string]nn.Sequential{"0": nil, "300": layers} {
		p := capture(func(x matrices) *oa.Matrix {
			model.Forward(x[0])
			return x[0].Neg()
		})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check(b, run(p, x).Close())
			}
		})
	}
}

func TestAnInlinedRunsResultsAreItsOwn(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x := list(oa.F32, 1, 2).on(e)
		inner := capture(func(x matrices) *oa.Matrix { return x[0].View(2, 1) })
		must(runOnce(func(in ...*oa.Matrix) (matrices, error) { return nil, run(inner, in[0]).Zero() }, x))
		expect(t, "the input", x, list(oa.F32, 1, 2))
	})
}
