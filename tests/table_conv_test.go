package tests

import (
	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

// slide gives each place of a window over x [batch, channel, height, width] the value f of what lies under it.
func slide(x array, channels int, size []int, o oa.Conv2dOptions, outside float64,
	f func(channel int, under func(channel int) []float64) float64,
) array {
	shape := []int{x.shape[0], channels, 0, 0}
	for i := range 2 {
		shape[2+i] = (x.shape[2+i]+2*o.Padding[i]-(size[i]-1)*o.Dilation[i]-1)/o.Stride[i] + 1
	}
	return tabulate(x.dtype, shape, func(i []int) float64 {
		return f(i[1], func(channel int) []float64 {
			return tabulate(x.dtype, size, func(tap []int) float64 {
				row := i[2]*o.Stride[0] + tap[0]*o.Dilation[0] - o.Padding[0]
				column := i[3]*o.Stride[1] + tap[1]*o.Dilation[1] - o.Padding[1]
				if row < 0 || row >= x.shape[2] || column < 0 || column >= x.shape[3] {
					return outside
				}
				return x.at(i[0], channel, row, column)
			}).data
		})
	})
}

func windowRows() []row {
	type m = *oa.Matrix
	one := [2]int{1, 1}
	images, filters := fractions(n, 2, 3, 4), fractions(3, 2, 2, 2)
	convolve := func(x, weight array, o oa.Conv2dOptions) array {
		return slide(x, 3, []int{2, 2}, o, 0, func(out int, under func(int) []float64) float64 {
			return floats.Dot(append(under(0), under(1)...), weight.data[out*8:][:8])
		})
	}
	pooled := func(name string, call func(m, oa.Pool2dOptions) m, o oa.Pool2dOptions, stride [2]int, outside float64,
		f func([]float64) float64,
	) row {
		return unary(name, images, func(x m) m { return call(x, o) }, func(x array) array {
			return slide(x, 2, o.Size[:], oa.Conv2dOptions{Stride: stride, Padding: o.Padding, Dilation: one}, outside,
				func(channel int, under func(int) []float64) float64 { return f(under(channel)) })
		})
	}
	spread := oa.Conv2dOptions{Stride: [2]int{2, 1}, Padding: [2]int{1, 0}, Dilation: [2]int{1, 2}}
	overlapping := oa.Pool2dOptions{Size: [2]int{2, 3}, Stride: [2]int{1, 2}, Padding: one}
	return []row{
		binaryRow("Conv2d/by default", images, filters, func(x, w m) m { return x.Conv2d(w, nil, oa.Conv2dOptions{}) },
			func(x, w array) array { return convolve(x, w, oa.Conv2dOptions{Stride: one, Dilation: one}) }),
		{
			"Conv2d", []input{images, filters, reals(3)},
			func(x matrices) m { return x[0].Conv2d(x[1], x[2], spread) },
			func(x []array) array { return zip(convolve(x[0], x[1], spread), x[2].reshaped(3, 1, 1), add) },
			0,
		},
		pooled("MaxPool2d/by default", m.MaxPool2d, oa.Pool2dOptions{Size: [2]int{2, 2}}, [2]int{2, 2}, -inf, floats.Max),
		pooled("MaxPool2d", m.MaxPool2d, overlapping, overlapping.Stride, -inf, floats.Max),
		pooled("AvgPool2d", m.AvgPool2d, overlapping, overlapping.Stride, 0, mean),
	}
}
