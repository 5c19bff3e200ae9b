package run

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// Shortcut may set a node's outputs in a faster way than its kernel, and reports whether it has. It runs during a
// trace, where shapes and scalars are known and each input has its [Origin]. A plan drops the work that it bypasses.
type Shortcut func(c *Call) bool

var shortcuts = map[string][]Shortcut{}

// RegisterShortcut offers it the standard nodes of those types. It is for init functions.
func RegisterShortcut(s Shortcut, nodeTypes ...string) {
	for _, nodeType := range nodeTypes {
		shortcuts[nodeType] = append(shortcuts[nodeType], s)
	}
}

// Origin is a standard node and its inputs, in the present trace.
type Origin struct {
	*graph.Node
	Opset int
	In    []*Value
}

// Origin returns the node whose first output the value is, or nil if that is not known.
func (v *Value) Origin() *Origin { return v.origin }

// Origin returns the node that is being called.
func (c *Call) Origin() *Origin { return &Origin{c.step.node, c.step.node.Opset, c.inputs} }

// Plain calls the node's kernel on other inputs, and returns its first output.
func (c *Call) Plain(inputs []*Value) *Value {
	other := *c
	other.inputs, other.outputs = inputs, make([]*Value, len(c.outputs))
	c.step.kernel(&other)
	return other.outputs[0]
}

// Delay returns the shape of a node's one output, if its inputs are such that it will have their first's float type.
// A node that has a delay is traced only once its output is read.
type Delay func(c *Call) (shape []int, ok bool)

var delays = map[string]Delay{}

// RegisterDelay is like RegisterShortcut.
func RegisterDelay(d Delay, nodeTypes ...string) {
	for _, nodeType := range nodeTypes {
		delays[nodeType] = d
	}
}

func (c *Call) invoke() {
	special := func(v *Value) bool { return v != nil && (!v.isNumbers() || v.Elem.Narrow()) }
	if c.step.op.Domain != "" || c.step.nested || !tensor.Tracing() || slices.ContainsFunc(c.inputs, special) {
		force(c.inputs)
		c.step.kernel(c)
		return
	}
	if !c.delay() {
		c.trace()
	}
	if first := c.outputs[0]; first != nil && first.isNumbers() && !first.IsKnown() {
		noted := *first
		noted.origin, c.outputs[0] = c.Origin(), &noted
	}
}

func (c *Call) trace() {
	if !slices.ContainsFunc(shortcuts[c.step.op.Name], func(s Shortcut) bool { return s(c) }) {
		force(c.inputs)
		c.step.kernel(c)
	}
}

// force traces what was delayed, before a kernel can first read it inside a scope that would free it.
func force(values []*Value) {
	for _, v := range values {
		if v != nil && v.delayed != nil {
			v.delayed()
		}
	}
}

func (c *Call) delay() bool {
	delay := delays[c.step.op.Name]
	if _, own := c.ctx.(*tracing); !own || delay == nil || c.inputs[0].DType() != oa.F32 {
		return false
	}
	shape, ok := delay(c)
	if !ok || slices.ContainsFunc(c.inputs, func(v *Value) bool { return v != nil && v.ChannelsLast }) {
		return false
	}
	later := *c
	later.outputs = make([]*Value, 1)
	c.outputs[0] = &Value{Elem: graph.Float, shape: shape, delayed: func() *oa.Matrix {
		if later.outputs[0] == nil {
			later.trace()
		}
		return later.Of(later.outputs[0])
	}}
	return true
}

func isBrief(a *graph.Attribute) bool {
	return a.Graph == nil && a.Tensor == nil && len(a.Ints)+len(a.Floats)+len(a.Strings) <= small
}

// outline returns a node without its large attributes.
func outline(n *graph.Node, opset int) *graph.Node {
	brief := *n
	brief.Opset, brief.Attributes = opset, slices.DeleteFunc(slices.Clone(n.Attributes), func(a *graph.Attribute) bool { return !isBrief(a) })
	return &brief
}
