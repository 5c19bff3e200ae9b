package oa

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Reduction says what a loss makes of its terms.
type Reduction uint8

// The first two give shape [1].
const (
	ReduceMean Reduction = iota
	ReduceSum
	ReduceNone
)

func (r Reduction) apply(terms *Matrix) *Matrix {
	switch r {
	case ReduceMean:
		return terms.Mean(AllAxes)
	case ReduceSum:
		return terms.Sum(AllAxes)
	case ReduceNone:
		return terms
	}
	return refuse(ErrArgument, "unknown reduction %d", r)
}

// CrossEntropyOptions are those of PyTorch's CrossEntropyLoss.
type CrossEntropyOptions struct {
	// Weights, if not nil, has the logits' dtype and shape [classes]. The mean over integer labels then divides by the sum
	// of their weights.
	Weights *Matrix
	// Smoothing, in [0, 1], is the share of each target that is spread evenly over all classes.
	Smoothing float64
	// Ignore lists labels that are left out, as the negative ones always are.
	Ignore    []int
	Reduction Reduction
}

// CrossEntropyLoss is [CrossEntropy] with options. The targets are integer labels, or probabilities of the logits' shape
// and dtype. Under [ReduceNone], a row that is left out gives 0.
func CrossEntropyLoss(logits, targets *Matrix, options CrossEntropyOptions) (*Matrix, error) {
	const name = "oa.CrossEntropyLoss"
	return compose(name, func() *Matrix {
		classes, weights := logits.Size(-1), options.Weights
		switch {
		case logits.IsEmpty() || logits.Rank() == 0:
			return refuse(ErrShape, "the logits must have an axis of classes, and not be empty, got shape %v", logits.Shape())
		case !(options.Smoothing >= 0 && options.Smoothing <= 1):
			return refuse(ErrArgument, "the smoothing must lie in [0, 1], got %v", options.Smoothing)
		case weights == nil:
			weights = Chain(FullOf(logits.Engine(), logits.DType(), []int{classes}, 1))
		case weights.Rank() != 1 || weights.Size(0) != classes:
			return refuse(ErrShape, "the weights must have shape [%d], got %v", classes, weights.Shape())
		}
		if targets.DType() >= F16 {
			return Chain(composeFloat(name, func(in ...*Matrix) *Matrix { return options.ofShares(in[0], in[1], in[2]) }, logits, weights, targets))
		}
		return Chain(composeFloat(name, func(in ...*Matrix) *Matrix { return options.ofLabels(in[0], in[1], targets) }, logits, weights))
	}, present([]*Matrix{logits, targets}, options.Weights)...)
}

func (o CrossEntropyOptions) ofShares(logits, weights, shares *Matrix) *Matrix {
	if !slices.Equal(logits.Shape(), shares.Shape()) {
		return refuse(ErrShape, "float targets are probabilities, and must have shape %v, got %v", logits.Shape(), shares.Shape())
	}
	if len(o.Ignore) > 0 {
		return refuse(ErrArgument, "only integer labels can be ignored, got targets of %v", shares.DType())
	}
	shares = shares.Scale(1 - o.Smoothing).AddScalar(o.Smoothing / float64(logits.Size(-1)))
	return o.Reduction.apply(logits.LogSoftmax(-1).Mul(shares).Mul(weights).Sum(logits.Rank() - 1).Neg().Squeeze(-1))
}

func (o CrossEntropyOptions) ofLabels(logits, weights, given *Matrix) *Matrix {
	shape, classes := logits.Shape()[:logits.Rank()-1], logits.Size(-1)
	switch {
	case given.DType() == Bool:
		return refuse(ErrDType, "the labels must be an integer type, got %v", given.DType())
	case !slices.Equal(given.Shape(), shape):
		return refuse(ErrShape, "the labels must have shape %v, got %v", shape, given.Shape())
	case given.DType() == U64:
		given = given.ClampMax(math.MaxUint32) // or it could wrap to a label that is left out
	}
	labels := given.Cast(I64).Reshape(-1, 1)
	for _, ignored := range o.Ignore {
		labels = labels.MaskedFill(labels.Eq(labels.scalar(float64(ignored))), -1)
	}
	labels = Chain(result(tensor.Checked("", labels.core(), abi.LabelRule, classes)))
	leftOut := labels.Lt(labels.scalar(0))
	// A row that is left out may hold anything.
	logP := logits.Reshape(-1, classes).MaskedFill(leftOut, 0).LogSoftmax(-1)
	rowWeights := weights.Unsqueeze(0).GatherLastDim(labels.Reshape(1, -1)).Reshape(-1, 1)
	losses := logP.GatherLastDim(labels).Mul(rowWeights).Scale(o.Smoothing - 1)
	if o.Smoothing > 0 {
		losses = losses.Sub(logP.Mul(weights).Mean(1).Scale(o.Smoothing))
	}
	loss := o.Reduction.apply(losses.MaskedFill(leftOut, 0).Reshape(shape...))
	if o.Reduction == ReduceMean {
		return loss.Div(rowWeights.Mean(AllAxes))
	}
	return loss
}

// BinaryCrossEntropyOptions are those of PyTorch's BCEWithLogitsLoss. Both matrices may be nil, and else have the logits'
// dtype and broadcast to their shape.
type BinaryCrossEntropyOptions struct {
	Weights         *Matrix // of the terms
	PositiveWeights *Matrix // of the part of each term that is for a target of 1, usually one for each class
	Reduction       Reduction
}

// BinaryCrossEntropyWithLogits is [BCEWithLogitsLoss] with options.
func BinaryCrossEntropyWithLogits(logits, targets *Matrix, options BinaryCrossEntropyOptions) (*Matrix, error) {
	return composeFloat("oa.BinaryCrossEntropyWithLogits", func(in ...*Matrix) *Matrix {
		if !slices.Equal(logits.Shape(), targets.Shape()) {
			return refuse(ErrShape, "shapes differ: input %v, target %v", logits.Shape(), targets.Shape())
		}
		x, y := in[0], in[1]
		positive := x.Neg().Softplus().Mul(y)
		if options.PositiveWeights != nil {
			positive = positive.Mul(in[len(in)-1])
		}
		terms := positive.Sub(x.Softplus().Mul(y.SubScalar(1)))
		if options.Weights != nil {
			terms = terms.Mul(in[2])
		}
		if terms.Err() == nil && !slices.Equal(terms.Shape(), logits.Shape()) {
			return refuse(ErrShape, "the weights must broadcast to %v, but make it %v", logits.Shape(), terms.Shape())
		}
		return options.Reduction.apply(terms)
	}, present([]*Matrix{logits, targets}, options.Weights, options.PositiveWeights)...)
}
