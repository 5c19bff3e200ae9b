package nn

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Linear is an affine map of the last axis.
type Linear struct {
	Weight *oa.Matrix `nn:"weight"` // [out, in]
	Bias   *oa.Matrix `nn:"bias"`   // [out], or nil
}

// NewLinear returns a map from in features to out. Its weight starts uniform within 1/sqrt(in), and its bias at zero.
func NewLinear(e *oa.Engine, in, out int, opts ...Option) (*Linear, error) {
	b := newBuilder("nn.NewLinear", e, opts)
	return finish(b, &Linear{b.fanIn(out, in), b.bias(out)})
}

// Forward maps [..., in] to [..., out].
func (l *Linear) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	return x.Linear(l.Weight, l.Bias)
}

// State returns "weight", and "bias" if there is one.
func (l *Linear) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return weightAndBias(l.Weight, l.Bias)
}

// Conv2d is a convolution over images.
type Conv2d struct {
	Weight  *oa.Matrix `nn:"weight"` // [out, in/groups, height, width]
	Bias    *oa.Matrix `nn:"bias"`   // [out], or nil
	Options oa.Conv2dOptions
}

// NewConv2d returns a map from in channels to out, by filters of that height and width. It starts as a [Linear] does.
func NewConv2d(e *oa.Engine, in, out int, size [2]int, placing oa.Conv2dOptions, opts ...Option) (*Conv2d, error) {
	b := newBuilder("nn.NewConv2d", e, opts)
	return finish(b, &Conv2d{b.fanIn(b.filters(out, in, size[:], placing.Groups)...), b.bias(out), placing})
}

// Forward maps [batch, in, height, width] to [batch, out, height, width].
func (l *Conv2d) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	return x.Conv2d(l.Weight, l.Bias, l.Options)
}

// State returns "weight", and "bias" if there is one.
func (l *Conv2d) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return weightAndBias(l.Weight, l.Bias)
}

// Embedding is a table with a row for each token.
type Embedding struct {
	Weight *oa.Matrix `nn:"weight"` // [tokens, width]
}

// NewEmbedding returns a table for that many tokens, drawn from N(0, 0.02).
func NewEmbedding(e *oa.Engine, tokens, width int, opts ...Option) (*Embedding, error) {
	b := newBuilder("nn.NewEmbedding", e, opts)
	return finish(b, &Embedding{b.random(tokens, width)})
}

// Forward maps integers of any shape to [..., width]. A token outside the table is oa.ErrArgument, which on Vulkan comes
// from the first read that depends on it.
func (l *Embedding) Forward(tokens *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	rows := matrixOf(tensor.Checked("nn.Embedding", (*tensor.Tensor)(tokens), abi.TokenRule, max(l.Weight.Size(0), 0)))
	return l.Weight.Gather(rows).Reshape(append(tokens.Shape(), l.Weight.Size(1))...)
}

// State returns "weight".
func (l *Embedding) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return map[string]*oa.Matrix{"weight": l.Weight}
}
