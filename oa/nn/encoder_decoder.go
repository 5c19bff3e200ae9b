package nn

import (
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// TransformerLayerConfig shapes the layers of "Attention Is All You Need". Start from [DefaultTransformerLayer].
type TransformerLayerConfig struct {
	Width, Heads int
	Hidden       int   // the features between the two linear maps
	Activation   Layer // between those maps
	Dropout      float32
	Epsilon      float64 // of the norms
	BatchFirst   bool    // sequences are [batch, time, width], and not [time, batch, width]
	NormFirst    bool    // a norm comes before each part, and not after its sum
}

// DefaultTransformerLayer returns PyTorch's defaults: 2048 hidden features, ReLU, and a dropout of 0.1.
func DefaultTransformerLayer(width, heads int) TransformerLayerConfig {
	return TransformerLayerConfig{Width: width, Heads: heads, Hidden: 2048, Activation: ReLU(), Dropout: 0.1, Epsilon: 1e-5}
}

// TransformerEncoderLayer is PyTorch's: self-attention, and then two linear maps. For a language model, see [Transformer].
type TransformerEncoderLayer struct {
	Attention  *MultiheadAttention `nn:"self_attn"`
	Linear1    Layer               `nn:"linear1"`
	Activation Layer               `nn:"activation"`
	Linear2    Layer               `nn:"linear2"`
	Norm1      Layer               `nn:"norm1"`
	Norm2      Layer               `nn:"norm2"`
	Dropout    float32
	NormFirst  bool
	mode       Mode
}

// NewTransformerEncoderLayer returns a layer that starts as PyTorch's does.
func NewTransformerEncoderLayer(e *oa.Engine, config TransformerLayerConfig, opts ...Option) (*TransformerEncoderLayer, error) {
	b := normBuilder("nn.NewTransformerEncoderLayer", e, config.Epsilon, opts)
	return finish(b, b.encoderLayer(config))
}

// Encode maps [time, batch, width] to the same shape.
func (l *TransformerEncoderLayer) Encode(x *oa.Matrix, masks Masks) *oa.Matrix {
	if l = guarded(l); l.Linear1 == nil || l.Linear2 == nil {
		return missing("nn.TransformerEncoderLayer", "Linear1 and Linear2")
	}
	s := sublayers{&l.mode, l.Dropout, l.NormFirst}
	x = s.add(x, l.Norm1, func(x *oa.Matrix) *oa.Matrix { return l.Attention.Attend(x, x, x, masks) })
	return s.addFeedForward(x, l.Norm2, l.Linear1, l.Activation, l.Linear2)
}

// Forward is [TransformerEncoderLayer.Encode] without masks.
func (l *TransformerEncoderLayer) Forward(x *oa.Matrix) *oa.Matrix { return l.Encode(x, Masks{}) }

// State returns the matrices of its parts.
func (l *TransformerEncoderLayer) State() map[string]*oa.Matrix {
	tensor.Announce(l)
	return TaggedState(l)
}

// TransformerDecoderLayer is PyTorch's: self-attention, attention over an encoder's memory, and then two linear maps.
type TransformerDecoderLayer struct {
	Attention      *MultiheadAttention `nn:"self_attn"`
	CrossAttention *MultiheadAttention `nn:"multihead_attn"`
	Linear1        Layer               `nn:"linear1"`
	Activation     Layer               `nn:"activation"`
	Linear2        Layer               `nn:"linear2"`
	Norm1          Layer               `nn:"norm1"`
	Norm2          Layer               `nn:"norm2"`
	Norm3          Layer               `nn:"norm3"`
	Dropout        float32
	NormFirst      bool
	mode           Mode
}

// NewTransformerDecoderLayer returns a layer that starts as PyTorch's does.
func NewTransformerDecoderLayer(e *oa.Engine, config TransformerLayerConfig, opts ...Option) (*TransformerDecoderLayer, error) {
	b := normBuilder("nn.NewTransformerDecoderLayer", e, config.Epsilon, opts)
	return finish(b, b.decoderLayer(config))
}

// Decode maps [time, batch, width] to the same shape. As in PyTorch, it is causal only if its own masks say so.
func (l *TransformerDecoderLayer) Decode(x, memory *oa.Matrix, own, ofMemory Masks) *oa.Matrix {
	if l = guarded(l); l.Linear1 == nil || l.Linear2 == nil {
		return missing("nn.TransformerDecoderLayer", "Linear1 and Linear2")
	}
	s := sublayers{&l.mode, l.Dropout, l.NormFirst}
	x = s.add(x, l.Norm1, func(x *oa.Matrix) *oa.Matrix { return l.Attention.Attend(x, x, x, own) })
	x = s.add(x, l.Norm2, func(x *oa.Matrix) *oa.Matrix { return l.CrossAttention.Attend(x, memory, memory, ofMemory) })
	return s.addFeedForward(x, l.Norm3, l.Linear1, l.Activation, l.Linear2)
}

// State returns the matrices of its parts.
func (l *TransformerDecoderLayer) State() map[string]*oa.Matrix {
	tensor.Announce(l)
	return TaggedState(l)
}

// sublayers is how the parts of a layer join its input.
type sublayers struct {
	mode      *Mode
	dropout   float32
	normFirst bool
}

func (s sublayers) add(x *oa.Matrix, norm Layer, part func(*oa.Matrix) *oa.Matrix) *oa.Matrix {
	if s.normFirst {
		return s.mode.drop(part(optional(norm, x)), s.dropout).Add(x)
	}
	return optional(norm, s.mode.drop(part(x), s.dropout).Add(x))
}

func (s sublayers) addFeedForward(x *oa.Matrix, norm, up, activation, down Layer) *oa.Matrix {
	return s.add(x, norm, func(x *oa.Matrix) *oa.Matrix {
		return down.Forward(s.mode.drop(optional(activation, up.Forward(x)), s.dropout))
	})
}

func (b *builder) encoderLayer(c TransformerLayerConfig) *TransformerEncoderLayer {
	b.require(c.Activation != nil, "the activation is nil")
	return &TransformerEncoderLayer{
		Attention: b.multihead(c.Width, c.Heads, MultiheadConfig{BatchFirst: c.BatchFirst, Dropout: c.Dropout}),
		Linear1:   b.linear(c.Width, c.Hidden), Activation: c.Activation, Linear2: b.linear(c.Hidden, c.Width),
		Norm1: b.layerNorm(c), Norm2: b.layerNorm(c), Dropout: c.Dropout, NormFirst: c.NormFirst,
	}
}

func (b *builder) decoderLayer(c TransformerLayerConfig) *TransformerDecoderLayer {
	l := b.encoderLayer(c)
	return &TransformerDecoderLayer{
		Attention: l.Attention, CrossAttention: b.multihead(c.Width, c.Heads, MultiheadConfig{BatchFirst: c.BatchFirst, Dropout: c.Dropout}),
		Linear1: l.Linear1, Activation: c.Activation, Linear2: l.Linear2,
		Norm1: l.Norm1, Norm2: l.Norm2, Norm3: b.layerNorm(c), Dropout: c.Dropout, NormFirst: c.NormFirst,
	}
}

func (b *builder) linear(in, out int) *Linear {
	weight, bias := b.affine([]int{out, in}, out)
	return &Linear{Weight: weight, Bias: bias}
}

func (b *builder) layerNorm(c TransformerLayerConfig) *LayerNorm {
	return &LayerNorm{b.constant(1, c.Width), b.bias(c.Width), c.Epsilon}
}
