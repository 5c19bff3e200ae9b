package plax_test

import (
	"slices"

	"github.com/scoria-ml/scoria/tenzr/plax"
)

var shapeOperations = []operation{
	{"Reshape", anyDType, drawReshape},
	{"Transpose", anyDType, drawTranspose},
	{"BroadcastInDim", anyDType, drawBroadcast},
	{"Reverse", anyDType, drawReverse},
	{"Slice", anyDType, drawSlice},
	{"Pad", anyDType, drawPad},
	{"Concatenate", anyDType, drawConcatenate},
	{"Stack", anyDType, drawStack},
}

// moved draws a call that fills a shape with the elements of one array that `source` names.
func (d *drawer) moved(from, to []int, a attrs, run func(array) array, source func(at []int) []int) trial {
	return trial{
		inputs: []host{d.array(from)},
		attrs:  a,
		run:    func(in []array) array { return run(in[0]) },
		oracle: func(in []host) host { return build(d.dtype, to, func(at []int) word { return in[0].at(source(at)) }) },
	}
}

func drawReshape(d *drawer) trial {
	from := d.shape(0)
	to := pick(from, d.permutation(len(from)))
	if len(to) > 1 && d.flag() {
		to = with(to[1:], 0, to[0]*to[1])
	}
	if len(to) < maxRank && d.flag() {
		to = slices.Insert(to, d.between(0, len(to)), 1)
	}
	return trial{
		inputs: []host{d.array(from)},
		attrs:  attrs{"shape": to},
		run:    func(in []array) array { return plax.Reshape(in[0], to) },
		oracle: func(in []host) host { return host{d.dtype, to, in[0].data} },
	}
}

func drawTranspose(d *drawer) trial {
	shape := d.shape(0)
	perm := d.permutation(len(shape))
	given := d.spellAll(perm, len(shape))
	return d.moved(shape, pick(shape, perm), attrs{"perm": perm}, func(x array) array { return plax.Transpose(x, given) },
		func(at []int) []int { return pick(at, inverse(perm)) })
}

func drawBroadcast(d *drawer) trial {
	to := d.shape(0)
	dims := d.axes(len(to))
	given := d.spellAll(dims, len(to))
	if d.flag() {
		dims, given = upTo(len(to))[len(to)-len(dims):], nil
	}
	from := each(len(dims), func(i int) int { return oneOf(d, to[dims[i]], 1) })
	return d.moved(from, to, attrs{"shape": to, "dims": dims}, func(x array) array { return plax.BroadcastInDim(x, to, given) },
		func(at []int) []int { return pick(at, dims) })
}

func drawReverse(d *drawer) trial {
	shape := d.shape(0)
	dims := d.axes(len(shape))
	given := d.spellAll(dims, len(shape))
	return d.moved(shape, shape, attrs{"dims": dims}, func(x array) array { return plax.Reverse(x, given) }, func(at []int) []int {
		for _, axis := range dims {
			at[axis] = shape[axis] - 1 - at[axis]
		}
		return at
	})
}

func drawSlice(d *drawer) trial {
	shape := d.shape(0)
	rank := len(shape)
	start := each(rank, func(i int) int { return d.between(0, shape[i]/2) })
	limit := each(rank, func(i int) int { return shape[i] - d.between(0, (shape[i]-start[i]+1)/2) })
	strides, given := d.list(rank, 1, 1, 2, 3, 1000)
	to := each(rank, func(i int) int { return (limit[i] - start[i] + strides[i] - 1) / strides[i] })
	return d.moved(shape, to, attrs{"start": start, "limit": limit, "strides": strides},
		func(x array) array { return plax.Slice(x, start, limit, given) },
		func(at []int) []int { return each(rank, func(i int) int { return start[i] + at[i]*strides[i] }) })
}

// padding is the geometry of Pad, on which the oracles of windows and convolutions build.
type padding struct{ low, high, interior []int }

// padding draws edges that crop no more than there is.
func (d *drawer) padding(shape, interior []int) padding {
	p := padding{make([]int, len(shape)), make([]int, len(shape)), interior}
	for axis, extent := range p.shape(shape) {
		p.low[axis] = oneOf(d, 0, 1, 2, -1, -3)
		p.high[axis] = max(oneOf(d, 0, 1, 2, -1, -3), -extent-p.low[axis])
		if axis > 3 {
			p.high[axis] = -p.low[axis] // or else the result grows too large for the oracle
		}
	}
	return p
}

func (p padding) shape(from []int) []int {
	return each(len(from), func(i int) int { return p.low[i] + from[i] + max(from[i]-1, 0)*p.interior[i] + p.high[i] })
}

func (p padding) apply(x host, value word) host {
	return build(x.dtype, p.shape(x.shape), func(at []int) word {
		for axis := range at {
			place, step := at[axis]-p.low[axis], p.interior[axis]+1
			if at[axis] = place / step; place < 0 || place%step != 0 || at[axis] >= x.shape[axis] {
				return value
			}
		}
		return x.at(at)
	})
}

func drawPad(d *drawer) trial {
	shape := d.shape(0)
	interior, given := d.list(len(shape), 0, 0, 1, 0, 2)
	p := d.padding(shape, interior)
	return trial{
		inputs: []host{d.array(shape), d.array([]int{})},
		attrs:  attrs{"low": p.low, "high": p.high, "interior": interior},
		run:    func(in []array) array { return plax.Pad(in[0], in[1], p.low, p.high, given) },
		oracle: func(in []host) host { return p.apply(in[0], in[1].data[0]) },
	}
}

func drawConcatenate(d *drawer) trial {
	shape, axis := d.shapeAndAxis()
	given, total := d.spell(axis, len(shape)), 0
	var inputs []host
	for range oneOf(d, 2, 3, 1, 5) {
		extent := d.extent()
		inputs, total = append(inputs, d.array(with(shape, axis, extent))), total+extent
	}
	return trial{
		inputs: inputs,
		attrs:  attrs{"axis": axis},
		run:    func(in []array) array { return plax.Concatenate(in, given) },
		oracle: func(in []host) host {
			return build(d.dtype, with(shape, axis, total), func(at []int) word {
				part := 0
				for ; at[axis] >= in[part].shape[axis]; part++ {
					at[axis] -= in[part].shape[axis]
				}
				return in[part].at(at)
			})
		},
	}
}

func drawStack(d *drawer) trial {
	shape := d.shape(0)
	shape = shape[:min(len(shape), maxRank-1)]
	axis := d.between(0, len(shape))
	given := d.spell(axis, len(shape)+1)
	var inputs []host
	for range oneOf(d, 2, 3, 1) {
		inputs = append(inputs, d.array(shape))
	}
	return trial{
		inputs: inputs,
		attrs:  attrs{"axis": axis},
		run:    func(in []array) array { return plax.Stack(in, given) },
		oracle: func(in []host) host {
			return build(d.dtype, slices.Insert(slices.Clone(shape), axis, len(in)), func(at []int) word {
				return in[at[axis]].at(without(at, axis))
			})
		},
	}
}
