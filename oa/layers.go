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
