package transform

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Where each example has its own indices, these rules lay the examples' tables end to end, and shift the indices to match.

// shifted takes I32 indices [batch, count] into tables of that extent, and returns them as one vector.
func (r rule) shifted(indices value, extent int) value {
	starts := r.each(abi.OpMul, r.positions(abi.I32, []int{r.size, 1}, 0), r.scalar(abi.I32, float64(extent)))
	return r.flat(r.each(abi.OpAdd, indices, starts))
}

func (r rule) flat(x value) value { return r.reshape(x, x.Count()) }

// table returns the first input as [batch * extent, the other axes...], and an example's shape in that order.
func (r rule) table(axis int) (value, []int) {
	shape := r.examples[0].Shape
	shape = slices.Concat(shape[axis:axis+1], shape[:axis], shape[axis+1:])
	return r.reshape(r.move(r.whole(0), axis+1, 1), prepend(r.size*shape[0], shape[1:])...), shape
}

func (r rule) gatherRule(a *attributes) value {
	axis := absolute(a.integer(), r.rank(0))
	switch {
	case !r.batched(1):
		return r.move(r.apply(abi.OpGatherAxis, tensor.Ints(axis+1), r.in...), 1, 0)
	case !r.batched(0):
		return r.shaped(r.apply(abi.OpGatherAxis, tensor.Ints(axis), r.in[0], r.flat(r.in[1])))
	}
	table, shape := r.table(axis)
	return r.shaped(r.rows(table, r.shifted(r.clampIndex(r.in[1], shape[0]-1), shape[0])))
}

func (r rule) scatterRule(a *attributes) value {
	axis, combiner := absolute(a.integer(), r.rank(0)), a.integer()
	if !r.batched(1) {
		return r.apply(abi.OpScatterAxis, tensor.Ints(axis+1, combiner), r.whole(0), r.in[1], r.move(r.whole(2), 0, 1))
	}
	table, shape := r.table(axis)
	clamped := r.clampIndex(r.in[1], max(shape[0]-1, 0))
	inside := r.flat(r.each(abi.OpEq, r.cast(clamped, abi.I64), r.cast(r.in[1], abi.I64)))
	indices := r.each(abi.OpSelect, inside, r.shifted(clamped, shape[0]), r.scalar(abi.I32, -1))
	updates := r.reshape(r.whole(2), prepend(r.in[1].Count(), shape[1:])...)
	scattered := r.apply(abi.OpScatterAxis, tensor.Ints(0, combiner), table, indices, updates)
	return r.move(r.reshape(scattered, prepend(r.size, shape)...), 1, axis+1)
}

func (r rule) takeRule(a *attributes) value {
	return r.apply(abi.OpTakeAlongAxis, tensor.Ints(absolute(a.integer(), r.rank(0))+1), r.led(0), r.led(1))
}

func (r rule) putRule(a *attributes) value {
	args := tensor.Ints(absolute(a.integer(), r.rank(0))+1, a.integer())
	return r.apply(abi.OpPutAlongAxis, args, r.whole(0), r.led(1), r.aligned(2, r.rank(0)))
}

// sharedStarts returns the starts of a block that spans the batch.
func (r rule) sharedStarts(starts value) value {
	return r.apply(abi.OpPad, tensor.Lists([]int{1}, nil, nil), starts, r.scalar(starts.DType(), 0))
}

// block returns [batch, elements]: where each example's block lies among the elements of its first input.
func (r rule) block(starts value, sizes []int) value {
	shape := r.examples[0].Shape
	ones := slices.Repeat([]int{1}, len(shape))
	places := r.uniform(stacked(r.size, tensor.Outline{DType: abi.I32, Shape: ones}), 0)
	for axis, extent := range shape {
		start := r.clampIndex(r.apply(abi.OpNarrow, tensor.Ints(1, axis, axis+1), starts), extent-sizes[axis])
		line := slices.Replace(slices.Clone(ones), axis, axis+1, sizes[axis])
		along := r.each(abi.OpAdd, r.reshape(start, prepend(r.size, ones)...), r.positions(abi.I32, line, axis))
		places = r.each(abi.OpAdd, r.each(abi.OpMul, places, r.scalar(abi.I32, float64(extent))), along)
	}
	return r.reshape(places, r.size, product(sizes))
}

func (r rule) dynamicSliceRule(a *attributes) value {
	sizes := a.list()
	if !r.batched(1) {
		return r.apply(abi.OpDynamicSlice, tensor.Lists(prepend(r.size, sizes)), r.in[0], r.sharedStarts(r.in[1]))
	}
	extent := product(r.examples[0].Shape) * tensor.Flag(r.batched(0))
	return r.shaped(r.rows(r.flat(r.in[0]), r.shifted(r.block(r.in[1], sizes), extent)))
}

func (r rule) dynamicUpdateRule(*attributes) value {
	if !r.batched(2) {
		return r.each(abi.OpDynamicUpdateSlice, r.whole(0), r.whole(1), r.sharedStarts(r.in[2]))
	}
	places := r.shifted(r.block(r.in[2], r.examples[1].Shape), product(r.examples[0].Shape))
	return r.shaped(r.apply(abi.OpScatterAxis, tensor.Ints(0, int(abi.Set)), r.flat(r.whole(0)), places, r.flat(r.whole(1))))
}
