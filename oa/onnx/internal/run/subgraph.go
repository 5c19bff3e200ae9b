package run

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// Subgraph is the main graph or a node's body, ready to run.
type Subgraph struct {
	Inputs, Outputs []graph.Info

	program  *Program
	steps    []*step
	results  []operand
	lastUse  []int // for each slot, the last step that reads it
	captures []int // the places among its node's operands
}

// outside stands, in a trace, for a value that is not a tensor of numbers and was made before the trace.
var outside = &Value{Kind: None}

// run takes turns: a segment, which is as many steps as can be traced, and then the step that has to read a tensor.
func (g *Subgraph) run(ctx context.Context, inputs []*Value) ([]*Value, error) {
	f := make(frame, len(g.lastUse))
	copy(f, inputs)
	live := g.living(nil, f, 0, len(inputs), 0)
	for next := 0; ; next++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		first, err := next, error(nil)
		if next < len(g.steps) && !tensor.Tracing() {
			if next, err = g.runSegment(ctx, f, live, first); err != nil {
				return nil, err
			}
		}
		if next == len(g.steps) {
			results := f.read(g.results)
			return results, attempt(func() { force(results) })
		}
		if err := g.steps[next].run(ctx, g.program, f); err != nil {
			return nil, err
		}
		live = g.living(live, f, g.firstSlot(first), g.firstSlot(next+1), next+1)
	}
}

func (g *Subgraph) firstSlot(step int) int {
	if step == len(g.steps) {
		return len(g.lastUse)
	}
	return g.steps[step].firstSlot
}

// living adds a range to a list of slots, and takes out those that no step from next on reads, with their values.
func (g *Subgraph) living(live []int, f frame, from, to, next int) []int {
	for slot := from; slot < to; slot++ {
		live = append(live, slot)
	}
	return slices.DeleteFunc(live, func(slot int) bool {
		if g.lastUse[slot] < next {
			f[slot] = nil
		}
		return g.lastUse[slot] < next
	})
}
