package run

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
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

func (c *Call) invoke() {
	if c.step.op.Domain != "" || !tensor.Tracing() {
		c.step.kernel(c)
		return
	}
	plain := !slices.ContainsFunc(c.inputs, func(v *Value) bool { return v != nil && (!v.isNumbers() || v.Elem.Narrow()) })
	if !plain || !slices.ContainsFunc(shortcuts[c.step.op.Name], func(s Shortcut) bool { return s(c) }) {
		c.step.kernel(c)
	}
	if first := c.outputs[0]; plain && first != nil && first.isNumbers() && !first.IsKnown() && !c.step.nested {
		noted := *first
		noted.origin, c.outputs[0] = c.Origin(), &noted
	}
}

// outline returns a node without its large attributes.
func outline(n *graph.Node, opset int) *graph.Node {
	brief := *n
	brief.Opset, brief.Attributes = opset, slices.DeleteFunc(slices.Clone(n.Attributes), func(a *graph.Attribute) bool {
		return a.Graph != nil || a.Tensor != nil || len(a.Ints)+len(a.Floats)+len(a.Strings) > small
	})
	return &brief
}
