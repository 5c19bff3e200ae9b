package nn

import (
	"math"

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
	Bias    *oa.Matrix `nn:"bias"`   // [width], or nil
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
	if l.Bias == nil {
		return x.LayerNorm(l.Weight, l.Weight.FullLike(0), l.Epsilon)
	}
	return x.LayerNorm(l.Weight, l.Bias, l.Epsilon)
}

// State returns "weight", and "bias" if there is one.
func (l *LayerNorm) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return weightAndBias(l.Weight, l.Bias)
}

// GroupNorm is oa.GroupNorm as a layer. With a group for each channel it is PyTorch's InstanceNorm.
type GroupNorm struct {
	Weight  *oa.Matrix `nn:"weight"` // [channels], or nil
	Bias    *oa.Matrix `nn:"bias"`   // [channels], or nil
	Groups  int
	Epsilon float64 // added to the variance
}

// NewGroupNorm returns a norm whose weight starts at one and bias at zero. The usual epsilon is 1e-5.
func NewGroupNorm(e *oa.Engine, groups, channels int, epsilon float64, opts ...Option) (*GroupNorm, error) {
	b := normBuilder("nn.NewGroupNorm", e, epsilon, opts)
	b.require(groups > 0 && channels%groups == 0, "%d groups do not divide %d channels", groups, channels)
	return finish(b, &GroupNorm{b.constant(1, channels), b.bias(channels), groups, epsilon})
}

// Forward normalises [batch, channels, ...].
func (l *GroupNorm) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	return x.GroupNorm(l.Weight, l.Bias, l.Groups, l.Epsilon)
}

// State returns "weight" and "bias", where it has them.
func (l *GroupNorm) State() map[string]*oa.Matrix { return TaggedState(l) }
