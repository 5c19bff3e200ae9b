package optim

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// MuonConfig holds Muon's settings. Start from DefaultMuon.
type MuonConfig struct {
	Rate         float64    // the learning rate, until SetRate changes it
	WeightDecay  float64    // each step multiplies a parameter by 1 - Rate*WeightDecay
	Momentum     float64    // how slowly the gradient's mean moves, in [0, 1)
	Nesterov     bool       // step by a blend of that mean and the gradient
	Steps        int        // of the Newton-Schulz iteration, from 1 to 99
	Coefficients [3]float64 // which takes a singular value s to a*s + b*s³ + c*s⁵
	Epsilon      float64    // the least norm by which a step is divided before that; positive
	// MatchAdamW scales the step of a [rows, columns] parameter by 0.2*sqrt(max(rows, columns)), so that AdamW's rates suit
	// it. Otherwise the factor is sqrt(max(1, rows/columns)).
	MatchAdamW bool
}

// DefaultMuon returns PyTorch's defaults.
func DefaultMuon() MuonConfig {
	return MuonConfig{
		Rate: 1e-3, WeightDecay: 0.1, Momentum: 0.95, Nesterov: true,
		Steps: 5, Coefficients: [3]float64{3.4445, -4.775, 2.0315}, Epsilon: 1e-7,
	}
}

// Muon steps each matrix by its momentum with the singular values brought near to 1, as torch.optim.Muon does. That
// iteration runs in F32, where PyTorch rounds to BF16. It is meant for the weights of hidden layers: give embeddings, heads
// and vectors to [AdamW].
type Muon struct {
	common
	config MuonConfig
}

// NewMuon returns an optimiser of the parameters, which must have rank 2 and share an engine. Its state outlives any oa.Scope.
func NewMuon(parameters map[string]*oa.Matrix, config MuonConfig) (*Muon, error) {
	const call = "optim.NewMuon"
	c := config.Coefficients
	if !within(config.Rate, math.MaxFloat32) || !within(config.WeightDecay, math.MaxFloat32) || !within(config.Momentum, 1) ||
		!within(config.Epsilon, math.MaxFloat32) || float32(config.Epsilon) == 0 || config.Steps < 1 || config.Steps > 99 ||
		!within(math.Abs(c[0])+math.Abs(c[1])+math.Abs(c[2]), math.MaxFloat32) {
		return nil, tensor.Errorf(oa.ErrArgument, call, "the momentum must lie in [0, 1), the steps in 1..99, epsilon be positive, "+
			"the rate and decay at least 0, and all be finite, got %+v", config)
	}
	names, _, err := ordered(call, parameters)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if parameters[name].Rank() != 2 {
			return nil, tensor.Errorf(oa.ErrShape, call, "%q has shape %v, but Muon takes only rank 2: give it to another optimiser",
				name, parameters[name].Shape())
		}
	}
	shared, err := newCommon(call, parameters, config.Rate, "momentum")
	if err != nil {
		return nil, err
	}
	return &Muon{shared, config}, nil
}

// SetRate sets the learning rate of later steps. Inside a captured function it is an error, since a trace would freeze the
// value.
func (o *Muon) SetRate(rate float64) error {
	return cmp.Or(o, &Muon{}).setRate("optim.Muon.SetRate", rate)
}

// ZeroGrad clears the parameters' gradients.
func (o *Muon) ZeroGrad() error { return cmp.Or(o, &Muon{}).zeroGrad() }

// Step updates in place each parameter that a gradient has reached.
func (o *Muon) Step() error {
	const call = "optim.Muon.Step"
	o = cmp.Or(o, &Muon{})
	oa.Guard(o)
	return withGradients(call, o.leaves, func(places []int, gradients []*tensor.Tensor) error {
		if len(places) == 0 {
			return (*tensor.Tensor)(o.rate).Check(call)
		}
		_, err := tensor.Scope(func() ([]*tensor.Tensor, error) { return nil, o.update(call, places, gradients) })
		return err
	})
}

// update writes last, so that a lack of memory changes nothing. It writes through SGD's op, which also changes nothing if a
// gradient depends on a check that has failed.
func (o *Muon) update(call string, places []int, gradients []*tensor.Tensor) error {
	// mean - rate*(gradient + decay*mean) blends the two, with a rate of Momentum-1 and a decay of -1.
	weights, means := []*tensor.Tensor{(*tensor.Tensor)(o.rate)}, []*tensor.Tensor{(*tensor.Tensor)(o.rate.FullLike(o.config.Momentum - 1))}
	for i, place := range places {
		mean := o.moments[place][0]
		direction, err := tensor.Compose(call, []*tensor.Tensor{means[0], (*tensor.Tensor)(mean)}, func() *tensor.Tensor {
			return (*tensor.Tensor)(o.config.direction(mean, (*oa.Matrix)(gradients[i])))
		})
		if err != nil {
			return err
		}
		weights, means = append(weights, o.leaves[place], direction), append(means, (*tensor.Tensor)(mean), gradients[i])
	}
	if err := tensor.Mutate(call, abi.OpSGD, tensor.Reals(0, o.config.WeightDecay).And(0), weights...); err != nil {
		return err
	}
	return tensor.Mutate(call, abi.OpSGD, tensor.Reals(0, -1).And(0), means...)
}

// direction takes the mean from before this step.
func (c MuonConfig) direction(mean, gradient *oa.Matrix) *oa.Matrix {
	share := c.Momentum
	if c.Nesterov {
		share *= c.Momentum
	}
	rows, columns := float64(mean.Size(0)), float64(mean.Size(1))
	factor := math.Sqrt(max(1, rows/columns))
	if c.MatchAdamW {
		factor = 0.2 * math.Sqrt(max(rows, columns))
	}
	blend := mean.Scale(share).Add(gradient.Cast(mean.DType()).Scale(1 - share))
	if blend.IsEmpty() {
		return blend
	}
	return c.orthogonalised(blend).Scale(factor)
}

// orthogonalised works with the smaller of the two Gram matrices.
func (c MuonConfig) orthogonalised(x *oa.Matrix) *oa.Matrix {
	x = x.Div(x.Norm(oa.AllAxes).ClampMin(c.Epsilon))
	tall := x.Size(0) > x.Size(1)
	for range c.Steps {
		wide := x
		if tall {
			wide = x.Permute(1, 0)
		}
		gram := wide.MatMulNT(wide)
		blend := gram.MatMul(gram).Scale(c.Coefficients[2]).Add(gram.Scale(c.Coefficients[1]))
		left, right := blend, x
		if tall {
			left, right = x, blend
		}
		x = left.MatMul(right).Add(x.Scale(c.Coefficients[0]))
	}
	return x
}

// State returns "rate", and "momentum.NAME" for each parameter. They are the optimiser's own matrices.
func (o *Muon) State() map[string]*oa.Matrix { return cmp.Or(o, &Muon{}).state() }
