package run

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// step is a node that is ready to run.
type step struct {
	node      *graph.Node
	op        *Op
	kernel    Kernel
	nested    bool // it has a subgraph
	meaning   string
	operands  []operand
	firstSlot int // of its outputs

	// For the load.
	reads            []string // the operands' names
	attributes, held []*Value
	tried            bool // to fold it
}

// operand is a slot, or else a constant, which is nil for an absent input.
type operand struct {
	slot     int
	constant *Value
}

// frame holds a run's values, by slot.
type frame []*Value

func (f frame) read(operands []operand) []*Value {
	values := make([]*Value, len(operands))
	for i, o := range operands {
		if values[i] = o.constant; o.slot >= 0 {
			values[i] = f[o.slot]
		}
	}
	return values
}

// call runs the kernel, and returns nil for each output that is left out.
func (st *step) call(ctx context.Context, e *oa.Engine, inputs []*Value) ([]*Value, error) {
	c := &Call{ctx: ctx, engine: e, step: st, inputs: inputs, outputs: make([]*Value, len(st.node.Outputs))}
	if err := attempt(c.invoke); err != nil {
		return nil, err
	}
	for i, v := range c.outputs {
		if v == nil && c.Wants(i) {
			return nil, graph.Invalid("it has no output %d with these inputs and attributes", i)
		}
	}
	return c.outputs, nil
}

// run computes the step's outputs into the frame: on the host if it can, and else in the trace or at once.
func (st *step) run(ctx context.Context, p *Program, f frame) error {
	if trace, ok := ctx.(*tracing); ok {
		if trace.steps++; trace.steps > maxTraced {
			return errNeedsHost
		}
	}
	inputs := f.read(st.operands)
	outputs, err := st.onHost(ctx, p, inputs)
	switch {
	case outputs != nil || err != nil:
	case !tensor.Tracing() && slices.ContainsFunc(inputs, func(v *Value) bool { return v != nil && v.Kind == Sequence }):
		// A scope would have to list a growing sequence's items on each trip of a loop.
		outputs, err = st.call(ctx, p.engine, inputs)
	case !tensor.Tracing():
		_, err = oa.Scope(func() (kept []*oa.Matrix, err error) {
			outputs, err = st.call(ctx, p.engine, inputs)
			for _, v := range outputs {
				kept = v.Matrices(kept)
			}
			return kept, err
		})
	case slices.Contains(inputs, outside):
		err = errNeedsHost
	default:
		outputs, err = st.call(ctx, p.engine, inputs)
	}
	copy(f[st.firstSlot:], outputs)
	return at(st.node, err)
}
