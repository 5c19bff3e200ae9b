package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Softmax", 1, inputs{1, 1}, 1, computes, alongAxis(matrix.Softmax)},
		{"LogSoftmax", 1, inputs{1, 1}, 1, computes, alongAxis(logSoftmax)},
		{"Hardmax", 1, inputs{1, 1}, 1, computes, alongAxis(hardmax)},
		{"NegativeLogLikelihoodLoss", 12, inputs{2, 3}, 1, computes, negativeLogLikelihood},
		{"SoftmaxCrossEntropyLoss", 12, inputs{2, 3}, 2, computes, softmaxCrossEntropy},
	})
	run.RegisterPattern("Sub", joinLogSoftmax)
}

// alongAxis builds a softmax. Before opset 13, it took all the axes from the given one on together.
func alongAxis(f func(x matrix, axis int) matrix) builder {
	return func(n *run.Node) kernel {
		joins, given := n.Opset < 13, n.Int("axis", -1)
		if joins {
			given = n.Int("axis", 1)
		}
		return func(c call) {
			x := c.needFloat(c.In(0))
			switch axis := c.Axis(given, x.Rank()); {
			case x.NumElements() == 0:
				c.Return(x)
			case joins:
				c.Return(f(c.ok(lastAxes(x, axis)), axis).Reshape(x.Shape()...))
			default:
				c.Return(f(x, axis))
			}
		}
	}
}

// logSoftmax keeps the 1 of the largest term out of the sum, so that the logarithm of a likely class is not rounded to 0.
func logSoftmax(x matrix, axis int) matrix {
	shifted := wide(x).Sub(wide(fold(x, abi.Max, axis)))
	largest := is(shifted, 0)
	ties := sum(largest.Cast(shifted.DType()), axis).SubScalar(1)
	rest := sum(largest.Where(like(shifted, 0), shifted.Exp()), axis)
	return cast(shifted.Sub(log1p(rest.Add(ties))), x.DType())
}

// joinLogSoftmax finds shifted - Log(ReduceSum(Exp(shifted))), as exporters write it out. No shift changes the result.
func joinLogSoftmax(g *run.Rewriter, n *graph.Node) {
	log := g.Sole(n.Inputs[1], "Log")
	if log == nil || len(n.Attributes)+len(log.Attributes) > 0 {
		return
	}
	total := g.Sole(log.Inputs[0], "ReduceSum")
	if total == nil || g.Opset(total) < 13 || len(total.Inputs) < 2 {
		return
	}
	drops := slices.ContainsFunc(total.Attributes, func(a *graph.Attribute) bool { return a.Name != "keepdims" || a.Int == 0 })
	axis, known := g.Scalar(total.Inputs[1])
	if exp := g.Sole(total.Inputs[0], "Exp"); known && !drops && exp != nil && len(exp.Attributes) == 0 && exp.Inputs[0] == n.Inputs[0] {
		g.Replace(n, &graph.Node{Type: "LogSoftmax", Opset: 13, Inputs: n.Inputs[:1], Attributes: []*graph.Attribute{graph.Attr("axis", int(axis))}})
	}
}

func hardmax(x matrix, axis int) matrix {
	places := oa.Chain(oa.Arange(x.Engine(), oa.I32, x.Size(axis))).Reshape(with(filled(x.Rank(), 1), axis, x.Size(axis))...)
	return places.Eq(x.ArgMax(axis).Reshape(with(x.Shape(), axis, 1)...)).Cast(x.DType())
}

// likelihood returns the loss of log-probabilities [batch, classes, ...] at the labels and weights of inputs 1 and 2.
func likelihood(n *run.Node) func(c call, scores matrix) matrix {
	reduction, ignores, ignored := n.Choice("reduction", "mean", "sum", "none"), n.Has("ignore_index"), n.Int("ignore_index", 0)
	return func(c call, scores matrix) matrix {
		c.alike(0, 2)
		classes, shape := c.ok(scores).Size(1), without(scores.Shape(), []int{1})
		labels := cast(c.needInteger(c.shaped(1, shape...)), oa.I64)
		skipped := broadcast(c.full(oa.Bool, 0), shape...)
		if ignores {
			skipped = labels.Eq(c.Of(run.Known(nil, []int64{int64(ignored)})))
		}
		labels = c.within(skipped.Where(like(labels, 0), labels), classes)
		zero, weights := like(scores, 0), like(scores, 1)
		if given := c.shaped(2, classes); given != nil {
			weights = lookUp(wide(given), labels)
		}
		losses := skipped.Where(zero, take(scores, labels.Unsqueeze(1), 1).Reshape(shape...).Mul(weights).Neg())
		total := func(x matrix) matrix { return sum(x, span(0, len(shape))...).Reshape() }
		switch reduction {
		case "sum":
			losses = total(losses)
		case "mean":
			losses = total(losses).Div(total(skipped.Where(zero, weights)))
		}
		return cast(losses, c.Value(0).DType())
	}
}

func negativeLogLikelihood(n *run.Node) kernel {
	loss := likelihood(n)
	return func(c call) { c.Return(loss(c, wide(c.needFloat(c.ranked(0, 2, maxRank))))) }
}

func softmaxCrossEntropy(n *run.Node) kernel {
	loss := likelihood(n)
	return func(c call) {
		scores := logSoftmax(wide(c.needFloat(c.ranked(0, 2, maxRank))), 1)
		c.Return(loss(c, scores), cast(scores, c.Value(0).DType()))
	}
}
