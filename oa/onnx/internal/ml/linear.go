package ml

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register("LinearRegressor", 1, 1, linearRegressor)
	register("LinearClassifier", 1, 2, linearClassifier)
}

// transform is what post_transform does to scores [rows, classes].
type transform string

// transforms are in the order of TreeEnsemble's numbers.
var transforms = []string{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}

func transformOf(n *run.Node) transform {
	return transform(n.Choice("post_transform", transforms[0], transforms[1:]...))
}

func (t transform) apply(x *oa.Matrix) *oa.Matrix {
	switch t {
	case "SOFTMAX":
		return x.Softmax(1)
	case "LOGISTIC":
		return x.Sigmoid()
	case "SOFTMAX_ZERO":
		return x.MaskedFill(x.Abs().Le(dev.Scalar(x, 1e-7)), math.Inf(-1)).Softmax(1)
	case "PROBIT":
		return probit(x)
	}
	return x
}

// probit inverts the normal distribution: Winitzki's estimate of the inverse of erf, and then two of Newton's steps.
func probit(p *oa.Matrix) *oa.Matrix {
	const a = 0.147
	y := p.Scale(2).SubScalar(1)
	log := p.Mul(p.Neg().AddScalar(1)).Scale(4).Log()
	half := log.Scale(0.5).AddScalar(2 / (math.Pi * a))
	estimate := half.Mul(half).Sub(log.DivScalar(a)).Sqrt().Sub(half).ClampMin(0).Sqrt().Mul(y.Sign())
	x := estimate
	for range 2 {
		x = x.Sub(x.Erf().Sub(y).Mul(x.Mul(x).Exp()).Scale(math.SqrtPi / 2))
	}
	// Far out, erf is too near 1 to improve on the estimate.
	return estimate.Abs().Lt(dev.Scalar(p, 2.5)).Where(x, estimate).Scale(math.Sqrt2)
}

// affine is weights [scores, features] and an offset for each score.
type affine struct{ weights, offsets *run.Value }

func affineOf(n *run.Node, weights, offsets []float64, scores int) affine {
	if scores < 1 || len(weights) == 0 || len(weights)%scores != 0 || len(offsets) != 0 && len(offsets) != scores {
		n.Invalid("%d coefficients and %d offsets do not make %d scores", len(weights), len(offsets), scores)
	}
	offsets = append(offsets, make([]float64, scores-len(offsets))...)
	return affine{holdFloats(n, weights, scores, len(weights)/scores), holdFloats(n, offsets, scores)}
}

func (a affine) apply(c *run.Call, x *oa.Matrix) *oa.Matrix {
	return dev.As(x, oa.F32).Linear(c.Of(a.weights), c.Of(a.offsets))
}

func linearRegressor(n *run.Node) run.Kernel {
	model, t := affineOf(n, n.Floats("coefficients"), n.Floats("intercepts"), n.Int("targets", 1)), transformOf(n)
	return func(c *run.Call) { c.Return(t.apply(model.apply(c, rowsOf(c, 0)))) }
}

// above returns the I32 class of rows [rows, 1] that have only the second class's score.
func above(scores *oa.Matrix, threshold float64) *oa.Matrix {
	return scores.Gt(dev.Scalar(scores, threshold)).Cast(oa.I32).Flatten()
}

// complement returns the probabilities of two classes from the second's.
func complement(p *oa.Matrix) *oa.Matrix { return dev.Concat(1, p.Neg().AddScalar(1), p) }

func linearClassifier(n *run.Node) run.Kernel {
	// The coefficients and the transform already say how the classes were trained.
	n.Ignore("multi_class")
	labels, t, intercepts := listOf(n, "classlabels_").hold(n), transformOf(n), n.Floats("intercepts")
	scores := labels.Count()
	single := scores == 2 && len(intercepts) == 1
	if single {
		scores = 1
	}
	if single && t != "NONE" && t != "LOGISTIC" {
		n.Unsupported("one score for two classes and post_transform %s", t)
	}
	model := affineOf(n, n.Floats("coefficients"), intercepts, scores)
	return func(c *run.Call) {
		y := model.apply(c, rowsOf(c, 0))
		if single {
			c.SetValue(0, pick(c, labels, above(y, 0)))
			c.Set(1, complement(t.apply(y)))
		} else {
			c.SetValue(0, pick(c, labels, y.ArgMax(1)))
			c.Set(1, t.apply(y))
		}
	}
}

func sumRows(x *oa.Matrix) *oa.Matrix { return dev.Fold(x, abi.Add, 1) }
