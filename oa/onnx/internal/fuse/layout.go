package fuse

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// A packed convolution takes and gives the channels last in memory. These keep them there for the next one, and let an
// activation or a residual become its epilogue. Every value keeps ONNX's shape, so any other operator can read it.
func init() {
	run.RegisterShortcut(elementwise, "Add", "Sub", "Mul", "Div", "Sum", "Max", "Min", "Neg", "Abs", "Exp", "Erf", "Pow", "Sqrt", "Clip",
		"Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Sigmoid", "HardSigmoid", "HardSwish", "Swish", "Mish", "Gelu", "Tanh", "Softplus")
	run.RegisterShortcut(concat, "Concat")
	run.RegisterShortcut(maxPool, "MaxPool")
}

func channelsLast(x *oa.Matrix) *oa.Matrix {
	if x.Rank() == 3 {
		return x.Permute(0, 2, 1)
	}
	return x.Permute(0, 2, 3, 1)
}

// returnChannelsLast sets the output from a matrix of 3 or 4 axes, the last of which is the channels.
func returnChannelsLast(c *run.Call, y *oa.Matrix) bool {
	order := []int{0, 3, 1, 2}
	if y.Rank() == 3 {
		order = []int{0, 2, 1}
	}
	v := c.Wrap(y.Permute(order...))
	v.ChannelsLast = true
	c.SetValue(0, v)
	return true
}

func keepingLayout(c *run.Call, x *run.Value, f func(*oa.Matrix) *oa.Matrix) bool {
	if x.ChannelsLast {
		return returnChannelsLast(c, f(channelsLast(c.Of(x))))
	}
	return take(c, f(c.Of(x)))
}

// leader returns the rank of an input whose channels lie last, or 0.
func leader(c *run.Call) int {
	for _, v := range c.Origin().In {
		if v != nil && v.ChannelsLast {
			return len(v.Shape())
		}
	}
	return 0
}

func elementwise(c *run.Call) bool {
	rank := leader(c)
	if rank == 0 {
		return false
	}
	inputs := slices.Clone(c.Origin().In)
	if slices.ContainsFunc(inputs, func(v *run.Value) bool { return v != nil && len(v.Shape()) > rank }) {
		return false
	}
	for i, v := range inputs {
		if v != nil && (v.Count() != 1 || v.ChannelsLast) {
			shape := append(slices.Repeat([]int{1}, rank-len(v.Shape())), v.Shape()...)
			inputs[i] = c.Wrap(channelsLast(c.Of(v).Reshape(shape...)))
		}
	}
	return returnChannelsLast(c, c.Of(c.Plain(inputs)))
}

func concat(c *run.Call) bool {
	rank, parts := leader(c), []*oa.Matrix(nil)
	if axis := integer(c.Origin().Node, "axis", 0); rank == 0 || axis != 1 && axis != 1-rank {
		return false
	}
	for _, part := range c.Ins() {
		if part.Rank() != rank {
			return false
		}
		parts = append(parts, channelsLast(part))
	}
	y, err := oa.Concat(parts, rank-1)
	return err == nil && returnChannelsLast(c, y)
}

func maxPool(c *run.Call) bool {
	n := c.Origin().Node
	size, strides, pads := ints(n, "kernel_shape"), ints(n, "strides", 1, 1), ints(n, "pads", 0, 0, 0, 0)
	plain := isPadded(n) && integer(n, "ceil_mode", 0) == 0 && slices.Equal(ints(n, "dilations", 1, 1), []int{1, 1})
	if leader(c) != 4 || c.Wants(1) || !plain || len(size) != 2 || len(strides) != 2 || len(pads) != 4 || c.In(0).DType() != oa.F32 {
		return false
	}
	around := func(edge int, pair []int) []int { return []int{edge, pair[0], pair[1], edge} }
	args := tensor.Ints(int(abi.Max)).Lists(around(1, size), around(1, strides), around(0, pads), around(0, pads[2:]))
	y := apply("MaxPool", abi.OpReduceWindow, args, channelsLast(c.In(0)), oa.Chain(oa.Full(c.Engine(), nil, math.Inf(-1))))
	return !y.IsEmpty() && returnChannelsLast(c, y)
}

// isPadded reports whether the node's pads are those that it lists.
func isPadded(n *graph.Node) bool {
	mode := n.Attribute("auto_pad")
	return mode == nil || mode.String == "NOTSET"
}

func ints(n *graph.Node, name string, fallback ...int) []int {
	if a := n.Attribute(name); a != nil {
		return a.Ints
	}
	return fallback
}

func integer(n *graph.Node, name string, fallback int) int {
	if a := n.Attribute(name); a != nil {
		return a.Int
	}
	return fallback
}
