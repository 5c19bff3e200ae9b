package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Slice", 1, inputs{1, 5}, 1, moves, slice},
		{"Split", 2, inputs{1, 2}, run.Many, moves, split},
		{"Pad", 2, inputs{1, 4}, 1, moves, padded},
		{"CenterCropPad", 18, inputs{2, 2}, 1, moves, centerCropPad},
		{"Trilu", 14, inputs{1, 2}, 1, moves, trilu},
		{"ReverseSequence", 10, inputs{2, 2}, 1, moves, reverseSequence},
	})
}

// axesOr returns the axes, or the first count if none are given.
func (c call) axesOr(given []int, count, rank int) []int {
	if given == nil {
		given = span(0, count)
	}
	return c.axes(given, rank)
}

func slice(n *run.Node) kernel {
	startsOf, endsOf, axesOf := listOf(n, "starts", 10, 1), listOf(n, "ends", 10, 2), listOf(n, "axes", 10, 3)
	if !n.HasInput(1) || !n.HasInput(2) {
		n.Need("starts", "ends")
	}
	return func(c call) {
		starts, ends, steps, x := startsOf(c), endsOf(c), c.list(4), c.In(0)
		axes := c.axesOr(axesOf(c), len(starts), x.Rank())
		if steps == nil {
			steps = filled(len(axes), 1)
		}
		c.need(len(starts) == len(axes) && len(ends) == len(axes) && len(steps) == len(axes),
			"it has %d starts, %d ends and %d steps for %d axes", len(starts), len(ends), len(steps), len(axes))
		first, limit, strides := make([]int, x.Rank()), x.Shape(), filled(x.Rank(), 1)
		var backwards []int
		for i, axis := range axes {
			if steps[i] == 0 {
				c.Failf(oa.ErrArgument, "a step must not be zero")
			}
			first[axis], limit[axis], strides[axis] = ascending(starts[i], ends[i], steps[i], x.Size(axis))
			if steps[i] < 0 {
				backwards = append(backwards, axis)
			}
		}
		c.Return(reverse(apply(abi.OpStridedSlice, tensor.Lists(first, limit, strides), x), backwards...))
	}
}

// ascending returns the positions of a slice from the lowest up.
func ascending(start, end, step, extent int) (first, limit, stride int) {
	if step > 0 {
		start, end = clamped(start, extent, 0, extent), clamped(end, extent, 0, extent)
	} else {
		start, end = clamped(start, extent, 0, extent-1), clamped(end, extent, -1, extent-1)
	}
	count := stepsBetween(start, end, step)
	switch count {
	case 0:
		return 0, 0, 1
	case 1: // the step may be too large to negate
		return start, start + 1, 1
	}
	last := start + (count-1)*step
	return min(start, last), max(start, last) + 1, max(step, -step)
}

func split(n *run.Node) kernel {
	given, sizesOf, count := n.Int("axis", 0), listOf(n, "split", 13, 1), n.NumOutputs()
	if n.Int("num_outputs", count) != count || count == 0 {
		n.Invalid("num_outputs must be the number of its outputs, %d", count)
	}
	uneven := n.Has("num_outputs")
	return func(c call) {
		sizes, x := sizesOf(c), c.In(0)
		axis := c.Axis(given, x.Rank())
		if extent := x.Size(axis); len(sizes) == 0 {
			c.need(uneven || extent%count == 0, "axis %d of %v does not divide into %d parts", axis, x.Shape(), count)
			size := ceilDiv(extent, count)
			sizes = mapped(span(0, count), func(i int) int { return min(size, max(extent-i*size, 0)) })
		}
		c.need(len(sizes) == count, "it has %d sizes for %d outputs", len(sizes), count)
		parts, err := oa.Split(x, sizes, axis)
		c.Check(err)
		c.Return(parts...)
	}
}

func padded(n *run.Node) kernel {
	mode, amountsOf, value := n.Choice("mode", "constant", "reflect", "edge", "wrap"), listOf(n, "pads", 11, 1), 0.0
	if !n.HasInput(1) {
		n.Need("pads")
		value = n.Float("value", 0)
	}
	return func(c call) {
		amounts, x := amountsOf(c), c.In(0)
		axes := c.axesOr(c.list(3), x.Rank(), x.Rank())
		c.need(len(amounts) == 2*len(axes), "it has %d pads for %d axes", len(amounts), len(axes))
		before, after := make([]int, x.Rank()), make([]int, x.Rank())
		for i, axis := range axes {
			before[axis], after[axis] = amounts[i], amounts[len(axes)+i]
			c.need(min(before[axis], after[axis]) >= -maxExtent && max(before[axis], after[axis]) <= maxExtent, "the pads %v are too large", amounts)
		}
		switch {
		case mode != "constant":
			c.Return(extended(x, padModes[mode], before, after))
		case c.Has(2):
			c.alike(0, 2)
			c.Return(pad(x, c.single(2), before, after))
		default:
			c.Return(pad(x, like(x, value), before, after))
		}
	}
}

var padModes = map[string]oa.PadMode{"reflect": oa.PadReflect, "edge": oa.PadReplicate, "wrap": oa.PadCircular}

// extended crops x, and then continues it with its own elements.
func extended(x matrix, mode oa.PadMode, before, after []int) matrix {
	var pads []int
	for axis, extent := range slices.Backward(x.Shape()) {
		x = x.Narrow(axis, max(-before[axis], 0), extent+min(after[axis], 0))
		pads = append(pads, max(before[axis], 0), max(after[axis], 0))
	}
	return x.Pad(pads, oa.PadOptions{Mode: mode})
}

func centerCropPad(n *run.Node) kernel {
	given := n.Ints("axes")
	return func(c call) {
		sizes, x := c.extents(1), c.In(0)
		axes := c.axesOr(given, x.Rank(), x.Rank())
		c.need(len(sizes) == len(axes), "it has %d sizes for %d axes", len(sizes), len(axes))
		before, after := make([]int, x.Rank()), make([]int, x.Rank())
		for i, axis := range axes {
			change := sizes[i] - x.Size(axis)
			before[axis], after[axis] = change/2, change-change/2
		}
		c.Return(pad(x, like(x, 0), before, after))
	}
}

func trilu(n *run.Node) kernel {
	keeps := matrix.Le
	if n.Bool("upper", true) {
		keeps = matrix.Ge
	}
	return func(c call) {
		x, k := c.ranked(0, 2, maxRank), c.full(oa.I32, 0)
		if c.Has(1) {
			k = cast(c.needInteger(c.single(1)), oa.I64).ClampMin(-maxExtent).ClampMax(maxExtent).Cast(oa.I32)
		}
		c.Return(keeps(diagonals(c, x.Size(-2), x.Size(-1)), k).Where(x, like(x, 0)))
	}
}

func reverseSequence(n *run.Node) kernel {
	batch, time := n.Int("batch_axis", 1), n.Int("time_axis", 0)
	if !slices.Equal([]int{min(batch, time), max(batch, time)}, []int{0, 1}) {
		n.Invalid("batch_axis and time_axis must be 0 and 1 in some order, got %d and %d", batch, time)
	}
	return func(c call) {
		x := c.ranked(0, 2, maxRank)
		lengths := c.within(c.shaped(1, x.Size(batch)), x.Size(time)+1).Reshape(with(filled(x.Rank(), 1), batch, x.Size(batch))...)
		steps := c.counting(oa.I32, x.Size(time), time, x.Rank())
		c.Return(take(x, steps.Lt(lengths).Where(lengths.Sub(steps).SubScalar(1), steps), time))
	}
}
