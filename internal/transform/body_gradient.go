package transform

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// reversal is the gradient of a loop, as the body of another that goes the other way.
//
// That carries the gradients of carries, and the totals of the constants' gradients. Its sequences are the loop's carries
// before each turn, the loop's sequences, and the gradients of its outputs. It gives the gradients of sequences.
type reversal struct {
	body
	init, constants values
	weights         values // the gradients of outputs
	// The loop's inputs whose gradients it gives, in the order of its results.
	gives []int
}

// activeResults says which results of a turn get a gradient, and which inputs those reach. The others are left out, since
// zero times an infinite derivative would be NaN.
func (b body) activeResults(gradients values) (results, inputs []bool) {
	results = mapped(gradients, isPresent)
	for {
		inputs = b.Flows(where(results))
		fresh := slices.DeleteFunc(where(inputs[:b.carries]), func(i int) bool { return results[i] })
		if len(fresh) == 0 {
			return results, inputs
		}
		tensor.Put(results, fresh, slices.Repeat([]bool{true}, len(fresh)))
	}
}

func (o ops) reverse(b body, inputs values, p tensor.Pullback) (r reversal, err error) {
	active, wanted := b.activeResults(p.Gradients)
	fixed := b.carries + b.sequences
	for i := b.carries; i < len(wanted); i++ {
		wanted[i] = wanted[i] && p.Wanted[i]
	}
	carries, outputs := between(active, 0, b.carries), between(active, b.carries, len(active))
	sequences, totals := between(wanted, b.carries, fixed), between(wanted, fixed, len(wanted))
	examples, outlines := b.OutlinesAt(b.Inputs), b.OutlinesAt(b.Results)

	r.gives, r.weights = slices.Concat(carries, totals, sequences), tensor.Pick(p.Gradients, outputs)
	for _, i := range carries {
		r.init = append(r.init, o.orZeros(p.Gradients[i], examples[i]))
	}
	for _, i := range totals {
		r.init = append(r.init, o.uniform(tensor.Outline{DType: max(examples[i].DType, abi.F32), Shape: examples[i].Shape}, 0))
	}
	if _, err := o.checked(r.init...); err != nil {
		return r, err
	}
	operands := mapped(slices.Concat(tensor.OutlinesOf(r.init), examples[:fixed], tensor.Pick(outlines, outputs)),
		func(outline tensor.Outline) tensor.Operand { return tensor.Operand{Outline: outline} })
	recording, err := tensor.Sketch(o.name, o.engine, operands, func(in values) (values, error) {
		given, weights := cutter[value]{in}, make(values, len(outlines))
		tensor.Put(weights, carries, given.take(len(carries)))
		sums, varying := given.take(len(totals)), given.take(fixed)
		tensor.Put(weights, outputs, given.rest)
		gradients, err := b.PullBack(o.name, slices.Concat(varying, inputs[fixed:]), weights, wanted)
		if err != nil {
			return nil, err
		}
		results := mapped(r.gives, func(i int) value { return o.orZeros(gradients[i], examples[i]) })
		for i, sum := range sums {
			term := &results[len(carries)+i]
			*term = o.each(abi.OpAdd, sum, o.cast(*term, sum.DType()))
		}
		return results, nil
	})
	r.body, r.constants = body{Tape: recording.Tape, carries: len(r.init), sequences: fixed + len(outputs)}, recording.Captured
	return r, err
}

// between returns the places of the true flags within a range.
func between(flags []bool, from, to int) []int {
	return slices.DeleteFunc(span(from, to), func(i int) bool { return !flags[i] })
}

func (o ops) orZeros(x value, like tensor.Outline) value {
	if x == nil {
		return o.uniform(like, 0)
	}
	return x
}

// gradients takes the results of the reversed loop.
func (r reversal) gradients(o ops, inputs, results values) values {
	gradients := make(values, len(inputs))
	for i, place := range r.gives {
		gradients[place] = o.cast(results[i], inputs[place].DType())
	}
	return gradients
}
