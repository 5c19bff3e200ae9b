package onnx_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// codes are random bytes, half of them at the ends of their range, where a sum of pairs in 16 bits would saturate.
func codes[T int8 | uint8](seed uint64, count int) []T {
	source, values := rand.New(rand.NewPCG(seed, 1)), make([]T, count)
	for i := range values {
		values[i] = T([]int{127, 128, 255, source.Int(), source.Int(), source.Int()}[source.IntN(6)])
	}
	return values
}

func checkIntegerProduct[L, R int8 | uint8](t *testing.T, e *oa.Engine, rows, depth, columns int) {
	t.Helper()
	x, w, xZero, wZero := codes[L](1, rows*depth), codes[R](2, depth*columns), codes[L](3, rows), codes[R](4, columns)
	left := matrix(e, []int{rows, depth}, x...)
	m := load(t, e, input("x", graph.ElemOf(left.DType()), rows, depth), constant("w", []int{depth, columns}, w...),
		constant("xz", []int{rows}, xZero...), constant("wz", []int{columns}, wZero...), node("MatMulInteger", "x w xz wz", "y"), output("y"))
	want := make([]int32, rows*columns)
	for i := range want {
		for k, row, column := 0, i/columns, i%columns; k < depth; k++ {
			want[i] += (int32(x[row*depth+k]) - int32(xZero[row])) * (int32(w[k*columns+column]) - int32(wZero[column]))
		}
	}
	if got := enginetest.Must(oa.Read[int32](run(t, m, tensors{"x": left})["y"])); !slices.Equal(got, want) {
		t.Errorf("the product of %d rows, %d depths and %d columns is wrong", rows, depth, columns)
	}
}

func TestIntegerProductsAreExact(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		checkIntegerProduct[uint8, int8](t, e, 13, 37, 83)
		if e.Device().Spec() != "cpu" {
			return
		}
		for rows := range 7 {
			checkIntegerProduct[int8, uint8](t, e, rows, 3*rows, 16*rows+1)
		}
		checkIntegerProduct[uint8, int8](t, e, 205, 72, 144)
		checkIntegerProduct[uint8, uint8](t, e, 2, 2100, 200)
	})
}

func TestDynamicallyQuantisedLayerIsOneKernel(t *testing.T) {
	const rows, depth, columns = 7, 8, 32
	x, wide := random(1, rows*depth)
	scales, _ := random(2, columns)
	w := codes[int8](3, depth*columns)
	step := (slices.Max(x) - slices.Min(x)) / 255
	zero := math.RoundToEven(float64(-slices.Min(x) / step))
	want := make([]float64, rows*columns)
	for i := range want {
		sum := 0.0
		for k := range depth {
			code := min(math.RoundToEven(wide[i/columns*depth+k]/float64(step))+zero, 255)
			sum += (code - zero) * float64(w[k*columns+i%columns])
		}
		want[i] = (sum*float64(step) + 1) * float64(scales[i%columns])
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := load(t, e, input("x", graph.Float, rows, depth), constant("w", []int{depth, columns}, w...), constant("ws", []int{columns}, scales...),
			node("DynamicQuantizeLinear", "x", "q s z"), node("Mul", "s ws", "scale"), node("MatMulInteger", "q w z", "sums"),
			node("Cast", "sums", "real", attribute("to", 1)), node("Mul", "real scale", "scaled"), node("Add", "ws scaled", "y"), output("y"))
		expectKernel(t, e, m, tensors{"x": matrix(e, []int{rows, depth}, x...)}, "ByteProduct+Cast+Mul+Add", true, want)
	})
}

// The scales are powers of two, so that the real form is exact too, ties included.
func TestConvolutionBetweenQuantisers(t *testing.T) {
	const length, out, taps, xZero, yZero = 6, 4, 3, 120, 7
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, c := range []struct{ in, groups int }{{3, 1}, {8, 2}, {4, 4}} {
			each := c.in / c.groups
			x, w, scales := codes[uint8](1, c.in*length), codes[int8](2, out*each*taps), []float32{1, 2, 0.5, 1}
			var want []float64
			for i := range out * 3 {
				filter, sum := i/3, 0.0
				for j := range each * taps {
					if at := 2*(i%3) + j%taps - 1; at >= 0 {
						sum += (float64(x[(filter/(out/c.groups)*each+j/taps)*length+at]) - xZero) * float64(w[filter*each*taps+j])
					}
				}
				want = append(want, min(max(math.RoundToEven((sum/2*float64(scales[filter])+64)/128)+yZero, -128), 127))
			}
			m := load(t, e, input("x", graph.Uint8, 1, c.in, length), scalar("xs", 0.5), constant("xz", nil, uint8(xZero)),
				constant("w", []int{out, each, taps}, w...), constant("ws", []int{out}, scales...), constant[float32]("b", []int{out}, 64, 64, 64, 64),
				scalar("ys", 128), constant("yz", nil, int8(yZero)),
				node("DequantizeLinear", "x xs xz", "rx"), node("DequantizeLinear", "w ws", "rw", attribute("axis", 0)),
				node("Conv", "rx rw b", "ry", attribute("group", c.groups), attribute("strides", []int{2}), attribute("pads", []int{1, 0})),
				node("QuantizeLinear", "ry ys yz", "y"), output("y"))
			expectKernel(t, e, m, tensors{"x": matrix(e, []int{1, c.in, length}, x...)}, "ByteProduct", each > 1, want)
		}
	})
}
