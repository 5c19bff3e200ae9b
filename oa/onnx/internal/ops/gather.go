package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Gather", 1, inputs{2, 2}, 1, moves, gather},
		{"GatherElements", 11, inputs{2, 2}, 1, moves, gatherElements},
		{"GatherND", 11, inputs{2, 2}, 1, moves, gatherND},
	})
}

// fromStart makes signed indices that count from the end count from the start.
func fromStart(indices matrix, extent int) matrix {
	return below(indices, 0).Where(indices.Add(like(indices, float64(extent))), indices)
}

// within returns indices as I32. One outside the extent fails the run, without a wait for the device.
func (c call) within(indices matrix, extent int) matrix {
	return c.ok(cast(dev.Checked("onnx", c.needInteger(indices), extent), oa.I32))
}

// positions is within, for indices that may count from the end.
func (c call) positions(indices matrix, extent int) matrix {
	if c.needInteger(indices).DType() != oa.I32 {
		indices = cast(indices, oa.I64)
	}
	return c.within(fromStart(indices, extent), extent)
}

func gather(n *run.Node) kernel {
	given := n.Int("axis", 0)
	return func(c call) {
		x, indices := c.In(0), c.tensor(1)
		axis := c.Axis(given, x.Rank())
		shape := slices.Concat(x.Shape()[:axis], indices.Shape(), x.Shape()[axis+1:])
		c.needRank(len(shape))
		if first, ok := knownRun(c, x.Size(axis)); ok {
			c.Return(x.Narrow(axis, first, first+indices.Count()).Reshape(shape...))
		} else {
			c.Return(takeSlices(x, c.positions(c.Call.In(1), x.Size(axis)), axis).Reshape(shape...))
		}
	}
}

// knownRun reports whether the host knows the indices to be neighbours in order, which a view can take.
func knownRun(c call, extent int) (first int, ok bool) {
	if v := c.Value(1); !c.Known(1) || v.Count() == 0 || v.Count() > maxList || v.DType() < oa.I8 || v.DType() > oa.I64 {
		return 0, false
	}
	indices := c.Ints(1)
	if first = indices[0]; first < 0 {
		first += extent
	}
	return first, first >= 0 && first <= extent-len(indices) && slices.Equal(indices, span(indices[0], indices[0]+len(indices)))
}

// elementIndices checks input 1, which has a position along the axis for each of the first elements of x.
func elementIndices(c call, x matrix, axis int) matrix {
	indices := c.ranked(1, x.Rank(), x.Rank())
	for other, size := range indices.Shape() {
		c.need(other == axis || size <= x.Size(other), "the indices %v are larger than the data %v on axis %d", indices.Shape(), x.Shape(), other)
	}
	return c.positions(indices, x.Size(axis))
}

func gatherElements(n *run.Node) kernel {
	given := n.Int("axis", 0)
	return func(c call) {
		x := c.In(0)
		axis := c.Axis(given, x.Rank())
		indices := elementIndices(c, x, axis)
		used := tensor.Lists(make([]int, x.Rank()), with(indices.Shape(), axis, x.Size(axis)), nil)
		c.Return(take(apply(abi.OpStridedSlice, used, x), indices, axis))
	}
}

// flatPositions turns the tuples along the last axis into row-major positions in a block of those extents.
func flatPositions(c call, tuples matrix, extents []int) matrix {
	flat := broadcast(c.full(oa.I32, 0), with(tuples.Shape(), tuples.Rank()-1, 1)...)
	for i, extent := range extents {
		flat = flat.Scale(float64(extent)).Add(c.positions(tuples.Narrow(-1, i, i+1), extent))
	}
	return flat
}

func gatherND(n *run.Node) kernel {
	batch := n.Int("batch_dims", 0)
	return func(c call) {
		x, tuples := c.In(0), c.ranked(1, 1, maxRank)
		shape, places, length := x.Shape(), tuples.Shape()[:tuples.Rank()-1], tuples.Size(-1)
		c.need(batch >= 0 && batch <= len(places) && batch+length <= len(shape) && slices.Equal(shape[:batch], places[:batch]),
			"the indices %v do not fit the data %v with %d batch axes", tuples.Shape(), shape, batch)
		batches, indexed, rest := product(shape[:batch]...), shape[batch:batch+length], shape[batch+length:]
		flat := flatPositions(c, tuples, indexed).Reshape(batches, product(places[batch:]...), 1)
		c.Return(take(x.Reshape(batches, product(indexed...), product(rest...)), flat, 1).Reshape(slices.Concat(places, rest)...))
	}
}
