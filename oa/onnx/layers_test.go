package onnx_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

func textAttribute(name, value string) string {
	return part(5, part(1, name)+number(20, 3)+part(4, value))
}

// The sequence is longer than one plan, and its first row ends early.
func TestReversedLSTM(t *testing.T) {
	const steps, batch, width = 34, 2, 2
	x, wideX := random(1, steps*batch*width)
	w, wideW := random(2, 4*width*width)
	lengths, want := []int32{5, steps}, make([]float64, len(x))
	for row, length := range lengths {
		h, memory := make([]float64, width), make([]float64, width)
		for at := (int(length)-1)*batch*width + row*width; at >= 0; at -= batch * width {
			sum := floats.AddTo(make([]float64, width), h, wideX[at:at+width])
			for i := range width {
				gate := func(g int) float64 { return floats.Dot(wideW[(g*width+i)*width:][:width], sum) }
				share := func(g int) float64 { return 1 / (1 + math.Exp(-gate(g))) }
				memory[i] = share(2)*memory[i] + share(0)*math.Tanh(gate(3))
				h[i] = share(1) * math.Tanh(memory[i])
			}
			copy(want[at:], h)
		}
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := load(t, e, input("x", graph.Float, steps, batch, width), constant("w", []int{1, 4 * width, width}, w...), constant("n", []int{batch}, lengths...),
			constant("b", []int{1, 8 * width}, make([]float32, 8*width)...), node("LSTM", "x w w b n", "y", textAttribute("direction", "reverse")), output("y"))
		expect(t, run(t, m, tensors{"x": matrix(e, []int{steps, batch, width}, x...)})["y"], want...)
	})
}

// Each samples the ramp 10*row + column, where linear interpolation is exact.
func TestResampling(t *testing.T) {
	ramp, linear := []float32{0, 1, 2, 3, 10, 11, 12, 13}, textAttribute("mode", "linear")
	empty := constant[float32]("none", []int{0})
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, c := range []struct {
			nodes string
			want  []float64
		}{
			{empty + constant[float32]("s", []int{4}, 1, 1, 1.5, 0.5) + node("Resize", "x none s", "y", linear), []float64{0.5, 2.5, 5.5, 7.5, 10.5, 12.5}},
			{empty + constant[int64]("s", []int{4}, 1, 1, 1, 6) + node("Resize", "x none none s", "y"), []float64{0, 0, 1, 2, 2, 3}},
			{constant[float32]("g", []int{1, 1, 3, 2}, 0, 0, 0.25, -0.5, 1, 0.5) + node("GridSample", "x g", "y"), []float64{6.5, 2, 6.5}},
			{constant[float32]("r", []int{1, 4}, 0.5, 0.5, 3.5, 1.5) + constant[int64]("i", []int{1}, 0) + node("RoiAlign", "x r i", "y", attribute("output_width", 2)), []float64{5.75, 7.25}},
		} {
			m := load(t, e, input("x", graph.Float, 1, 1, 2, 4), c.nodes, output("y"))
			expect(t, run(t, m, tensors{"x": matrix(e, []int{1, 1, 2, 4}, ramp...)})["y"], c.want...)
		}
	})
}

// Each box overlaps only its neighbours, so every choice depends on all the earlier ones.
func TestSuppressionAlongAChain(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		count := 20
		if e.Device().Spec() == "cpu" {
			count = 260
		}
		var boxes, scores []float32
		var want []float64
		for i := range count {
			boxes, scores = append(boxes, 0, float32(i), 1, float32(i+2)), append(scores, float32(i))
			if i%2 == 0 {
				want = append(want, 0, 0, float64(count-1-i))
			}
		}
		m := load(t, e, input("b", graph.Float, 1, count, 4), input("s", graph.Float, 1, 1, count), constant("most", nil, int64(count)), scalar("overlap", 0.3),
			node("NonMaxSuppression", "b s most overlap", "y"), output("y"))
		expect(t, run(t, m, tensors{"b": matrix(e, []int{1, count, 4}, boxes...), "s": matrix(e, []int{1, 1, count}, scores...)})["y"], want...)
	})
}

// All keys are equal, so each query gets the mean of the values that it sees.
func TestAttentionAfterItsPast(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		shape := []int{1, 1, 2, 1}
		ones := slices.Repeat([]float32{1}, 2)
		m := enginetest.Must(onnx.LoadBytes(e, file(25, input("v", graph.Float, shape...), constant("k", shape, ones...), constant[float32]("past", shape, 3, 6),
			constant("all", []int{4}, true, true, true, true), output("y"),
			node("Attention", "k k v all k past", "y", attribute("is_causal", 1), attribute("left_window_size", 2)))))
		defer m.Close()
		expectKernel(t, e, m, tensors{"v": matrix[float32](e, shape, 9, 30)}, "Attention", true, []float64{6, 15})
	})
}
