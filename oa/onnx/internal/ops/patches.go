package ops

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Col2Im", 18, inputs{3, 3}, 1, computes, col2Im},
		{"DeformConv", 19, inputs{3, 5}, 1, computes, deformConv},
		{"MaxRoiPool", 1, inputs{2, 2}, 1, computes, maxRoiPool},
	})
}

// flatten returns the row-major position of a point in the input, and whether it lies inside.
func (p Placement) flatten(point []matrix) (place, valid matrix) {
	place, valid = point[0], inside(point[0], p.In[0])
	for i := 1; i < len(point); i++ {
		place, valid = place.Scale(float64(p.In[i])).Add(point[i]), both(valid, inside(point[i], p.In[i]))
	}
	return place, valid
}

func col2Im(n *run.Node) kernel {
	w := Window{Strides: bounded(n, "strides", 1), Dilations: bounded(n, "dilations", 1), Pads: bounded(n, "pads", 0)}
	return func(c call) {
		image, x := c.extents(1), c.ranked(0, 3, 3)
		c.need(len(image) > 0, "the image must have an axis")
		p := w.place(c, image, c.extents(2), false)
		taps, area := product(p.Kernel...), c.extent(product(image...))
		c.need(x.Size(1)%taps == 0 && x.Size(2) == product(p.Out...), "the columns %v are not blocks of %v at %v places", x.Shape(), p.Kernel, p.Out)
		place, valid := p.flatten(mapped(span(0, len(image)), func(i int) matrix { return p.coordinates(c, i) }))
		batch, channels, length := x.Size(0), x.Size(1)/taps, taps*x.Size(2)
		places := valid.Where(place, like(place, float64(area))).Reshape(1, length)
		columns := wide(x).Reshape(batch*channels, length)
		y := put(c.full(columns.DType(), 0, batch*channels, area), places, columns, 1, abi.Add)
		c.Return(cast(y, x.DType()).Reshape(slices.Concat([]int{batch, channels}, image)...))
	}
}

func deformConv(n *run.Node) kernel {
	w, groups := readFilter(n)
	fields := positive(n, "offset_group", 1)
	return func(c call) {
		c.alike(0, 1, 2, 3, 4)
		x, weights := filterInputs(c)
		p := w.place(c, x.Shape()[2:], weights.Shape()[2:], false)
		batch, channels, filters, taps, places := x.Size(0), x.Size(1), weights.Size(0), product(p.Kernel...), product(p.Out...)
		c.need(channels == groups*weights.Size(1) && filters%groups == 0 && channels%fields == 0,
			"the input %v and the weights %v do not fit %d groups and %d of offsets", x.Shape(), weights.Shape(), groups, fields)
		perPlace := func(features int) []int { return slices.Concat([]int{batch, features}, p.Out) }
		offsets := wide(c.shaped(2, perPlace(product(fields, taps, len(p.In)))...)).Reshape(batch, fields, taps, len(p.In), places)
		points := mapped(span(0, len(p.In)), func(i int) matrix {
			moved := offsets.Narrow(3, i, i+1).Squeeze(3).Add(p.coordinates(c, i).Cast(offsets.DType()))
			return moved.Reshape(batch, fields, 1, taps*places)
		})
		columns := p.interpolate(wide(x).Reshape(batch, fields, channels/fields, product(p.In...)), points)
		if mask := c.shaped(4, perPlace(fields*taps)...); mask != nil {
			columns = columns.Mul(wide(mask).Reshape(batch, fields, 1, taps*places))
		}
		depth := weights.Size(1) * taps
		y := matMul(wide(weights).Reshape(groups, filters/groups, depth), columns.Reshape(batch, groups, depth, places)).Reshape(perPlace(filters)...)
		if bias := c.shaped(3, filters); bias != nil {
			y = y.Add(perChannel(wide(bias), x.Rank()))
		}
		c.Return(cast(y, x.DType()))
	}
}

// interpolate reads x, whose last axis is the flattened input, linearly between its elements. It is zero outside.
func (p Placement) interpolate(x matrix, point []matrix) matrix {
	total := like(x, 0)
	for corner := range 1 << len(point) {
		weight, at := like(x, 1), make([]matrix, len(point))
		for i, coordinate := range point {
			whole := coordinate.Floor().AddScalar(float64(corner >> i & 1))
			weight, at[i] = weight.Mul(oneMinus(coordinate.Sub(whole).Abs())), whole.Cast(oa.I32)
		}
		place, valid := p.flatten(at)
		total = total.Add(valid.Where(take(x, place, 3).Mul(weight), like(x, 0)))
	}
	return total
}

func maxRoiPool(n *run.Node) kernel {
	bins, scale := bounded(n, "pooled_shape", 1), n.Float("spatial_scale", 1)
	if len(bins) != 2 {
		n.Invalid("pooled_shape must have 2 entries, got %v", bins)
	}
	return func(c call) {
		c.alike(0, 1)
		x := c.needFloat(c.ranked(0, 4, 4))
		regions := wide(c.shaped(1, c.In(1).Size(0), 5))
		y, covered := takeSlices(x, c.within(regions.Narrow(1, 0, 1).Cast(oa.I32), x.Size(0)), 0), c.full(oa.Bool, 1)
		for i, count := range slices.Backward(bins) {
			// Each of these broadcasts to y with the bins before the axis that is pooled.
			edge := func(column int) matrix {
				return pointwise(abi.OpRound, regions.Narrow(1, column, column+1).Scale(scale)).Reshape(regions.Size(0), 1, 1, 1, 1)
			}
			start, bin, at := edge(2-i), c.counting(regions.DType(), count, 2+i, 5), c.counting(regions.DType(), x.Size(2+i), 3+i, 5)
			size := edge(4 - i).Sub(start).AddScalar(1).ClampMin(1).DivScalar(float64(count))
			held := both(at.Ge(bin.Mul(size).Floor().Add(start)), at.Lt(bin.AddScalar(1).Mul(size).Ceil().Add(start)))
			y = fold(held.Where(y.Unsqueeze(2+i), like(y, math.Inf(-1))), abi.Max, 3+i).Squeeze(3 + i)
			covered = both(covered, fold(held, abi.Max, 3+i).Squeeze(3+i))
		}
		c.Return(covered.Where(y, like(y, 0)))
	}
}
