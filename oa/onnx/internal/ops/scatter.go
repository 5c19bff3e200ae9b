package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Scatter", 9, inputs{3, 3}, 1, moves, scatterElements},
		{"ScatterElements", 11, inputs{3, 3}, 1, moves, scatterElements},
		{"ScatterND", 11, inputs{3, 3}, 1, moves, scatterND},
		{"TensorScatter", 24, inputs{2, 3}, 1, moves, tensorScatter},
	})
}

// scattering reads how updates meet the data, and returns put for that.
func scattering(n *run.Node) func(c call, x, indices, updates matrix, axis int) matrix {
	reduction := n.Choice("reduction", "none", "add", "mul", "max", "min", "mean")
	combiners := map[string]abi.Combiner{"none": abi.Set, "add": abi.Add, "mul": abi.Mul, "max": abi.Max, "min": abi.Min}
	ofBools := map[string]abi.Combiner{"none": abi.Set, "add": abi.Max, "mul": abi.Min, "max": abi.Max, "min": abi.Min}
	return func(c call, x, indices, updates matrix, axis int) matrix {
		c.alike(0, 2)
		switch elem := c.Value(0).Elem; {
		case reduction != "none" && (c.words != nil || elem.Narrow()), reduction == "mean" && x.DType() == oa.Bool:
			c.Failf(oa.ErrDType, "reduction %s has no meaning for %v", reduction, elem)
		case reduction == "mean":
			return scatterMean(c, x, indices, updates, axis)
		case x.DType() == oa.Bool:
			return put(x, indices, updates, axis, ofBools[reduction])
		}
		return put(x, indices, updates, axis, combiners[reduction])
	}
}

// scatterMean counts the data as one of the terms. Integers round down.
func scatterMean(c call, x, indices, updates matrix, axis int) matrix {
	dtype := wide(c.ok(x)).DType()
	if dtype < oa.F16 && dtype != oa.U64 {
		dtype = oa.I64
	}
	total := put(cast(x, dtype), indices, cast(updates, dtype), axis, abi.Add)
	count := put(c.full(oa.I32, 1, x.Shape()...), indices, c.full(oa.I32, 1), axis, abi.Add).Cast(dtype)
	if dtype < oa.F16 {
		total = total.Sub(modulo(total, count))
	}
	return cast(total.Div(count), x.DType())
}

func scatterElements(n *run.Node) kernel {
	given, scatter := n.Int("axis", 0), scattering(n)
	return func(c call) {
		x := c.In(0)
		axis := c.Axis(given, x.Rank())
		indices := elementIndices(c, x, axis)
		updates := c.shaped(2, indices.Shape()...)
		if slices.Equal(with(indices.Shape(), axis, 0), with(x.Shape(), axis, 0)) {
			c.Return(scatter(c, x, indices, updates, axis))
			return
		}
		flat := c.full(oa.I32, 0)
		for other, extent := range x.Shape() {
			along := indices
			if other != axis {
				along = c.counting(oa.I32, indices.Size(other), other, x.Rank())
			}
			flat = flat.Scale(float64(extent)).Add(along)
		}
		c.Return(scatter(c, x.Flatten(), flat.Flatten(), updates.Flatten(), 0).Reshape(x.Shape()...))
	}
}

func scatterND(n *run.Node) kernel {
	scatter := scattering(n)
	return func(c call) {
		x, tuples := c.In(0), c.ranked(1, 1, maxRank)
		places, length := tuples.Shape()[:tuples.Rank()-1], tuples.Size(-1)
		c.need(length <= x.Rank(), "the indices %v do not fit the data %v", tuples.Shape(), x.Shape())
		updates := c.shaped(2, slices.Concat(places, x.Shape()[length:])...)
		flat := flatPositions(c, tuples, x.Shape()[:length]).Reshape(product(places...), 1)
		c.Return(scatter(c, asRows(x, length), flat, asRows(updates, len(places)), 0).Reshape(x.Shape()...))
	}
}

func tensorScatter(n *run.Node) kernel {
	given, circular := n.Int("axis", -2), n.Choice("mode", "linear", "circular") == "circular"
	return func(c call) {
		c.alike(0, 1)
		cache := c.In(0)
		axis := c.Axis(given, cache.Rank())
		extent, length := cache.Size(axis), c.In(1).Size(axis)
		c.need(axis > 0 && length <= extent, "the update %v does not fit axis %d of the cache %v", c.In(1).Shape(), axis, cache.Shape())
		update := c.shaped(1, with(cache.Shape(), axis, length)...)
		places := c.counting(oa.I64, length, axis, cache.Rank())
		if starts := c.shaped(2, cache.Size(0)); starts != nil {
			places = places.Add(starts.Reshape(with(filled(cache.Rank(), 1), 0, cache.Size(0))...))
		}
		if circular {
			places = modulo(places, like(places, float64(extent)))
		}
		c.Return(put(cache, c.within(places, extent), update, axis, abi.Set))
	}
}
