package tensor

import (
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Recording is a tape, and the tensors for its last inputs: all that the function used but was not given and did not make.
type Recording struct {
	*Tape
	Captured []*Tensor
	// Seeds are the places in Captured of the implicit seeds of random ops.
	Seeds []int
}

// recorder notes the primitives that a goroutine invokes.
type recorder struct {
	Recording
	name  string
	slots map[*Tensor]int
	// The goroutine's state around the function. What is captured belongs there.
	outer state
	// Only a sketch has these: its stand-ins for captured tensors, by slot, and the implicit seeds that it has drawn.
	standIns map[int]*Tensor
	drawn    map[*Tensor]bool
}

func newRecorder(name string) *recorder {
	return &recorder{Recording: Recording{Tape: &Tape{}}, name: name, slots: map[*Tensor]int{}, outer: *current()}
}

// Record calls f as usual, and also returns its tape. The captured tensors belong to the caller's scope.
func Record(name string, inputs []*Tensor, f Function) (Recording, []*Tensor, error) {
	return record(name, inputs, nil, f)
}

// record takes any twins for the inputs in their places, should f close over them.
func record(name string, inputs, twins []*Tensor, f Function) (_ Recording, results []*Tensor, err error) {
	r := newRecorder(name)
	r.Inputs = r.add(inputs)
	for i, twin := range twins {
		r.slots[twin] = r.Inputs[i]
	}
	within(func(s *state) {
		s.recorder = r
		if results, err = f(slices.Clone(inputs)); err == nil {
			err = r.finish(results)
		}
	})
	return r.Recording, results, err
}

// RecordTracked is Record with every float input requiring a gradient, even inside NoGrad. It also returns those inputs.
func RecordTracked(name string, inputs []*Tensor, f Function) (r Recording, tracked, results []*Tensor, err error) {
	within(func(s *state) {
		s.noGrad = false
		tracked, err = Each(name, inputs, func(t *Tensor, name string) (*Tensor, error) {
			if t.RequiresGrad() || t.DType() < abi.F16 {
				return t, t.Check(name)
			}
			return watch(t, name)
		})
		if err == nil {
			r, results, err = record(name, tracked, inputs, f)
		}
	})
	return r, tracked, results, err
}

func (r *recorder) finish(results []*Tensor) (err error) {
	if err := firstError(r.name, results); err != nil {
		return err
	}
	r.Results, err = r.slotsOf(results)
	return err
}

// add gives the tensors new slots.
func (r *recorder) add(tensors []*Tensor) []int {
	slots := make([]int, len(tensors))
	for i, t := range tensors {
		slots[i], r.slots[t] = len(r.Outlines), len(r.Outlines)
		r.Outlines = append(r.Outlines, t.Outline())
	}
	return slots
}

// outside runs f as if the function had not been entered.
func (r *recorder) outside(f func()) {
	within(func(s *state) {
		*s = r.outer
		f()
	})
}

func (r *recorder) slotsOf(tensors []*Tensor) ([]int, error) {
	slots := make([]int, len(tensors))
	for i, t := range tensors {
		if _, known := r.slots[t]; !known {
			if err := r.capture(t); err != nil {
				return nil, err
			}
		}
		slots[i] = r.slots[t]
	}
	return slots, nil
}

// capture takes a handle of its own, since the function may close the tensor.
func (r *recorder) capture(t *Tensor) (err error) {
	var held *Tensor
	if r.outside(func() { held, err = t.Alias(r.name) }); err != nil {
		return err
	}
	if r.drawn[t] {
		r.Seeds = append(r.Seeds, len(r.Captured))
	}
	slot := r.add([]*Tensor{t})[0]
	r.Inputs, r.Captured = append(r.Inputs, slot), append(r.Captured, held)
	if r.sketches() {
		return r.standInFor(slot, held)
	}
	return nil
}

func (r *recorder) invoke(name string, p Primitive, inputs []*Tensor) (results []*Tensor, err error) {
	switch p := p.(type) {
	case seed:
		return r.drawSeed(name, p)
	case CoreOp:
		if p.Results == 0 {
			return nil, r.write(name, p, inputs)
		}
		if inputs, err = withSeed(name, p, inputs); err != nil {
			return nil, err
		}
	}
	slots, err := r.slotsOf(inputs)
	if err != nil {
		return nil, err
	}
	if r.sketches() {
		results, err = r.sketch(name, p, slots, inputs)
	} else {
		results, err = r.passOn(name, p, inputs)
	}
	if err != nil {
		return nil, err
	}
	r.Steps = append(r.Steps, Step{name, p, slots, r.add(results), current().noGrad, current().rounding, siteOfStep()})
	Announce(Recorded{inputs, results})
	return results, nil
}

func (r *recorder) passOn(name string, p Primitive, inputs []*Tensor) (results []*Tensor, err error) {
	within(func(s *state) {
		s.recorder = r.outer.recorder
		results, err = Invoke(name, p, inputs...)
	})
	return results, err
}

// write performs a write in place, which a replay does not repeat. Steps so far get a copy of what it overwrites, and
// later ones capture the new values.
func (r *recorder) write(name string, op CoreOp, inputs []*Tensor) (err error) {
	if r.sketches() {
		return r.refuseEffect(name)
	}
	targets := inputs
	if op.Op == abi.OpFill || op.Op == abi.OpCopyFrom || op.Op == abi.OpInto || op.Op == abi.OpSetRows {
		targets = inputs[:1]
	}
	storages := map[uint64]bool{}
	for _, target := range targets {
		details, _ := target.describe()
		storages[details.Storage] = true
	}
	isWritten := func(t *Tensor) bool {
		details, ok := t.describe()
		return ok && storages[details.Storage]
	}
	for i, held := range r.Captured {
		if isWritten(held) {
			if r.outside(func() { r.Captured[i], err = Apply(name, abi.OpCopy, Args{}, held) }); err != nil {
				return err
			}
		}
	}
	maps.DeleteFunc(r.slots, func(t *Tensor, _ int) bool { return isWritten(t) })
	_, err = r.passOn(name, op, inputs)
	return err
}

// noteAction precedes a change to a tensor's gradient state, after which it is no longer the value that the tape knows.
func (r *recorder) noteAction(name string, t *Tensor) error {
	for ; r != nil; r = r.outer.recorder {
		if r.sketches() {
			return r.refuseEffect(name)
		}
		delete(r.slots, t)
	}
	return nil
}

// RefuseOnTape fails inside a function that is being recorded, for a call that a tape cannot hold.
func RefuseOnTape(name string) error {
	if r := current().recorder; r != nil {
		return Errorf(abi.ErrUnsupported, name, "it cannot be called inside %s: it must be the outer of the two", r.name)
	}
	return nil
}
