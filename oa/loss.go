package oa

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
)

// CrossEntropy returns, as shape [1], the mean of -LogSoftmax(logits) at integer labels over the last axis. A row
// whose label is negative is left out, whatever its logits.
//
// A label past the last class is [ErrArgument]. On Vulkan that comes from the first read that depends on the loss, and an
// optimiser's step with such gradients changes nothing.
func CrossEntropy(logits, labels *Matrix) (*Matrix, error) {
	return apply("oa.CrossEntropy", abi.OpCrossEntropy, none, logits, labels)
}

// MSELoss returns, as shape [1], the mean of (x - target)². The shapes must be equal.
func MSELoss(x, target *Matrix) (*Matrix, error) {
	return meanLoss("oa.MSELoss", x, target, func(x, target *Matrix) *Matrix {
		return meanSquare(x.Sub(target), AllAxes, x.NumElements())
	})
}

// L1Loss returns, as shape [1], the mean of |x - target|. The shapes must be equal.
func L1Loss(x, target *Matrix) (*Matrix, error) {
	return meanLoss("oa.L1Loss", x, target, func(x, target *Matrix) *Matrix {
		// The difference of the halves cannot overflow.
		return x.Scale(0.5).Sub(target.Scale(0.5)).Abs().Mean(AllAxes).Scale(2)
	})
}

// BCEWithLogitsLoss returns, as shape [1], the mean binary cross-entropy between Sigmoid(logits) and targets in [0, 1].
// It is accurate for logits of any finite size. The shapes must be equal.
func BCEWithLogitsLoss(logits, targets *Matrix) (*Matrix, error) {
	return meanLoss("oa.BCEWithLogitsLoss", logits, targets, func(x, y *Matrix) *Matrix {
		return x.Neg().Softplus().Mul(y).Sub(x.Softplus().Mul(y.SubScalar(1))).Mean(AllAxes)
	})
}

// meanLoss does not broadcast, since [N, 1] against [N] would silently compare every pair.
func meanLoss(name string, x, target *Matrix, loss func(x, target *Matrix) *Matrix) (*Matrix, error) {
	return composeFloat(name, func(in ...*Matrix) *Matrix {
		if !slices.Equal(x.Shape(), target.Shape()) {
			return refuse(ErrShape, "shapes differ: input %v, target %v", x.Shape(), target.Shape())
		}
		return loss(in[0], in[1])
	}, x, target)
}

// CategoricalAccuracyCount returns, as U32 [1], how many rows of the logits are largest at their integer label.
func CategoricalAccuracyCount(logits, labels *Matrix) (*Matrix, error) {
	return apply("oa.CategoricalAccuracyCount", abi.OpAccuracyCount, none, logits, labels)
}

// MaskedCategoricalAccuracyCount is [CategoricalAccuracyCount] over the rows where the mask is not zero.
func MaskedCategoricalAccuracyCount(logits, labels, mask *Matrix) (*Matrix, error) {
	return apply("oa.MaskedCategoricalAccuracyCount", abi.OpAccuracyCount, none, logits, labels, mask)
}
