package recurrent

import (
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "RNN", Since: 7, Inputs: run.Count{3, 6}, Outputs: 2, Build: func(n *run.Node) run.Kernel {
		return layer{gates: 1, states: 1, usual: []string{"Tanh"}, advance: cell.plain}.build(n)
	}})
	run.Register(run.Op{Name: "GRU", Since: 7, Inputs: run.Count{3, 6}, Outputs: 2, Build: func(n *run.Node) run.Kernel {
		return layer{3, 1, []string{"Sigmoid", "Tanh"}, cell.gru, n.Bool("linear_before_reset", false)}.build(n)
	}})
	run.Register(run.Op{Name: "LSTM", Since: 7, Inputs: run.Count{3, 8}, Outputs: 3, Build: func(n *run.Node) run.Kernel {
		return layer{4, 2, []string{"Sigmoid", "Tanh", "Tanh"}, cell.lstm, n.Bool("input_forget", false)}.build(n)
	}})
}

const biasInput, lengthsInput, stateInput, peepholeInput = 3, 4, 5, 7

type layer struct {
	gates, states int
	usual         []string // activations
	advance       func(c cell, x *oa.Matrix, state []*oa.Matrix) []*oa.Matrix
	variant       bool // GRU's linear_before_reset, or LSTM's input_forget
}

// cell is one direction of a layer. Its methods take one time's input, already weighted, and return the next state.
type cell struct {
	weights, bias *oa.Matrix // for the state
	peepholes     *oa.Matrix // may be nil
	activations   []activation
	clip          float64
	variant       bool
}

// gates returns the columns of those gates.
func (c cell) gates(x *oa.Matrix, axis, first, end int) *oa.Matrix {
	return x.Narrow(axis, first*c.weights.Size(1), end*c.weights.Size(1))
}

func (c cell) weigh(h *oa.Matrix, first, end int) *oa.Matrix {
	return h.Linear(c.gates(c.weights, 0, first, end), c.gates(c.bias, 0, first, end))
}

func (c cell) activate(i int, x *oa.Matrix) *oa.Matrix {
	if c.clip > 0 {
		x = x.ClampMin(-c.clip).ClampMax(c.clip)
	}
	return c.activations[i](x)
}

func (c cell) plain(x *oa.Matrix, state []*oa.Matrix) []*oa.Matrix {
	return []*oa.Matrix{c.activate(0, c.weigh(state[0], 0, 1).Add(x))}
}

func (c cell) gru(x *oa.Matrix, state []*oa.Matrix) []*oa.Matrix {
	h, together := state[0], 2
	if c.variant {
		together = 3
	}
	weighted := c.weigh(h, 0, together)
	gate := func(i int) *oa.Matrix { return c.activate(0, c.gates(weighted, 1, i, i+1).Add(c.gates(x, 1, i, i+1))) }
	update, reset := gate(0), gate(1)
	var memory *oa.Matrix
	if c.variant {
		memory = reset.Mul(c.gates(weighted, 1, 2, 3))
	} else {
		memory = c.weigh(reset.Mul(h), 2, 3)
	}
	candidate := c.activate(1, memory.Add(c.gates(x, 1, 2, 3)))
	return []*oa.Matrix{update.Neg().AddScalar(1).Mul(candidate).Add(update.Mul(h))}
}

func (c cell) lstm(x *oa.Matrix, state []*oa.Matrix) []*oa.Matrix {
	const input, output, forget, candidate = 0, 1, 2, 3
	sums := c.weigh(state[0], 0, 4).Add(x)
	gate := func(i int, memory *oa.Matrix) *oa.Matrix {
		sum := c.gates(sums, 1, i, i+1)
		if c.peepholes != nil {
			sum = sum.Add(memory.Mul(c.gates(c.peepholes, 0, i, i+1)))
		}
		return c.activate(0, sum)
	}
	admitted, kept := gate(input, state[1]), gate(forget, state[1])
	if c.variant {
		kept = admitted.Neg().AddScalar(1)
	}
	memory := kept.Mul(state[1]).Add(admitted.Mul(c.activate(1, c.gates(sums, 1, candidate, candidate+1))))
	return []*oa.Matrix{gate(output, memory).Mul(c.activations[2](memory)), memory}
}

// recurrences returns one for each direction. Their sequences are the weighted input and, if the node has lengths,
// whether each time is within them.
func (l layer) recurrences(n *run.Node) []recurrence {
	backward := map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[n.Choice("direction", "forward", "reverse", "bidirectional")]
	activations, clip, sequences := activationsOf(n, len(backward), l.usual), n.Float("clip", 0), 1
	if n.Has("clip") && !(clip > 0) {
		n.Invalid("clip must be positive, got %v", clip)
	}
	if n.HasInput(lengthsInput) {
		sequences++
	}
	all := make([]recurrence, len(backward))
	for d := range all {
		all[d] = newRecurrence(n, sequences, l.states, backward[d], func(now, state, fixed []*oa.Matrix) (next, results []*oa.Matrix) {
			c := cell{weights: fixed[0], bias: fixed[1], activations: activations[d*len(l.usual):], clip: clip, variant: l.variant}
			if len(fixed) > 2 {
				c.peepholes = fixed[2]
			}
			next = l.advance(c, now[0], state)
			y := next[0]
			if len(now) > 1 {
				y = now[1].Where(y, dev.Scalar(y, 0))
				for i := range next {
					next[i] = now[1].Where(next[i], state[i])
				}
			}
			return next, []*oa.Matrix{y}
		})
	}
	return all
}

func (l layer) build(n *run.Node) run.Kernel {
	recurrences, declared, batchFirst := l.recurrences(n), n.Int("hidden_size", -1), n.Bool("layout", false)
	directions := len(recurrences)
	// The axis of the batch, in the states and in Y.
	stateBatch, resultBatch := 1, 2
	if batchFirst {
		stateBatch, resultBatch = 0, 0
	}
	return func(c *run.Call) {
		given, hidden := c.In(0), c.In(2).Size(-1)
		if given.Rank() != 3 || given.DType() < oa.F16 || declared != -1 && declared != hidden {
			c.Failf(oa.ErrShape, "X must be floats of rank 3, and R end in hidden_size: got %v %v and %v", given.DType(), given.Shape(), c.In(2).Shape())
		}
		x := dev.MoveAxis(dev.Wide(given), stateBatch, 1)
		length, batch, dtype, width := x.Size(0), x.Size(1), x.DType(), l.gates*hidden
		weights := shaped(c, 1, "W", dtype, directions, width, x.Size(2))
		fixed := []*oa.Matrix{shaped(c, 2, "R", dtype, directions, width, hidden), nil}
		biases := shaped(c, biasInput, "B", dtype, directions, 2*width)
		fixed[1] = biases.Narrow(1, width, 2*width)
		if c.Has(peepholeInput) {
			fixed = append(fixed, shaped(c, peepholeInput, "P", dtype, directions, 3*hidden))
		}
		first, shape := make([]*oa.Matrix, l.states), []int{batch, batch, hidden}
		shape[1-stateBatch] = directions
		for i := range first {
			first[i] = dev.MoveAxis(shaped(c, stateInput+i, "the initial state", dtype, shape...), stateBatch, 1)
		}
		sequences := make([]*oa.Matrix, 1)
		if c.Has(lengthsInput) {
			lengths := dev.Checked("sequence_lens", shaped(c, lengthsInput, "sequence_lens", oa.I32, batch), length+1)
			sequences = append(sequences, dev.Positions(c.Engine(), oa.I32, length, 2).Lt(lengths.Unsqueeze(1)))
		}
		byDirection := make([][]*oa.Matrix, directions)
		for d, r := range recurrences {
			last, y := slicesAt(first, d), []*oa.Matrix{dev.Expand(dev.Scalar(x, 0), 0, batch, hidden)}
			if length > 0 {
				own := slicesAt([]*oa.Matrix{weights, biases.Narrow(1, 0, width)}, d)
				sequences[0] = x.Linear(own[0], own[1])
				last, y = r.run(c, sequences, last, slicesAt(fixed, d))
			}
			byDirection[d] = append(y, last...)
		}
		outputs := joinAll(byDirection, func(parts []*oa.Matrix) *oa.Matrix {
			return dev.As(oa.Chain(oa.Stack(parts, parts[0].Rank()-2)), given.DType())
		})
		c.Set(0, dev.MoveAxis(outputs[0], 2, resultBatch))
		for i := 1; i < min(len(outputs), c.NumOutputs()); i++ {
			c.Set(i, dev.MoveAxis(outputs[i], 1, stateBatch))
		}
	}
}
