package plax_test

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

var foldOperations = []operation{
	reduction("ReduceSum", plax.CombineAdd, plax.ReduceSum),
	reduction("ReduceProd", plax.CombineMul, plax.ReduceProd),
	reduction("ReduceMax", plax.CombineMax, plax.ReduceMax),
	reduction("ReduceMin", plax.CombineMin, plax.ReduceMin),
	{"ReduceWindow", anyDType, drawReduceWindow},
	{"DotGeneral", anyDType, drawDotGeneral},
	{"ConvGeneral", anyDType, drawConvGeneral},
	{"Conv2d", anyDType, drawConv2d},
}

var folds = map[plax.Combiner]formula{plax.CombineAdd: sum, plax.CombineMul: product, plax.CombineMax: maximum, plax.CombineMin: minimum}

func accuracyOf(op plax.Combiner) accuracy {
	return map[plax.Combiner]accuracy{plax.CombineAdd: summed, plax.CombineMul: rounded, plax.CombineMax: equal, plax.CombineMin: equal}[op]
}

func identity(d oa.DType, op plax.Combiner) word {
	value := map[plax.Combiner]float64{plax.CombineMul: 1, plax.CombineMax: math.Inf(-1), plax.CombineMin: math.Inf(1)}[op]
	if d == oa.Bool {
		return fromBool(value > 0)
	}
	return convert(oa.F64, d, fromFloat(value))
}

// fold combines a term for each position of a shape.
func fold(d oa.DType, op plax.Combiner, total word, shape []int, term func(at []int) word) word {
	for at := range positions(shape) {
		total = folds[op].of(d, total, term(at))
	}
	return total
}

func others(axes []int, rank int) []int {
	return slices.DeleteFunc(upTo(rank), func(axis int) bool { return slices.Contains(axes, axis) })
}

func reduction(name string, op plax.Combiner, run func(array, []int, bool) array) operation {
	return operation{name, anyDType, func(d *drawer) trial {
		shape := d.shape(0)
		axes, keep := d.axes(len(shape)), d.flag()
		given := d.spellAll(axes, len(shape))
		if len(axes) == 0 {
			axes = upTo(len(shape))
		}
		kept := others(axes, len(shape))
		x := d.array(shape)
		if op == plax.CombineMul && isFloat(d.dtype) && count(pick(shape, axes)) > 40 {
			// Otherwise the order of the factors would decide whether F32 overflows on the way.
			x = build(d.dtype, shape, func([]int) word { return narrow(d.dtype, fromFloat(1+d.float(smooth)/16)) })
		}
		return trial{
			inputs: []host{x},
			attrs:  attrs{"axes": axes, "keep": keep},
			run:    func(in []array) array { return run(in[0], given, keep) },
			oracle: func(in []host) host {
				arranged := in[0].permuted(slices.Concat(kept, axes))
				result := build(d.dtype, pick(shape, kept), func(at []int) word {
					return fold(d.dtype, op, identity(d.dtype, op), pick(shape, axes), func(inner []int) word {
						return arranged.at(slices.Concat(at, inner))
					})
				})
				if keep {
					result.shape = slices.Clone(shape)
					for _, axis := range axes {
						result.shape[axis] = 1
					}
				}
				return result
			},
			accuracy: accuracyOf(op),
		}
	}}
}

// slides returns how many windows fit along each axis.
func slides(shape, reach, strides []int) []int {
	return each(len(shape), func(i int) int {
		if shape[i] < reach[i] {
			return 0
		}
		return (shape[i]-reach[i])/strides[i] + 1
	})
}

func drawReduceWindow(d *drawer) trial {
	shape := d.shape(0)
	rank := len(shape)
	op := d.combiner(plax.CombineAdd, plax.CombineMul, plax.CombineMin, plax.CombineMax)
	window := each(rank, func(i int) int { return min(oneOf(d, 2, 1, 3, 1, 5, 20), shape[i]+1) })
	for op == plax.CombineMul && count(window) > 40 {
		window[slices.Index(window, slices.Max(window))]--
	}
	strides, given := d.list(rank, 1, 1, 2, 3)
	p := padding{make([]int, rank), make([]int, rank), make([]int, rank)}
	var low, high []int
	if d.flag() {
		p = d.padding(shape, p.interior)
		low, high = p.low, p.high
	}
	init, neutral := d.array([]int{}), len(d.allowed) > 1 && d.random.IntN(4) > 0
	if neutral {
		init.data[0] = narrow(d.dtype, identity(d.dtype, op))
	}
	return trial{
		inputs: []host{d.array(shape), init},
		attrs:  attrs{"op": op, "window": window, "strides": strides, "low": p.low, "high": p.high, "neutral": neutral},
		run:    func(in []array) array { return plax.ReduceWindow(in[0], in[1], window, given, low, high, op) },
		oracle: func(in []host) host {
			x := p.apply(in[0], in[1].data[0])
			return build(d.dtype, slides(x.shape, window, strides), func(at []int) word {
				return fold(d.dtype, op, in[1].data[0], window, func(tap []int) word {
					return x.at(each(rank, func(i int) int { return at[i]*strides[i] + tap[i] }))
				})
			})
		},
		accuracy: accuracyOf(op),
	}
}

func drawDotGeneral(d *drawer) trial {
	group := func() []int { return each(oneOf(d, 1, 0, 1, 2), func(int) int { return d.extent() }) }
	batch, depth, rows, cols := group(), group(), group(), group()
	if long := oneOf(d, nil, depth, rows, cols); len(long) > 0 && count(slices.Concat(batch, depth, rows, cols)) < 300 {
		long[0] = oneOf(d, 17, 33, 70)
	}
	nb, nd := len(batch), len(depth)
	// These say where the axes of [batch..., depth..., rest...] lie in each operand. The rest keep their order.
	left, right := d.permutation(nb+nd+len(rows)), d.permutation(nb+nd+len(cols))
	slices.Sort(left[nb+nd:])
	slices.Sort(right[nb+nd:])
	l, r := d.spellAll(left, len(left)), d.spellAll(right, len(right))
	return trial{
		inputs: []host{
			d.array(pick(slices.Concat(batch, depth, rows), inverse(left))),
			d.array(pick(slices.Concat(batch, depth, cols), inverse(right))),
		},
		attrs: attrs{"contract": [][]int{left[nb : nb+nd], right[nb : nb+nd]}, "batch": [][]int{left[:nb], right[:nb]}},
		run:   func(in []array) array { return plax.DotGeneral(in[0], in[1], l[nb:nb+nd], r[nb:nb+nd], l[:nb], r[:nb]) },
		oracle: func(in []host) host {
			a, b := in[0].permuted(left), in[1].permuted(right)
			return build(d.dtype, slices.Concat(batch, rows, cols), func(at []int) word {
				return fold(d.dtype, plax.CombineAdd, 0, depth, func(k []int) word {
					return product.of(d.dtype, a.at(slices.Concat(at[:nb], k, at[nb:nb+len(rows)])),
						b.at(slices.Concat(at[:nb], k, at[nb+len(rows):])))
				})
			})
		},
		accuracy: summed,
	}
}

// convolution draws the operands of a config that has no nil field. It leaves out NaN and infinities, since StableHLO
// does not say whether they meet the padding.
func (d *drawer) convolution(space []int, cfg plax.ConvConfig, run func(in []array) array) trial {
	n, features, outputs := len(space), d.extent(), oneOf(d, 2, 1, 3, 7, 0)
	batch := oneOf(d, 2, 1, 3, 1, 2, 1, 0)
	taps := each(n, func(int) int { return oneOf(d, 2, 3, 1, 4) })
	zeros := []int{0, 0}
	p := padding{
		slices.Concat(zeros, cfg.PadLow), slices.Concat(zeros, cfg.PadHigh),
		slices.Concat(zeros, each(n, func(i int) int { return cfg.LHSDilation[i] - 1 })),
	}
	reach := each(n, func(i int) int { return (taps[i]-1)*cfg.RHSDilation[i] + 1 })
	return trial{
		inputs: []host{
			d.arrayOf(d.dtype, min(d.style, tied), pick(slices.Concat([]int{batch, features}, space), inverse(cfg.LHSSpec))),
			d.arrayOf(d.dtype, min(d.style, tied), pick(slices.Concat([]int{outputs, features}, taps), inverse(cfg.RHSSpec))),
		},
		attrs: attrs{"config": cfg},
		run:   run,
		oracle: func(in []host) host {
			x, w := p.apply(in[0].permuted(cfg.LHSSpec), 0), in[1].permuted(cfg.RHSSpec)
			shape := slices.Concat([]int{batch, outputs}, slides(x.shape[2:], reach, cfg.Strides))
			return build(d.dtype, shape, func(at []int) word {
				return fold(d.dtype, plax.CombineAdd, 0, w.shape[1:], func(tap []int) word {
					place := each(n, func(i int) int { return at[2+i]*cfg.Strides[i] + tap[1+i]*cfg.RHSDilation[i] })
					return product.of(d.dtype, x.at(slices.Concat(at[:1], tap[:1], place)), w.at(slices.Concat(at[1:2], tap)))
				})
			}).permuted(inverse(cfg.OutSpec))
		},
		accuracy: summed,
	}
}

func (d *drawer) space(n int) []int {
	return each(n, func(int) int { return oneOf(d, 5, 4, 6, 3, 7, 2, 1) + 3*(3-n)*d.between(0, 1) })
}

func drawConvGeneral(d *drawer) trial {
	n := oneOf(d, 2, 1, 3)
	space := d.space(n)
	var cfg, given plax.ConvConfig
	cfg.Strides, given.Strides = d.list(n, 1, 1, 2, 3)
	cfg.LHSDilation, given.LHSDilation = d.list(n, 1, 1, 1, 1, 2, 3)
	cfg.RHSDilation, given.RHSDilation = d.list(n, 1, 1, 1, 1, 2, 3)
	p := d.padding(space, each(n, func(i int) int { return cfg.LHSDilation[i] - 1 }))
	cfg.PadLow, cfg.PadHigh, given.PadLow, given.PadHigh = p.low, p.high, p.low, p.high
	spec := func() (axes, spelled []int) {
		if d.flag() {
			return upTo(n + 2), nil
		}
		axes = d.permutation(n + 2)
		return axes, d.spellAll(axes, n+2)
	}
	cfg.LHSSpec, given.LHSSpec = spec()
	cfg.RHSSpec, given.RHSSpec = spec()
	cfg.OutSpec, given.OutSpec = spec()
	return d.convolution(space, cfg, func(in []array) array { return plax.ConvGeneral(in[0], in[1], given) })
}

func drawConv2d(d *drawer) trial {
	strides, _ := d.list(2, 1, 1, 2, 3)
	edges, _ := d.list(2, 0, 0, 1, 2)
	cfg := plax.ConvConfig{
		Strides: strides, LHSDilation: []int{1, 1}, RHSDilation: []int{1, 1}, PadLow: edges, PadHigh: edges,
		LHSSpec: upTo(4), RHSSpec: upTo(4), OutSpec: upTo(4),
	}
	return d.convolution(d.space(2), cfg, func(in []array) array { return plax.Conv2d(in[0], in[1], [2]int(strides), [2]int(edges)) })
}
