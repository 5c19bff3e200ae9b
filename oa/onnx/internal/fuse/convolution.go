package fuse

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// cpuPanel is kFilterPanel of native/cpu/simd/convolution.h. Other widths give the same answers more slowly.
const cpuPanel = 64

func init() {
	run.RegisterPattern("Conv", packConvolution)
	run.RegisterPattern("BatchNormalization", foldBatchNorm)
	// The inputs are Conv's, and then perhaps a batch norm's scale, shift, mean and variance.
	run.Register(run.Op{Domain: run.Own, Name: "PackedConv", Inputs: run.Count{2, 7}, Build: buildConvolution})
}

// weightShape returns that of an F32 constant with elements, and else nil.
func weightShape(g *run.Rewriter, name string) []int {
	if w := g.Const(name); w != nil && w.Elem == graph.Float && w.Count() > 0 {
		return w.Shape()
	}
	return nil
}

func packConvolution(g *run.Rewriter, n *graph.Node) {
	shape, inputs := weightShape(g, n.Inputs[1]), append(slices.Clone(n.Inputs), "")[:3]
	axes := len(shape) - 2
	if axes < 1 || axes > 2 || inputs[2] != "" && !slices.Equal(weightShape(g, inputs[2]), shape[:1]) {
		return
	}
	if groups := integer(n, "group", 1); groups != 1 && (groups != shape[0] || shape[1] != 1) {
		return // neither dense nor depthwise
	}
	fits := func(name string, count, least int) bool {
		values := ints(n, name)
		return values == nil || len(values) == count && slices.Min(values) >= least && slices.Max(values) < 1<<20
	}
	if isPadded(n) && fits("strides", axes, 1) && fits("dilations", axes, 1) && fits("pads", 2*axes, 0) &&
		slices.Equal(ints(n, "kernel_shape", shape[2:]...), shape[2:]) && n.Attribute("epsilon") == nil {
		g.Replace(n, &graph.Node{Domain: run.Own, Type: "PackedConv", Inputs: inputs, Attributes: n.Attributes})
	}
}

func foldBatchNorm(g *run.Rewriter, n *graph.Node) {
	conv := g.Sole(n.Inputs[0], "PackedConv")
	if conv == nil || len(conv.Inputs) > 3 || len(n.Outputs) > 1 || g.Reader(conv.Inputs[1]) != conv {
		return
	}
	attributes := slices.Clone(conv.Attributes)
	for _, a := range n.Attributes {
		if a.Name == "epsilon" {
			attributes = append(attributes, a)
		} else if a.Name != "momentum" && (a.Name != "training_mode" || a.Int != 0) {
			return
		}
	}
	for _, name := range n.Inputs[1:] {
		if !slices.Equal(weightShape(g, name), weightShape(g, conv.Inputs[1])[:1]) {
			return
		}
	}
	g.Replace(n, &graph.Node{Domain: run.Own, Type: "PackedConv", Inputs: slices.Concat(conv.Inputs, n.Inputs[1:]), Attributes: attributes})
}

// panels lays out a weight [out, in, height, width] for the op PackedConv.
func panels(w *oa.Matrix) *oa.Matrix {
	out, panel := w.Size(0), w.Size(0)
	for _, width := range []int{32, 80, 48, cpuPanel} { // the later are the faster
		if out%width == 0 && w.Engine().Device().Spec() == "cpu" {
			panel = width
		}
	}
	return w.Reshape(out/panel, panel, w.Size(1), w.Size(2), w.Size(3)).Permute(0, 3, 4, 2, 1).Contiguous()
}

// byTap lays out a weight [channels, 1, height, width] for the op DepthwiseConv.
func byTap(w *oa.Matrix) *oa.Matrix { return w.Squeeze(1).Permute(1, 2, 0).Contiguous() }

// asImage gives a tensor with one spatial axis a height of 1.
func asImage(x *oa.Matrix) *oa.Matrix {
	if x.Rank() == 3 {
		return x.Unsqueeze(2)
	}
	return x
}

func foldedWeights(n *run.Node, form string, layOut func(*oa.Matrix) *oa.Matrix) (filters, bias *run.Value) {
	weight := func() *oa.Matrix { return asImage(n.Of(n.Const(1))) }
	if !n.HasInput(3) {
		return n.Derive(n.Const(1), form, func() *oa.Matrix { return layOut(weight()) }), nil
	}
	scale, mean := n.Of(n.Const(3)).Div(n.Of(n.Const(6)).AddScalar(n.Float("epsilon", 1e-5)).Sqrt()), n.Of(n.Const(5))
	if n.HasInput(2) {
		mean = mean.Sub(n.Of(n.Const(2)))
	}
	for i := 2; i < n.NumInputs(); i++ {
		n.Drop(i)
	}
	return n.Hold(layOut(weight().Mul(scale.Reshape(scale.Size(0), 1, 1, 1)))), n.Hold(n.Of(n.Const(4)).Sub(mean.Mul(scale)))
}

func buildConvolution(n *run.Node) run.Kernel {
	n.Ignore("auto_pad", "kernel_shape") // the pattern has checked them
	shape, groups := n.Const(1).Shape(), n.Int("group", 1)
	op, form, layOut := abi.OpPackedConv, "filters", panels
	if groups > 1 {
		op, form, layOut = abi.OpDepthwiseConv, "taps", byTap
	}
	pair := func(values []int, fallback int) []int {
		return append([]int{fallback, fallback}, values...)[len(values):]
	}
	pads := n.Ints("pads")
	strides, dilations := pair(n.Ints("strides"), 1), pair(n.Ints("dilations"), 1)
	before, after := pair(pads[:len(pads)/2], 0), pair(pads[len(pads)/2:], 0)
	filters, foldedBias := foldedWeights(n, form, layOut)
	n.Drop(1)
	return func(c *run.Call) {
		x, padding := c.In(0), before
		if x.Rank() != len(shape) || x.Size(1) != groups*shape[1] {
			c.Failf(oa.ErrShape, "a weight %v does not fit the input %v", shape, x.Shape())
		}
		if x = channelsLast(asImage(x)); !slices.Equal(before, after) {
			x, padding = x.Pad([]int{0, 0, before[1], after[1], before[0], after[0]}, oa.PadOptions{}), []int{0, 0}
		}
		y := apply("Conv", op, tensor.Lists(strides, dilations, padding), x, c.Of(filters))
		if y.Size(1) == 0 || y.Size(2) == 0 {
			c.Failf(oa.ErrShape, "a weight %v does not fit into the input %v", shape, c.In(0).Shape())
		}
		if foldedBias != nil {
			y = y.Add(c.Of(foldedBias))
		} else if c.Has(2) {
			y = y.Add(c.In(2))
		}
		if len(shape) == 3 {
			y = y.Squeeze(1)
		}
		returnChannelsLast(c, y)
	}
}
