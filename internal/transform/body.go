package transform

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// body is one turn of a loop. Its tape takes the carries, a slice of each sequence and the constants, and gives the next
// carries and then the turn's outputs.
type body struct {
	*tensor.Tape
	carries, sequences int
	seeds              int // the last of the carries are the states of random ops
}

// carried describes a carry, which may come to require a gradient on a later turn.
func carried(x value) tensor.Operand {
	return tensor.Operand{Outline: x.Outline(), Tracked: tensor.Records()}
}

// bodyOf returns a body and its inputs. Each implicit seed becomes a carry, so that each turn draws other numbers, and a
// gradient can repeat them.
func (o ops) bodyOf(r tensor.Recording, init, sequences values) (body, values) {
	b := body{r.Tape, len(init) + len(r.Seeds), len(sequences), len(r.Seeds)}
	if b.seeds == 0 {
		return b, slices.Concat(init, sequences, r.Captured)
	}
	words := func(first, second uint64) value {
		return tensor.Chain(tensor.FromSlice(o.name, o.engine, []int{2}, []uint64{first, second}))
	}
	newSlot := func() int {
		b.Outlines = append(b.Outlines, tensor.Outline{DType: abi.U64, Shape: []int{2}})
		return len(b.Outlines) - 1
	}
	// Keys step evenly, from a multiple of the first, so that those of a loop inside another do not meet.
	stride, factor, strideSlot := words(0x9e3779b97f4a7c15, 0), words(0xd1342543de82ef95, 1), newSlot()
	given := len(init) + len(sequences)
	slots := tensor.Pick(b.Inputs[given:], r.Seeds)
	constants := slices.DeleteFunc(span(0, len(r.Captured)), func(i int) bool { return slices.Contains(r.Seeds, i) })
	b.Inputs = slices.Concat(b.Inputs[:len(init)], slots, b.Inputs[len(init):given], tensor.Pick(b.Inputs[given:], constants), []int{strideSlot})
	b.Results = slices.Insert(b.Results, len(init), mapped(slots, func(slot int) int {
		next := newSlot()
		add := tensor.CoreOp{Op: abi.OpAdd, Results: 1}
		b.Steps = append(b.Steps, tensor.Step{Name: o.name, Does: add, In: []int{slot, strideSlot}, Out: []int{next}})
		return next
	})...)
	states := mapped(tensor.Pick(r.Captured, r.Seeds), func(state value) value { return o.each(abi.OpMul, state, factor) })
	return b, slices.Concat(init, states, sequences, tensor.Pick(r.Captured, constants), values{stride})
}

func (b body) carryOutlines() []tensor.Outline  { return b.OutlinesAt(b.Results[:b.carries]) }
func (b body) outputOutlines() []tensor.Outline { return b.OutlinesAt(b.Results[b.carries:]) }

func planOf(name string, tape *tensor.Tape) *tensor.Plan {
	return tensor.NewPlan(func(inputs values) (values, error) { return tape.Replay(name, inputs) })
}

// bindable copies those that every run of a plan would otherwise copy.
func (o ops) bindable(all values) values {
	return mapped(all, func(x value) value {
		if x.BindsDirectly() {
			return x
		}
		return o.each(abi.OpCopy, x)
	})
}

// turn runs a plan whose results take the place of its first inputs, and frees those.
func turn(ctx context.Context, name string, plan *tensor.Plan, carries values, rest ...values) (values, error) {
	defer closeAll(carries)
	return plan.Run(ctx, name, slices.Concat(prepend(carries, rest)...))
}

func closeAll(all values) {
	for _, x := range all {
		x.Close()
	}
}

// readIndex waits for a scalar.
func readIndex(name string, x value) (int, error) {
	data, err := x.Bytes(name)
	if err != nil {
		return 0, err
	}
	return int(tensor.Word(x.DType(), data)), nil
}

// batchBody returns the body for a batch, and which of its inputs are batches. A carry is one if it is on any turn.
func (r rule) batchBody(b body) (_ tensor.Recording, batched []bool, _ error) {
	batched, examples := r.flags(), b.OutlinesAt(b.Inputs)
	for {
		settled := true
		recording, err := r.sketch(examples, slices.Clone(batched), anyTracked(r.in), func(in values) (values, error) {
			results, err := r.replay(b.Tape, in)
			for i := 0; i < b.carries && err == nil; i++ {
				if batched[i] {
					results[i] = r.spread(results[i], examples[i])
				} else if isBatched(results[i], examples[i]) {
					batched[i], settled = true, false
				}
			}
			return results, err
		})
		if err != nil || settled {
			return recording, batched, err
		}
	}
}

// spreadWhere returns the inputs, with the batch axis where the flags say so.
func (r rule) spreadWhere(batched []bool) values {
	inputs := slices.Clone(r.in)
	tensor.Put(inputs, where(batched), mapped(where(batched), r.whole))
	return inputs
}
