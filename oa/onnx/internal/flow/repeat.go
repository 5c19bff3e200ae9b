package flow

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// A trip returns the next state, followed by its own results, and whether to go on.
type trip func(number int, state []*run.Value) (outputs []*run.Value, more bool)

// itemsPerTrip spreads the cost of taking over a long sequence, so that a loop which grows one stays linear.
const itemsPerTrip = 16

// repeat returns the last state, and each result of all trips, or nil if there was no trip. It frees all else as it goes.
func repeat(c *run.Call, state []*run.Value, limit int, next trip) (last []*run.Value, results [][]*run.Value) {
	var held []*oa.Matrix
	for number := 0; number < limit; {
		var ofState []*oa.Matrix
		_, err := oa.Scope(func() (kept []*oa.Matrix, _ error) {
			for range 1 + max(len(held)-len(state), 0)/itemsPerTrip {
				outputs, more := next(number, onDevice(c, state))
				if state = outputs[:len(state)]; results == nil {
					results = make([][]*run.Value, len(outputs)-len(state))
				}
				for i, v := range outputs[len(state):] {
					results[i] = append(results[i], takeOver(c, v, &kept))
				}
				if number++; !more || number == limit {
					limit = number
					break
				}
			}
			for i, v := range state {
				state[i] = takeOver(c, v, &ofState)
			}
			return append(kept, ofState...), nil
		})
		c.Check(err)
		for _, m := range held {
			c.Check(m.Close())
		}
		held = ofState
	}
	return state, results
}

func isNumbers(v *run.Value) bool { return v.Kind == run.Tensor && v.Elem != graph.String }

// like returns a matrix as a value of another's type.
func like(c *run.Call, other *run.Value, m *oa.Matrix) *run.Value {
	return run.FromMatrixAs(c.Must(m, m.Err()), other.Elem)
}

// onDevice hides values from the host, since a plan holds only for those that it knows.
func onDevice(c *run.Call, state []*run.Value) []*run.Value {
	state = slices.Clone(state)
	for i, v := range state {
		if isNumbers(v) && v.IsKnown() {
			state[i] = like(c, v, c.Of(v))
		}
	}
	return state
}

// takeOver returns the value with handles of its own to the same storage, and adds them to the list.
func takeOver(c *run.Call, v *run.Value, handles *[]*oa.Matrix) *run.Value {
	if isNumbers(v) {
		*handles = append(*handles, c.Of(v).Detach())
		return like(c, v, (*handles)[len(*handles)-1])
	}
	own := *v
	own.Items = make([]*run.Value, len(v.Items))
	for i, item := range v.Items {
		own.Items[i] = takeOver(c, item, handles)
	}
	return &own
}

// join concatenates or stacks tensors.
func join(c *run.Call, parts []*run.Value, axis int, stacks bool) *run.Value {
	if len(parts) == 0 {
		c.Failf(oa.ErrShape, "the sequence is empty")
	}
	matrices := make([]*oa.Matrix, len(parts))
	for i, part := range parts {
		matrices[i] = c.Of(part)
	}
	if stacks {
		return like(c, parts[0], c.Must(oa.Stack(matrices, c.Axis(axis, matrices[0].Rank()+1))))
	}
	return like(c, parts[0], c.Must(oa.Concat(matrices, c.Axis(axis, matrices[0].Rank()))))
}
