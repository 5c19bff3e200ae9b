package fuse

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// On the CPU, a product with a constant is a convolution of one tap, whose weight is packed once instead of in each run.
func init() {
	run.RegisterPattern("MatMul", packLinear)
	run.RegisterPattern("Gemm", packLinear)
	run.Register(run.Op{Domain: run.Own, Name: "PackedLinear", Inputs: run.Count{2, 3}, Build: buildLinear})
}

func packLinear(g *run.Rewriter, n *graph.Node) {
	shape, transposed := weightShape(g, n.Inputs[1]), integer(n, "transB", 0) != 0
	if len(shape) != 2 || g.Engine().Device().Spec() != "cpu" {
		return
	}
	out := shape[1-tensor.Flag(transposed)]
	hasBias := len(n.Inputs) == 3 && n.Inputs[2] != ""
	// Padding the last panel must cost little.
	if out < 2*cpuPanel || out%cpuPanel != 0 && out < 8*cpuPanel || hasBias && !slices.Equal(weightShape(g, n.Inputs[2]), []int{out}) {
		return
	}
	for _, a := range n.Attributes {
		neutral := a.Name == "transA" && a.Int == 0 || a.Name == "transB" || (a.Name == "alpha" || a.Name == "beta") && a.Float == 1
		if !neutral || n.Type != "Gemm" {
			return
		}
	}
	attributes := []*graph.Attribute{graph.Attr("transposed", tensor.Flag(transposed)), graph.Attr("gemm", tensor.Flag(n.Type == "Gemm"))}
	g.Replace(n, &graph.Node{Domain: run.Own, Type: "PackedLinear", Inputs: n.Inputs, Attributes: attributes})
}

func buildLinear(n *run.Node) run.Kernel {
	shape, transposed, isGemm := n.Const(1).Shape(), n.Bool("transposed", false), n.Bool("gemm", false)
	in, out, form := shape[0], shape[1], "columns"
	if transposed {
		in, out, form = out, in, "rows"
	}
	padding := -out & (cpuPanel - 1)
	filters := n.Derive(n.Const(1), form, func() *oa.Matrix {
		w := n.Of(n.Const(1))
		if !transposed {
			w = w.Permute(1, 0)
		}
		if padding > 0 {
			w = w.Pad([]int{0, 0, 0, padding}, oa.PadOptions{})
		}
		return panels(w.Reshape(out+padding, in, 1, 1))
	})
	n.Drop(1)
	return func(c *run.Call) {
		x := c.In(0)
		if x.Size(-1) != in || isGemm && x.Rank() != 2 {
			c.Failf(oa.ErrShape, "inner sizes differ: left %v, right [%d %d]", x.Shape(), in, out)
		}
		rows, once := x.NumElements()/in, []int{1, 1}
		y := apply("MatMul", abi.OpPackedConv, tensor.Lists(once, once, []int{0, 0}), x.Reshape(1, 1, rows, in), c.Of(filters))
		if padding > 0 {
			y = y.Narrow(3, 0, out)
		}
		if c.Has(2) {
			y = y.Add(c.In(2))
		}
		c.Return(y.Reshape(append(x.Shape()[:x.Rank()-1], out)...))
	}
}
