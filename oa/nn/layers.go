package nn

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
)

// Linear is an affine map of the last axis.
type Linear struct {
	Weight *oa.Matrix // [out, in]
	Bias   *oa.Matrix // [out], or nil
}

// NewLinear returns a map from in features to out. Its bias, if it has one, starts at zero.
func NewLinear(e *oa.Engine, in, out int, bias bool) (*Linear, error) {
	b := &builder{call: "nn.NewLinear", engine: e}
	layer := &Linear{Weight: b.random(out, in)}
	if bias {
		layer.Bias = b.constant(0, out)
	}
	return finish(b, layer)
}

// Forward maps [..., in] to [..., out].
func (l *Linear) Forward(x *oa.Matrix) *oa.Matrix {
	l = orEmpty(l)
	return x.Linear(l.Weight, l.Bias)
}

// State returns "weight", and "bias" if there is one.
func (l *Linear) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	state := map[string]*oa.Matrix{"weight": l.Weight}
	if l.Bias != nil {
		state["bias"] = l.Bias
	}
	return state
}

// Embedding is a table with a row for each token.
type Embedding struct {
	Weight *oa.Matrix // [tokens, width]
}

// NewEmbedding returns a table for that many tokens.
func NewEmbedding(e *oa.Engine, tokens, width int) (*Embedding, error) {
	b := &builder{call: "nn.NewEmbedding", engine: e}
	return finish(b, &Embedding{b.random(tokens, width)})
}

// Forward maps integers of any shape to [..., width]. A token outside the table gives a row of NaN.
func (l *Embedding) Forward(tokens *oa.Matrix) *oa.Matrix {
	l = orEmpty(l)
	return l.Weight.Gather(tokens).Reshape(append(tokens.Shape(), l.Weight.Size(1))...)
}

// State returns "weight".
func (l *Embedding) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return map[string]*oa.Matrix{"weight": l.Weight}
}

// RMSNorm divides the last axis by its root mean square, and scales it by a weight.
type RMSNorm struct {
	Weight  *oa.Matrix // [width]
	Epsilon float64    // added to the mean square
}

// NewRMSNorm returns a norm whose weight starts at one.
func NewRMSNorm(e *oa.Engine, width int, epsilon float64) (*RMSNorm, error) {
	b := &builder{call: "nn.NewRMSNorm", engine: e}
	b.require(epsilon >= 0 && !math.IsInf(epsilon, 1), "epsilon must be finite and at least 0, got %v", epsilon)
	return finish(b, &RMSNorm{b.constant(1, width), epsilon})
}

// Forward normalises [..., width].
func (l *RMSNorm) Forward(x *oa.Matrix) *oa.Matrix {
	l = orEmpty(l)
	return x.RMSNorm(l.Weight, l.Epsilon)
}

// State returns "weight".
func (l *RMSNorm) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return map[string]*oa.Matrix{"weight": l.Weight}
}
