package attention

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Domain: "ai.onnx.preview", Name: "FlexAttention", Since: 1, Inputs: run.Count{3, 3}, Build: flexAttention})
}

// scoring is attention in separate steps, for a node that shows, changes or rounds its scores.
type scoring struct {
	scaled         bool
	scale, softCap float64
	precision      graph.Elem
}

func scoringOf(n *run.Node) scoring {
	s := scoring{scaled: n.Has("scale"), scale: n.Float("scale", 0), precision: n.Elem("softmax_precision", graph.Undefined)}
	if s.precision != graph.Undefined && (s.precision.Narrow() || s.precision.DType() < oa.F16) {
		n.Invalid("softmax_precision is %v, which is not a full float type", s.precision)
	}
	return s
}

func (s scoring) scaleFor(q *oa.Matrix) float64 {
	if s.scaled {
		return s.scale
	}
	return 1 / math.Sqrt(float64(max(q.Size(3), 1)))
}

func checkHeads(c *run.Call, q, k, v *oa.Matrix) {
	c.Check(k.Err())
	c.Check(v.Err())
	if q.Rank() != 4 || k.Rank() != 4 || v.Rank() != 4 || k.Size(1) == 0 || q.Size(1)%k.Size(1) != 0 || v.Size(1) != k.Size(1) ||
		q.Size(0) != k.Size(0) || v.Size(0) != k.Size(0) || q.Size(3) != k.Size(3) || v.Size(2) != k.Size(2) {
		c.Failf(oa.ErrShape, "shapes do not fit as [batch, head, time, width]: Q %v, K %v, V %v", q.Shape(), k.Shape(), v.Shape())
	}
}

// mix multiplies x [batch, head, time, depth] by y, each of whose heads serves a run of x's.
func mix(x, y *oa.Matrix) *oa.Matrix {
	grouped := x.Reshape(x.Size(0), y.Size(1), x.Size(1)/y.Size(1)*x.Size(2), x.Size(3))
	return grouped.MatMul(dev.As(y, x.DType())).Reshape(x.Size(0), x.Size(1), x.Size(2), y.Size(3))
}

// stages returns the scores as they are scaled, capped, biased, and turned into weights.
func (s scoring) stages(q, k *oa.Matrix, o oa.AttentionOptions) [4]*oa.Matrix {
	// Each side takes its share of the scale, so that 16-bit scores do not overflow.
	root := dev.Scalar(q, math.Sqrt(math.Abs(o.Scale)))
	scaled := mix(q.Mul(root).Scale(math.Copysign(1, o.Scale)), k.Mul(root).Permute(0, 1, 3, 2))
	capped := scaled
	if s.softCap != 0 {
		capped = scaled.DivScalar(s.softCap).Tanh().Scale(s.softCap)
	}
	hidden := dev.Scalar(q, math.Inf(-1))
	bias := dev.Scalar(q, 0)
	if o.Bias != nil {
		bias = o.Bias
	}
	if o.Mask != nil {
		bias = o.Mask.Where(bias, hidden)
	}
	bias = dev.Expand(bias, scaled.Shape()...)
	biased := bias.Eq(hidden).Where(hidden, capped.Add(bias))
	logits := biased
	if s.precision != graph.Undefined {
		logits = dev.As(biased, s.precision.DType())
	}
	return [4]*oa.Matrix{scaled, capped, biased, logits.Softmax(3).MaskedFill(dev.Fold(bias, abi.Max, 3).Eq(hidden), 0)}
}

func flexAttention(n *run.Node) run.Kernel {
	s := scoringOf(n)
	modifier := func(name string) func(*run.Call, *oa.Matrix) *oa.Matrix {
		if !n.Has(name) {
			return func(_ *run.Call, x *oa.Matrix) *oa.Matrix { return x }
		}
		body := n.Graph(name)
		if len(body.Inputs) != 1 || len(body.Outputs) != 1 {
			n.Invalid("%s must have one input and one output", name)
		}
		return func(c *run.Call, x *oa.Matrix) *oa.Matrix {
			return c.Of(c.Run(body, c.Wrap(x))[0]).Reshape(x.Shape()...)
		}
	}
	ofScores, ofWeights := modifier("score_mod"), modifier("prob_mod")
	return func(c *run.Call) {
		q, k, v := c.In(0), c.In(1), c.In(2)
		checkHeads(c, q, k, v)
		scores := mix(dev.Wide(q), k.Permute(0, 1, 3, 2)).Scale(s.scaleFor(q))
		if s.precision != graph.Undefined {
			scores = dev.As(scores, s.precision.DType())
		}
		c.Return(dev.As(mix(ofWeights(c, ofScores(c, scores).Softmax(3)), v), q.DType()))
	}
}
