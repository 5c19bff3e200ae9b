package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Reshape", 5, inputs{2, 2}, 1, moves, reshape},
		{"Flatten", 1, inputs{1, 1}, 1, moves, flatten},
		{"Squeeze", 1, inputs{1, 2}, 1, moves, squeeze},
		{"Unsqueeze", 1, inputs{1, 2}, 1, moves, unsqueeze},
		{"Transpose", 1, inputs{1, 1}, 1, moves, transpose},
		{"Expand", 8, inputs{2, 2}, 1, moves, plain(expand)},
		{"Tile", 6, inputs{2, 2}, 1, moves, plain(tile)},
		{"Concat", 4, inputs{1, run.Many}, 1, moves, concat},
		{"DepthToSpace", 1, inputs{1, 1}, 1, moves, depthToSpace},
		{"SpaceToDepth", 1, inputs{1, 1}, 1, moves, spaceToDepth},
	})
}

func reshape(n *run.Node) kernel {
	allowZero := n.Bool("allowzero", false)
	return func(c call) {
		given, x := c.list(1), c.In(0)
		c.needRank(len(given))
		shape, free := slices.Clone(given), slices.Index(given, -1)
		for axis, size := range given {
			switch {
			case axis == free:
				shape[axis] = 1
			case size == 0 && !allowZero:
				c.need(axis < x.Rank(), "cannot reshape %v to %v: it has no axis %d to copy", x.Shape(), given, axis)
				shape[axis] = x.Size(axis)
			default:
				c.need(size >= 0 && size <= maxExtent, "cannot reshape %v to %v", x.Shape(), given)
			}
		}
		if free >= 0 {
			shape[free] = freeExtent(x.Shape(), shape)
		}
		c.need(product(shape...) == x.NumElements(), "cannot reshape %v to %v", x.Shape(), given)
		c.Return(x.Reshape(shape...))
	}
}

// freeExtent divides two shapes. Where both are empty, as with a batch of none, it divides their other extents.
func freeExtent(whole, part []int) int {
	if isZero := func(size int) bool { return size == 0 }; product(part...) == 0 {
		whole, part = slices.DeleteFunc(whole, isZero), slices.DeleteFunc(slices.Clone(part), isZero)
	}
	return product(whole...) / product(part...)
}

// asRows returns x as a matrix whose columns are the axes from one on.
func asRows(x matrix, axis int) matrix {
	return x.Reshape(product(x.Shape()[:axis]...), product(x.Shape()[axis:]...))
}

func flatten(n *run.Node) kernel {
	given := n.Int("axis", 1)
	return func(c call) {
		x, axis := c.In(0), given
		if axis != x.Rank() {
			axis = c.Axis(axis, x.Rank())
		}
		c.Return(asRows(x, axis))
	}
}

func squeeze(n *run.Node) kernel {
	given := listOf(n, "axes", 13, 1)
	return func(c call) {
		x := c.In(0)
		axes := c.axes(given(c), x.Rank())
		if len(axes) == 0 {
			c.Return(x.Reshape(slices.DeleteFunc(x.Shape(), func(size int) bool { return size == 1 })...))
			return
		}
		c.need(countAlong(x, axes) == 1, "axes %v of shape %v must have extent 1", axes, x.Shape())
		c.Return(x.Reshape(without(x.Shape(), axes)...))
	}
}

func unsqueeze(n *run.Node) kernel {
	if !n.HasInput(1) {
		n.Need("axes")
	}
	given := listOf(n, "axes", 13, 1)
	return func(c call) {
		x, axes := c.In(0), given(c)
		shape := x.Shape()
		c.needRank(len(shape) + len(axes))
		for _, axis := range slices.Sorted(slices.Values(c.axes(axes, len(shape)+len(axes)))) {
			shape = slices.Insert(shape, axis, 1)
		}
		c.Return(x.Reshape(shape...))
	}
}

func transpose(n *run.Node) kernel {
	given := n.Ints("perm")
	return func(c call) {
		x, order := c.In(0), given
		if order == nil {
			order = span(0, x.Rank())
			slices.Reverse(order)
		}
		c.Return(x.Permute(order...))
	}
}

func expand(c call) {
	x := c.In(0)
	c.Return(broadcast(x, c.common(x.Shape(), c.extents(1))...))
}

func tile(c call) {
	x, repeats := c.In(0), c.extents(1)
	c.need(len(repeats) == x.Rank(), "shape %v needs a repeat for each axis, got %v", x.Shape(), repeats)
	for axis, times := range slices.Backward(repeats) {
		if shape := x.Shape(); times != 1 {
			rows := c.ok(asRows(x, axis))
			x = c.ok(broadcast(rows.Unsqueeze(1), rows.Size(0), times, rows.Size(1)).Reshape(with(shape, axis, shape[axis]*times)...))
		}
	}
	c.Return(x)
}

func concat(n *run.Node) kernel {
	needAll(n)
	n.Need("axis")
	axis := n.Int("axis", 0)
	return func(c call) {
		c.alike(0, span(1, c.NumInputs())...)
		parts := mapped(span(0, c.NumInputs()), c.In)
		// Exports join an empty cache of any shape to its first entries.
		full := slices.DeleteFunc(slices.Clone(parts), func(x matrix) bool { return x.Size(axis) == 0 })
		if len(full) > 0 {
			parts = full
		}
		if axis := c.Axis(axis, parts[0].Rank()); len(parts) == 1 {
			c.Return(parts[0])
		} else {
			c.Return(oa.Chain(oa.Concat(parts, axis)))
		}
	}
}

// blocks reads their side, and whether the depth varies faster than the place in a block.
func blocks(n *run.Node) (side int, depthLast bool) {
	n.Need("blocksize")
	return positive(n, "blocksize", 1), n.Choice("mode", "DCR", "CRD") == "DCR"
}

func depthToSpace(n *run.Node) kernel {
	side, depthLast := blocks(n)
	return func(c call) {
		x := c.ranked(0, 4, 4)
		c.need(x.Size(1)%(side*side) == 0, "the depth of %v does not divide into blocks of side %d", x.Shape(), side)
		batch, depth, height, width := x.Size(0), x.Size(1)/(side*side), x.Size(2), x.Size(3)
		if depthLast {
			x = x.Reshape(batch, side, side, depth, height, width).Permute(0, 3, 4, 1, 5, 2)
		} else {
			x = x.Reshape(batch, depth, side, side, height, width).Permute(0, 1, 4, 2, 5, 3)
		}
		c.Return(x.Reshape(batch, depth, height*side, width*side))
	}
}

func spaceToDepth(n *run.Node) kernel {
	side, depthLast := blocks(n)
	return func(c call) {
		x := c.ranked(0, 4, 4)
		c.need(x.Size(2)%side == 0 && x.Size(3)%side == 0, "the plane of %v does not divide into blocks of side %d", x.Shape(), side)
		batch, depth, height, width := x.Size(0), x.Size(1), x.Size(2)/side, x.Size(3)/side
		order := []int{0, 1, 3, 5, 2, 4}
		if depthLast {
			order = []int{0, 3, 5, 1, 2, 4}
		}
		c.Return(x.Reshape(batch, depth, height, side, width, side).Permute(order...).Reshape(batch, product(depth, side, side), height, width))
	}
}
