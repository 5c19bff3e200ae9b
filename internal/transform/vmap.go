package transform

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Unmapped is the axis of a value that all examples share.
const Unmapped = math.MinInt

// Vmap calls f once, on stand-ins for one example, and then does what it did for all examples at once.
func Vmap(name string, f tensor.Function, inAxes, outAxes []int, arguments values) ([]*tensor.Tensor, error) {
	if err := tensor.FirstError(name, arguments, nil); err != nil {
		return nil, err
	}
	return tensor.Scope(func() (values, error) {
		places, inputs, err := mappedArguments(name, inAxes, arguments)
		if err != nil {
			return nil, err
		}
		b := batch{ops{name, inputs[0].Engine()}, inputs[0].Size(0)}
		recording, err := tensor.Sketch(name, b.engine, mapped(inputs, sliceOf), func(examples values) (values, error) {
			given := slices.Clone(arguments)
			tensor.Put(given, places, examples)
			return f(given)
		})
		if err != nil {
			return nil, err
		}
		axes, err := axesOf(name, "results", outAxes, len(recording.Results))
		if err != nil {
			return nil, err
		}
		results, err := b.replay(recording.Tape, slices.Concat(inputs, recording.Captured))
		if err != nil {
			return nil, err
		}
		return b.placeAxes(results, recording.OutlinesAt(recording.Results), axes)
	})
}

// axesOf returns an axis for each of that many values.
func axesOf(name, of string, given []int, count int) ([]int, error) {
	switch len(given) {
	case 0:
		return make([]int, count), nil
	case 1:
		return slices.Repeat(given, count), nil
	case count:
		return given, nil
	}
	return nil, tensor.Errorf(abi.ErrArgument, name, "there are %d axes for %d %s", len(given), count, of)
}

// mappedArguments returns those that have a batch axis, with that axis first.
func mappedArguments(name string, inAxes []int, arguments values) (places []int, inputs values, _ error) {
	axes, err := axesOf(name, "arguments", inAxes, len(arguments))
	if err != nil {
		return nil, nil, err
	}
	for i, x := range arguments {
		switch size := x.Size(axes[i]); {
		case axes[i] == Unmapped:
			continue
		case size < 0:
			return nil, nil, tensor.Errorf(abi.ErrArgument, name, "argument %d of shape %v has no axis %d", i, x.Shape(), axes[i])
		case inputs != nil && size != inputs[0].Size(0):
			return nil, nil, tensor.Errorf(abi.ErrShape, name, "the mapped axes differ in size: %d in argument %d, %d in argument %d",
				inputs[0].Size(0), places[0], size, i)
		}
		places, inputs = append(places, i), append(inputs, ops{name: name}.move(x, absolute(axes[i], x.Rank()), 0))
	}
	if inputs == nil {
		return nil, nil, tensor.Errorf(abi.ErrArgument, name, "at least one argument must be mapped")
	}
	return places, inputs, tensor.FirstError(name, inputs, nil)
}

func (b batch) placeAxes(results values, examples []tensor.Outline, axes []int) (values, error) {
	for i, example := range examples {
		switch axis, rank := axes[i], len(example.Shape)+1; {
		case axis == Unmapped && isBatched(results[i], example):
			return nil, tensor.Errorf(abi.ErrArgument, b.name, "result %d differs between examples, so it cannot be Unmapped", i)
		case axis == Unmapped:
		case axis < -rank || axis >= rank:
			return nil, tensor.Errorf(abi.ErrArgument, b.name, "axis %d is out of range for result %d, of rank %d", axis, i, rank)
		default:
			results[i] = b.move(b.spread(results[i], example), 0, absolute(axis, rank))
		}
	}
	return b.checked(results...)
}

// absolute takes an axis that is in range, and may count from the end.
func absolute(axis, rank int) int { return (axis + rank) % rank }

// batch runs ops on many examples. A value that differs between them has one more axis than an example's, which is first.
type batch struct {
	ops
	size int
}

func isBatched(x value, example tensor.Outline) bool { return x.Rank() > len(example.Shape) }

// spread gives a shared value the batch axis too.
func (b batch) spread(x value, example tensor.Outline) value {
	if isBatched(x, example) {
		return x
	}
	return b.broadcast(x, prepend(b.size, example.Shape))
}

func (b batch) replay(tape *tensor.Tape, inputs values) (values, error) {
	return tape.Interpret(b.name, inputs, func(step *tensor.Step, in values) (values, error) {
		return tensor.Scope(func() (values, error) {
			r := rule{batch{ops{step.Name, b.engine}, b.size}, in, tape.OutlinesAt(step.In), tape.OutlinesAt(step.Out)}
			results, err := r.of(step.Does)
			if err != nil {
				return nil, err
			}
			return r.checked(results...)
		})
	})
}

// sketch returns the tape of f, whose operands are examples, or batches of them where the flags say so.
func (b batch) sketch(examples []tensor.Outline, batched []bool, tracked bool, f tensor.Function) (tensor.Recording, error) {
	operands := make([]tensor.Operand, len(examples))
	for i, example := range examples {
		if operands[i] = (tensor.Operand{Outline: example, Tracked: tracked}); batched[i] {
			operands[i].Outline = stacked(b.size, example)
		}
	}
	return tensor.Sketch(b.name, b.engine, operands, f)
}
