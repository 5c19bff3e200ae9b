package transform

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// rule batches one step of a tape. Its results must be new handles.
type rule struct {
	batch
	in                values
	examples, results []tensor.Outline // as the tape knows the inputs and the results
}

// Shiftable is a primitive of one input that can act on each slice along a new first axis.
type Shiftable interface{ Shifted() tensor.Primitive }

func (r rule) batched(i int) bool { return isBatched(r.in[i], r.examples[i]) }

func (r rule) flags() []bool { return mapped(span(0, len(r.in)), r.batched) }

// whole returns an input with the batch axis.
func (r rule) whole(i int) value { return r.spread(r.in[i], r.examples[i]) }

func (r rule) wholes() values { return mapped(span(0, len(r.in)), r.whole) }

func (r rule) rank(i int) int { return len(r.examples[i].Shape) }

// shaped gives elements the shape of the first result.
func (r rule) shaped(x value) value { return r.reshape(x, prepend(r.size, r.results[0].Shape)...) }

// aligned returns an input that broadcasts against batches of examples of that rank.
func (r rule) aligned(i, rank int) value {
	if !r.batched(i) || r.rank(i) == rank {
		return r.in[i]
	}
	return r.reshape(r.in[i], slices.Concat([]int{r.size}, slices.Repeat([]int{1}, rank-r.rank(i)), r.examples[i].Shape)...)
}

// led returns an input with the batch axis, which has extent 1 if the examples share it.
func (r rule) led(i int) value {
	if r.batched(i) {
		return r.in[i]
	}
	return r.reshape(r.in[i], prepend(1, r.examples[i].Shape)...)
}

func (r rule) of(p tensor.Primitive) (values, error) {
	// These may give each example its own result from shared inputs.
	switch p := p.(type) {
	case scan:
		return r.scan(p)
	case loop:
		return r.loop(p)
	case choice:
		return r.choice(p)
	case tensor.Action:
		if abi.TensorAction(p) == abi.Watch {
			return tensor.Invoke(r.name, p, r.whole(0))
		}
		return tensor.Invoke(r.name, p, r.in...)
	case tensor.CoreOp:
		if seed, draws := p.Seed(); draws && seed == 0 && !r.batched(1) {
			return r.draw(p)
		}
	}
	if !slices.Contains(r.flags(), true) {
		return tensor.Invoke(r.name, p, r.in...)
	}
	switch p := p.(type) {
	case tensor.CoreOp:
		return r.op(p)
	case tensor.Gradient:
		return r.gradient()
	case tensor.PullBack:
		return tensor.Invoke(r.name, p, r.wholes()...)
	case tensor.Custom:
		return r.custom(p)
	case Shiftable:
		return tensor.Invoke(r.name, p.Shifted(), r.in...)
	}
	return r.oneByOne(p)
}

// draw gives each example its own numbers, as implicit seeds would in a loop.
func (r rule) draw(op tensor.CoreOp) (values, error) {
	x := r.whole(0)
	if op.Op == abi.OpSampleLogits {
		x = r.reshape(x, r.size*product(r.results[0].Shape), x.Size(-1))
	}
	return values{r.shaped(r.apply(op.Op, op.Args, x, r.in[1]))}, nil
}

// gradient relies on each example's having its own copy of what is watched, so that the sum's gradient keeps them apart.
func (r rule) gradient() (values, error) {
	each := r.whole(0)
	results, err := tensor.Invoke(r.name, tensor.Gradient{}, prepend(r.fold(each, abi.Add, span(0, each.Rank())...), r.in[1:])...)
	if err != nil {
		return nil, err
	}
	if results[0].RequiresGrad() {
		results[0], err = each.Alias(r.name)
	} else {
		results[0], err = each.Detach(r.name)
	}
	return results, err
}

// custom batches a gradient function when it is called.
func (r rule) custom(c tensor.Custom) (values, error) {
	all := slices.Clone(r.in)
	for i := c.Inputs; i < c.Inputs+c.Results; i++ {
		all[i] = r.whole(i)
	}
	b, examples, batched, gradient := r.batch, r.examples, r.flags(), c.Gradient
	c.Gradient = func(p tensor.Pullback) (values, error) {
		gradients, err := b.pullEach(gradient, p, examples[c.Inputs:])
		for i, g := range gradients {
			if g != nil {
				if gradients[i] = b.spread(g, examples[i]); !batched[i] {
					gradients[i] = b.fold(gradients[i], abi.Add, 0)
				}
			}
		}
		return gradients, err
	}
	return tensor.Invoke(r.name, c, all...)
}

// pullEach returns each example's gradients. The outlines are an example's, of the results and then of what was saved.
func (b batch) pullEach(gradient tensor.GradientFunc, p tensor.Pullback, examples []tensor.Outline) (values, error) {
	given := slices.Concat(p.Gradients, p.Saved)
	present := where(mapped(given, isPresent))
	operands := mapped(present, func(i int) tensor.Operand {
		return tensor.Operand{Outline: examples[i], Tracked: given[i].RequiresGrad()}
	})
	var found []int
	recording, err := tensor.Sketch(b.name, b.engine, operands, func(in values) (values, error) {
		one, all := p, make(values, len(given))
		tensor.Put(all, present, in)
		one.Gradients, one.Saved = all[:len(p.Gradients):len(p.Gradients)], all[len(p.Gradients):]
		gradients, err := gradient(one)
		found = slices.DeleteFunc(where(mapped(gradients, isPresent)), func(i int) bool { return !p.Wanted[i] })
		return tensor.Pick(gradients, found), err
	})
	if err != nil {
		return nil, err
	}
	results, err := b.replay(recording.Tape, slices.Concat(tensor.Pick(given, present), recording.Captured))
	if err != nil {
		return nil, err
	}
	gradients := make(values, len(p.Wanted))
	tensor.Put(gradients, found, results)
	return gradients, nil
}

// oneByOne serves the ops of package oa that have no rule.
func (r rule) oneByOne(p tensor.Primitive) (values, error) {
	if r.size == 0 {
		return mapped(r.results, func(result tensor.Outline) value { return r.uniform(stacked(0, result), 0) }), nil
	}
	parts := make([]values, len(r.results))
	for example := range r.size {
		in := slices.Clone(r.in)
		for _, i := range where(r.flags()) {
			in[i] = r.reshape(r.apply(abi.OpNarrow, tensor.Ints(0, example, example+1), in[i]), r.examples[i].Shape...)
		}
		results, err := tensor.Invoke(r.name, p, in...)
		if err != nil {
			return nil, err
		}
		for i, result := range results {
			parts[i] = append(parts[i], r.reshape(result, prepend(1, result.Shape())...))
		}
	}
	return mapped(parts, func(each values) value { return r.apply(abi.OpConcat, tensor.Ints(0), each...) }), nil
}
