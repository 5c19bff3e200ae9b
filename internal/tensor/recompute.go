package tensor

import "slices"

// Recompute calls f, and keeps for its gradient only its tape and what that captures.
func Recompute(name string, f Function, inputs []*Tensor) ([]*Tensor, error) {
	if err := firstError(name, inputs); err != nil {
		return nil, err
	}
	return Scope(func() ([]*Tensor, error) {
		if current().noGrad {
			results, err := f(slices.Clone(inputs))
			return results, FirstError(name, results, err)
		}
		// The graph is recorded, and then dropped, so that f chooses the ops that it would without this.
		recording, results, err := Record(name, nil, func([]*Tensor) ([]*Tensor, error) { return f(slices.Clone(inputs)) })
		if err != nil {
			return nil, err
		}
		var tracked []int
		for i, result := range results {
			if result.RequiresGrad() {
				tracked = append(tracked, i)
			}
		}
		if len(tracked) == 0 {
			return results, nil
		}
		tape, sources := recording.trimmed(tracked)
		var reached []int
		for i, flows := range tape.flows() {
			if flows {
				reached = append(reached, i)
			}
		}
		attached, err := WithGradient(name, Pick(sources, reached), Pick(results, tracked), sources, recomputed(name, tape, reached))
		if err != nil {
			return nil, err
		}
		results = slices.Clone(results)
		Put(results, tracked, attached)
		return results, nil
	})
}

// trimmed returns the tape of those results, and the captured tensors that it needs. It had no other inputs.
func (r Recording) trimmed(results []int) (tape *Tape, sources []*Tensor) {
	tape, needed := r.only(Pick(r.Results, results))
	tape.Inputs = nil
	for i, slot := range r.Inputs {
		if needed[slot] {
			tape.Inputs, sources = append(tape.Inputs, slot), append(sources, r.Captured[i])
		}
	}
	return tape, sources
}

// recomputed returns the gradient with respect to the tape's inputs at those places. All of its inputs are saved.
func recomputed(name string, tape *Tape, places []int) GradientFunc {
	return func(p Pullback) ([]*Tensor, error) {
		wanted := make([]bool, len(p.Saved))
		Put(wanted, places, p.Wanted)
		if _, err := Invoke(name, Pin{p.Engine, true}); err != nil {
			return nil, err
		}
		defer Invoke(name, Pin{p.Engine, false}) //nolint:errcheck // only a closed engine fails, as the next call will say
		gradients, err := tape.PullBack(name, p.Saved, p.Gradients, wanted)
		if err != nil {
			return nil, err
		}
		return Pick(gradients, places), nil
	}
}
