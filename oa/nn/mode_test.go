package nn_test

import (
	"bytes"
	"context"
	"errors"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/tenzr"
)

func elsewhere(f func()) {
	var group sync.WaitGroup
	group.Go(f)
	group.Wait()
}

func inNoGrad(f func()) { _ = oa.NoGrad(func() error { f(); return nil }) }

// drops reports whether the function zeroes any of many ones.
func drops(e *oa.Engine, forward func(*oa.Matrix) *oa.Matrix) bool {
	return slices.Contains(read(forward(must(oa.Ones(e, []int{200})))), 0)
}

func TestGoroutinesStartedInNoGradEvaluate(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		dropout, norm := nn.Dropout(0.5), must(nn.NewBatchNorm(e, 1, 0))
		plan, x := capture(dropout), must(oa.FromF32On(e, []int{2, 1}, []float32{10, 20}))
		expect := func(where string, want bool) {
			if drops(e, dropout.Forward) != want || drops(e, func(x *oa.Matrix) *oa.Matrix { return run(plan, x) }) != want {
				t.Errorf("%s: dropout should act: %v", where, want)
			}
		}
		during, after, done := make(chan bool), make(chan bool), make(chan bool)
		go func() { <-during; expect("an unrelated goroutine", true); done <- true }()
		inNoGrad(func() {
			elsewhere(func() {
				expect("a child", false)
				elsewhere(func() { expect("a grandchild", false) })
				if y := norm.Forward(x); !y.RequiresGrad() || !slices.Equal(read(y), []float64{10, 20}) {
					t.Errorf("a child must record gradients and use the running statistics, got %v", y)
				}
			})
			during <- true
			<-done
			go func() { <-after; expect("a child that outlives NoGrad", false); done <- true }()
		})
		after <- true
		<-done
		elsewhere(func() { expect("a later goroutine", true) })
		expectClose(t, "running mean", norm.RunningMean, []float64{0})
	})
}

func TestNoGradKeepsProfilerLabels(t *testing.T) {
	labels := func() string {
		var profile bytes.Buffer
		check(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		for line := range strings.Lines(profile.String()) {
			if strings.Contains(line, `"job"`) {
				return strings.TrimSpace(line)
			}
		}
		return ""
	}
	pprof.Do(t.Context(), pprof.Labels("job", "a"), func(context.Context) {
		inNoGrad(func() {
			if got := labels(); got != `# labels: {"job":"a", "scoria.nograd":"true"}` {
				t.Errorf("inside: %s", got)
			}
		})
		if got := labels(); got != `# labels: {"job":"a"}` {
			t.Errorf("afterwards: %s", got)
		}
	})
}

func TestGradInsideNoGradEvaluates(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		norm := must(nn.NewBatchNorm(e, 1, 0))
		slope := tenzr.Grad(func(x ...*tenzr.Array) *tenzr.Array {
			return tenzr.FromMatrix(norm.Forward(x[0].Matrix()).Sum(oa.AllAxes))
		})
		inNoGrad(func() {
			expectClose(t, "gradient", slope(tenzr.FromSlice(e, []int{2, 1}, []float32{10, 20}))[0].Matrix(), []float64{1, 1})
		})
		expectClose(t, "running mean", norm.RunningMean, []float64{0})
	})
}

// container leaves its layers out of its state, and refers to itself.
type container struct {
	parts map[string][]nn.Layer
	self  *container
}

func (c container) State() map[string]*oa.Matrix    { return nil }
func (c container) Forward(x *oa.Matrix) *oa.Matrix { return c.parts["a"][0].Forward(x) }

// closures has no field that leads to a layer.
type closures struct {
	nn.Func
	state func() map[string]*oa.Matrix
}

func (c closures) State() map[string]*oa.Matrix { return c.state() }

type eraser struct{ mode nn.Mode }

func (eraser) State() map[string]*oa.Matrix { return nil }
func (l *eraser) Forward(x *oa.Matrix) *oa.Matrix {
	if l.mode.Training() {
		return x.Scale(0)
	}
	return x
}

func TestAnExplicitModeWins(t *testing.T) {
	e, enclosed := enginetest.Open(t, "cpu"), nn.Sequential{&eraser{}}
	looped := &container{parts: map[string][]nn.Layer{"a": {nn.Dropout(0.5)}}}
	looped.self = looped
	for name, model := range map[string]nn.Layer{
		"sequence": nn.Sequential{nn.ReLU(), nn.Dropout(0.5)}, "fields": *looped, "closures": closures{enclosed.Forward, enclosed.State},
	} {
		plan := capture(model)
		for i, c := range []struct {
			set             func(nn.Module) error
			outside, inside bool
		}{{nn.ResetMode, true, false}, {nn.Eval, false, false}, {nn.Train, true, true}, {nn.ResetMode, true, false}} {
			check(t, c.set(model))
			for _, forward := range []nn.Func{model.Forward, func(x *oa.Matrix) *oa.Matrix { return run(plan, x) }} {
				outside, inside := drops(e, forward), false
				if inNoGrad(func() { inside = drops(e, forward) }); outside != c.outside || inside != c.inside {
					t.Errorf("%s, setting %d: trains outside NoGrad %v, inside %v", name, i, outside, inside)
				}
			}
		}
	}
	for _, bad := range []nn.Module{nil, nn.Group{"copy": eraser{}}} {
		if err := nn.Eval(bad); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("got %v for %v", err, bad)
		}
	}
}
