package optim_test

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

type optimizer interface {
	ZeroGrad() error
	Step() error
}

// scalarAdamW is PyTorch's AdamW for one number.
type scalarAdamW struct {
	optim.AdamWConfig
	value, mean, square, steps float64
}

func (a *scalarAdamW) step(g float64) float64 {
	a.steps++
	a.mean, a.square = a.Beta1*a.mean+(1-a.Beta1)*g, a.Beta2*a.square+(1-a.Beta2)*g*g
	root := math.Sqrt(a.square / (1 - math.Pow(a.Beta2, a.steps)))
	a.value -= a.Rate * (a.WeightDecay*a.value + a.mean/(1-math.Pow(a.Beta1, a.steps))/(root+a.Epsilon))
	return a.value
}

// A method returns an optimiser, and a maker of oracles for a parameter that starts at 1.
type method func(parameters) (optimizer, func() func(gradient float64) float64)

func adamW(config optim.AdamWConfig) method {
	return func(p parameters) (optimizer, func() func(float64) float64) {
		return must(optim.NewAdamW(p, config)), func() func(float64) float64 { return (&scalarAdamW{AdamWConfig: config, value: 1}).step }
	}
}

func sgd(p parameters) (optimizer, func() func(float64) float64) {
	return must(optim.NewSGD(p, optim.SGDConfig{Rate: 0.1, Momentum: 0.5, WeightDecay: 0.1})), func() func(float64) float64 {
		value, velocity := 1.0, 0.0
		return func(g float64) float64 {
			velocity = 0.5*velocity + g + 0.1*value
			value -= 0.1 * velocity
			return value
		}
	}
}

// planned returns f as a plan.
func planned(t *testing.T, f func() error) func() error {
	plan := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) { return nil, f() })
	return func() error { return errorOf(plan.Run(t.Context())) }
}

func testSkipping(t *testing.T, e *oa.Engine, newMethod method, form string) {
	p := parameters{"a": leaf(t, e, 1), "b": leaf(t, e, 1), "c": leaf(t, e, 1)}
	o, newOracle := newMethod(p)
	oracles := map[string]func(float64) float64{"a": newOracle(), "b": newOracle(), "c": newOracle()}
	want := map[string]float64{"a": 1, "b": 1, "c": 1}
	// The gradient of c is exactly zero, which still reaches it.
	slopes := map[string]float64{"a": 1, "b": -2, "c": 0}
	var used string
	zero, update := o.ZeroGrad, func() error { return errors.Join(errorOf(optim.ClipGradNorm(p, 100)), o.Step()) }
	backward := func() error {
		oa.Guard(&used)
		loss := upload(e, 0)
		for _, name := range used {
			loss = loss.Add(p[string(name)].Scale(slopes[string(name)]))
		}
		return loss.Backward()
	}
	if form == "three plans" {
		zero, backward, update = planned(t, zero), planned(t, backward), planned(t, update)
	}
	step := func() error { return errors.Join(zero(), backward(), update()) }
	if form == "one plan" {
		step = planned(t, step)
	}
	for i, c := range []struct{ used, frozen string }{
		{"ac", ""}, {"ac", ""}, {"abc", ""}, {"ac", ""}, {"abc", "a"}, {"abc", "a"}, {"b", ""}, {"abc", ""},
	} {
		used = c.used
		check(t, errors.Join(p["a"].SetRequiresGrad(c.frozen == ""), step()))
		for _, letter := range used {
			if name := string(letter); name != c.frozen {
				want[name] = oracles[name](slopes[name])
			}
		}
		for name, m := range p {
			expectClose(t, fmt.Sprint(name, " after step ", i), m, want[name])
		}
	}
}

func TestFrozenAndUnreachedParametersRest(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for name, newMethod := range map[string]method{
			"AdamW":         adamW(optim.AdamWConfig{Rate: 0.1, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, WeightDecay: 0.1}),
			"betas of zero": adamW(optim.AdamWConfig{Rate: 0.1, Epsilon: 1e-8}),
			"SGD":           sgd,
		} {
			for _, form := range []string{"eager", "one plan", "three plans"} {
				t.Run(name+"/"+form, func(t *testing.T) { testSkipping(t, e, newMethod, form) })
			}
		}
	})
}

func TestOtherWaysToReachAParameter(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := leaf(t, e, 1)
		o := must(optim.NewSGD(parameters{"x": x}, optim.SGDConfig{Rate: 1}))
		check(t, errors.Join(o.ZeroGrad(), x.MutGradMatrix().CopyFrom(upload(e, 3)), o.Step()))
		expectClose(t, "by a write", x, -2)
		plan := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
			return nil, errors.Join(in[0].Scale(2).Backward(), o.Step())
		})
		check(t, errors.Join(o.ZeroGrad(), errorOf(plan.Run(t.Context(), x))))
		expectClose(t, "as a plan's input", x, -4)
	})
}

type model parameters

func (m model) State() map[string]*oa.Matrix { return m }

// The fixture was written by version 1 of the model file, after five steps on used², and must never be made again.
func TestVersion1StateContinues(t *testing.T) {
	const fixture = "testdata/version1.safetensors"
	config := optim.AdamWConfig{Rate: 0.1, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		again := filepath.Join(t.TempDir(), "again.safetensors")
		for _, load := range []func(nn.Module) error{
			func(m nn.Module) error { return errors.Join(errorOf(nn.Load(fixture, m)), nn.Save(again, m, nil)) },
			func(m nn.Module) error { return nn.Restore(m, must(safetensors.Load(e, fixture))) },
			func(m nn.Module) error { return errorOf(nn.Load(again, m)) },
		} {
			used, idle := scalarAdamW{AdamWConfig: config, value: 1}, scalarAdamW{AdamWConfig: config, value: 1}
			for range 5 {
				used.step(2 * used.value)
			}
			p := model{"used": leaf(t, e, 0), "idle": leaf(t, e, 0)}
			o := must(optim.NewAdamW(p, config))
			check(t, load(nn.Group{"model": p, "optimizer": o}))
			check(t, errors.Join(p["used"].Pow(2).Add(p["idle"]).Backward(), o.Step()))
			expectClose(t, "used", p["used"], used.step(2*used.value))
			expectClose(t, "idle", p["idle"], idle.step(1))
			expectClose(t, "steps", o.State()["steps"], 6)
		}
		file := must(safetensors.Open(again))
		defer file.Close()
		if version := file.Metadata()["scoria_nn_version"]; version != "2" {
			t.Errorf("the new file has version %s", version)
		}
	})
}
