package onnx_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

func TestConvolutionTakesInItsBatchNorm(t *testing.T) {
	narrow, x := random(3, 2*5)
	filters, w := random(4, 2*2*2)
	var want []float64
	for out := range 2 {
		for at := range 4 {
			sum := float64(out + 1)
			for i := range 4 {
				if place := at + 2*(i%2) - 1; place >= 0 {
					sum += w[4*out+i] * x[5*(i/2)+place]
				}
			}
			both := float64(out + 1) // the scale, the shift, the mean and the variance
			want = append(want, max((sum-both)/math.Sqrt(both+0.5)*both+both, 0))
		}
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := load(t, e, input("x", graph.Float, 1, 2, 5), constant("w", []int{2, 2, 2}, filters...), constant("b", []int{2}, float32(1), 2),
			node("Conv", "x w b", "c", attribute("pads", []int{1, 0}), attribute("dilations", []int{2})),
			node("BatchNormalization", "c b b b b", "n", attribute("epsilon", 0.5)), node("Relu", "n", "y"), output("y"))
		expectKernel(t, e, m, tensors{"x": matrix(e, []int{1, 2, 5}, narrow...)}, "PackedConv", true, want)
	})
}

// convolution is over two images, whose width is one more than their height.
type convolution struct{ in, out, groups, height, taps, stride, dilation, before, after int }

func (c convolution) places(extent int) int {
	return (extent+c.before+c.after-(c.taps-1)*c.dilation-1)/c.stride + 1
}

// sums returns the results [image, out, place], and the number of places.
func (c convolution) sums(x, w []float64) (sums []float64, places int) {
	width, depth := c.height+1, c.in/c.groups
	places = c.places(c.height) * c.places(width)
	sums = make([]float64, 2*c.out*places)
	for i := range sums {
		image, out, place := i/places/c.out, i/places%c.out, i%places
		for k := range depth * c.taps * c.taps {
			channel := out/(c.out/c.groups)*depth + k/(c.taps*c.taps)
			row := place/c.places(width)*c.stride + k/c.taps%c.taps*c.dilation - c.before
			col := place%c.places(width)*c.stride + k%c.taps*c.dilation - c.before
			if row >= 0 && row < c.height && col >= 0 && col < width {
				sums[i] += w[out*depth*c.taps*c.taps+k] * x[((image*c.in+channel)*c.height+row)*width+col]
			}
		}
	}
	return sums, places
}

// An ending takes c to y. Each channel has a factor f and a bias b, and r is a second convolution's copy of c.
var endings = []struct {
	nodes string
	of    func(c, f, b float64) float64
}{
	{node("Add", "c b", "a") + node("Clip", "a low high", "y"), func(c, _, b float64) float64 { return min(max(c+b, -0.25), 0.5) }},
	{node("Mul", "c f", "m") + node("Add", "m b", "a") + node("Add", "a r", "s") + node("Relu", "s", "y"),
		func(c, f, b float64) float64 { return max(c*f+b+c, 0) }},
	{node("Sigmoid", "c", "s") + node("Mul", "c s", "y"), func(c, _, _ float64) float64 { return c / (1 + math.Exp(-c)) }},
}

func (c convolution) check(t *testing.T, e *oa.Engine, op string) {
	t.Helper()
	images, x := random(7, 2*c.in*c.height*(c.height+1))
	filters, w := random(8, c.out*c.in/c.groups*c.taps*c.taps)
	for i := range w {
		filters[i], w[i] = filters[i]/16, w[i]/16
	}
	images[3], x[3] = float32(math.NaN()), math.NaN()
	factors, f := random(9, c.out)
	biases, b := random(10, c.out)
	sums, places := c.sums(x, w)
	settings := attribute("group", c.groups) + attribute("pads", []int{c.before, c.before, c.after, c.after}) +
		attribute("strides", []int{c.stride, c.stride}) + attribute("dilations", []int{c.dilation, c.dilation})
	shape := []int{2, c.in, c.height, c.height + 1}
	for _, ending := range endings {
		want := make([]float64, len(sums))
		for i, sum := range sums {
			want[i] = ending.of(sum, f[i/places%c.out], b[i/places%c.out])
		}
		m := load(t, e, input("x", graph.Float, shape...), constant("w", []int{c.out, c.in / c.groups, c.taps, c.taps}, filters...),
			constant("f", []int{c.out, 1, 1}, factors...), constant("b", []int{c.out, 1, 1}, biases...), scalar("low", -0.25), scalar("high", 0.5),
			node("Conv", "x w", "r", settings), node("Conv", "x w", "c", settings), ending.nodes, output("y"))
		expectKernel(t, e, m, tensors{"x": matrix(e, shape, images...)}, op, true, want)
	}
}

func TestConvolutionsOfEachChannelAlone(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		cases := []convolution{
			{24, 24, 24, 7, 3, 2, 1, 0, 1}, {16, 16, 16, 12, 3, 1, 1, 1, 1}, {37, 37, 37, 5, 7, 1, 1, 3, 3},
			{144, 144, 144, 9, 5, 3, 2, 4, 4}, {600, 600, 600, 1, 3, 1, 1, 2, 2}, {5, 5, 5, 4, 2, 1, 1, 0, 0},
		}
		if e.Device().Spec() != "cpu" {
			cases = cases[:1] // sizes make no difference there
		}
		for _, c := range cases {
			t.Run(fmt.Sprint(c), func(t *testing.T) { c.check(t, e, "DepthwiseConv") })
		}
	})
}

// The CPU's filters lie in panels of a width that divides them, or else in one.
func TestConvolutionsOfEveryWidth(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, c := range []convolution{
		{3, 16, 1, 21, 3, 2, 1, 1, 1}, {5, 17, 1, 11, 3, 1, 2, 2, 2}, {8, 24, 1, 23, 1, 1, 1, 0, 0}, {64, 40, 1, 10, 3, 1, 1, 1, 1},
		{4, 70, 1, 11, 2, 1, 1, 0, 1}, {6, 144, 1, 23, 1, 1, 1, 0, 0}, {2, 255, 1, 10, 3, 1, 1, 1, 1}, {3, 128, 1, 5, 3, 1, 1, 1, 1},
		{64, 64, 1, 11, 3, 1, 1, 1, 1}, {7, 160, 1, 2, 1, 1, 1, 0, 0}, {64, 96, 1, 3, 3, 1, 1, 1, 1}, {5, 56, 1, 23, 1, 1, 1, 0, 0},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) { c.check(t, e, "PackedConv") })
	}
}
