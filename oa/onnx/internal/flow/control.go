// Package flow has ONNX's branches and loops, and the sequences and optionals that they pass along.
package flow

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(
		run.Op{Name: "If", Since: 1, Inputs: run.Count{1, 1}, Outputs: run.Many, Build: branch},
		run.Op{Name: "Loop", Since: 1, Inputs: run.Count{0, run.Many}, Outputs: run.Many, Build: loop},
		run.Op{Name: "Scan", Since: 9, Inputs: run.Count{1, run.Many}, Outputs: run.Many, Build: scan},
		run.Op{Name: "SequenceMap", Since: 17, Inputs: run.Count{1, run.Many}, Outputs: run.Many, Build: sequenceMap},
	)
}

// bodyOf returns a subgraph that has that many inputs, and the node's outputs after that many of its own.
func bodyOf(n *run.Node, name string, inputs, extraOutputs int) *run.Subgraph {
	body := n.Graph(name)
	if len(body.Inputs) != inputs || len(body.Outputs) != extraOutputs+n.NumOutputs() {
		n.Invalid("%s must have %d inputs and %d outputs, not %d and %d", name, inputs, extraOutputs+n.NumOutputs(), len(body.Inputs), len(body.Outputs))
	}
	return body
}

func values(c *run.Call, first, end int) (all []*run.Value) {
	for i := first; i < end; i++ {
		if !c.Has(i) {
			c.Failf(oa.ErrArgument, "input %d is missing", i)
		}
		all = append(all, c.Value(i))
	}
	return all
}

func setAll(c *run.Call, outputs []*run.Value) {
	for i, v := range outputs {
		c.SetValue(i, v)
	}
}

func isTrue(c *run.Call, v *run.Value) bool {
	if v.Kind != run.Tensor || v.Elem != graph.Bool || v.Count() != 1 {
		c.Failf(oa.ErrDType, "the condition must be one bool, got %v of shape %v", v.Elem, v.Shape())
	}
	return c.IntsOf(v)[0] != 0
}

func branch(n *run.Node) run.Kernel {
	branches := map[bool]*run.Subgraph{true: bodyOf(n, "then_branch", 0, 0), false: bodyOf(n, "else_branch", 0, 0)}
	return func(c *run.Call) { setAll(c, c.Run(branches[isTrue(c, c.Value(0))])) }
}

func loop(n *run.Node) run.Kernel {
	carried := max(n.NumInputs()-2, 0)
	body := bodyOf(n, "body", 2+carried, 1)
	if n.NumOutputs() < carried {
		n.Invalid("it carries %d values, and has only %d outputs", carried, n.NumOutputs())
	}
	return func(c *run.Call) {
		c.Eager()
		limit, going := math.MaxInt, run.Known(nil, []bool{true})
		if c.Has(0) {
			limit = c.Int(0)
		}
		if c.Has(1) && !isTrue(c, c.Value(1)) {
			limit = 0
		}
		state, scanned := repeat(c, values(c, 2, 2+carried), limit, func(trip int, state []*run.Value) ([]*run.Value, bool) {
			// On the device, the counter is data, and so all trips share their plans.
			counter := c.Wrap(c.Must(oa.FromSlice(c.Engine(), nil, []int64{int64(trip)})))
			outputs := c.Run(body, append([]*run.Value{counter, going}, state...)...)
			// ONNX Runtime obeys the body's condition even if the node has none.
			return outputs[1:], isTrue(c, outputs[0])
		})
		setAll(c, state)
		for i := carried; i < c.NumOutputs(); i++ {
			if scanned == nil {
				c.SetValue(i, noTrips(c, body.Outputs[1+i].Type))
			} else {
				c.SetValue(i, join(c, scanned[i-carried], 0, true))
			}
		}
	}
}

// noTrips returns an empty stack of values of a declared type, which may be nil.
func noTrips(c *run.Call, t *graph.Type) *run.Value {
	shape, elem := []int{0}, graph.Float
	if t != nil && t.Class == graph.TensorType && t.Elem.Bits() > 0 {
		elem = t.Elem
		for _, dim := range t.Dims {
			shape = append(shape, max(dim.Size, 0))
		}
	}
	return run.FromMatrixAs(c.Must(oa.FullOf(c.Engine(), elem.DType(), shape, 0)), elem)
}

// perValue returns a list that has an entry for each of some values, or else zeros.
func perValue(n *run.Node, name string, count int) []int {
	list := n.Ints(name)
	if len(list) != 0 && len(list) != count {
		n.Invalid("%s must have %d entries, got %d", name, count, len(list))
	}
	return append(list, make([]int, count-len(list))...)
}

func scan(n *run.Node) run.Kernel {
	body, read := bodyOf(n, "body", n.NumInputs(), 0), n.Int("num_scan_inputs", 0)
	carried := n.NumInputs() - read
	if read < 1 || carried < 0 || carried > n.NumOutputs() {
		n.Invalid("it cannot scan %d of %d inputs into %d outputs", read, n.NumInputs(), n.NumOutputs())
	}
	written := n.NumOutputs() - carried
	readAxes, readsBackward := perValue(n, "scan_input_axes", read), perValue(n, "scan_input_directions", read)
	writtenAxes, writesBackward := perValue(n, "scan_output_axes", written), perValue(n, "scan_output_directions", written)
	return func(c *run.Call) {
		c.Eager()
		given, sequences := values(c, 0, c.NumInputs()), make([]*oa.Matrix, read)
		for i := range sequences {
			x := c.In(carried + i)
			if sequences[i] = dev.MoveAxis(x, c.Axis(readAxes[i], x.Rank()), 0); sequences[i].Size(0) != sequences[0].Size(0) {
				c.Failf(oa.ErrShape, "the scanned inputs have lengths %d and %d", sequences[0].Size(0), sequences[i].Size(0))
			}
		}
		// Without any trip, one on zeros tells the shapes of the results.
		length := sequences[0].Size(0)
		trips := max(length, 1)
		state, scanned := repeat(c, given[:carried], trips, func(trip int, state []*run.Value) ([]*run.Value, bool) {
			inputs := slices.Clone(state)
			for i, x := range sequences {
				at := trip
				if readsBackward[i] != 0 {
					at = trips - 1 - trip
				}
				inputs = append(inputs, like(c, given[carried+i], dev.Extend(x, 0, trips, 0).Narrow(0, at, at+1).Squeeze(0)))
			}
			return c.Run(body, inputs...), true
		})
		if length == 0 {
			state = given[:carried]
		}
		setAll(c, state)
		for i, parts := range scanned {
			if writesBackward[i] != 0 {
				slices.Reverse(parts)
			}
			whole := join(c, parts, writtenAxes[i], true)
			c.SetValue(carried+i, like(c, whole, c.Of(whole).Narrow(writtenAxes[i], 0, length)))
		}
	}
}

func sequenceMap(n *run.Node) run.Kernel {
	body := bodyOf(n, "body", n.NumInputs(), 0)
	return func(c *run.Call) {
		c.Eager()
		given, length := values(c, 0, c.NumInputs()), len(itemsOf(c, 0))
		_, mapped := repeat(c, nil, length, func(trip int, _ []*run.Value) ([]*run.Value, bool) {
			inputs := slices.Clone(given)
			for i, v := range given {
				if v.Kind != run.Sequence {
					continue
				}
				if len(v.Items) != length {
					c.Failf(oa.ErrShape, "the sequences have lengths %d and %d", length, len(v.Items))
				}
				inputs[i] = v.Items[trip]
			}
			return c.Run(body, inputs...), true
		})
		for i := range c.NumOutputs() {
			if mapped == nil {
				c.SetValue(i, run.SequenceOf(noTrips(c, body.Outputs[i].Type).Elem))
			} else {
				c.SetValue(i, run.SequenceOf(mapped[i][0].Elem, mapped[i]...))
			}
		}
	}
}
