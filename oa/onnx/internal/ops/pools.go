package ops

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"MaxPool", 1, inputs{1, 1}, 2, computes, maxPool},
		{"AveragePool", 1, inputs{1, 1}, 1, computes, averagePool},
		{"LpPool", 2, inputs{1, 1}, 1, computes, lpPool},
		{"GlobalAveragePool", 1, inputs{1, 1}, 1, computes, plain(global(mean))},
		{"GlobalMaxPool", 1, inputs{1, 1}, 1, computes, plain(global(combining(abi.Max)))},
		{"GlobalLpPool", 2, inputs{1, 1}, 1, computes, globalLpPool},
		{"MaxUnpool", 9, inputs{2, 3}, 1, computes, maxUnpool},
	})
}

// readPool returns a function that gives the input, and the pool's place on it.
func readPool(n *run.Node) func(c call) (matrix, Placement) {
	n.Need("kernel_shape")
	w, ceil := ReadWindow(n), n.Bool("ceil_mode", false)
	return func(c call) (matrix, Placement) {
		x := c.ranked(0, 3, maxRank)
		return x, w.place(c, x.Shape()[2:], nil, ceil)
	}
}

// overhang returns how far the last window reaches past the input along each axis, which may be negative.
func (p Placement) overhang() []int {
	return mapped(span(0, len(p.In)), func(i int) int { return (p.Out[i]-1)*p.Strides[i] + p.reach(i) - p.Before[i] - p.In[i] })
}

// leading adds an entry for the batch and one for the channels.
func leading(value int, list []int) []int { return slices.Concat([]int{value, value}, list) }

// pool folds each window of x, with the identity outside it.
func (p Placement) pool(c call, x matrix, combiner abi.Combiner, identity float64) matrix {
	before, after := leading(0, p.Before), leading(0, mapped(p.overhang(), func(amount int) int { return max(amount, 0) }))
	if product(p.Dilations...) == 1 {
		args := tensor.Ints(int(combiner)).Lists(leading(1, p.Kernel), leading(1, p.Strides), before, after)
		x = apply(abi.OpReduceWindow, args, x, like(x, identity))
		for i, extent := range p.Out {
			x = x.Narrow(2+i, 0, extent)
		}
		return x
	}
	x = pad(x, like(x, identity), before, after)
	for i := range slices.Backward(p.In) {
		shape := with(c.ok(x).Shape(), 2+i, p.Out[i])
		x = fold(unfold(c, x, 2+i, p.taps(c, i)), combiner, 2).Reshape(shape...)
	}
	return x
}

// taps returns, as I64 [windows, taps], their positions along one padded axis.
func (p Placement) taps(c call, i int) matrix {
	starts := c.counting(oa.I64, p.Out[i], 0, 2).Scale(float64(p.Strides[i]))
	return c.ok(starts.Add(c.counting(oa.I64, p.Kernel[i], 1, 2).Scale(float64(p.Dilations[i]))))
}

// unfold returns x as [earlier axes, windows, taps, later axes].
func unfold(c call, x matrix, axis int, taps matrix) matrix {
	shape := c.ok(x).Shape()
	return c.ok(takeSlices(x, taps, axis).Reshape(product(shape[:axis]...), taps.Size(0), taps.Size(1), product(shape[axis+1:]...)))
}

func maxPool(n *run.Node) kernel {
	place, columnMajor := readPool(n), n.Bool("storage_order", false)
	return func(c call) {
		x, p := place(c)
		c.Set(0, p.pool(c, x, abi.Max, math.Inf(-1)))
		if c.Wants(1) {
			c.Set(1, p.argMax(c, x, columnMajor).Cast(oa.I64))
		}
	}
}

// argMax returns the position in all of x of each window's first maximum.
func (p Placement) argMax(c call, x matrix, columnMajor bool) matrix {
	order := span(0, x.Rank())
	if columnMajor {
		slices.Reverse(order[2:])
	}
	places := c.counting(oa.I32, x.NumElements(), 0, 1).Reshape(x.Permute(order...).Shape()...).Permute(order...)
	for i, extent := range slices.Backward(p.In) {
		// A tap in the padding reads the window's first real one again, so that it never wins.
		taps := p.taps(c, i).SubScalar(float64(p.Before[i]))
		starts := taps.Narrow(1, 0, 1)
		taps = c.ok(inside(taps, extent).Where(taps, starts.Maximum(modulo(starts, like(starts, float64(p.Dilations[i]))))))
		shape, windows := with(x.Shape(), 2+i, p.Out[i]), unfold(c, x, 2+i, taps)
		best := windows.ArgMax(2).Unsqueeze(2)
		x, places = c.ok(take(windows, best, 2).Reshape(shape...)), take(unfold(c, places, 2+i, taps), best, 2).Reshape(shape...)
	}
	return places
}

func averagePool(n *run.Node) kernel {
	place, countsPadding := readPool(n), n.Bool("count_include_pad", false)
	if countsPadding && n.Bool("ceil_mode", false) && product(n.Ints("dilations")...) > 1 {
		// ONNX's reference counts the taps that hang over the end, and ONNX Runtime does not.
		n.Unsupported("count_include_pad together with ceil_mode and dilations")
	}
	return func(c call) {
		x, p := place(c)
		y := wide(c.needFloat(x))
		counts := like(y, 1)
		for i, extent := range p.In {
			taps := p.taps(c, i)
			counted := inside(taps.SubScalar(float64(p.Before[i])), extent)
			if countsPadding {
				counted = inside(taps, p.Before[i]+extent+p.After[i])
			}
			counts = counts.Mul(sum(counted.Cast(y.DType()), 1).Reshape(with(filled(x.Rank(), 1), 2+i, p.Out[i])...))
		}
		c.Return(cast(p.pool(c, y, abi.Add, 0).Div(counts.ClampMin(1)), x.DType()))
	}
}

// lpNorm returns the root of a sum of powers.
func lpNorm(x matrix, p int, total function) matrix {
	y := total(wide(x).Abs().Pow(float64(p)))
	if p == 2 {
		return y.Sqrt()
	}
	return y.Pow(1 / float64(p))
}

func lpPool(n *run.Node) kernel {
	place, order := readPool(n), positive(n, "p", 2)
	return func(c call) {
		x, p := place(c)
		c.Return(cast(lpNorm(c.needFloat(x), order, func(y matrix) matrix { return p.pool(c, y, abi.Add, 0) }), x.DType()))
	}
}

func global(f folding) kernel {
	return func(c call) {
		x := c.needFloat(c.ranked(0, 2, maxRank))
		c.Return(cast(f(c, x, span(2, x.Rank())), x.DType()))
	}
}

func globalLpPool(n *run.Node) kernel {
	order := positive(n, "p", 2)
	return global(func(_ call, x matrix, axes []int) matrix {
		return lpNorm(x, order, func(y matrix) matrix { return sum(y, axes...) })
	})
}

func maxUnpool(n *run.Node) kernel {
	n.Need("kernel_shape")
	w := Window{Kernel: bounded(n, "kernel_shape", 1), Strides: bounded(n, "strides", 1), Pads: bounded(n, "pads", 0)}
	return func(c call) {
		x, shape := c.ranked(0, 3, maxRank), c.extents(2)
		p := w.lists(c, x.Shape()[2:], nil)
		if shape == nil {
			shape = x.Shape()
			for i, extent := range p.In {
				shape[2+i] = c.extent((extent-1)*p.Strides[i] + p.Kernel[i] - p.Before[i] - p.After[i])
			}
		}
		c.need(len(shape) == x.Rank(), "the output's shape %v must have the rank of %v", shape, x.Shape())
		zeros := c.full(x.DType(), 0, shape...).Flatten()
		places := c.within(c.shaped(1, x.Shape()...), zeros.NumElements())
		c.Return(put(zeros, places.Flatten(), x.Flatten(), 0, abi.Set).Reshape(shape...))
	}
}
