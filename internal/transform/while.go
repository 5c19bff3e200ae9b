package transform

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// While replaces the carries with what f makes of them, for as long as the condition holds.
func While(name string, condition func(values) value, f func(values) values, init values) ([]*tensor.Tensor, error) {
	if err := tensor.FirstError(name, init, nil); err != nil {
		return nil, err
	}
	if len(init) == 0 {
		return nil, tensor.Errorf(abi.ErrArgument, name, "there is no carry")
	}
	led := func(carries values) (values, error) {
		goesOn := condition(slices.Clone(carries))
		return prepend(goesOn, carries), checkScalar(name, "condition", "a Bool", goesOn, goesOn.DType() == abi.Bool)
	}
	return tensor.Scope(func() (values, error) {
		o := ops{name, init[0].Engine()}
		first, err := led(init)
		if err != nil {
			return nil, err
		}
		recording, err := tensor.Sketch(name, o.engine, mapped(first, carried), func(in values) (values, error) {
			next := f(in[1:])
			if err := checkCarries(name, init, next); err != nil {
				return nil, err
			}
			return led(next)
		})
		if err != nil {
			return nil, err
		}
		b, inputs := o.bodyOf(recording, first, nil)
		results, err := tensor.Invoke(name, loop{b}, inputs...)
		if err != nil {
			return nil, err
		}
		return results[1:len(first):len(first)], nil
	})
}

func checkScalar(name, role, dtypes string, x value, fits bool) error {
	switch err := x.Check(name); {
	case err != nil:
		return err
	case x.Rank() > 0:
		return tensor.Errorf(abi.ErrShape, name, "the %s must be a scalar, got shape %v", role, x.Shape())
	case !fits:
		return tensor.Errorf(abi.ErrDType, name, "the %s must be %s, got %v", role, dtypes, x.DType())
	}
	return nil
}

// loop is the primitive. Its first carry says whether to go on, and it has no sequences and no outputs.
type loop struct{ body }

// Outlines returns those of the carries.
func (l loop) Outlines(string, values) ([]tensor.Outline, error) { return l.carryOutlines(), nil }

// Apply runs the loop.
func (l loop) Apply(name string, inputs values) (values, error) {
	o, plan := ops{name, inputs[0].Engine()}, planOf(name, l.Tape)
	run := func(ctx context.Context, inputs values) (values, error) { return l.run(ctx, o, plan, inputs, closeAll) }
	return tensor.Scope(func() (values, error) {
		results, err := tensor.Control{Name: name, Results: l.carryOutlines(), Run: run, Plans: []*tensor.Plan{plan}}.Apply(o.engine, inputs...)
		if err != nil {
			return nil, err
		}
		return tensor.WithGradient(name, inputs, results, inputs, func(p tensor.Pullback) (values, error) { return l.pull(o, p) })
	})
}

// run gives each turn's carries to spent, once it has the next.
func (l loop) run(ctx context.Context, o ops, plan *tensor.Plan, inputs values, spent func(values)) (values, error) {
	carries, constants := inputs[:l.carries], o.bindable(inputs[l.carries:])
	for {
		if goesOn, err := readIndex(o.name, carries[0]); err != nil || goesOn == 0 {
			return carries, err
		}
		next, err := plan.Run(ctx, o.name, slices.Concat(carries, constants))
		if err != nil {
			return nil, err
		}
		spent(carries)
		carries = next
	}
}

// pull runs the loop again, since no plan could have had room for the carries of an unknown number of turns.
func (l loop) pull(o ops, p tensor.Pullback) (values, error) {
	r, err := o.reverse(l.body, p.Saved, p)
	if err != nil {
		return nil, err
	}
	forward, backward, count := planOf(o.name, l.Tape), planOf(o.name, r.Tape), r.carries
	run := func(ctx context.Context, all values) (values, error) {
		var history []values
		given := cutter[value]{all}
		_, err := l.run(ctx, o, forward, given.take(len(l.Inputs)), func(carries values) { history = append(history, carries) })
		gradients, constants := given.take(count), o.bindable(given.rest)
		for i := len(history) - 1; i >= 0 && err == nil; i-- {
			gradients, err = turn(ctx, o.name, backward, slices.Concat(gradients, history[i]), constants)
		}
		return gradients, err
	}
	inputs := slices.Concat(p.Saved, r.init, r.constants)
	results, err := tensor.Control{Name: o.name, Results: r.carryOutlines(), Run: run, Plans: []*tensor.Plan{forward, backward}}.Apply(o.engine, inputs...)
	if err != nil {
		return nil, err
	}
	results, err = tensor.WithGradient(o.name, inputs, results, nil, func(tensor.Pullback) (values, error) {
		return nil, tensor.Errorf(abi.ErrUnsupported, o.name, "the loop has a gradient, but no second derivative: use Scan")
	})
	if err != nil {
		return nil, err
	}
	return r.gradients(o, p.Saved, results), nil
}

func (r rule) loop(l loop) (values, error) {
	recording, batched, err := r.batchBody(l.body)
	if err != nil {
		return nil, err
	}
	if batched[0] {
		return r.raggedLoop(l, batched)
	}
	l.Tape = recording.Tape
	return tensor.Invoke(r.name, l, slices.Concat(r.spreadWhere(batched), recording.Captured)...)
}

// raggedLoop goes on while any example does. One that has ended keeps its carries.
func (r rule) raggedLoop(l loop, batched []bool) (values, error) {
	own, tracked := l.carries-l.seeds, anyTracked(r.in)
	copy(batched, slices.Repeat([]bool{true}, own))
	led := func(carries values) values { return prepend(r.fold(carries[0], abi.Max, 0), carries) }
	recording, err := r.sketch(prepend(r.examples[0], r.examples), prepend(false, batched), tracked, func(in values) (values, error) {
		in = in[1:]
		given := in
		if tracked {
			given = r.confine(in[0], in, batched)
		}
		next, err := r.replay(l.Tape, given)
		if err != nil {
			return nil, err
		}
		for i := range own {
			next[i] = r.choose(in[0], r.spread(next[i], r.examples[i]), in[i])
		}
		return led(next), nil
	})
	if err != nil {
		return nil, err
	}
	l.Tape, l.carries = recording.Tape, l.carries+1
	results, err := tensor.Invoke(r.name, l, slices.Concat(led(r.spreadWhere(batched)), recording.Captured)...)
	if err != nil {
		return nil, err
	}
	return results[1:], nil
}
