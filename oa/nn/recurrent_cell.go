package nn

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
)

// Gates are the matrices of one recurrent step. Their rows are PyTorch's: the input, forget, cell and output gates of an
// LSTM, or the reset, update and new gates of a GRU.
type Gates struct {
	InputWeight  *oa.Matrix `nn:"weight_ih"` // [gates*hidden, in]
	HiddenWeight *oa.Matrix `nn:"weight_hh"` // [gates*hidden, out]
	InputBias    *oa.Matrix `nn:"bias_ih"`   // [gates*hidden], or nil
	HiddenBias   *oa.Matrix `nn:"bias_hh"`   // likewise
	Projection   *oa.Matrix `nn:"weight_hr"` // an LSTM's [out, hidden], or nil, and then out is hidden
}

// LSTMState is what an LSTM carries from step to step. A nil matrix stands for zeros.
type LSTMState struct{ Hidden, Cell *oa.Matrix }

// cellKind is how many gates there are, and what a step makes of their inputs.
type cellKind struct {
	gates int
	// advance takes the inputs' share of the gates, and a state of which a GRU has only Hidden.
	advance func(g *Gates, fromInput *oa.Matrix, state LSTMState) LSTMState
}

var lstmKind, gruKind = cellKind{4, advanceLSTM}, cellKind{3, advanceGRU}

func (k cellKind) hasCell() bool { return k.gates == 4 }

func advanceLSTM(g *Gates, fromInput *oa.Matrix, state LSTMState) LSTMState {
	gate := equalParts(state.Hidden.Linear(g.HiddenWeight, g.HiddenBias).Add(fromInput), 4, 1)
	cell := gate[1].Sigmoid().Mul(state.Cell).Add(gate[0].Sigmoid().Mul(gate[2].Tanh()))
	hidden := gate[3].Sigmoid().Mul(cell.Tanh())
	if g.Projection != nil {
		hidden = hidden.Linear(g.Projection, nil)
	}
	return LSTMState{hidden, cell}
}

func advanceGRU(g *Gates, fromInput *oa.Matrix, state LSTMState) LSTMState {
	x, h := equalParts(fromInput, 3, 1), equalParts(state.Hidden.Linear(g.HiddenWeight, g.HiddenBias), 3, 1)
	fresh := x[0].Add(h[0]).Sigmoid().Mul(h[2]).Add(x[2]).Tanh()
	return LSTMState{Hidden: state.Hidden.Sub(fresh).Mul(x[1].Add(h[1]).Sigmoid()).Add(fresh)}
}

// equalParts cuts an axis into views. On an error, each part carries it.
func equalParts(x *oa.Matrix, count, axis int) []*oa.Matrix {
	sizes := make([]int, count)
	for i := range sizes {
		sizes[i] = x.Size(axis) / count
	}
	parts, err := oa.Split(x, sizes, axis)
	if err != nil {
		parts = make([]*oa.Matrix, count)
		for i := range parts {
			parts[i] = failed(err)
		}
	}
	return parts
}

// start checks a state whose shape is those leading extents and then the features, and puts zeros in the place of nil.
func (k cellKind) start(call string, g *Gates, x *oa.Matrix, given LSTMState, leading ...int) (state LSTMState) {
	state.Hidden = orZeros(call, "hidden state", given.Hidden, x, append(leading, g.HiddenWeight.Size(1)))
	if k.hasCell() {
		state.Cell = orZeros(call, "cell state", given.Cell, x, append(leading, g.HiddenWeight.Size(0)/k.gates))
	}
	return state
}

func orZeros(call, role string, m, like *oa.Matrix, shape []int) *oa.Matrix {
	if m == nil {
		return oa.Chain(oa.FullOf(like.Engine(), like.DType(), shape, 0))
	}
	return ofShape(call, role, m, shape...)
}

func (k cellKind) step(call string, g *Gates, x *oa.Matrix, state LSTMState) LSTMState {
	g = guarded(g)
	_, state = scopedSteps(func() (*oa.Matrix, LSTMState) {
		if refusal := g.check(call, x, 2, "[batch, %d]"); refusal != nil {
			return nil, LSTMState{refusal, refusal}
		}
		return nil, k.advance(g, x.Linear(g.InputWeight, g.InputBias), k.start(call, g, x, state, x.Size(0)))
	})
	return state
}

// check returns a refusal unless the gates have their weights, and x that rank and their features.
func (g *Gates) check(call string, x *oa.Matrix, rank int, form string) *oa.Matrix {
	switch {
	case g == nil || g.InputWeight.Rank() != 2 || g.HiddenWeight.Rank() != 2:
		return missing(call, "gates with both weights")
	case x.Rank() != rank || x.Size(-1) != g.InputWeight.Size(1):
		return wrongShape(call, x, form, g.InputWeight.Size(1))
	}
	return nil
}

// scopedSteps frees what f makes on the way. If any of its results has failed, all carry the error.
func scopedSteps(f func() (*oa.Matrix, LSTMState)) (output *oa.Matrix, state LSTMState) {
	_, err := oa.Scope(func() (kept []*oa.Matrix, _ error) {
		output, state = f()
		for _, m := range []*oa.Matrix{output, state.Hidden, state.Cell} {
			if m == nil {
				continue
			}
			if err := m.Err(); err != nil {
				return nil, err
			}
			kept = append(kept, m)
		}
		return kept, nil
	})
	if err != nil {
		return failed(err), LSTMState{failed(err), failed(err)}
	}
	return output, state
}

// gates draws every matrix uniformly within 1/sqrt(hidden).
func (b *builder) gates(kind cellKind, in, hidden, projected int) *Gates {
	b.require(hidden > 0 && hidden <= math.MaxInt32, "the hidden size must be positive, and fit a matrix, got %d", hidden)
	bound, rows, out := 1/math.Sqrt(float64(hidden)), kind.gates*hidden, hidden
	if projected != 0 {
		out = projected
	}
	g := &Gates{b.uniform(bound, rows, in), b.uniform(bound, rows, out), b.uniformBias(bound, rows), b.uniformBias(bound, rows), nil}
	if projected != 0 {
		g.Projection = b.uniform(bound, projected, hidden)
	}
	return g
}

// LSTMCell is one step of an [LSTM].
type LSTMCell Gates

// NewLSTMCell returns a cell whose matrices start uniform within 1/sqrt(hidden).
func NewLSTMCell(e *oa.Engine, in, hidden int, opts ...Option) (*LSTMCell, error) {
	b := newBuilder("nn.NewLSTMCell", e, opts)
	return finish(b, (*LSTMCell)(b.gates(lstmKind, in, hidden, 0)))
}

// Step takes x [batch, in] and a state of two [batch, hidden] to the next state.
func (l *LSTMCell) Step(x *oa.Matrix, state LSTMState) LSTMState {
	return lstmKind.step("nn.LSTMCell", (*Gates)(l), x, state)
}

// State returns "weight_ih", "weight_hh", and "bias_ih" and "bias_hh" if there are biases.
func (l *LSTMCell) State() map[string]*oa.Matrix { return TaggedState(l) }

// GRUCell is one step of a [GRU].
type GRUCell Gates

// NewGRUCell returns a cell whose matrices start uniform within 1/sqrt(hidden).
func NewGRUCell(e *oa.Engine, in, hidden int, opts ...Option) (*GRUCell, error) {
	b := newBuilder("nn.NewGRUCell", e, opts)
	return finish(b, (*GRUCell)(b.gates(gruKind, in, hidden, 0)))
}

// Step takes x [batch, in] and a state [batch, hidden], or nil for zeros, to the next state.
func (l *GRUCell) Step(x, hidden *oa.Matrix) *oa.Matrix {
	return gruKind.step("nn.GRUCell", (*Gates)(l), x, LSTMState{Hidden: hidden}).Hidden
}

// State has the names of an [LSTMCell]'s.
func (l *GRUCell) State() map[string]*oa.Matrix { return TaggedState(l) }
