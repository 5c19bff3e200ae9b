package tests

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

type function = func(in ...*oa.Matrix) (matrices, error)

// wrapper returns the function itself, or the Run of a plan of it.
type wrapper func(function) function

// expectAsEager plays a story with plain calls and with plans, and compares all that it sees: values, errors and gradient
// state. It returns how often the plans called their functions.
func expectAsEager(t *testing.T, story func(wrap wrapper, see func(...any))) (calls int) {
	t.Helper()
	play := func(wrap wrapper) (seen []any) {
		scoped(func() {
			story(wrap, func(things ...any) {
				for _, thing := range things {
					switch thing := thing.(type) {
					case *oa.Matrix:
						if values, err := fetch(thing); err == nil {
							seen = append(seen, values, thing.RequiresGrad())
						} else {
							seen = append(seen, "no matrix", false)
						}
					case error:
						seen = append(seen, fmt.Sprint("ErrArgument ", errors.Is(thing, oa.ErrArgument), ", ErrShape ", errors.Is(thing, oa.ErrShape)))
					default:
						seen = append(seen, thing)
					}
				}
			})
		})
		return seen
	}
	want := play(func(f function) function { return f })
	got := play(func(f function) function {
		p := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
			calls++
			return f(in...)
		})
		t.Cleanup(func() { _ = p.Close() })
		return func(in ...*oa.Matrix) (matrices, error) { return p.Run(context.Background(), in...) }
	})
	for i := range want {
		wanted, isArray := want[i].(array)
		if values, both := got[i].(array); isArray && both {
			expect(t, fmt.Sprint("observation ", i), values.on(shared(t, "cpu", 1)), wanted)
		} else if isArray || both || got[i] != want[i] {
			t.Errorf("observation %d: got %v, want %v", i, got[i], want[i])
		}
	}
	return calls
}

func TestACapturedBackboneLearnsUnderAnEagerHead(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		w, head := list(oa.F32, 2).leafOn(e), list(oa.F32, 3).leafOn(e)
		backbone := capture(func(x matrices) *oa.Matrix { return x[0].Mul(w) })
		check(t, run(backbone, list(oa.F32, 5).on(e)).Mul(head).Backward())
		expect(t, "the backbone's gradient", w.GradMatrix(), list(oa.F32, 15))
		expect(t, "the head's", head.GradMatrix(), list(oa.F32, 10))
	})
}

func TestGradientsPassThroughRuns(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		square := func(seed int) array { return noise(seeded(seed), oa.F32, 1, 4, 4) }
		calls := expectAsEager(t, func(wrap wrapper, see func(...any)) {
			e.SetRNGSeed(1)
			w, v, x := square(1).leafOn(e), square(2).leafOn(e), square(3).leafOn(e)
			outside := v.Exp()
			inner := wrap(func(in ...*oa.Matrix) (matrices, error) { return matrices{in[0].Sin()}, nil })
			cell := wrap(func(in ...*oa.Matrix) (matrices, error) {
				h := must(inner(in[0].MatMulNT(w).Mul(square(4).on(e))))[0].Dropout(0.25, 0)
				return matrices{h.Mul(outside).Softmax(-1), h.Narrow(0, 1, 3), in[0], w, h.Detach()}, nil
			})
			// Several runs, each on the last one's result, before one Backward.
			state, loss := x.Permute(1, 0), list(oa.F32, 0).on(e)
			for range 3 {
				results := must(cell(state))
				state = results[0]
				for _, result := range results {
					see(result)
					loss = loss.Add(result.Pow(2).Mean(-1))
				}
			}
			see(loss.Backward(), w.GradMatrix(), v.GradMatrix(), x.GradMatrix(), loss.Backward())
		})
		expectEqual(t, "traces of the two functions", calls, 2)
	})
}

func TestTheGraphOfARunNoticesOverwrittenValues(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		expectAsEager(t, func(wrap wrapper, see func(...any)) {
			w, x := list(oa.F32, 1, 2).leafOn(e), list(oa.F32, 3, 4).on(e)
			f := wrap(func(in ...*oa.Matrix) (matrices, error) {
				spoilt := in[0].Neg()
				return matrices{w.Mul(in[0]).Mul(w).Exp(), w.Mul(spoilt)}, spoilt.Zero()
			})
			for _, target := range []func(matrices) *oa.Matrix{
				func(matrices) *oa.Matrix { return w }, func(matrices) *oa.Matrix { return x },
				func(results matrices) *oa.Matrix { return results[0] }, func(results matrices) *oa.Matrix { return results[1] },
			} {
				results := must(f(x))
				check(t, oa.NoGrad(func() error { return target(results).MulScalarInPlace(0.5) }))
				see(results[0].Sum(-1).Backward(), results[1].Sum(-1).Backward(), w.GradMatrix())
			}
		})
	})
}

func TestABackwardInsideReachesAGraphOutside(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, asInput := range []bool{true, false} {
			expectAsEager(t, func(wrap wrapper, see func(...any)) {
				w, head := list(oa.F32, 1, 2).leafOn(e), list(oa.F32, 3, 4).leafOn(e)
				var features *oa.Matrix
				step := wrap(func(in ...*oa.Matrix) (matrices, error) {
					loss := append(in, features)[0].Mul(head).Sum(-1)
					return matrices{loss}, errors.Join(loss.Backward(), oa.NoGrad(func() error {
						return w.SubInPlace(w.GradMatrix().Scale(0.01))
					}))
				})
				var in matrices
				for range 3 {
					if features = w.Mul(w); asInput {
						in = matrices{features}
					}
					see(must(step(in...))[0], w, head.GradMatrix())
				}
				see(errorOf(step(in...)))
			})
		}
	})
}

func TestAJittedGradientCanBeDifferentiatedOutside(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		cube := func(x *tenzr.Array) *tenzr.Array { return tenzr.FromMatrix(x.Matrix().Pow(3).Sum(-1)) }
		slope := tenzr.Jit(func(x ...*tenzr.Array) ([]*tenzr.Array, error) {
			return tenzr.Grad(func(x ...*tenzr.Array) *tenzr.Array { return cube(x[0]) })(x[0]), nil
		})
		defer slope.Close()
		for range 2 {
			x := list(oa.F32, 1, 2).leafOn(e)
			first := must(slope.Run(t.Context(), tenzr.FromMatrix(x)))[0].Matrix()
			expect(t, "the first derivative", first, list(oa.F32, 3, 12))
			check(t, first.Sum(-1).Backward())
			expect(t, "the second", x.GradMatrix(), list(oa.F32, 6, 12))
		}
	})
}

func TestAccumulatorsAppearAsTheyDoEagerly(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		expectAsEager(t, func(wrap wrapper, see func(...any)) {
			used, unused, x := list(oa.F32, 1).leafOn(e), list(oa.F32, 2).leafOn(e), list(oa.F32, 3).leafOn(e)
			f := wrap(func(in ...*oa.Matrix) (matrices, error) {
				err := errors.Join(used.ZeroGrad(), unused.ZeroGrad(), in[0].ZeroGrad())
				found := 0.0
				for _, m := range (matrices{used, unused, in[0]}) {
					if found *= 2; !m.GradMatrix().IsEmpty() {
						found++
					}
				}
				return matrices{list(oa.F32, found).on(e)}, errors.Join(err, used.Mul(in[0]).Backward())
			})
			look := func(x *oa.Matrix) { see(must(f(x))[0], used.GradMatrix(), unused.GradMatrix(), x.GradMatrix()) }
			look(x)
			look(x)
			look(list(oa.F32, 4).leafOn(e))
			look(list(oa.F32, 5).on(e))
			check(t, unused.Scale(3).Backward())
			look(x)
			check(t, used.DetachForGradAttach(true), x.SetRequiresGrad(false))
			look(x)
		})
	})
}

func TestTracingAloneChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		w := list(oa.F32, 3).leafOn(e)
		pending := w.Mul(w)
		p := oa.Capture(func(...*oa.Matrix) (matrices, error) {
			return nil, errors.Join(w.ZeroGrad(), w.Neg().Backward(), oa.NoGrad(w.Zero))
		})
		must(p.Describe())
		expectError(t, w.GradMatrix().Err(), oa.ErrArgument)
		check(t, pending.Backward())
		expect(t, "the gradient", w.GradMatrix(), list(oa.F32, 6))
	})
}

func TestAStepsResultsArePlainValues(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		w, state, total := list(oa.F32, 2).on(e), list(oa.F32, 1).on(e), list(oa.F32, 0).on(e)
		check(t, w.SetRequiresGrad(true))
		step := oa.Capture(func(in ...*oa.Matrix) (matrices, error) {
			next := in[0].Mul(w)
			loss := next.Scale(3)
			return matrices{loss, next.AddScalar(1), w.Neg()}, loss.Backward()
		})
		defer step.Close()
		for range 2 {
			results, err := step.Run(t.Context(), state)
			check(t, err)
			check(t, total.AddInPlace(results[0]))
			check(t, results[2].Backward()) // the function's Backward has left this graph whole
			state = results[1]
		}
		expect(t, "the losses", total, list(oa.F32, 6+18))
		expect(t, "the gradient", w.GradMatrix(), list(oa.F32, 3-1+9-1))
	})
}
