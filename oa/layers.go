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

// GroupNorm cuts the channels of x [batch, channels, ...] into groups, and gives each group of each sample mean 0 and
// variance 1. It then multiplies by a weight [channels] and adds a bias [channels], unless they are nil. With a group for
// each channel it is instance normalisation.
func GroupNorm(x, weight, bias *Matrix, groups int, epsilon float64) (*Matrix, error) {
	return composeFloat("oa.GroupNorm", func(in ...*Matrix) *Matrix {
		channels := x.Size(1)
		switch {
		case groups < 1:
			return refuse(ErrArgument, "the number of groups must be positive, got %d", groups)
		case x.Rank() < 2 || channels%groups != 0:
			return refuse(ErrShape, "the input must be [batch, channels, ...] with channels for %d equal groups, got %v", groups, x.Shape())
		}
		for _, m := range in[1:] {
			if m.Rank() != 1 || m.Size(0) != channels {
				return refuse(ErrShape, "the weight and the bias must have shape [%d], got %v", channels, m.Shape())
			}
		}
		length := product(x.Shape()[1:]) / groups
		ones := Chain(FullOf(x.Engine(), in[0].DType(), []int{length}, 1))
		y := in[0].Reshape(x.Size(0), groups, length).LayerNorm(ones, ones.FullLike(0), epsilon).Reshape(x.Shape()...)
		if weight != nil {
			y = y.Mul(alongChannels(in[1], x))
		}
		if bias != nil {
			y = y.Add(alongChannels(in[len(in)-1], x))
		}
		return y
	}, present([]*Matrix{x}, weight, bias)...)
}

// RoPE rotates x [..., time, head, D] by the angles whose cosines and sines broadcast to [..., time, D/2].
// Element i of a head pairs with element i + D/2.
func RoPE(x, cos, sin *Matrix) (*Matrix, error) {
	return apply("oa.RoPE", abi.OpRoPE, none, x, cos, sin)
}
