package tests

import (
	"fmt"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func convolve3x3(x, w array) array {
	channels, height, width := x.shape[1], x.shape[2], x.shape[3]
	return tabulate(oa.F32, []int{x.shape[0], w.shape[0], height - 2, width - 2}, func(at []int) (sum float64) {
		for c := range channels {
			image, filter := x.data[((at[0]*channels+c)*height+at[2])*width+at[3]:], w.data[(at[1]*channels+c)*9:]
			for tap := range 9 {
				sum += image[tap/3*width+tap%3] * filter[tap]
			}
		}
		return sum
	})
}

// These are large enough for Winograd's method on the CPU.
func TestLarge3x3Convolutions(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		// images, channels, height, width, filters
		cases := [][5]int{{1, 16, 34, 34, 16}, {3, 19, 23, 39, 31}, {17, 64, 9, 9, 70}, {1, 16, 7, 301, 17}}
		for _, c := range cases[:rounds(e, len(cases), 1)] {
			r := seeded(1)
			x, w := noise(r, oa.F32, 1, c[:4]...), factor(r, oa.F32, 9*c[1], c[4], c[1], 3, 3)
			convolve := func(in matrices) *oa.Matrix {
				return plax.Conv2d(tenzr.FromMatrix(in[0]), tenzr.FromMatrix(in[1]), [2]int{1, 1}, [2]int{}).Matrix()
			}
			in, want := (matrices{x.on(e), w.on(e)}), convolve3x3(x, w)
			expect(t, fmt.Sprint(c), convolve(in), want)
			fused := capture(func(in matrices) *oa.Matrix { return convolve(in).AddScalar(1).Abs() })
			expect(t, fmt.Sprint(c, " with an epilogue"), run(fused, in...), want.apply(func(y float64) float64 { return max(y+1, -y-1) }))
			if isCPU(e) {
				alone := shared(t, "cpu", 1)
				expectWithin(t, fmt.Sprint(c, " on one thread"), convolve(matrices{x.on(alone), w.on(alone)}), must(fetch(convolve(in))), 0)
			}

			x.data[2*c[3]+3], x.data[len(x.data)-1] = inf, nan
			expect(t, fmt.Sprint(c, " with Inf and NaN"), convolve(matrices{x.on(e), in[1]}), convolve3x3(x, w))
		}
	})
}
