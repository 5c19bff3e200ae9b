package tensor

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Tape is a function as the list of primitives that it called. It holds no tensor, so it can be replayed on any inputs
// of the same outlines, at any time, in a trace or outside. Values are numbered by slots.
type Tape struct {
	Inputs, Results []int
	Steps           []Step
	Outlines        []Outline // by slot
}

// Step is one call of a primitive.
type Step struct {
	Name    string
	Does    Primitive
	In, Out []int

	noGrad, rounding bool
	site             *site // known only to a search for NaNs
}

// OutlinesAt returns the outlines of those slots.
func (t *Tape) OutlinesAt(slots []int) []Outline { return Pick(t.Outlines, slots) }

// Pick returns the elements at those places.
func Pick[T any](all []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = all[place]
	}
	return picked
}

// Replay does what the function did.
func (t *Tape) Replay(name string, inputs []*Tensor) ([]*Tensor, error) {
	return t.Interpret(name, inputs, func(step *Step, in []*Tensor) ([]*Tensor, error) {
		return Invoke(step.Name, step.Does, in...)
	})
}

// Interpret is Replay with f in place of each step. It frees each value after its last use.
func (t *Tape) Interpret(name string, inputs []*Tensor, f func(*Step, []*Tensor) ([]*Tensor, error)) ([]*Tensor, error) {
	return Scope(func() (results []*Tensor, err error) {
		// A step's mode is its own, since a Grad records even inside NoGrad.
		own := (*Tensor).Alias
		if current().noGrad {
			own = (*Tensor).Detach
		}
		if inputs, err = Each(name, inputs, own); err != nil {
			return nil, err
		}
		values, lastUse := make([]*Tensor, len(t.Outlines)), t.lastUses()
		Put(values, t.Inputs, inputs)
		within(func(s *state) {
			for i := 0; i < len(t.Steps) && err == nil; i++ {
				step := &t.Steps[i]
				s.noGrad, s.rounding, s.site = step.noGrad, step.rounding, step.site
				if results, err = f(step, Pick(values, step.In)); err == nil {
					Put(values, step.Out, results)
				}
				for _, slot := range slices.Concat(step.In, step.Out) {
					if lastUse[slot] == i {
						values[slot].Close()
					}
				}
			}
		})
		if err != nil {
			return nil, err
		}
		return Each(name, Pick(values, t.Results), own)
	})
}

// Put sets the elements at those places.
func Put[T any](all []T, places []int, values []T) {
	for i, at := range places {
		all[at] = values[i]
	}
}

func (t *Tape) lastUses() []int {
	last := make([]int, len(t.Outlines))
	for i, step := range t.Steps {
		for _, slot := range slices.Concat(step.In, step.Out) {
			last[slot] = i
		}
	}
	for _, slot := range t.Results {
		last[slot] = len(t.Steps)
	}
	return last
}

// behind marks the slots on which the results depend, by way of the inputs that follow gives for each step.
func (t *Tape) behind(follow func(step *Step, used bool) []int) []bool {
	marked := make([]bool, len(t.Outlines))
	for _, slot := range t.Results {
		marked[slot] = true
	}
	for i := range slices.Backward(t.Steps) {
		step := &t.Steps[i]
		for _, slot := range follow(step, slices.Contains(Pick(marked, step.Out), true)) {
			marked[slot] = true
		}
	}
	return marked
}

// only returns the tape of those results, without the steps that they do not need, and says which slots remain in use.
func (t *Tape) only(results []int) (*Tape, []bool) {
	part := &Tape{Inputs: t.Inputs, Results: results, Steps: t.Steps, Outlines: t.Outlines}
	var steps []Step
	needed := part.behind(func(step *Step, used bool) []int {
		if _, acts := step.Does.(Effect); !used && !acts {
			return nil
		}
		steps = append(steps, *step)
		return step.In
	})
	slices.Reverse(steps)
	part.Steps = steps
	return part, needed
}

// Flows says for each input whether a gradient of the results at those places could reach it.
func (t *Tape) Flows(results []int) []bool {
	return (&Tape{t.Inputs, Pick(t.Results, results), t.Steps, t.Outlines}).flows()
}

func (t *Tape) flows() []bool {
	isFloat := func(slot int) bool { return t.Outlines[slot].IsFloat() }
	reached := Pick(t.behind(func(step *Step, used bool) []int {
		op, isOp := step.Does.(CoreOp)
		if !used || step.noGrad || isOp && op.Op == abi.OpDetach || !slices.ContainsFunc(step.Out, isFloat) {
			return nil
		}
		return step.In
	}), t.Inputs)
	for i, slot := range t.Inputs {
		reached[i] = reached[i] && isFloat(slot)
	}
	return reached
}

// PullBack replays the tape, and returns the gradients of the sum of results[i] * weights[i] with respect to the wanted
// inputs. A nil weight or gradient is zero.
func (t *Tape) PullBack(name string, inputs, weights []*Tensor, wanted []bool) ([]*Tensor, error) {
	var slots []int
	var given []*Tensor
	for i, weight := range weights {
		if weight != nil {
			slots, given = append(slots, t.Results[i]), append(given, weight)
		}
	}
	part, _ := t.only(slots)
	var places []int
	for i, flows := range part.flows() {
		if flows && wanted[i] {
			places = append(places, i)
		}
	}
	gradients := make([]*Tensor, len(inputs))
	if len(places) == 0 {
		return gradients, nil
	}
	pulled, err := Scope(func() ([]*Tensor, error) { return part.pullBackTo(name, inputs, given, places) })
	if err != nil {
		return nil, err
	}
	Put(gradients, places, pulled)
	return gradients, nil
}

func (t *Tape) pullBackTo(name string, inputs, weights []*Tensor, places []int) (values []*Tensor, err error) {
	if inputs = slices.Clone(inputs); current().noGrad {
		if inputs, err = Each(name, inputs, (*Tensor).Detach); err != nil {
			return nil, err
		}
	}
	watched, err := Each(name, Pick(inputs, places), watch)
	if err != nil {
		return nil, err
	}
	Put(inputs, places, watched)
	within(func(s *state) {
		s.noGrad = false
		values, err = t.Replay(name, inputs)
	})
	if err != nil {
		return nil, err
	}
	return Invoke(name, PullBack{len(values)}, slices.Concat(values, weights, watched)...)
}

func watch(t *Tensor, name string) (*Tensor, error) { return t.Do(name, abi.Watch, nil) }
