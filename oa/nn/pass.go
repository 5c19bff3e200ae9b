package nn

import (
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// SequenceLayer is a Module whose result at one position depends on others. It will gain no methods.
type SequenceLayer interface {
	Module
	// Forward maps [batch, time, ...] to a matrix that carries the first error.
	Forward(x *oa.Matrix, pass Pass) *oa.Matrix
}

// Pass is what the layers of a model share in one call. The zero value reads whole texts, as training does.
type Pass struct {
	// Positions is I32 [batch or 1, time]. Nil counts from 0.
	Positions *oa.Matrix
	// Types is I32, and broadcasts to [batch, time]: the text of a pair that each token is in. Nil is 0.
	Types *oa.Matrix
	// Mask and Bias are those of [oa.AttentionOptions], for padding or for texts that share a row.
	Mask, Bias *oa.Matrix
	// Wanted is I32 [count]: the places along time for which a [Transformer] returns results. Nil is all.
	Wanted *oa.Matrix
	// Cache has the keys and values of earlier passes over the same texts.
	Cache Cache
	// Length is I32, and broadcasts to Positions: the length of the whole text, of which a pass may read only a piece.
	// Nil is one more than the last position.
	Length *oa.Matrix
	// Longest bounds the tokens of each of the texts that a Cache keeps apart in one row. A Bias that depends only on
	// distances then needs no more queries and keys than that. Zero is time.
	Longest int
	// Recompute makes a [Transformer] keep only each block's input for the gradient, through [oa.Recompute]. Training
	// then takes far less memory, and a second forward pass.
	Recompute bool

	turns map[*Rotary]turn // inside a Transformer, so that its blocks share them
}

// Cache lets a model read a text piece by piece, or keeps apart texts that share a row. It will gain no methods.
type Cache interface {
	// Attend stores k and v, and is oa.Attention over all that it has stored for this layer. Layers are told apart by
	// the order of their calls in a pass.
	Attend(q, k, v *oa.Matrix, options oa.AttentionOptions) *oa.Matrix
}

// Attend is oa.Attention under the pass's mask and bias, and through its cache if it has one.
func (p Pass) Attend(q, k, v *oa.Matrix, options oa.AttentionOptions) *oa.Matrix {
	if p.Mask != nil && options.Mask != nil {
		options.Mask = p.Mask.Where(options.Mask, p.Mask)
	} else if p.Mask != nil {
		options.Mask = p.Mask
	}
	if p.Bias != nil && options.Bias != nil {
		options.Bias = options.Bias.Add(p.Bias)
	} else if p.Bias != nil {
		options.Bias = p.Bias
	}
	if p.Cache != nil {
		return p.Cache.Attend(q, k, v, options)
	}
	return q.Attention(k, v, options)
}

// positionsOf returns the positions of x [batch, time, ...].
func (p Pass) positionsOf(x *oa.Matrix) *oa.Matrix {
	if p.Positions != nil {
		return p.Positions
	}
	return oa.Chain(oa.Arange(x.Engine(), oa.I32, x.Size(1))).Unsqueeze(0)
}

// optional applies a layer that may be absent.
func optional(l Layer, x *oa.Matrix) *oa.Matrix {
	if l == nil {
		return x
	}
	return l.Forward(x)
}

// missing returns a matrix that carries the error of a module without a part that it needs.
func missing(call, parts string) *oa.Matrix {
	return failed(tensor.Errorf(oa.ErrArgument, call, "the layer needs %s", parts))
}
