package optim

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// SGDConfig holds SGD's settings. All but the rate may be left zero.
type SGDConfig struct {
	Rate        float64 // the learning rate, until SetRate changes it
	Momentum    float64 // how much of its velocity a parameter keeps from step to step, in [0, 1)
	Nesterov    bool    // step by the gradient plus Momentum times the new velocity
	WeightDecay float64 // this much of a parameter is added to its gradient
}

// SGD is stochastic gradient descent, with PyTorch's form of momentum. Its rate is on the device, so a plan that
// captured Step follows it without a new trace.
type SGD struct {
	common
	config SGDConfig
}

// NewSGD returns an optimiser of the parameters, which must share an engine. Its state outlives any oa.Scope.
func NewSGD(parameters map[string]*oa.Matrix, config SGDConfig) (*SGD, error) {
	const call = "optim.NewSGD"
	if !within(config.Rate, math.MaxFloat32) || !within(config.WeightDecay, math.MaxFloat32) || !within(config.Momentum, 1) ||
		config.Nesterov && config.Momentum == 0 {
		return nil, tensor.Errorf(oa.ErrArgument, call,
			"the momentum must lie in [0, 1) and be positive for Nesterov, and the rate and decay be finite and at least 0, got %+v", config)
	}
	var kinds []string
	if config.Momentum != 0 {
		kinds = []string{"velocity"}
	}
	c, err := newCommon(call, parameters, config.Rate, kinds...)
	if err != nil {
		return nil, err
	}
	return &SGD{c, config}, nil
}

// SetRate sets the learning rate of later steps. Inside a captured function it is an error, since a trace would freeze the
// value.
func (o *SGD) SetRate(rate float64) error {
	return cmp.Or(o, &SGD{}).setRate("optim.SGD.SetRate", rate)
}

// ZeroGrad clears the parameters' gradients.
func (o *SGD) ZeroGrad() error { return cmp.Or(o, &SGD{}).zeroGrad() }

// Step updates in place each parameter that a gradient has reached.
func (o *SGD) Step() error {
	o = cmp.Or(o, &SGD{})
	oa.Guard(o)
	c := o.config
	return o.step("optim.SGD.Step", abi.OpSGD, tensor.Reals(c.Momentum, c.WeightDecay).And(tensor.Flag(c.Nesterov)), o.rate)
}

// State returns "rate" and, with momentum, "velocity.NAME" for each parameter. They are the optimiser's own matrices.
func (o *SGD) State() map[string]*oa.Matrix { return cmp.Or(o, &SGD{}).state() }
