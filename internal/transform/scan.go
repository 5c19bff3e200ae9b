package transform

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// ScanFunc is one turn of a scan.
type ScanFunc func(carries, slices values) (next, outputs values)

// Scan loops over the first axis of the sequences, or without any for that many turns. It returns the last carries, and
// each output stacked.
func Scan(name string, f ScanFunc, init, sequences values, length int, reverse bool) (carries, outputs []*tensor.Tensor, err error) {
	if length, err = lengthOf(name, init, sequences, length); err != nil {
		return nil, nil, err
	}
	results, err := tensor.Scope(func() (values, error) {
		o := ops{name, slices.Concat(init, sequences)[0].Engine()}
		operands := slices.Concat(mapped(init, carried), mapped(sequences, sliceOf))
		recording, err := tensor.Sketch(name, o.engine, operands, func(in values) (values, error) {
			next, outputs := f(in[:len(init):len(init)], in[len(init):])
			return slices.Concat(next, outputs), checkCarries(name, init, next)
		})
		if err != nil {
			return nil, err
		}
		b, inputs := o.bodyOf(recording, init, sequences)
		results, err := tensor.Invoke(name, scan{b, length, reverse}, inputs...)
		if err != nil {
			return nil, err
		}
		return slices.Delete(results, len(init), b.carries), nil
	})
	if err != nil {
		return nil, nil, err
	}
	return results[:len(init):len(init)], results[len(init):], nil
}

func lengthOf(name string, init, sequences values, length int) (int, error) {
	switch err := tensor.FirstError(name, slices.Concat(init, sequences), nil); {
	case err != nil:
		return 0, err
	case len(init)+len(sequences) == 0:
		return 0, tensor.Errorf(abi.ErrArgument, name, "there is neither a carry nor an array to scan over")
	case length < 0 || length > 1<<31-1:
		return 0, tensor.Errorf(abi.ErrArgument, name, "the length must lie in 0..2^31-1, got %d", length)
	}
	for i, x := range sequences {
		if x.Rank() == 0 {
			return 0, tensor.Errorf(abi.ErrShape, name, "array %d of xs has no axis to scan over", i)
		}
		if i == 0 && length == 0 {
			length = x.Size(0)
		}
		if x.Size(0) != length {
			return 0, tensor.Errorf(abi.ErrShape, name, "the length is %d, but array %d of xs has shape %v", length, i, x.Shape())
		}
	}
	return length, nil
}

func checkCarries(name string, init, next values) error {
	if err := tensor.FirstError(name, next, nil); err != nil {
		return err
	}
	return alike(name, "the body must return a carry like the one it gets", tensor.OutlinesOf(next), tensor.OutlinesOf(init))
}

// scan is the primitive. It takes the first carries, the whole sequences and the constants.
type scan struct {
	body
	length  int
	reverse bool
}

// Outlines returns those of the carries, then of the stacked outputs.
func (s scan) Outlines(string, values) ([]tensor.Outline, error) { return s.outlines(), nil }

func (s scan) outlines() []tensor.Outline {
	return append(s.carryOutlines(), mapped(s.outputOutlines(), func(o tensor.Outline) tensor.Outline { return stacked(s.length, o) })...)
}

// withHistory also gives the carries before each turn, which are all that the gradient keeps.
func (s scan) withHistory() scan {
	tape := *s.Tape
	tape.Results = slices.Concat(tape.Results, tape.Inputs[:s.carries])
	s.Tape = &tape
	return s
}

// Apply runs the loop.
func (s scan) Apply(name string, inputs values) (values, error) {
	o := ops{name, inputs[0].Engine()}
	if !anyTracked(inputs) {
		return s.run(o, inputs)
	}
	return tensor.Scope(func() (values, error) {
		results, err := s.withHistory().run(o, inputs)
		if err != nil {
			return nil, err
		}
		count := len(s.Results)
		gradient := func(p tensor.Pullback) (values, error) { return s.pull(o, p) }
		return tensor.WithGradient(name, inputs, results[:count], slices.Concat(inputs, results[count:]), gradient)
	})
}

// run replays one plan, which carries its own position, reads its slices and writes its outputs in their places.
func (s scan) run(o ops, inputs values) (values, error) {
	plan := tensor.NewPlan(func(in values) (values, error) { return s.step(o, in) })
	run := func(ctx context.Context, inputs values) (_ values, err error) {
		first := (s.length - 1) * tensor.Flag(s.reverse)
		carries := prepend(o.reshape(o.scalar(abi.I32, float64(first)), 1), inputs[:s.carries])
		rest := o.bindable(inputs[s.carries:])
		outputs := mapped(s.outlines()[s.carries:], func(all tensor.Outline) value { return tensor.Chain(all.Full(o.name, o.engine, 0)) })
		for range s.length {
			if carries, err = turn(ctx, o.name, plan, carries, rest, outputs); err != nil {
				return nil, err
			}
		}
		return o.checked(slices.Concat(carries[1:], outputs)...)
	}
	return tensor.Control{Name: o.name, Results: s.outlines(), Run: run, Plans: []*tensor.Plan{plan}}.Apply(o.engine, inputs...)
}

func (s scan) step(o ops, in values) (values, error) {
	position, inputs, outputs := in[0], in[1:1+len(s.Inputs)], in[1+len(s.Inputs):]
	for i := s.carries; i < s.carries+s.sequences; i++ {
		inputs[i] = o.reshape(o.rows(inputs[i], position), inputs[i].Shape()[1:]...)
	}
	results, err := s.Replay(o.name, inputs)
	if err != nil {
		return nil, err
	}
	for i, y := range results[s.carries:] {
		if err := tensor.Mutate(o.name, abi.OpSetRows, tensor.Args{}, outputs[i], position, o.reshape(y, prepend(1, y.Shape())...)); err != nil {
			return nil, err
		}
	}
	return prepend(o.each(abi.OpAdd, position, o.scalar(abi.I32, float64(1-2*tensor.Flag(s.reverse)))), results[:s.carries]), nil
}

func (s scan) pull(o ops, p tensor.Pullback) (values, error) {
	inputs, history := p.Saved[:len(s.Inputs)], p.Saved[len(s.Inputs):]
	if p.Recorded {
		// The saved history is a constant, and a second derivative needs to know how it came about.
		again, err := tensor.Invoke(o.name, s.withHistory(), inputs...)
		if err != nil {
			return nil, err
		}
		history = again[len(s.Results):]
	}
	r, err := o.reverse(s.body, inputs, p)
	if err != nil {
		return nil, err
	}
	given := slices.Concat(r.init, history, inputs[s.carries:s.carries+s.sequences], r.weights, r.constants)
	results, err := tensor.Invoke(o.name, scan{r.body, s.length, !s.reverse}, given...)
	if err != nil {
		return nil, err
	}
	return r.gradients(o, inputs, results), nil
}

func (r rule) scan(s scan) (values, error) {
	recording, batched, err := r.batchBody(s.body)
	if err != nil {
		return nil, err
	}
	inputs := r.spreadWhere(batched)
	for _, i := range between(batched, s.carries, s.carries+s.sequences) {
		inputs[i] = r.move(inputs[i], 0, 1)
	}
	s.Tape = recording.Tape
	results, err := tensor.Invoke(r.name, s, slices.Concat(inputs, recording.Captured)...)
	for i := s.carries; i < len(results); i++ {
		if isBatched(results[i], r.results[i]) {
			results[i] = r.move(results[i], 1, 0)
		}
	}
	return results, err
}
