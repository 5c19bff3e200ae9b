package run

import (
	"context"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// Call is one use of a kernel.
type Call struct {
	ctx     context.Context //nolint:containedctx // a Call is the arguments of one function
	engine  *oa.Engine
	step    *step
	inputs  []*Value // the node's, and then those that its subgraphs capture
	outputs []*Value
}

// Context returns the run's.
func (c *Call) Context() context.Context { return c.ctx }

// Engine returns the one on which the kernel must make its tensors.
func (c *Call) Engine() *oa.Engine { return c.engine }

// NumInputs counts those that are left out too.
func (c *Call) NumInputs() int { return len(c.step.node.Inputs) }

// NumOutputs counts those that are left out too.
func (c *Call) NumOutputs() int { return len(c.outputs) }

// Has reports whether the input is present.
func (c *Call) Has(i int) bool { return present(c.step.node.Inputs, i) }

// Wants reports whether the output is present.
func (c *Call) Wants(i int) bool { return present(c.step.node.Outputs, i) }

func present(names []string, i int) bool { return i < len(names) && names[i] != "" }

// Value returns an input, or nil if it is absent or dropped.
func (c *Call) Value(i int) *Value {
	if i >= c.NumInputs() {
		return nil
	}
	return c.inputs[i]
}

// In returns an input that is a tensor of numbers, or nil if it is absent.
func (c *Call) In(i int) *oa.Matrix { return c.Of(c.Value(i)) }

// Ins returns all the inputs, as In does.
func (c *Call) Ins() []*oa.Matrix {
	all := make([]*oa.Matrix, c.NumInputs())
	for i := range all {
		all[i] = c.In(i)
	}
	return all
}

// Of returns a tensor of numbers on the call's engine, or nil for nil.
func (c *Call) Of(v *Value) *oa.Matrix {
	if v == nil {
		return nil
	}
	return v.on(c.engine)
}

// Known reports whether the host can have the input without ending the plan.
func (c *Call) Known(i int) bool { return c.Value(i).IsKnown() }

// Ints returns an input's values, or nil if it is absent. Unless it is known, the node runs between two plans.
func (c *Call) Ints(i int) []int { return c.Value(i).ints() }

// Floats is like Ints.
func (c *Call) Floats(i int) []float64 { return c.Value(i).floats() }

// IntsOf is Ints for any value.
func (c *Call) IntsOf(v *Value) []int { return v.ints() }

// FloatsOf is Floats for any value.
func (c *Call) FloatsOf(v *Value) []float64 { return v.floats() }

// BytesOf is like IntsOf. The caller must not change the result.
func (c *Call) BytesOf(v *Value) []byte { return v.bytes() }

// Int is Ints for an input of one element.
func (c *Call) Int(i int) int { return c.single(i).ints()[0] }

// Float is Floats for an input of one element.
func (c *Call) Float(i int) float64 { return c.single(i).floats()[0] }

func (c *Call) single(i int) *Value {
	v := c.Value(i)
	if v.needNumbers(); v.Count() != 1 {
		c.Failf(oa.ErrShape, "input %d must have one element, got shape %v", i, v.shape)
	}
	return v
}

// Tracing reports whether the kernel is being traced.
func (c *Call) Tracing() bool { return tensor.Tracing() }

// Eager makes the node run between two plans, where it may read tensors.
func (c *Call) Eager() {
	if c.Tracing() {
		check(errNeedsHost)
	}
}

// Failf stops the kernel with an error of one of oa's kinds.
func (c *Call) Failf(kind error, format string, args ...any) {
	check(graph.Errorf(kind, format, args...))
}

// Check stops the kernel if there is an error.
func (c *Call) Check(err error) { check(err) }

// Must stops the kernel if there is an error.
func (c *Call) Must(m *oa.Matrix, err error) *oa.Matrix { return must(m, err) }

// Axis returns an axis, which may count from the end, as one that counts from the start.
func (c *Call) Axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		c.Failf(oa.ErrShape, "axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank
}

// Wrap returns a matrix as a value, or stops with the error that it carries.
func (c *Call) Wrap(m *oa.Matrix) *Value { return FromMatrix(must(m, m.Err())) }

// Return sets the first outputs. Those that the node lacks are dropped.
func (c *Call) Return(outputs ...*oa.Matrix) {
	for i, m := range outputs {
		c.Set(i, m)
	}
}

// Set sets an output, if the node has it.
func (c *Call) Set(i int, m *oa.Matrix) {
	if !c.Wants(i) {
		return
	}
	c.outputs[i] = c.Wrap(m)
	if first := c.Value(0); c.step.op.KeepsElem && first != nil && first.Elem.Narrow() && first.DType() == m.DType() {
		c.outputs[i].Elem = first.Elem
	}
}

// SetAs is Set for a matrix that holds that type.
func (c *Call) SetAs(i int, m *oa.Matrix, elem graph.Elem) {
	if c.Set(i, m); c.Wants(i) {
		c.outputs[i].Elem = elem
	}
}

// SetValue is Set for any value.
func (c *Call) SetValue(i int, v *Value) {
	if c.Wants(i) {
		c.outputs[i] = v
	}
}

// Run runs one of the node's subgraphs: in the trace if there is one, and else in plans of its own.
func (c *Call) Run(g *Subgraph, inputs ...*Value) []*Value {
	if len(inputs) != len(g.Inputs) {
		c.Failf(oa.ErrArgument, "its subgraph takes %d inputs, not %d", len(g.Inputs), len(inputs))
	}
	all := append(make([]*Value, 0, len(inputs)+len(g.captures)), inputs...)
	for _, place := range g.captures {
		all = append(all, c.inputs[place])
	}
	for i, v := range all {
		if v == nil {
			all[i] = Nothing()
		}
	}
	outputs, err := g.run(c.ctx, all)
	check(err)
	return outputs
}
