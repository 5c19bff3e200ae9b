package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// RMSNorm divides each row of the last axis by sqrt(mean(x²) + epsilon), and multiplies it by the weight.
func RMSNorm(x, weight *Matrix, epsilon float64) (*Matrix, error) {
	return apply("oa.RMSNorm", abi.OpRMSNorm, tensor.Reals(epsilon), x, weight)
}

// LayerNorm is [RMSNorm] of each row less its mean, plus the bias.
func LayerNorm(x, weight, bias *Matrix, epsilon float64) (*Matrix, error) {
	return apply("oa.LayerNorm", abi.OpLayerNorm, tensor.Reals(epsilon), x, weight, bias)
}

// RoPE rotates x [..., time, head, D] by the angles whose cosines and sines broadcast to [..., time, D/2].
// Element i of a head pairs with element i + D/2.
func RoPE(x, cos, sin *Matrix) (*Matrix, error) {
	return apply("oa.RoPE", abi.OpRoPE, none, x, cos, sin)
}

// AttentionOptions say which keys a query sees, and how scores are scaled.
type AttentionOptions struct {
	// Causal hides later keys. The last query lines up with the last key.
	Causal bool
	// Mask, if not nil, is Bool and broadcasts to [batch, head, query, key]. It hides the keys where it is false.
	Mask *Matrix
	// Scale multiplies the scores. Zero stands for 1/sqrt(D).
	Scale float64
}

// Attention is scaled dot-product attention over q, k and v of shape [batch, time, head, D]. The heads of k and v may
// be fewer, and then each serves a run of q's. A query that sees no key gives zeros.
func Attention(q, k, v *Matrix, options AttentionOptions) (*Matrix, error) {
	args := tensor.Reals(options.Scale).And(tensor.Flag(options.Causal))
	return apply("oa.Attention", abi.OpAttention, args, present([]*Matrix{q, k, v}, options.Mask)...)
}
