package tensor

import (
	"github.com/scoria-ml/scoria/internal/abi"
)

// Operand says what a sketched function is given.
type Operand struct {
	Outline
	Tracked bool // it may require a gradient
}

// OperandOf describes a tensor.
func OperandOf(t *Tensor) Operand { return Operand{t.Outline(), t.RequiresGrad()} }

// Sketch returns the tape of f without computing anything. It calls f on stand-ins, in a trace that is then thrown away,
// so f may not read them, or write in place. The captured tensors belong to the caller's scope.
func Sketch(name string, e *Engine, operands []Operand, f Function) (_ Recording, err error) {
	r := newRecorder(name)
	r.standIns, r.drawn = map[int]*Tensor{}, map[*Tensor]bool{}
	scratch := &trace{touched: map[*Tensor]*guardedTensor{}}
	defer scratch.release()
	within(func(s *state) {
		s.trace, s.recorder, s.noGrad = scratch, nil, false
		_, err = s.runScope(func() (_ []*Tensor, err error) {
			scratch.scope = s.scope
			inputs := make([]*Tensor, len(operands))
			for i, operand := range operands {
				if inputs[i], err = standIn(name, e, operand); err != nil {
					return nil, err
				}
			}
			r.Inputs, s.recorder = r.add(inputs), r
			results, err := f(inputs)
			if err != nil {
				return nil, err
			}
			return nil, r.finish(results)
		})
	})
	if recording := r.outer.trace; recording != nil {
		recording.guards.join(&scratch.guards)
		recording.needsCalls = recording.needsCalls || scratch.needsCalls
	}
	return r.Recording, err
}

func (r *recorder) sketches() bool { return r.standIns != nil }

func standIn(name string, e *Engine, like Operand) (*Tensor, error) {
	t, err := like.Full(name, e, 0)
	if err != nil || !like.Tracked || !like.IsFloat() {
		return t, err
	}
	return watch(t, name)
}

// standInFor covers a captured tensor, which may belong to another trace.
func (r *recorder) standInFor(slot int, held *Tensor) (err error) {
	var like Operand
	r.outside(func() { like = OperandOf(held) })
	within(func(s *state) {
		s.recorder, s.scope = nil, s.trace.scope
		r.standIns[slot], err = standIn(r.name, held.engine, like)
	})
	return err
}

// sketch returns stand-ins for a step's results.
func (r *recorder) sketch(name string, p Primitive, slots []int, given []*Tensor) (results []*Tensor, err error) {
	inputs, tracked := make([]*Tensor, len(given)), false
	for i, slot := range slots {
		if inputs[i] = r.standIns[slot]; inputs[i] == nil {
			inputs[i] = given[i]
		}
	}
	within(func(s *state) {
		s.recorder = nil
		outliner, knows := p.(Outliner)
		if !knows {
			results, err = p.Apply(name, inputs)
			return
		}
		for _, input := range inputs {
			tracked = tracked || input.RequiresGrad()
		}
		var outlines []Outline
		outlines, err = outliner.Outlines(name, inputs)
		results = make([]*Tensor, len(outlines))
		for i := 0; i < len(outlines) && err == nil; i++ {
			results[i], err = standIn(name, s.trace.engine, Operand{outlines[i], tracked})
		}
	})
	return results, err
}

func (r *recorder) refuseEffect(name string) error {
	return Errorf(abi.ErrArgument, name, "a function given to %s may not write in place, Keep, or change gradient state", r.name)
}

// sketching returns the innermost sketch that the goroutine is in, or nil.
func sketching() *recorder {
	r := current().recorder
	for r != nil && !r.sketches() {
		r = r.outer.recorder
	}
	return r
}
