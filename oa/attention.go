package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// AttentionOptions say which keys a query sees, and how they are scored. For Causal and Window, the last query lines up
// with the last key.
type AttentionOptions struct {
	// Causal hides later keys.
	Causal bool
	// Mask, if not nil, is Bool and broadcasts to [batch, head, query, key]. It hides the keys where it is false.
	Mask *Matrix
	// Scale multiplies the scores. Zero stands for 1/sqrt(D).
	Scale float64
	// Bias, if not nil, broadcasts to [batch, head, query, key] and is added to the scaled and capped scores. It hides
	// the keys where it is -Inf.
	Bias *Matrix
	// Window, if not zero, hides the keys that are this far from the query or further. So a causal query sees its own
	// key and the Window-1 before it.
	Window int
	// Sinks, if not nil, has shape [head]. It holds logits that join the softmax's denominator, and have no value.
	Sinks *Matrix
	// SoftCap, if not zero, turns each scaled score s into SoftCap*tanh(s/SoftCap).
	SoftCap float64
}

// Attention is scaled dot-product attention over q, k and v of shape [batch, time, head, D]. The heads of k and v may
// be fewer, and then each serves a run of q's. A hidden key and its value have no effect on that query's result or on
// any gradient, even if they are NaN or infinite. A query that sees no key gives zeros.
//
// The result has q's dtype. With F32 queries, k and v may both be F16 or both BF16. Bias and Sinks are F64 if q is, and
// otherwise any other float type.
func Attention(q, k, v *Matrix, options AttentionOptions) (*Matrix, error) {
	args := tensor.Reals(options.Scale, options.SoftCap).And(tensor.Flag(options.Causal), options.Window,
		tensor.Flag(options.Mask != nil), tensor.Flag(options.Bias != nil), tensor.Flag(options.Sinks != nil))
	inputs := present([]*Matrix{q, k, v}, options.Mask, options.Bias, options.Sinks)
	return apply("oa.Attention", abi.OpAttention, args, inputs...)
}
