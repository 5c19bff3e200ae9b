package transform

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Cond is [Switch] for a scalar that is zero or not.
func Cond(name string, predicate value, onTrue, onFalse tensor.Function, operands values) ([]*tensor.Tensor, error) {
	if err := checkScalar(name, "predicate", "", predicate, true); err != nil {
		return nil, err
	}
	return tensor.Scope(func() (values, error) {
		o := ops{name, predicate.Engine()}
		return o.branch(o.cast(o.cast(predicate, abi.Bool), abi.I32), []tensor.Function{onFalse, onTrue}, operands)
	})
}

// Switch returns what the branch at that index, which is clamped, makes of the operands.
func Switch(name string, index value, branches []tensor.Function, operands values) ([]*tensor.Tensor, error) {
	if err := checkScalar(name, "index", "an integer", index, index.DType() != abi.Bool && index.DType() < abi.F16); err != nil {
		return nil, err
	}
	if len(branches) == 0 {
		return nil, tensor.Errorf(abi.ErrArgument, name, "there are no branches")
	}
	return tensor.Scope(func() (values, error) {
		o := ops{name, index.Engine()}
		return o.branch(o.clampIndex(index, len(branches)-1), branches, operands)
	})
}

func (o ops) branch(index value, branches []tensor.Function, operands values) (values, error) {
	inputs, err := o.checked(prepend(index, operands)...)
	if err != nil {
		return nil, err
	}
	var c choice
	for _, f := range branches {
		recording, err := tensor.Sketch(o.name, o.engine, mapped(operands, tensor.OperandOf), f)
		if err != nil {
			return nil, err
		}
		takes := slices.Concat(span(1, 1+len(operands)), span(len(inputs), len(inputs)+len(recording.Captured)))
		c, inputs = append(c, branch{recording.Tape, takes}), append(inputs, recording.Captured...)
		if err := alike(o.name, "the branches must return alike", recording.OutlinesAt(recording.Results), c.outlines()); err != nil {
			return nil, err
		}
	}
	return tensor.Invoke(o.name, c, inputs...)
}

// choice is the primitive. Its first input is an I32 that names a branch.
type choice []branch

type branch struct {
	*tensor.Tape
	takes []int // its places among the choice's inputs
}

func (c choice) outlines() []tensor.Outline { return c[0].OutlinesAt(c[0].Results) }

// Outlines returns those of any branch.
func (c choice) Outlines(string, values) ([]tensor.Outline, error) { return c.outlines(), nil }

// Apply runs one branch.
func (c choice) Apply(name string, inputs values) (values, error) {
	if !tensor.Tracing() {
		taken, err := readIndex(name, inputs[0])
		if err != nil {
			return nil, err
		}
		return c[taken].Replay(name, tensor.Pick(inputs, c[taken].takes))
	}
	o, plans := ops{name, inputs[0].Engine()}, mapped(c, func(b branch) *tensor.Plan { return planOf(name, b.Tape) })
	run := func(ctx context.Context, inputs values) (values, error) {
		taken, err := readIndex(name, inputs[0])
		if err != nil {
			return nil, err
		}
		return plans[taken].Run(ctx, name, tensor.Pick(inputs, c[taken].takes))
	}
	results, err := tensor.Control{Name: name, Results: c.outlines(), Run: run, Plans: plans}.Apply(o.engine, inputs...)
	if err != nil {
		return nil, err
	}
	return tensor.WithGradient(name, inputs, results, inputs, func(p tensor.Pullback) (values, error) { return c.pull(o, p) })
}

// pull chooses among the branches' gradients.
func (c choice) pull(o ops, p tensor.Pullback) (values, error) {
	inputs, wanted := p.Saved, where(p.Wanted)
	pulls := mapped(c, func(b branch) tensor.Function {
		return func(values) (values, error) {
			own, err := b.PullBack(o.name, tensor.Pick(inputs, b.takes), p.Gradients, tensor.Pick(p.Wanted, b.takes))
			if err != nil {
				return nil, err
			}
			all := make(values, len(inputs))
			tensor.Put(all, b.takes, own)
			return mapped(wanted, func(i int) value { return o.orZeros(all[i], inputs[i].Outline()) }), nil
		}
	})
	results, err := o.branch(inputs[0], pulls, nil)
	if err != nil {
		return nil, err
	}
	gradients := make(values, len(inputs))
	tensor.Put(gradients, wanted, results)
	return gradients, nil
}

func (r rule) choice(c choice) (values, error) {
	if r.batched(0) {
		return r.everyBranch(c)
	}
	// A result is a batch if it is one in any branch, which a first look at each finds out.
	batched := make([]bool, len(r.results))
	branches := mapped(c, func(b branch) tensor.Function {
		return func(values) (values, error) {
			results, err := r.replay(b.Tape, tensor.Pick(r.in, b.takes))
			for i, result := range results {
				if batched[i] = batched[i] || isBatched(result, r.results[i]); batched[i] {
					results[i] = r.spread(result, r.results[i])
				}
			}
			return results, err
		}
	})
	for _, f := range branches[1:] {
		if _, err := tensor.Sketch(r.name, r.engine, nil, f); err != nil {
			return nil, err
		}
	}
	return r.branch(r.in[0], branches, nil)
}

// everyBranch runs them all, and gives each example the results of its own.
func (r rule) everyBranch(c choice) (chosen values, _ error) {
	for number, b := range c {
		taken := r.each(abi.OpEq, r.in[0], r.scalar(abi.I32, float64(number)))
		given, batched := tensor.Pick(r.in, b.takes), tensor.Pick(r.flags(), b.takes)
		if anyTracked(given) {
			given = r.confine(taken, given, batched)
			used := r.fold(taken, abi.Max, 0)
			for i, x := range given {
				if !batched[i] && x.RequiresGrad() {
					given[i] = r.each(abi.OpSelect, used, x, r.each(abi.OpDetach, x))
				}
			}
		}
		results, err := r.replay(b.Tape, given)
		if err != nil {
			return nil, err
		}
		for i, result := range results {
			if results[i] = r.spread(result, r.results[i]); number > 0 {
				results[i] = r.choose(taken, results[i], chosen[i])
			}
		}
		chosen = results
	}
	return chosen, nil
}

// choose selects between two batches, example by example.
func (b batch) choose(taken, onTrue, onFalse value) value {
	if !onTrue.Usable() {
		return onTrue
	}
	return b.each(abi.OpSelect, b.reshape(taken, prepend(b.size, slices.Repeat([]int{1}, onTrue.Rank()-1))...), onTrue, onFalse)
}

// confine gives the examples that do not take a branch the values of one that does, and no gradient. Their own might make
// NaNs there, which would reach the gradient of a shared value.
func (b batch) confine(taken value, all values, batched []bool) values {
	if all = slices.Clone(all); b.size == 0 {
		return all
	}
	first := b.reshape(b.apply(abi.OpArgExtreme, tensor.Ints(0, 1), b.cast(taken, abi.I32)), 1)
	for _, i := range where(batched) {
		all[i] = b.choose(taken, all[i], b.rows(b.each(abi.OpDetach, all[i]), first))
	}
	return all
}
