package run

import (
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// Node is a node while it is loaded. An attribute that its operator does not read is refused.
type Node struct {
	Type  string
	Opset int

	scope *scope
	step  *step
	read  map[string]bool
}

func (n *Node) attribute(name string, kind graph.AttributeKind) *graph.Attribute {
	n.read[name] = true
	a := n.step.node.Attribute(name)
	if a != nil && (a.Kind != kind || a.Ref != "") {
		n.Invalid("attribute %s has the wrong type", name)
	}
	return a
}

// Has reports whether the attribute is present.
func (n *Node) Has(name string) bool { return n.step.node.Attribute(name) != nil }

// Need fails unless the attributes are present.
func (n *Node) Need(names ...string) {
	for _, name := range names {
		if !n.Has(name) {
			n.Invalid("attribute %s is missing", name)
		}
	}
}

// Ignore accepts attributes that cannot change the answer.
func (n *Node) Ignore(names ...string) {
	for _, name := range names {
		n.read[name] = true
	}
}

// Int returns an attribute, or the fallback.
func (n *Node) Int(name string, fallback int) int {
	if a := n.attribute(name, graph.IntKind); a != nil {
		return a.Int
	}
	return fallback
}

// Bool returns whether an integer attribute is not zero, or the fallback.
func (n *Node) Bool(name string, fallback bool) bool {
	if a := n.attribute(name, graph.IntKind); a != nil {
		return a.Int != 0
	}
	return fallback
}

// Float returns an attribute, or the fallback.
func (n *Node) Float(name string, fallback float64) float64 {
	if a := n.attribute(name, graph.FloatKind); a != nil {
		return a.Float
	}
	return fallback
}

// String returns an attribute, or the fallback.
func (n *Node) String(name, fallback string) string {
	if a := n.attribute(name, graph.StringKind); a != nil {
		return a.String
	}
	return fallback
}

// Choice is String, and refuses any value but those given.
func (n *Node) Choice(name, fallback string, others ...string) string {
	value := n.String(name, fallback)
	if value != fallback && !slices.Contains(others, value) {
		n.Unsupported("%s %.80q", name, value)
	}
	return value
}

// Ints returns an attribute, or nil if it is absent.
func (n *Node) Ints(name string) []int {
	if a := n.attribute(name, graph.IntsKind); a != nil {
		return append([]int{}, a.Ints...)
	}
	return nil
}

// Floats is like Ints.
func (n *Node) Floats(name string) []float64 {
	if a := n.attribute(name, graph.FloatsKind); a != nil {
		return append([]float64{}, a.Floats...)
	}
	return nil
}

// Strings is like Ints.
func (n *Node) Strings(name string) []string {
	if a := n.attribute(name, graph.StringsKind); a != nil {
		return append([]string{}, a.Strings...)
	}
	return nil
}

// Elem returns an attribute that names a type, or the fallback if it is absent or names none.
func (n *Node) Elem(name string, fallback graph.Elem) graph.Elem {
	elem := graph.Elem(n.Int(name, 0))
	if elem == graph.Undefined {
		return fallback
	}
	n.needElem(elem)
	return elem
}

func (n *Node) needElem(elem graph.Elem) {
	if !elem.Supported() {
		n.Unsupported("type %v", elem)
	}
}

// Tensor returns an attribute, or nil.
func (n *Node) Tensor(name string) *Value {
	a := n.attribute(name, graph.TensorKind)
	if a == nil {
		return nil
	}
	n.needElem(a.Tensor.Elem)
	v := n.scope.fromFile(a.Tensor)
	n.step.attributes = append(n.step.attributes, v)
	return v
}

// TypeOf returns an attribute, or nil.
func (n *Node) TypeOf(name string) *graph.Type {
	a := n.attribute(name, graph.TypeKind)
	if a == nil {
		return nil
	}
	n.scope.checkType(a.Type)
	return a.Type
}

// Graph returns an attribute, which must be present.
func (n *Node) Graph(name string) *Subgraph {
	n.Need(name)
	g, captured := n.scope.compile(n.attribute(name, graph.GraphKind).Graph, n.scope)
	n.step.nested = true
	for _, name := range captured {
		g.captures = append(g.captures, len(n.step.reads))
		n.step.reads = append(n.step.reads, name)
	}
	return g
}

// NumInputs counts those that are left out too.
func (n *Node) NumInputs() int { return len(n.step.node.Inputs) }

// NumOutputs counts those that are left out too.
func (n *Node) NumOutputs() int { return len(n.step.node.Outputs) }

// HasInput reports whether the input is present.
func (n *Node) HasInput(i int) bool { return present(n.step.node.Inputs, i) }

// WantsOutput reports whether the output is present.
func (n *Node) WantsOutput(i int) bool { return present(n.step.node.Outputs, i) }

// Unsupported refuses the node for a feature, which the arguments name.
func (n *Node) Unsupported(format string, args ...any) {
	check(graph.Errorf(oa.ErrUnsupported, "%s", fmt.Sprintf(format, args...)))
}

// Invalid refuses a node that breaks ONNX's rules.
func (n *Node) Invalid(format string, args ...any) { check(graph.Invalid(format, args...)) }

// Const returns an input if it is a constant, and else nil.
func (n *Node) Const(i int) *Value {
	if !n.HasInput(i) {
		return nil
	}
	return n.scope.constant(n.step.node.Inputs[i])
}

// Drop says that the kernel does not use an input.
func (n *Node) Drop(i int) {
	if n.HasInput(i) {
		n.step.reads[i] = ""
	}
}

// Engine returns the model's.
func (n *Node) Engine() *oa.Engine { return n.scope.program.engine }

// Of returns a constant on the model's engine, or nil for nil. The matrix lasts until Build returns.
func (n *Node) Of(v *Value) *oa.Matrix {
	if v == nil {
		return nil
	}
	return v.on(n.Engine())
}

// IntsOf returns a constant's values, or nil for nil.
func (n *Node) IntsOf(v *Value) []int { return v.ints() }

// FloatsOf is like IntsOf.
func (n *Node) FloatsOf(v *Value) []float64 { return v.floats() }

// BytesOf is like IntsOf. The caller must not change the result.
func (n *Node) BytesOf(v *Value) []byte { return v.bytes() }

// Hold returns a matrix as a constant, which lasts as long as the model.
func (n *Node) Hold(m *oa.Matrix) *Value {
	v := n.scope.program.own(must(m, m.Err()), graph.ElemOf(m.DType()))
	if n.scope.room -= v.size(); n.scope.room < 0 {
		check(graph.Errorf(oa.ErrOutOfMemory, "the packed weights would be over %d times as large as the file's", packingRatio))
	}
	n.step.held = append(n.step.held, v)
	return v
}

type derivation struct {
	from *Value
	form string
}

// Derive is Hold for a form of a constant, which f makes only for the first node that asks for it.
func (n *Node) Derive(from *Value, form string, f func() *oa.Matrix) *Value {
	key := derivation{from, form}
	if v := n.scope.derived[key]; v != nil && n.scope.program.constants[v] {
		n.step.held = append(n.step.held, v)
		return v
	}
	n.scope.derived[key] = n.Hold(f())
	return n.scope.derived[key]
}

// Capture returns a plan that closes with the model. With one, a kernel that runs between two plans is still fused.
func (n *Node) Capture(f func(in ...*oa.Matrix) ([]*oa.Matrix, error)) *oa.Plan {
	plan, p := oa.Capture(f), n.scope.program
	p.ownPlans = append(p.ownPlans, plan)
	return plan
}
