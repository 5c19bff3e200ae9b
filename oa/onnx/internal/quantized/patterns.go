package quantized

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// These have the inputs of QLinearConv, but a real bias. Without a scale for it, their result is real too.
const ownMatMul, ownConv = "DequantizedMatMul", "DequantizedConv"

// A statically quantised graph writes each integer product as a real one between DequantizeLinear and QuantizeLinear.
func init() {
	run.RegisterPattern("MatMul", func(g *run.Rewriter, n *graph.Node) {
		if len(n.Attributes) == 0 && len(n.Inputs) == 2 {
			fuseProduct(g, n, &graph.Node{Type: ownMatMul}, 1)
		}
	})
	run.RegisterPattern("Gemm", fuseGemm)
	run.RegisterPattern("Conv", func(g *run.Rewriter, n *graph.Node) {
		fuseProduct(g, n, &graph.Node{Type: ownConv, Attributes: n.Attributes}, 0)
	})
	run.RegisterPattern("QuantizeLinear", fuseResult)
}

func fuseGemm(g *run.Rewriter, n *graph.Node) {
	fused, axis := &graph.Node{Type: ownMatMul}, 1
	for _, a := range n.Attributes {
		switch {
		case a.Name == "transB" && a.Kind == graph.IntKind && a.Int != 0:
			fused.Attributes, axis = []*graph.Attribute{a}, 0
		case (a.Name == "transA" || a.Name == "transB") && a.Kind == graph.IntKind && a.Int == 0:
		case (a.Name == "alpha" || a.Name == "beta") && a.Float == 1:
		default:
			return
		}
	}
	fuseProduct(g, n, fused, axis)
}

// fuseProduct takes a product whose weights have their columns along that axis.
func fuseProduct(g *run.Rewriter, n, fused *graph.Node, axis int) {
	if len(n.Inputs) < 2 || len(n.Inputs) > 3 {
		return
	}
	x, w := g.Producer(n.Inputs[0], "DequantizeLinear"), g.Producer(n.Inputs[1], "DequantizeLinear")
	if x == nil || w == nil || !isPerTensor(g, x) || !isPlain(g, w) {
		return
	}
	weights := g.Const(w.Inputs[0])
	if weights == nil || !isBytes(weights) || fused.Type == ownMatMul && len(weights.Shape()) != 2 {
		return
	}
	along := 1
	if a := w.Attribute("axis"); a != nil {
		along = a.Int
	}
	if g.Const(w.Inputs[1]).Count() != 1 && along != axis && along != axis-len(weights.Shape()) {
		return
	}
	fused.Domain, fused.Inputs = run.Own, make([]string, biasInput+1)
	copy(fused.Inputs, x.Inputs)
	copy(fused.Inputs[linearOperands.weights:], w.Inputs)
	copy(fused.Inputs[biasInput:], n.Inputs[2:])
	g.Replace(n, fused)
}

// isPlain reports whether a QuantizeLinear or a DequantizeLinear has a constant F32 scale, and no unusual setting.
func isPlain(g *run.Rewriter, n *graph.Node) bool {
	unusual := func(a *graph.Attribute) bool {
		return a.Kind != graph.IntKind || a.Name != "axis" && a.Name != "saturate" && (a.Name != "block_size" || a.Int != 0)
	}
	if len(n.Inputs) < 2 || len(n.Inputs) > 3 || slices.ContainsFunc(n.Attributes, unusual) {
		return false
	}
	scale := g.Const(n.Inputs[1])
	return scale != nil && scale.Elem == graph.Float
}

// isPerTensor is isPlain with one scale and one zero point, whose type says that the codes are bytes.
func isPerTensor(g *run.Rewriter, n *graph.Node) bool {
	if !isPlain(g, n) || len(n.Inputs) < 3 || g.Const(n.Inputs[1]).Count() != 1 {
		return false
	}
	zero := g.Const(n.Inputs[2])
	return zero != nil && isBytes(zero) && zero.Count() == 1
}

func fuseResult(g *run.Rewriter, n *graph.Node) {
	if !isPerTensor(g, n) {
		return
	}
	if product := g.Sole(n.Inputs[0], ownMatMul, ownConv); product != nil && product.Inputs[yScale] == "" {
		inputs := slices.Clone(product.Inputs)
		copy(inputs[yScale:], n.Inputs[1:])
		g.Replace(n, &graph.Node{Domain: run.Own, Type: product.Type, Inputs: inputs, Attributes: product.Attributes})
	}
}
