// Package recurrent has ONNX's operators that carry a state through time.
package recurrent

import (
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// mostSteps is the most that one plan unrolls, which keeps the time to build plans independent of a sequence's length.
const mostSteps = 32

// A step takes one time's slice of each sequence. It returns the next state and that time's results.
type step func(now, state, fixed []*oa.Matrix) (next, results []*oa.Matrix)

// recurrence runs a step over sequences whose first axis is time.
type recurrence struct {
	plan     *oa.Plan
	backward bool
}

func newRecurrence(n *run.Node, sequences, states int, backward bool, f step) recurrence {
	return recurrence{n.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		state, fixed := in[sequences:sequences+states], in[sequences+states:]
		byTime := make([][]*oa.Matrix, in[0].Size(0))
		for t := range byTime {
			if backward {
				t = len(byTime) - 1 - t
			}
			state, byTime[t] = f(slicesAt(in[:sequences], t), state, fixed)
		}
		return slices.Concat(state, joinAll(byTime, func(parts []*oa.Matrix) *oa.Matrix { return oa.Chain(oa.Stack(parts, 0)) })), nil
	}), backward}
}

func narrowAll(sequences []*oa.Matrix, start, end int) []*oa.Matrix {
	parts := make([]*oa.Matrix, len(sequences))
	for i, x := range sequences {
		parts[i] = x.Narrow(0, start, end)
	}
	return parts
}

// slicesAt returns that position of each matrix's first axis.
func slicesAt(all []*oa.Matrix, position int) []*oa.Matrix {
	parts := narrowAll(all, position, position+1)
	for i, part := range parts {
		parts[i] = part.Squeeze(0)
	}
	return parts
}

// joinAll joins the first results of all times, then the second, and so on.
func joinAll(byTime [][]*oa.Matrix, join func([]*oa.Matrix) *oa.Matrix) []*oa.Matrix {
	joined := make([]*oa.Matrix, len(byTime[0]))
	for i := range joined {
		parts := make([]*oa.Matrix, len(byTime))
		for t, results := range byTime {
			parts[t] = results[i]
		}
		joined[i] = join(parts)
	}
	return joined
}

// run returns the last state, and the results of all times. There must be at least one time.
func (r recurrence) run(c *run.Call, sequences, state, fixed []*oa.Matrix) (last, results []*oa.Matrix) {
	length := sequences[0].Size(0)
	if length > mostSteps {
		c.Eager()
	}
	var byPiece [][]*oa.Matrix
	for done := 0; done < length; {
		count := min(1<<(bits.Len(uint(length-done))-1), mostSteps)
		start := done
		if r.backward {
			start = length - done - count
		}
		outputs, err := r.plan.Run(c.Context(), slices.Concat(narrowAll(sequences, start, start+count), state, fixed)...)
		c.Check(err)
		state, byPiece = outputs[:len(state)], append(byPiece, outputs[len(state):])
		done += count
	}
	if r.backward {
		slices.Reverse(byPiece)
	}
	return state, joinAll(byPiece, func(parts []*oa.Matrix) *oa.Matrix { return dev.Concat(0, parts...) })
}

// shaped returns input i, which must have that shape, in the dtype. An absent one is zeros.
func shaped(c *run.Call, i int, role string, dtype oa.DType, shape ...int) *oa.Matrix {
	x := c.In(i)
	if x == nil {
		return c.Must(oa.FullOf(c.Engine(), dtype, shape, 0))
	}
	if !slices.Equal(x.Shape(), shape) {
		c.Failf(oa.ErrShape, "%s must have shape %v, got %v", role, shape, x.Shape())
	}
	return dev.As(x, dtype)
}
