package ops

import "slices"

func filled(n, value int) []int { return slices.Repeat([]int{value}, n) }

func with(list []int, i, value int) []int {
	list = slices.Clone(list)
	list[i] = value
	return list
}

// span returns first to end-1.
func span(first, end int) []int {
	list := make([]int, 0, max(end-first, 0))
	for i := first; i < end; i++ {
		list = append(list, i)
	}
	return list
}

// product stops at a size that no tensor has, so it cannot wrap.
func product(extents ...int) int {
	const tooMany = maxExtent + 1
	count := 1
	for _, extent := range extents {
		count = min(count*min(extent, tooMany), tooMany)
	}
	return count
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// countAlong returns how many elements of x a fold over the axes takes.
func countAlong(x matrix, axes []int) int {
	count := 1
	for _, axis := range axes {
		count *= x.Size(axis)
	}
	return count
}

func without(shape, axes []int) []int {
	var rest []int
	for axis, extent := range shape {
		if !slices.Contains(axes, axis) {
			rest = append(rest, extent)
		}
	}
	return rest
}

// common returns the shape to which two broadcast.
func (c call) common(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, extent := range b {
		at := &shape[len(a)-len(b)+i]
		c.need(*at == extent || *at == 1 || extent == 1, "shapes %v and %v do not broadcast", a, b)
		if *at == 1 {
			*at = extent
		}
	}
	return shape
}

// fitting returns y, which must broadcast to the shape of x.
func (c call) fitting(y, x matrix) matrix {
	c.need(slices.Equal(c.common(c.ok(x).Shape(), c.ok(y).Shape()), x.Shape()), "shape %v does not broadcast to %v", y.Shape(), x.Shape())
	return y
}

// perChannel returns a vector so that it broadcasts along axis 1 of a tensor of that rank.
func perChannel(vector matrix, rank int) matrix {
	return vector.Reshape(with(filled(max(rank-1, 1), 1), 0, vector.NumElements())...)
}
