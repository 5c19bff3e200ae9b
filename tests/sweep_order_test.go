package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func topKProblem(a array, k, axis int) problem {
	values, indices := topK(a, k, axis)
	return problem{
		name: fmt.Sprint(a.shape, " top ", k, " axis ", axis), inputs: []array{a}, want: []array{values, indices},
		call: func(x matrices) matrices {
			best := must(oa.TopK(x[0], k, axis))
			return matrices{best.Values, best.Indices}
		},
	}
}

func TestSweepTopK(t *testing.T) {
	sweep(t, 80, 8, func(r *rand.Rand, dtype oa.DType) problem {
		shape, axis := blockShape(r), pick(r, 0, 1, 2, 2)
		if r.IntN(4) == 0 {
			shape, axis = []int{1, extent(r, 600), extent(r, 130)}, 2
		}
		k := pick(r, 1, 2, extent(r, 50), extent(r, shape[axis]))
		a := noise(r, dtype, 4, shape...)
		if r.IntN(2) == 0 {
			a = a.apply(func(v float64) float64 { return pick(r, math.Round(v), -math.Round(v), v, v, v, v, v, -inf) })
			a.data[r.IntN(len(a.data))] = nan
		}
		return topKProblem(a, k, axis)
	})
}

// The CPU picks its first cut from 255 evenly spaced samples, which the last two patterns mislead.
func TestSweepLargeTopKOfLongRows(t *testing.T) {
	sweep(t, 24, 0, func(r *rand.Rand, dtype oa.DType) problem {
		gap := pick(r, 3, 40, 300, 700)
		n := 255 * gap
		pattern := pick(r,
			func(int) float64 { return 0 }, func(i int) float64 { return 8 * float64(i) / float64(n) },
			func(i int) float64 { return 4 * indicator(i%gap == 0) }, func(i int) float64 { return 4 * indicator(i%gap != 0) })
		a := tabulate(dtype, []int{1 + r.IntN(2), n}, func(i []int) float64 { return r.Float64() + pattern(i[1]) })
		return topKProblem(a.as(dtype), n*pick(r, 1, 10, 33, 45)/100, 1)
	})
}

func TestSweepArgExtremesOverOuterAxes(t *testing.T) {
	sweep(t, 60, 2, func(r *rand.Rand, dtype oa.DType) problem {
		shape := pick(r, []int{1, extent(r, 30), 250 + extent(r, 3000)}, []int{1 + r.IntN(20), extent(r, 60), 12 + extent(r, 70)})
		// Some columns have one value throughout.
		flat := pick(r, inf, -inf, nan, 0)
		a := tabulate(dtype, shape, func(i []int) float64 {
			if i[2]%11 == 5 {
				return flat
			}
			if r.IntN(2*shape[1]) == 0 {
				return pick(r, inf, -inf, nan, nan)
			}
			return math.Round(6*r.Float64()-3) * indicator(i[2]%3 > 0)
		})
		_, largest := topK(a, 1, 1)
		_, least := topK(a.apply(func(v float64) float64 { return -v }), 1, 1)
		return problem{
			name: fmt.Sprint(shape), inputs: []array{a},
			want: []array{largest.reshaped(shape[0], shape[2]), least.reshaped(shape[0], shape[2])},
			call: func(x matrices) matrices {
				y := tenzr.FromMatrix(x[0])
				return matrices{plax.Argmax(y, 1).Matrix(), plax.Argmin(y, 1).Matrix()}
			},
		}
	})
}

// Go's own max and min keep NaN, and put -0 below +0.
func TestExtremesOfColumnsOrderZerosAndNaN(t *testing.T) {
	const cols = 333
	values := []float32{0, float32(math.Copysign(0, -1)), -1e-45, -2, float32(-inf), 1e-45, 3, float32(inf),
		math.Float32frombits(0xff800001), math.Float32frombits(0x7fc00000)}
	e, r := shared(t, "cpu", 2), seeded(1)
	for _, rows := range []int{2, 4, 13} {
		x := make([]float32, rows*cols)
		for i := range x {
			x[i] = values[(i%cols+r.IntN(1+i%cols/len(values)%4))%len(values)]
		}
		a := tenzr.FromSlice(e, []int{rows, cols}, x)
		largest, least := must(tenzr.Read[float32](plax.ReduceMax(a, []int{0}, false))), must(tenzr.Read[float32](plax.ReduceMin(a, []int{0}, false)))
		for col := range cols {
			high, low := x[col], x[col]
			for row := range rows {
				high, low = max(high, x[row*cols+col]), min(low, x[row*cols+col])
			}
			expectEqual(t, fmt.Sprint("column ", col), fmt.Sprint(largest[col], least[col]), fmt.Sprint(high, low))
		}
	}
}
