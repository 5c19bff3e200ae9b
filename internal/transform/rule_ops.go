package transform

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// attributes reads an op's integers in the order of the core's.
type attributes struct{ cutter[int] }

func (a *attributes) integer() int { return a.take(1)[0] }
func (a *attributes) list() []int  { return a.take(a.integer()) }

// axes reads a list of an example's axes, as those of a batch.
func (a *attributes) axes(rank int) []int {
	return mapped(a.list(), func(axis int) int { return absolute(axis, rank) + 1 })
}

// perAxis reads a list with an entry for each axis, unless it is empty, and adds the batch's.
func (a *attributes) perAxis(first int) []int {
	if list := a.list(); len(list) > 0 {
		return prepend(first, list)
	}
	return nil
}

// The ops that act along one axis, and the place of that among their integers.
var axisPlaces = map[abi.Op]int{
	abi.OpConcat: 0, abi.OpSort: 0, abi.OpArgsort: 0, abi.OpArgExtreme: 0, abi.OpTopK: 1,
	abi.OpNarrow: 0, abi.OpSlice: 0, abi.OpSplit: 0, abi.OpSoftmax: 0, abi.OpLogSoftmax: 0, abi.OpCumSum: 0,
}

var rules = map[abi.Op]func(rule, *attributes) value{
	abi.OpReshape: rule.reshapeRule, abi.OpView: rule.reshapeRule, abi.OpPermute: rule.permuteRule,
	abi.OpStridedSlice: rule.sliceRule, abi.OpBroadcastInDim: rule.broadcastRule, abi.OpReverse: rule.reverseRule,
	abi.OpPad: rule.padRule, abi.OpReduce: rule.reduceRule, abi.OpReduceWindow: rule.windowRule,
	abi.OpDotGeneral: rule.dotRule, abi.OpConv: rule.convRule,
	abi.OpGatherAxis: rule.gatherRule, abi.OpScatterAxis: rule.scatterRule,
	abi.OpTakeAlongAxis: rule.takeRule, abi.OpPutAlongAxis: rule.putRule,
	abi.OpDynamicSlice: rule.dynamicSliceRule, abi.OpDynamicUpdateSlice: rule.dynamicUpdateRule,
}

// isElementwise relies on the order of the core's list.
func isElementwise(op abi.Op) bool { return op >= abi.OpAbs && op <= abi.OpCast || op == abi.OpDetach }

func (r rule) op(op tensor.CoreOp) (values, error) {
	if isElementwise(op.Op) {
		rank := len(r.results[0].Shape)
		return tensor.Invoke(r.name, op, mapped(span(0, len(r.in)), func(i int) value { return r.aligned(i, rank) })...)
	}
	if place, found := axisPlaces[op.Op]; found && r.rank(0) > 0 {
		op.Args.Ints = slices.Clone(op.Args.Ints)
		op.Args.Ints[place] = absolute(op.Args.Ints[place], r.rank(0)) + 1
		return tensor.Invoke(r.name, op, r.wholes()...)
	}
	if apply := rules[op.Op]; apply != nil {
		return values{apply(r, &attributes{cutter[int]{op.Args.Ints}})}, nil
	}
	return r.oneByOne(op)
}

func (r rule) reshapeRule(*attributes) value { return r.shaped(r.in[0]) }

func (r rule) permuteRule(a *attributes) value {
	return r.permute(r.in[0], prepend(0, a.axes(r.rank(0))))
}

func (r rule) reverseRule(a *attributes) value {
	return r.apply(abi.OpReverse, tensor.Lists(a.axes(r.rank(0))), r.in[0])
}

func (r rule) sliceRule(a *attributes) value {
	return r.apply(abi.OpStridedSlice, tensor.Lists(prepend(0, a.list()), prepend(r.size, a.list()), a.perAxis(1)), r.in[0])
}

func (r rule) broadcastRule(a *attributes) value {
	shape := a.list()
	axes := a.axes(len(shape))
	if len(axes) == 0 {
		axes = span(1+len(shape)-r.rank(0), 1+len(shape))
	}
	return r.apply(abi.OpBroadcastInDim, tensor.Lists(prepend(r.size, shape), prepend(0, axes)), r.in[0])
}

func (r rule) padRule(a *attributes) value { return r.pad(a.perAxis(0), a.perAxis(0), a.perAxis(0)) }

// pad surrounds the first input with the second, and takes the lists of a batch.
func (r rule) pad(low, high, interior []int) value {
	args, x := tensor.Lists(low, high, interior), r.whole(0)
	if !r.batched(1) {
		return r.apply(abi.OpPad, args, x, r.in[1])
	}
	inside := r.uniform(stacked(1, tensor.Outline{DType: abi.Bool, Shape: r.examples[0].Shape}), 1)
	return r.each(abi.OpSelect, r.apply(abi.OpPad, args, inside, r.scalar(abi.Bool, 0)),
		r.apply(abi.OpPad, args, x, r.scalar(x.DType(), 0)), r.aligned(1, r.rank(0)))
}

func (r rule) reduceRule(a *attributes) value {
	args := tensor.Ints(a.integer()).Lists(a.axes(r.rank(0)))
	return r.apply(abi.OpReduce, args.And(a.rest...), r.in[0])
}

func (r rule) windowRule(a *attributes) value {
	combiner := abi.Combiner(a.integer())
	args := tensor.Ints(int(combiner)).Lists(prepend(1, a.list()), a.perAxis(1))
	low, high := a.perAxis(0), a.perAxis(0)
	if !r.batched(1) {
		return r.apply(abi.OpReduceWindow, args.Lists(low, high), r.in[0], r.in[1])
	}
	// The op takes one initial value, so each example's joins afterwards.
	dtype, init := r.examples[0].DType, r.aligned(1, r.rank(0))
	identity := [...]float64{abi.Add: 0, abi.Mul: 1, abi.Max: math.Inf(-1), abi.Min: math.Inf(1)}[combiner]
	if dtype == abi.Bool {
		identity = max(identity, 0)
	}
	join := [...]abi.Op{abi.Add: abi.OpAdd, abi.Mul: abi.OpMul, abi.Max: abi.OpGt, abi.Min: abi.OpLt}[combiner]
	padded := r.pad(low, high, nil)
	if combiner <= abi.Mul && r.examples[0].IsFloat() {
		padded = r.cast(padded, max(dtype, abi.F32))
	}
	folded := r.apply(abi.OpReduceWindow, args.Lists(nil, nil), padded, r.scalar(padded.DType(), identity))
	joined := r.each(join, r.cast(init, padded.DType()), folded)
	if combiner <= abi.Mul {
		return r.cast(joined, dtype)
	}
	return r.each(abi.OpSelect, r.each(abi.OpAdd, r.each(abi.OpNe, init, init), joined), init, folded)
}

func (r rule) dotRule(a *attributes) value {
	var lists [4][]int // the contracting axes of each side, then the batch axes of each
	for i := range lists {
		if side := i % 2; r.batched(side) {
			lists[i] = a.axes(r.rank(side))
		} else {
			lists[i] = a.list()
		}
	}
	place := len(lists[2])
	switch {
	case r.batched(0) && r.batched(1):
		lists[2], lists[3], place = prepend(0, lists[2]), prepend(0, lists[3]), 0
	case r.batched(1):
		place = r.rank(0) - len(lists[0])
	}
	return r.move(r.apply(abi.OpDotGeneral, tensor.Lists(lists[:]...), r.in...), place, 0)
}

// convRule puts the examples among the input's batch, the filter's features, or with both the groups of features.
func (r rule) convRule(a *attributes) value {
	args, rank := tensor.Lists(a.list(), a.list(), a.list(), a.list(), a.list(), nil, nil, nil), r.rank(0)
	spec := func() []int {
		if axes := a.axes(rank); len(axes) > 0 {
			return prepend(0, axes)
		}
		return span(0, rank+1)
	}
	x, w, resultSpec := r.permute(r.led(0), spec()), r.permute(r.led(1), spec()), spec()
	groups, shape := a.integer(), tensor.Pick(prepend(r.size, r.results[0].Shape), resultSpec)
	if err := tensor.FirstError(r.name, values{x, w}, nil); err != nil || product(shape) == 0 {
		return tensor.Chain(r.uniform(stacked(r.size, r.results[0]), 0), err)
	}
	merged := func(t value, axis int) value {
		if !t.Usable() {
			return t
		}
		return r.reshape(t, slices.Replace(t.Shape(), axis, axis+2, t.Size(axis)*t.Size(axis+1))...)
	}
	var y value
	switch {
	case !r.batched(1):
		y = r.reshape(r.apply(abi.OpConv, args.And(groups), merged(x, 0), merged(w, 0)), shape...)
	case !r.batched(0) && groups == 1:
		y = r.apply(abi.OpConv, args.And(1), merged(x, 0), merged(w, 0))
	default:
		x = r.move(r.broadcast(x, prepend(r.size, x.Shape()[1:])), 0, 1)
		y = r.apply(abi.OpConv, args.And(groups*r.size), merged(x, 1), merged(w, 0))
	}
	if r.batched(1) {
		y = r.move(r.reshape(y, slices.Concat([]int{shape[1], r.size}, shape[2:])...), 1, 0)
	}
	order := make([]int, rank+1)
	tensor.Put(order, resultSpec, span(0, rank+1))
	return r.permute(y, order)
}
