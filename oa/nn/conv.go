package nn

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// Conv is PyTorch's Conv1d, Conv2d or Conv3d, with groups and every kind of padding.
type Conv struct {
	Weight  *oa.Matrix `nn:"weight"` // [out, in/groups, taps...]
	Bias    *oa.Matrix `nn:"bias"`   // [out], or nil
	Options oa.ConvOptions
}

// NewConv returns a map from in channels to out. The filters' size has an entry for each of 1 to 3 spatial axes. The weight
// and the bias start uniform within 1/sqrt(the elements of a filter).
func NewConv(e *oa.Engine, in, out int, size []int, placing oa.ConvOptions, opts ...Option) (*Conv, error) {
	b := newBuilder("nn.NewConv", e, opts)
	weight, bias := b.affine(b.filters(out, in, size, placing.Groups), out)
	return finish(b, &Conv{weight, bias, placing})
}

// Forward maps [batch, in, space...] to [batch, out, space...].
func (l *Conv) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	return x.Conv(l.Weight, l.Bias, l.Options)
}

// State returns "weight", and "bias" if there is one.
func (l *Conv) State() map[string]*oa.Matrix { return TaggedState(l) }

// ConvTranspose is PyTorch's ConvTranspose1d, ConvTranspose2d or ConvTranspose3d.
type ConvTranspose struct {
	Weight  *oa.Matrix `nn:"weight"` // [in, out/groups, taps...]
	Bias    *oa.Matrix `nn:"bias"`   // [out], or nil
	Options oa.ConvTransposeOptions
}

// NewConvTranspose is [NewConv] for a transposed convolution.
func NewConvTranspose(e *oa.Engine, in, out int, size []int, placing oa.ConvTransposeOptions, opts ...Option) (*ConvTranspose, error) {
	b := newBuilder("nn.NewConvTranspose", e, opts)
	weight, bias := b.affine(b.filters(in, out, size, placing.Groups), out)
	return finish(b, &ConvTranspose{weight, bias, placing})
}

// Forward maps [batch, in, space...] to [batch, out, space...].
func (l *ConvTranspose) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	return x.ConvTranspose(l.Weight, l.Bias, l.Options)
}

// State returns "weight", and "bias" if there is one.
func (l *ConvTranspose) State() map[string]*oa.Matrix { return TaggedState(l) }

// AdaptiveAvgPool returns oa.AdaptiveAvgPool as a layer. The size has an entry for each spatial axis.
func AdaptiveAvgPool(size ...int) Layer {
	size = slices.Clone(size)
	return Func(func(x *oa.Matrix) *oa.Matrix { return x.AdaptiveAvgPool(size) })
}

// AdaptiveMaxPool returns oa.AdaptiveMaxPool as a layer.
func AdaptiveMaxPool(size ...int) Layer {
	size = slices.Clone(size)
	return Func(func(x *oa.Matrix) *oa.Matrix { return x.AdaptiveMaxPool(size) })
}

// filters returns the shape of a convolution's weight, whose second axis holds one group.
func (b *builder) filters(whole, divided int, size []int, groups int) []int {
	groups = cmp.Or(groups, 1)
	b.require(len(size) >= 1 && len(size) <= 3, "the size must have 1 to 3 entries, got %v", size)
	b.require(groups > 0 && whole%groups == 0 && divided%groups == 0, "%d groups do not divide %d and %d channels", groups, whole, divided)
	return append([]int{whole, divided / max(groups, 1)}, size...)
}

// affine draws a weight and its bias as PyTorch does.
func (b *builder) affine(shape []int, out int) (weight, bias *oa.Matrix) {
	weight = b.fanIn(shape...)
	return weight, b.uniformBias(math.Sqrt(float64(shape[0])/float64(weight.NumElements())), out)
}

// uniform draws weights within the bound, unless an option asks for normal ones.
func (b *builder) uniform(bound float64, shape ...int) *oa.Matrix {
	if b.deviation != 0 {
		return b.random(shape...)
	}
	return b.draw(shape, func(like *oa.Matrix) *oa.Matrix { return like.PhiloxUniform(float32(-bound), float32(bound), 0) })
}

func (b *builder) uniformBias(bound float64, size int) *oa.Matrix {
	if b.noBias || b.deviation != 0 {
		return b.bias(size)
	}
	return b.uniform(bound, size)
}
