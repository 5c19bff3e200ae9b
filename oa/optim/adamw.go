package optim

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// AdamWConfig holds AdamW's settings. Start from DefaultAdamW.
type AdamWConfig struct {
	Rate         float64 // the learning rate, until SetRate changes it
	Beta1, Beta2 float64 // how slowly the gradient's mean and mean square move, in [0, 1)
	Epsilon      float64 // added to the root mean square; positive
	WeightDecay  float64 // each step multiplies a parameter by 1 - Rate*WeightDecay
}

// DefaultAdamW returns PyTorch's defaults.
func DefaultAdamW() AdamWConfig {
	return AdamWConfig{Rate: 1e-3, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, WeightDecay: 0.01}
}

// AdamW is Adam with decoupled weight decay, and plain Adam if that is 0. Its rate and its counts of steps are on the
// device, so a plan that captured Step follows both without a new trace.
type AdamW struct {
	common
	config AdamWConfig
	steps  *oa.Matrix
	counts []*oa.Matrix // of the steps that each parameter has taken: views of one storage, in order
}

// NewAdamW returns an optimiser of the parameters, which must share an engine. Its state outlives any oa.Scope.
func NewAdamW(parameters map[string]*oa.Matrix, config AdamWConfig) (*AdamW, error) {
	const call = "optim.NewAdamW"
	if !within(config.Rate, math.MaxFloat32) || !within(config.WeightDecay, math.MaxFloat32) || !within(config.Beta1, 1) ||
		!within(config.Beta2, 1) || !within(config.Epsilon, math.MaxFloat32) || config.Epsilon == 0 {
		return nil, tensor.Errorf(oa.ErrArgument, call,
			"the betas must lie in [0, 1), epsilon be positive, and the rate and decay finite and at least 0, got %+v", config)
	}
	c, err := newCommon(call, parameters, config.Rate, "mean", "square")
	if err != nil {
		return nil, err
	}
	zeros := func(n int) *oa.Matrix { return oa.Chain(oa.FullOf(c.rate.Engine(), oa.I64, []int{n}, 0)).Keep() }
	o, all := &AdamW{common: c, config: config, steps: zeros(1)}, zeros(len(c.names))
	defer all.Close()
	for i := range c.names {
		o.counts = append(o.counts, all.Narrow(0, i, i+1).Keep())
		if err := cmp.Or(o.steps.Err(), o.counts[i].Err()); err != nil {
			return nil, err
		}
	}
	return o, nil
}

// SetRate sets the learning rate of later steps. Inside a captured function it is an error, since a trace would freeze the
// value.
func (o *AdamW) SetRate(rate float64) error {
	return cmp.Or(o, &AdamW{}).setRate("optim.AdamW.SetRate", rate)
}

// ZeroGrad clears the parameters' gradients.
func (o *AdamW) ZeroGrad() error { return cmp.Or(o, &AdamW{}).zeroGrad() }

// Step updates in place each parameter that a gradient has reached.
func (o *AdamW) Step() error {
	o = cmp.Or(o, &AdamW{})
	oa.Guard(o)
	c := o.config
	args := tensor.Reals(c.Beta1, c.Beta2, c.Epsilon, c.WeightDecay).And(len(o.counts))
	return o.step("optim.AdamW.Step", abi.OpAdamW, args, o.rate, o.steps, cmp.Or(o.counts...))
}

// State returns "rate" and "steps", and "steps.NAME", "mean.NAME" and "square.NAME" for each parameter. They are the
// optimiser's own matrices, so nn.Load and nn.Restore put a saved state into it.
func (o *AdamW) State() map[string]*oa.Matrix {
	o = cmp.Or(o, &AdamW{})
	state := o.state()
	state["steps"] = o.steps
	for i, name := range o.names {
		state["steps."+name] = o.counts[i]
	}
	return state
}
