package ml

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register("Scaler", 1, 1, scaler)
	register("Normalizer", 1, 1, normalizer)
	register("Imputer", 1, 1, imputer)
	register("Binarizer", 1, 1, binarizer)
	register("ArrayFeatureExtractor", 2, 1, func(*run.Node) run.Kernel { return extractFeatures })
	run.Register(run.Op{Domain: graph.ML, Name: "FeatureVectorizer", Since: 1, Inputs: run.Count{1, run.Many}, Build: featureVectorizer})
}

// rowsOf returns an input as [rows, features].
func rowsOf(c *run.Call, i int) *oa.Matrix {
	x := c.In(i)
	if x.Rank() != 1 && x.Rank() != 2 {
		c.Failf(oa.ErrShape, "the input must be [rows, features] or one row, got %v", x.Shape())
	}
	return x.Reshape(dev.Count(x.Shape()[:x.Rank()-1]), x.Size(-1))
}

// perFeature returns a list of one value, or of one for each feature, in a form that broadcasts with x.
func perFeature(c *run.Call, v *run.Value, x *oa.Matrix) *oa.Matrix {
	values := dev.As(c.Of(v), x.DType())
	if v.Count() == 1 {
		return values.Reshape()
	}
	if v.Count() != x.Size(-1) {
		c.Failf(oa.ErrShape, "it has %d features, and the input has shape %v", v.Count(), x.Shape())
	}
	return values
}

func scaler(n *run.Node) run.Kernel {
	held := func(name string, fallback float64) *run.Value {
		values := n.Floats(name)
		if len(values) == 0 {
			values = []float64{fallback}
		}
		return holdFloats(n, values, len(values))
	}
	offset, scale := held("offset", 0), held("scale", 1)
	return func(c *run.Call) {
		x := dev.Wide(c.In(0))
		c.Return(dev.As(x.Sub(perFeature(c, offset, x)).Mul(perFeature(c, scale, x)), oa.F32))
	}
}

func normalizer(n *run.Node) run.Kernel {
	norm := n.Choice("norm", "MAX", "L1", "L2")
	return func(c *run.Call) {
		x := dev.As(rowsOf(c, 0), oa.F32)
		divisor := dev.Fold(x, abi.Max, 1)
		switch norm {
		case "L1":
			divisor = dev.Fold(x.Abs(), abi.Add, 1)
		case "L2":
			divisor = dev.Fold(x.Mul(x), abi.Add, 1).Sqrt()
		}
		c.Return(x.Div(divisor.MaskedFill(divisor.Eq(dev.Scalar(x, 0)), 1)).Reshape(c.In(0).Shape()...))
	}
}

func imputer(n *run.Node) run.Kernel {
	values := listOf(n, "imputed_value_")
	missing := list{elem: graph.Float, floats: []float64{n.Float("replaced_value_float", 0)}}
	if whole := n.Int("replaced_value_int64", 0); values.elem != graph.Float {
		missing = list{elem: graph.Int64, ints: []int{whole}}
	}
	imputed, replaced, isNaN := values.hold(n), missing.hold(n), slices.ContainsFunc(missing.floats, math.IsNaN)
	return func(c *run.Call) {
		x := c.In(0)
		hit := x.Ne(x)
		if !isNaN {
			hit = x.Eq(perFeature(c, replaced, x))
		}
		c.Return(hit.Where(perFeature(c, imputed, x), x))
	}
}

func binarizer(n *run.Node) run.Kernel {
	threshold := n.Float("threshold", 0)
	return func(c *run.Call) {
		x := dev.Wide(c.In(0))
		c.Return(x.Gt(dev.Scalar(x, threshold)).Cast(c.In(0).DType()))
	}
}

func extractFeatures(c *run.Call) {
	x, count := c.Value(0), c.Value(1).Count()
	shape := x.Shape()
	if len(shape) == 1 {
		shape = []int{1, shape[0]}
	}
	if len(shape) == 0 {
		c.Failf(oa.ErrShape, "the input has no axis")
	}
	last := len(shape) - 1
	rows, features := dev.Count(shape[:last]), shape[last]
	shape[last] = count
	if x.Elem != graph.String {
		c.Return(c.In(0).Reshape(rows, features).IndexSelect(c.In(1).Flatten(), 1).Reshape(shape...))
		return
	}
	columns := dev.Checked("indices", c.In(1).Flatten(), features).Cast(oa.I32)
	c.SetValue(0, pick(c, x, dev.Positions(c.Engine(), oa.I32, rows, 1).Scale(float64(features)).Add(columns).Reshape(shape...)))
}

func featureVectorizer(n *run.Node) run.Kernel {
	widths := n.Ints("inputdimensions")
	if len(widths) != n.NumInputs() || slices.Min(widths) < 0 {
		n.Invalid("inputdimensions needs a width for each of %d inputs", n.NumInputs())
	}
	return func(c *run.Call) {
		parts := make([]*oa.Matrix, len(widths))
		for i, width := range widths {
			parts[i] = dev.Extend(dev.As(rowsOf(c, i), oa.F32), 1, width, 0)
		}
		c.Return(dev.Concat(1, parts...))
	}
}
