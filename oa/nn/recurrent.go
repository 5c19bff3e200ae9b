package nn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

const (
	mostLayers = 1024    // in a stack that a constructor makes
	mostSteps  = 1 << 20 // in one call, since each takes several ops even if the batch is empty
)

// RecurrentConfig shapes an [LSTM] or a [GRU]. The zero value has PyTorch's defaults.
type RecurrentConfig struct {
	Layers        int // zero stands for 1
	Bidirectional bool
	BatchFirst    bool    // sequences are [batch, time, features], and not [time, batch, features]
	Dropout       float32 // between layers, in training
	Projection    int     // if not zero, an LSTM maps its hidden state to that many features
}

// Recurrent is what an [LSTM] and a [GRU] hold.
type Recurrent struct {
	Cells         []*Gates // for each layer, the forward one and then any backward one
	Bidirectional bool
	BatchFirst    bool
	Dropout       float32
	mode          Mode
}

// LSTM is PyTorch's. A plan unrolls it, and so traces once for each length.
type LSTM Recurrent

// NewLSTM returns layers whose matrices start uniform within 1/sqrt(hidden).
func NewLSTM(e *oa.Engine, in, hidden int, config RecurrentConfig, opts ...Option) (*LSTM, error) {
	b := newBuilder("nn.NewLSTM", e, opts)
	return finish(b, (*LSTM)(b.recurrent(lstmKind, in, hidden, config)))
}

// Run maps x [time, batch, in] to the last layer's outputs [time, batch, directions*hidden], and returns the final state.
// A state is [layers*directions, batch, hidden], whatever BatchFirst says. The time is at most 2^20.
//
// lengths is nil, or has an integer for each sequence, from 0 to the time. As with a packed sequence, later steps then have
// no effect in either direction, and their outputs are zero.
func (l *LSTM) Run(x *oa.Matrix, initial LSTMState, lengths *oa.Matrix) (*oa.Matrix, LSTMState) {
	return (*Recurrent)(l).run("nn.LSTM", lstmKind, x, initial, lengths)
}

// Forward returns the outputs of [LSTM.Run] from a state of zeros.
func (l *LSTM) Forward(x *oa.Matrix) *oa.Matrix {
	y, _ := l.Run(x, LSTMState{}, nil)
	return y
}

// State returns "weight_ih_l0", "bias_hh_l1_reverse" and so on.
func (l *LSTM) State() map[string]*oa.Matrix { return (*Recurrent)(l).state() }

// GRU is PyTorch's, and is used as an [LSTM] is.
type GRU Recurrent

// NewGRU returns layers whose matrices start uniform within 1/sqrt(hidden).
func NewGRU(e *oa.Engine, in, hidden int, config RecurrentConfig, opts ...Option) (*GRU, error) {
	b := newBuilder("nn.NewGRU", e, opts)
	b.require(config.Projection == 0, "only an LSTM has a projection")
	return finish(b, (*GRU)(b.recurrent(gruKind, in, hidden, config)))
}

// Run is [LSTM.Run] with a state of one matrix, or nil for zeros.
func (l *GRU) Run(x, initial, lengths *oa.Matrix) (outputs, final *oa.Matrix) {
	outputs, state := (*Recurrent)(l).run("nn.GRU", gruKind, x, LSTMState{Hidden: initial}, lengths)
	return outputs, state.Hidden
}

// Forward returns the outputs of [GRU.Run] from a state of zeros.
func (l *GRU) Forward(x *oa.Matrix) *oa.Matrix {
	y, _ := l.Run(x, nil, nil)
	return y
}

// State has the names of an [LSTM]'s.
func (l *GRU) State() map[string]*oa.Matrix { return (*Recurrent)(l).state() }

func (b *builder) recurrent(kind cellKind, in, hidden int, c RecurrentConfig) *Recurrent {
	b.require(c.Layers >= 0 && c.Layers <= mostLayers, "there must be 1 to %d layers, got %d", mostLayers, c.Layers)
	b.require(c.Projection >= 0 && c.Projection < max(hidden, 1), "the projection must be smaller than the hidden size, got %d", c.Projection)
	b.requireShare(c.Dropout)
	r := &Recurrent{Bidirectional: c.Bidirectional, BatchFirst: c.BatchFirst, Dropout: c.Dropout}
	for layer := 0; layer < max(c.Layers, 1) && b.err == nil; layer++ {
		for range r.directions() {
			r.Cells = append(r.Cells, b.gates(kind, in, hidden, c.Projection))
		}
		in = r.directions() * cmp.Or(c.Projection, hidden)
	}
	return r
}

func (b *builder) requireShare(dropout float32) {
	b.require(dropout >= 0 && dropout < 1, "the dropout must lie in [0, 1), got %v", dropout)
}

func (r *Recurrent) directions() int { return 1 + tensor.Flag(r.Bidirectional) }

func (r *Recurrent) state() map[string]*oa.Matrix {
	tensor.Announce(r)
	r = orEmpty(r)
	state := map[string]*oa.Matrix{}
	for i, cell := range r.Cells {
		suffix := fmt.Sprint("_l", i/r.directions(), []string{"", "_reverse"}[i%r.directions()])
		for name, matrix := range TaggedState(cell) {
			state[name+suffix] = matrix
		}
	}
	return state
}

func (r *Recurrent) run(call string, kind cellKind, x *oa.Matrix, initial LSTMState, lengths *oa.Matrix) (*oa.Matrix, LSTMState) {
	r = guarded(r)
	return scopedSteps(func() (*oa.Matrix, LSTMState) {
		if len(r.Cells) == 0 || len(r.Cells)%r.directions() != 0 || slices.Contains(r.Cells, nil) {
			return missing(call, "Cells for each direction"), LSTMState{}
		}
		form := "[time, batch, %d]"
		if r.BatchFirst {
			form = "[batch, time, %d]"
		}
		if refusal := r.Cells[0].check(call, x, 3, form); refusal != nil {
			return refusal, LSTMState{}
		}
		y := swapFirstAxes(r.BatchFirst, x)
		if y.Size(0) <= 0 || y.Size(0) > mostSteps {
			return wrongShape(call, x, form+" with a time of 1 to %d", x.Size(2), mostSteps), LSTMState{}
		}
		initial = kind.start(call, r.Cells[0], x, initial, len(r.Cells), y.Size(1))
		var ended *oa.Matrix
		if lengths != nil {
			// Padding may hold anything, even NaN.
			ended = stepsPast(call, lengths, y.Size(0), y.Size(1))
			y = y.MaskedFill(ended, 0)
		}
		y, final := r.runLayers(kind, y, initial, ended)
		return swapFirstAxes(r.BatchFirst, y), final
	})
}

func (r *Recurrent) runLayers(kind cellKind, x *oa.Matrix, initial LSTMState, ended *oa.Matrix) (*oa.Matrix, LSTMState) {
	var hidden, cells []*oa.Matrix
	for first := 0; first < len(r.Cells); first += r.directions() {
		if first > 0 {
			x = r.mode.drop(x, r.Dropout)
		}
		var outputs []*oa.Matrix
		for i := first; i < first+r.directions(); i++ {
			start := LSTMState{Hidden: initial.Hidden.Narrow(0, i, i+1).Squeeze(0)}
			if kind.hasCell() {
				start.Cell = initial.Cell.Narrow(0, i, i+1).Squeeze(0)
			}
			y, state := scopedSteps(func() (*oa.Matrix, LSTMState) { return kind.scan(guarded(r.Cells[i]), x, start, ended, i > first) })
			outputs, hidden, cells = append(outputs, y), append(hidden, state.Hidden), append(cells, state.Cell)
		}
		if x = outputs[0]; r.Bidirectional {
			x = oa.Chain(oa.Concat(outputs, 2))
		}
	}
	final := LSTMState{Hidden: oa.Chain(oa.Stack(hidden, 0))}
	if kind.hasCell() {
		final.Cell = oa.Chain(oa.Stack(cells, 0))
	}
	return x, final
}

// scan runs one layer in one direction. The inputs' share of all steps is a single product.
func (k cellKind) scan(g *Gates, x *oa.Matrix, state LSTMState, ended *oa.Matrix, backward bool) (*oa.Matrix, LSTMState) {
	if x.Err() != nil {
		return x, state
	}
	time, batch := x.Size(0), x.Size(1)
	steps := equalParts(x.Linear(g.InputWeight, g.InputBias).Reshape(time*batch, g.InputWeight.Size(0)), time, 0)
	for i := range time {
		t := i
		if backward {
			t = time - 1 - i
		}
		_, state = scopedSteps(func() (*oa.Matrix, LSTMState) {
			next := k.advance(g, steps[t], state)
			if ended != nil {
				stays := ended.Narrow(0, t, t+1).Squeeze(0)
				if next.Hidden = stays.Where(state.Hidden, next.Hidden); k.hasCell() {
					next.Cell = stays.Where(state.Cell, next.Cell)
				}
			}
			return nil, next
		})
		if steps[t] = state.Hidden; steps[t].Err() != nil {
			return steps[t], state
		}
	}
	y := oa.Chain(oa.Concat(steps, 0)).Reshape(time, batch, state.Hidden.Size(1))
	if ended != nil {
		y = y.MaskedFill(ended, 0)
	}
	return y, state
}

// stepsPast returns Bool [time, batch, 1], which is true from each sequence's length on.
func stepsPast(call string, lengths *oa.Matrix, time, batch int) *oa.Matrix {
	if lengths = ofShape(call, "lengths", lengths, batch); lengths.Err() != nil {
		return lengths
	}
	checked := matrixOf(tensor.Checked(call+": a length", (*tensor.Tensor)(lengths), abi.IndexRule, time+1))
	return oa.Chain(oa.Arange(lengths.Engine(), oa.I32, time)).Reshape(time, 1, 1).Ge(checked.Cast(oa.I32).Unsqueeze(1))
}

// ofShape returns m, or a matrix that carries an error if its shape is another.
func ofShape(call, role string, m *oa.Matrix, shape ...int) *oa.Matrix {
	if m.Err() != nil || slices.Equal(m.Shape(), shape) {
		return m
	}
	return failed(tensor.Errorf(oa.ErrShape, call, "the %s must have shape %v, got %v", role, shape, m.Shape()))
}

// swapFirstAxes goes between [time, batch, features] and [batch, time, features], if it is asked to.
func swapFirstAxes(asked bool, x *oa.Matrix) *oa.Matrix {
	if asked {
		return x.Permute(1, 0, 2)
	}
	return x
}

// drop is dropout in training.
func (m *Mode) drop(x *oa.Matrix, p float32) *oa.Matrix {
	if p == 0 || !m.Training() {
		return x
	}
	return x.Dropout(p, 0)
}
