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

// AdamW is Adam with decoupled weight decay. Its rate and its count of steps are on the device, so a plan that
// captured Step follows both without a new trace.
type AdamW struct {
	config         AdamWConfig
	names          []string
	leaves         []*tensor.Tensor
	rate, steps    *oa.Matrix
	means, squares []*oa.Matrix
}

// NewAdamW returns an optimiser of the parameters, which must share an engine. Its state outlives any oa.Scope.
func NewAdamW(parameters map[string]*oa.Matrix, config AdamWConfig) (*AdamW, error) {
	const call = "optim.NewAdamW"
	if !within(config.Rate, math.MaxFloat32) || !within(config.WeightDecay, math.MaxFloat32) || !within(config.Beta1, 1) ||
		!within(config.Beta2, 1) || !within(config.Epsilon, math.MaxFloat32) || config.Epsilon == 0 {
		return nil, tensor.Errorf(oa.ErrArgument, call,
			"the betas must lie in [0, 1), epsilon be positive, and the rate and decay finite and at least 0, got %+v", config)
	}
	names, leaves, err := ordered(call, parameters)
	if err != nil {
		return nil, err
	}
	engine := parameters[names[0]].Engine()
	state := func(dtype oa.DType, shape []int, value float64) (m *oa.Matrix) {
		if err == nil {
			m, err = oa.FullOf(engine, dtype, shape, value)
		}
		return m.Keep()
	}
	o := &AdamW{config: config, names: names, leaves: leaves}
	o.rate, o.steps = state(oa.F32, []int{1}, config.Rate), state(oa.I64, []int{1}, 0)
	for _, name := range names {
		parameter := parameters[name]
		if parameter.Engine() != engine {
			return nil, tensor.Errorf(oa.ErrEngineMismatch, call, "%q and %q are on different engines", names[0], name)
		}
		// Squared gradients would vanish in 16 bits.
		dtype := oa.F32
		if parameter.DType() == oa.F64 {
			dtype = oa.F64
		}
		o.means = append(o.means, state(dtype, parameter.Shape(), 0))
		o.squares = append(o.squares, state(dtype, parameter.Shape(), 0))
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

// within reports whether x lies in [0, end).
func within(x, end float64) bool { return x >= 0 && x < end }

// SetRate sets the learning rate of later steps. Call it outside a captured function, since a trace freezes the value.
func (o *AdamW) SetRate(rate float64) error {
	o = cmp.Or(o, &AdamW{})
	if !within(rate, math.MaxFloat32) {
		return tensor.Errorf(oa.ErrArgument, "optim.AdamW.SetRate", "the rate must be finite and at least 0, got %v", rate)
	}
	return o.rate.Set(0, rate)
}

// ZeroGrad clears the parameters' gradients.
func (o *AdamW) ZeroGrad() error {
	o = cmp.Or(o, &AdamW{})
	for _, leaf := range o.leaves {
		if err := (*oa.Matrix)(leaf).ZeroGrad(); err != nil {
			return err
		}
	}
	return nil
}

// Step updates each parameter in place from its gradient.
func (o *AdamW) Step() error {
	o = cmp.Or(o, &AdamW{})
	const call = "optim.AdamW.Step"
	return withGradients(call, o.leaves, func(gradients []*tensor.Tensor) error {
		inputs := []*tensor.Tensor{(*tensor.Tensor)(o.rate), (*tensor.Tensor)(o.steps)}
		for i, leaf := range o.leaves {
			inputs = append(inputs, leaf, gradients[i], (*tensor.Tensor)(o.means[i]), (*tensor.Tensor)(o.squares[i]))
		}
		c := o.config
		return tensor.Mutate(call, abi.OpAdamW, tensor.Reals(c.Beta1, c.Beta2, c.Epsilon, c.WeightDecay), inputs...)
	})
}

// State returns "rate", "steps", and "mean.NAME" and "square.NAME" for each parameter. They are the optimiser's own
// matrices, so nn.Restore loads a saved state into it.
func (o *AdamW) State() map[string]*oa.Matrix {
	o = cmp.Or(o, &AdamW{})
	state := map[string]*oa.Matrix{"rate": o.rate, "steps": o.steps}
	for i, name := range o.names {
		state["mean."+name], state["square."+name] = o.means[i], o.squares[i]
	}
	return state
}
