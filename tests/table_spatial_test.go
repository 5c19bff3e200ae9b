package tests

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

// placing has an entry for each spatial axis in all of its lists.
type placing struct {
	stride, before, after, dilation []int
	groups                          int
}

// links calls f with the row-major positions of each element of the long side of a convolution, of the weight
// [short channels, long channels/groups, taps...] and of the short side, that belong together.
func (p placing) links(long, weight, short []int, f func(long, weight, short int)) {
	for s, at := range positions(short) {
		group := at[1] / (short[1] / p.groups)
		for w, tap := range positions(weight[1:]) {
			l, inside := at[0]*long[1]+group*weight[1]+tap[0], true
			for i, extent := range long[2:] {
				place := at[2+i]*p.stride[i] + tap[1+i]*p.dilation[i] - p.before[i]
				l, inside = l*extent+place, inside && place >= 0 && place < extent
			}
			if inside {
				f(l, at[1]*count(weight[1:])+w, s)
			}
		}
	}
}

func (p placing) convolve(x, w array) array {
	shape := []int{x.shape[0], w.shape[0]}
	for i, extent := range x.shape[2:] {
		shape = append(shape, (extent+p.before[i]+p.after[i]-(w.shape[2+i]-1)*p.dilation[i]-1)/p.stride[i]+1)
	}
	y := array{x.dtype, shape, make([]float64, count(shape))}
	p.links(x.shape, w.shape, shape, func(from, by, to int) { y.data[to] += x.data[from] * w.data[by] })
	return y
}

func (p placing) transposed(x, w array, shape []int) array {
	y := array{x.dtype, shape, make([]float64, count(shape))}
	p.links(shape, w.shape, x.shape, func(to, by, from int) { y.data[to] += x.data[from] * w.data[by] })
	return y
}

func (p placing) options() oa.ConvOptions {
	return oa.ConvOptions{Stride: p.stride, Padding: p.before, PaddingAfter: p.after, Dilation: p.dilation, Groups: p.groups}
}

func convolutionRows() []row {
	type m = *oa.Matrix
	grouped := placing{[]int{2}, []int{2}, []int{1}, []int{1}, 2}
	spread := oa.ConvTransposeOptions{Stride: []int{2}, Padding: []int{2}, PaddingAfter: []int{1}, OutputPadding: []int{1}, Groups: 2}
	return []row{
		binaryRow("Conv", fractions(n, 2, 5), fractions(4, 1, 3), func(x, w m) m { return x.Conv(w, nil, grouped.options()) }, grouped.convolve),
		binaryRow("ConvTranspose", fractions(n, 2, 3), fractions(2, 2, 3), func(x, w m) m { return x.ConvTranspose(w, nil, spread) },
			func(x, w array) array { return grouped.transposed(x, w, []int{x.shape[0], 4, 5}) }),
		{
			"GroupNorm", []input{reals(n, 4, 2), reals(4), reals(4)},
			func(x matrices) m { return x[0].GroupNorm(x[1], x[2], 2, 0.1) },
			func(x []array) array {
				normed := layerNorm(x[0].reshaped(2*x[0].shape[0], 4), list(oa.F64, 1), list(oa.F64, 0), 0.1)
				return zip(zip(normed.reshaped(x[0].shape...), x[1].reshaped(4, 1), mul), x[2].reshaped(4, 1), add)
			},
			0,
		},
	}
}

func pooledAdaptively(x array, size []int, f func([]float64) float64) array {
	for i, count := range size {
		x = x.along(len(x.shape)-len(size)+i, count, func(line []float64) (pooled []float64) {
			for j := range count {
				pooled = append(pooled, f(line[j*len(line)/count:((j+1)*len(line)+count-1)/count]))
			}
			return pooled
		})
	}
	return x
}

// continued pads one axis, by the position that each new one repeats.
func continued(x array, axis, before, after int, o oa.PadOptions) array {
	return x.along(axis, x.shape[axis]+before+after, func(line []float64) (padded []float64) {
		shift, end := -before, len(line)+after
		if o.Mode == oa.PadCircular {
			line, shift, end = line[max(-before, 0):len(line)-max(-after, 0)], -max(before, 0), end+min(before, 0)
		}
		period := slices.Clone(line)
		for i := len(line) - 2; i > 0 && o.Mode == oa.PadReflect; i-- {
			period = append(period, line[i])
		}
		for i := shift; i < end; i++ {
			switch {
			case o.Mode == oa.PadReplicate:
				padded = append(padded, line[min(max(i, 0), len(line)-1)])
			case o.Mode == oa.PadConstant && (i < 0 || i >= len(line)):
				padded = append(padded, o.Value)
			default:
				padded = append(padded, period[(i%len(period)+len(period))%len(period)])
			}
		}
		return padded
	})
}

func poolAndPadRows() []row {
	type m = *oa.Matrix
	size := []int{2, 3}
	reflect := oa.PadOptions{Mode: oa.PadReflect}
	return []row{
		unary("AdaptiveAvgPool", reals(n, 4, 5), func(x m) m { return x.AdaptiveAvgPool(size) },
			func(x array) array { return pooledAdaptively(x, size, mean) }),
		unary("AdaptiveMaxPool", reals(n, 4, 5), func(x m) m { return x.AdaptiveMaxPool(size) },
			func(x array) array { return pooledAdaptively(x, size, floats.Max) }),
		unary("Pad", reals(n, 3, 3), func(x m) m { return x.Pad([]int{2, 1, -1, 1}, reflect) },
			func(x array) array { return continued(continued(x, 2, 2, 1, reflect), 1, -1, 1, reflect) }),
	}
}
