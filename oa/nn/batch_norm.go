package nn

import (
	"cmp"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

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
	y := widened(x).Reshape(x.Size(0), channels, count/x.Size(0))
	column := func(m *oa.Matrix) *oa.Matrix { return widened(m).Reshape(1, channels, 1) }
	var variance *oa.Matrix // with epsilon
	switch {
	case l.Frozen || !l.mode.Training():
		y, variance = y.Sub(column(l.RunningMean)), column(l.RunningVar).AddScalar(l.Epsilon)
	case count == 1:
		return wrongShape(call, x, "more than one value for each channel, in training")
	default:
		// A channel that is too large to square is scaled down, which leaves its norm as it is if epsilon follows.
		scale := matrixOf(tensor.SafeScale(call, (*tensor.Tensor)(y), []int{0, 2}, false))
		y = y.Mul(scale)
		mean := y.Mean(2).Mean(0)
		y = y.Sub(mean)
		variance = y.Pow(2).Mean(2).Mean(0)
		if err := l.track(mean, variance, scale, float64(count)); err != nil {
			return failed(err)
		}
		variance = variance.Add(scale.Scale(l.Epsilon).Mul(scale).ClampMin(min(l.Epsilon, 0x1p-80)))
	}
	y = y.Mul(variance.Rsqrt().Mul(column(l.Weight))).Add(column(l.Bias)).Reshape(x.Shape()...)
	if y.DType() != x.DType() {
		return y.Cast(x.DType())
	}
	return y
}

// track takes the statistics of scaled values. It keeps the variance of a sample, as PyTorch does.
func (l *BatchNorm) track(mean, variance, scale *oa.Matrix, count float64) error {
	return oa.NoGrad(func() error {
		approach := func(running, share *oa.Matrix) error {
			return running.CopyFrom(widened(running).Scale(1 - l.Momentum).Add(share.Flatten()))
		}
		return cmp.Or(
			approach(l.RunningMean, mean.Scale(l.Momentum).Div(scale)),
			approach(l.RunningVar, variance.Scale(l.Momentum*count/(count-1)).Div(scale).Div(scale)))
	})
}

// State returns "weight", "bias", "running_mean" and "running_var".
func (l *BatchNorm) State() map[string]*oa.Matrix {
	tensor.Announce(l)
	l = orEmpty(l)
	return map[string]*oa.Matrix{"weight": l.Weight, "bias": l.Bias, "running_mean": l.RunningMean, "running_var": l.RunningVar}
}
