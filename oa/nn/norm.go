package nn

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

func normBuilder(call string, e *oa.Engine, epsilon float64, opts []Option) *builder {
	b := newBuilder(call, e, opts)
	b.require(epsilon >= 0 && !math.IsInf(epsilon, 1), "epsilon must be finite and at least 0, got %v", epsilon)
	return b
}

// RMSNorm divides the last axis by its root mean square, and scales it by a weight.
type RMSNorm struct {
	Weight  *oa.Matrix `nn:"weight"` // [width]
	Epsilon float64    // added to the mean square
}

// NewRMSNorm returns a norm whose weight starts at one.
func NewRMSNorm(e *oa.Engine, width int, epsilon float64, opts ...Option) (*RMSNorm, error) {
	b := normBuilder("nn.NewRMSNorm", e, epsilon, opts)
	return finish(b, &RMSNorm{b.constant(1, width), epsilon})
}

// Forward normalises [..., width].
func (l *RMSNorm) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	return x.RMSNorm(l.Weight, l.Epsilon)
}

// State returns "weight".
func (l *RMSNorm) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return map[string]*oa.Matrix{"weight": l.Weight}
}

// LayerNorm gives the last axis mean 0 and variance 1, and then scales and shifts it.
type LayerNorm struct {
	Weight  *oa.Matrix `nn:"weight"` // [width]
	Bias    *oa.Matrix `nn:"bias"`   // [width]
	Epsilon float64    // added to the variance
}

// NewLayerNorm returns a norm whose weight starts at one and bias at zero. The usual epsilon is 1e-5.
func NewLayerNorm(e *oa.Engine, width int, epsilon float64, opts ...Option) (*LayerNorm, error) {
	b := normBuilder("nn.NewLayerNorm", e, epsilon, opts)
	return finish(b, &LayerNorm{b.constant(1, width), b.constant(0, width), epsilon})
}

// Forward normalises [..., width].
func (l *LayerNorm) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	return x.LayerNorm(l.Weight, l.Bias, l.Epsilon)
}

// State returns "weight" and "bias".
func (l *LayerNorm) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return weightAndBias(l.Weight, l.Bias)
}

// BatchNorm gives each channel mean 0 and variance 1, and then scales and shifts it. In training it uses the batch's own
// statistics, and moves its running ones towards them. In evaluation it uses the running ones.
type BatchNorm struct {
	Weight      *oa.Matrix `nn:"weight"`              // [channels]
	Bias        *oa.Matrix `nn:"bias"`                // [channels]
	RunningMean *oa.Matrix `nn:"running_mean,buffer"` // [channels]
	RunningVar  *oa.Matrix `nn:"running_var,buffer"`  // [channels]
	Epsilon     float64    // added to the variance
	Momentum    float64    // the share of each batch in the running statistics; starts as 0.1
	Frozen      bool       // use the running statistics in training too
	mode        Mode
}

// NewBatchNorm returns a norm whose weight starts at one and bias at zero. The usual epsilon is 1e-5.
func NewBatchNorm(e *oa.Engine, channels int, epsilon float64, opts ...Option) (*BatchNorm, error) {
	b := normBuilder("nn.NewBatchNorm", e, epsilon, opts)
	return finish(b, &BatchNorm{
		Weight: b.constant(1, channels), Bias: b.constant(0, channels),
		RunningMean: b.buffer(0, channels), RunningVar: b.buffer(1, channels),
		Epsilon: epsilon, Momentum: 0.1,
	})
}

// Forward normalises [batch, channels, ...].
func (l *BatchNorm) Forward(x *oa.Matrix) *oa.Matrix {
	const call = "nn.BatchNorm"
	l = guarded(l)
	if err := (*tensor.Tensor)(l.Weight).Check(call); err != nil {
		return failed(err)
	}
	channels := l.Weight.NumElements()
	if x.Size(1) != channels || x.IsEmpty() {
		return wrongShape(call, x, "[batch, %d, ...] and not empty", channels)
	}
	count := x.NumElements() / channels
	y := x.Reshape(x.Size(0), channels, count/x.Size(0))
	column := func(m *oa.Matrix) *oa.Matrix { return m.Reshape(1, channels, 1) }
	var variance *oa.Matrix
	switch {
	case l.Frozen || !l.mode.Training():
		y, variance = y.Sub(column(l.RunningMean)), column(l.RunningVar)
	case count == 1:
		return wrongShape(call, x, "more than one value for each channel, in training")
	default:
		mean := y.Mean(2).Mean(0)
		y = y.Sub(mean)
		variance = y.Pow(2).Mean(2).Mean(0)
		if err := l.track(mean, variance, float64(count)); err != nil {
			return failed(err)
		}
	}
	scale := variance.AddScalar(l.Epsilon).Rsqrt().Mul(column(l.Weight))
	return y.Mul(scale).Add(column(l.Bias)).Reshape(x.Shape()...)
}

// track keeps the variance of a sample, as PyTorch does.
func (l *BatchNorm) track(mean, variance *oa.Matrix, count float64) error {
	return oa.NoGrad(func() error {
		approach := func(running, seen *oa.Matrix) error {
			return running.AddInPlace(seen.Flatten().Sub(running).Scale(l.Momentum))
		}
		return cmp.Or(approach(l.RunningMean, mean), approach(l.RunningVar, variance.Scale(count/(count-1))))
	})
}

// State returns "weight", "bias", "running_mean" and "running_var".
func (l *BatchNorm) State() map[string]*oa.Matrix {
	tensor.Announce(l)
	l = orEmpty(l)
	return map[string]*oa.Matrix{"weight": l.Weight, "bias": l.Bias, "running_mean": l.RunningMean, "running_var": l.RunningVar}
}
