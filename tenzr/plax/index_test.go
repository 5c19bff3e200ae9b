package plax_test

import (
	"slices"

	"github.com/scoria-ml/scoria/tenzr/plax"
)

var indexOperations = []operation{
	{"Gather", anyDType, drawGather},
	{"TakeAlongAxis", anyDType, drawTakeAlongAxis},
	{"Scatter", anyDType, func(d *drawer) trial { return drawScatter(d, d.updater(), plax.Scatter) }},
	{"ScatterAdd", anyDType, func(d *drawer) trial {
		return drawScatter(d, plax.CombineAdd, func(x, indices, updates array, axis int, _ plax.Combiner) array {
			return plax.ScatterAdd(x, indices, updates, axis)
		})
	}},
	{"PutAlongAxis", anyDType, drawPutAlongAxis},
	{"DynamicSlice", anyDType, func(d *drawer) trial { return drawDynamicSlice(d, false) }},
	{"DynamicSliceAt", anyDType, func(d *drawer) trial { return drawDynamicSlice(d, true) }},
	{"DynamicUpdateSlice", anyDType, func(d *drawer) trial { return drawDynamicUpdate(d, false) }},
	{"DynamicUpdateSliceAt", anyDType, func(d *drawer) trial { return drawDynamicUpdate(d, true) }},
}

func (d *drawer) updater() plax.Combiner {
	return d.combiner(plax.CombineAdd, plax.CombineMul, plax.CombineMin, plax.CombineMax, plax.CombineSet)
}

func (d *drawer) shapeAndFullAxis() ([]int, int) {
	shape, axis := d.shapeAndAxis()
	return with(shape, axis, max(shape[axis], 1)), axis
}

// slabs is the shape of that many slices along an axis, and slabSource is where an element of them lies.
func slabs(shape []int, axis, n int) []int { return append([]int{n}, without(shape, axis)...) }

func slabSource(at []int, axis, index int) []int {
	return slices.Insert(slices.Clone(at[1:]), axis, index)
}

func wrap(index, extent int) int {
	if index < 0 {
		return index + extent
	}
	return index
}

// someOnes lets some axes of a shape broadcast.
func (d *drawer) someOnes(shape []int) []int {
	return each(len(shape), func(i int) int { return oneOf(d, shape[i], shape[i], 1) })
}

func drawGather(d *drawer) trial {
	shape, axis := d.shapeAndFullAxis()
	given, n := d.spell(axis, len(shape)), d.extent()
	return trial{
		inputs: []host{d.array(shape), d.indices(oneOf(d, integers...), []int{n}, shape[axis])},
		attrs:  attrs{"axis": axis},
		run:    func(in []array) array { return plax.Gather(in[0], in[1], given) },
		oracle: func(in []host) host {
			return build(d.dtype, slabs(shape, axis, n), func(at []int) word {
				return in[0].at(slabSource(at, axis, clamp(in[1].index(at), 0, shape[axis]-1)))
			})
		},
	}
}

func drawTakeAlongAxis(d *drawer) trial {
	shape, axis := d.shapeAndFullAxis()
	given, extent := d.spell(axis, len(shape)), shape[axis]
	from := with(d.someOnes(shape), axis, extent)
	indices := d.indices(oneOf(d, integers...), with(d.someOnes(shape), axis, d.extent()), extent)
	to := each(len(shape), func(i int) int {
		if i == axis || from[i] == 1 {
			return indices.shape[i]
		}
		return from[i]
	})
	return trial{
		inputs: []host{d.array(from), indices},
		attrs:  attrs{"axis": axis},
		run:    func(in []array) array { return plax.TakeAlongAxis(in[0], in[1], given) },
		oracle: func(in []host) host {
			return build(d.dtype, to, func(at []int) word {
				return in[0].at(with(at, axis, clamp(wrap(in[1].index(at), extent), 0, extent-1)))
			})
		},
	}
}

// scattered combines updates, broadcast to a shape, into a copy of x at the places that `target` names.
func scattered(x, updates host, shape []int, axis int, op plax.Combiner, target func(at []int) []int) host {
	result := x.clone()
	for at := range positions(shape) {
		place := target(at)
		if place[axis] < 0 || place[axis] >= x.shape[axis] {
			continue
		}
		if cell := result.cell(place); op == plax.CombineSet {
			*cell = updates.at(at)
		} else {
			*cell = folds[op].of(x.dtype, *cell, updates.at(at))
		}
	}
	return result
}

func drawScatter(d *drawer, op plax.Combiner, scatter func(x, indices, updates array, axis int, op plax.Combiner) array) trial {
	shape, axis := d.shapeAndAxis()
	given, n := d.spell(axis, len(shape)), oneOf(d, 4, 2, 9, 1, 0)
	return trial{
		inputs: []host{d.array(shape), d.indices(oneOf(d, integers...), []int{n}, shape[axis]), d.array(slabs(shape, axis, n))},
		attrs:  attrs{"axis": axis, "op": op},
		run:    func(in []array) array { return scatter(in[0], in[1], in[2], given, op) },
		oracle: func(in []host) host {
			return scattered(in[0], in[2], in[2].shape, axis, op, func(at []int) []int { return slabSource(at, axis, in[1].index(at)) })
		},
		accuracy: accuracyOf(op),
	}
}

func drawPutAlongAxis(d *drawer) trial {
	shape, axis := d.shapeAndAxis()
	given, op := d.spell(axis, len(shape)), d.updater()
	full := with(shape, axis, d.extent())
	indices := d.indices(oneOf(d, integers...), with(d.someOnes(full), axis, full[axis]), shape[axis])
	return trial{
		inputs: []host{d.array(shape), indices, d.array(d.shapeOrScalar(d.someOnes(full)))},
		attrs:  attrs{"axis": axis, "op": op},
		run:    func(in []array) array { return plax.PutAlongAxis(in[0], in[1], in[2], given, op) },
		oracle: func(in []host) host {
			return scattered(in[0], in[2], full, axis, op, func(at []int) []int {
				return with(at, axis, wrap(in[1].index(at), shape[axis]))
			})
		},
		accuracy: accuracyOf(op),
	}
}

// block draws a dynamic slice: its sizes, its starts as one vector or as scalars, and where its elements lie.
func (d *drawer) block(shape []int, scalars bool) (sizes []int, starts []host, source func(starts []host, at []int) []int) {
	rank := len(shape)
	sizes = each(rank, func(i int) int { return shape[i] - d.between(0, shape[i]*2/3) })
	vector := d.indices(oneOf(d, integers...), []int{rank}, 3)
	if starts = []host{vector}; scalars {
		starts = nil
		for i := range rank {
			starts = append(starts, host{vector.dtype, []int{}, vector.data[i : i+1]})
		}
	}
	return sizes, starts, func(starts []host, at []int) []int {
		return each(rank, func(i int) int {
			return at[i] + clamp(starts[min(i, len(starts)-1)].index([]int{i}), 0, shape[i]-sizes[i])
		})
	}
}

func drawDynamicSlice(d *drawer, scalars bool) trial {
	shape := d.shape(0)
	sizes, starts, source := d.block(shape, scalars)
	t := d.moved(shape, sizes, attrs{"sizes": sizes}, nil, nil)
	t.inputs = append(t.inputs, starts...)
	t.oracle = func(in []host) host {
		return build(in[0].dtype, sizes, func(at []int) word { return in[0].at(source(in[1:], at)) })
	}
	t.run = func(in []array) array {
		if scalars {
			return plax.DynamicSliceAt(in[0], in[1:], sizes)
		}
		return plax.DynamicSlice(in[0], in[1], sizes)
	}
	return t
}

func drawDynamicUpdate(d *drawer, scalars bool) trial {
	shape := d.shape(0)
	sizes, starts, target := d.block(shape, scalars)
	return trial{
		inputs: append([]host{d.array(shape), d.array(sizes)}, starts...),
		run: func(in []array) array {
			if scalars {
				return plax.DynamicUpdateSliceAt(in[0], in[1], in[2:])
			}
			return plax.DynamicUpdateSlice(in[0], in[1], in[2])
		},
		oracle: func(in []host) host {
			result := in[0].clone()
			for at := range positions(sizes) {
				*result.cell(target(in[2:], at)) = in[1].at(at)
			}
			return result
		},
	}
}
