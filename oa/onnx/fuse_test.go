package onnx_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

func random(seed uint64, count int) (narrow []float32, wide []float64) {
	source := rand.New(rand.NewPCG(seed, 0))
	for range count {
		x := float32(source.NormFloat64())
		narrow, wide = append(narrow, x), append(wide, float64(x))
	}
	return narrow, wide
}

func scalar(name string, value float64) string { return constant(name, nil, float32(value)) }

// expectKernel runs the model, and checks y and whether a kernel has that op.
func expectKernel(t *testing.T, e *oa.Engine, m *onnx.Model, inputs tensors, op string, used bool, want []float64) {
	t.Helper()
	_ = e.StartProfile()
	y := run(t, m, inputs)["y"]
	if kernels := enginetest.Must(e.StopProfile()).String(); strings.Contains(kernels, op) != used {
		t.Errorf("the use of %s should be %v:\n%s", op, used, kernels)
	}
	expect(t, y, want...)
}

// The first query sees every key, the second one key, and the third none.
func TestAttentionWithMaskedRows(t *testing.T) {
	narrow, x := random(1, 12)
	sees := []bool{true, true, true, false, true, false, false, false, false}
	answer := func(hide func(score float64) float64, zeroes bool) (want []float64) {
		for query := range 3 {
			scores, row := make([]float64, 3), make([]float64, 4)
			for key := range scores {
				if scores[key] = floats.Dot(x[4*query:][:4], x[4*key:][:4]) / 2; !sees[3*query+key] {
					scores[key] = hide(scores[key])
				}
			}
			floats.AddConst(-floats.Max(scores), scores)
			for key, score := range scores {
				if weight := math.Exp(score - floats.LogSumExp(scores)); !zeroes || !math.IsNaN(weight) {
					floats.AddScaled(row, weight, x[4*key:][:4])
				}
			}
			want = append(want, row...)
		}
		return want
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		inputs := tensors{"x": matrix(e, []int{1, 3, 4}, narrow...), "sees": matrix(e, []int{3, 3}, sees...)}
		for _, c := range []struct {
			fill                   float64
			adds, guarded, isFused bool
		}{
			{-math.MaxFloat32, true, false, true}, {math.Inf(-1), true, false, true}, {math.Inf(-1), true, true, true}, {-3, true, false, true},
			{-math.MaxFloat32, false, false, true}, {math.Inf(-1), false, false, true}, {-3, false, false, false},
		} {
			mask, hide, weights := node("Where", "sees s fill", "m"), func(float64) float64 { return c.fill }, node("Identity", "p", "w")
			if c.adds {
				mask, hide = node("Where", "sees zero fill", "b")+node("Add", "b s", "m"), func(s float64) float64 { return s + c.fill }
			}
			if c.guarded {
				weights = node("IsNaN", "p", "bad") + node("Where", "bad zero p", "w")
			}
			m := load(t, e, input("x", graph.Float, 1, 3, 4), input("sees", graph.Bool, 3, 3), scalar("two", 2), scalar("zero", 0), scalar("fill", c.fill),
				node("Transpose", "x", "k", attribute("perm", []int{0, 2, 1})), node("MatMul", "x k", "d"), node("Div", "d two", "s"), mask,
				node("Softmax", "m", "p"), weights, node("MatMul", "w x", "y"), output("y"))
			expectKernel(t, e, m, inputs, "Attention", c.isFused, answer(hide, c.guarded))
		}
	})
}

func TestOnlyTheTrueFormsAreFused(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	narrow, x := random(2, 9)
	inputs, given := tensors{"x": matrix(e, []int{3, 3}, narrow...)}, input("x", graph.Float, 3, 3)
	each := func(f func(i int) float64) (want []float64) {
		for i := range x {
			want = append(want, f(i))
		}
		return want
	}
	for _, divisor := range []float64{math.Sqrt2, 1.4} {
		m := load(t, e, given, scalar("r", divisor), scalar("one", 1), scalar("half", 0.5), node("Div", "x r", "a"), node("Erf", "a", "b"),
			node("Add", "one b", "c"), node("Mul", "half c", "d"), node("Mul", "x d", "y"), output("y"))
		expectKernel(t, e, m, inputs, "GELU", divisor == math.Sqrt2, each(func(i int) float64 { return x[i] * (1 + math.Erf(x[i]/divisor)) / 2 }))
	}
	for axis := range 2 {
		line := func(i int) []float64 { return [][]float64{{x[i%3], x[i%3+3], x[i%3+6]}, x[i-i%3:][:3]}[axis] }
		norm := func(centred string) *onnx.Model {
			axes := attribute("axes", []int{axis})
			return load(t, e, given, scalar("epsilon", 0.25), constant("w", []int{3}, float32(1), 2, 3), node("ReduceMean", "x", "mean", axes), centred,
				node("Mul", "c c", "squares"), node("ReduceMean", "squares", "v", axes), node("Add", "v epsilon", "u"), node("Sqrt", "u", "d"),
				node("Div", "c d", "n"), node("Mul", "w n", "y"), output("y"))
		}
		expectKernel(t, e, norm(node("Sub", "x mean", "c")), inputs, "LayerNorm", axis == 1, each(func(i int) float64 {
			mean, variance := stat.PopMeanVariance(line(i), nil)
			return (x[i] - mean) / math.Sqrt(variance+0.25) * float64(i%3+1)
		}))
		expectKernel(t, e, norm(node("Identity", "x", "c")), inputs, "RMSNorm", axis == 1, each(func(i int) float64 {
			return x[i] / math.Sqrt(floats.Dot(line(i), line(i))/3+0.25) * float64(i%3+1)
		}))
	}
}

func TestPackedProducts(t *testing.T) {
	const in, out = 3, 515
	e := enginetest.Open(t, "cpu")
	narrow, x := random(5, 2*in)
	weights, w := random(6, out*in)
	var want []float64
	for i := range 2 * out {
		want = append(want, floats.Dot(x[i/out*in:][:in], w[i%out*in:][:in])+w[i%out])
	}
	m := load(t, e, input("x", graph.Float, -1, in), constant("w", []int{out, in}, weights...), constant("b", []int{out}, weights[:out]...),
		node("Gemm", "x w b", "y", attribute("transB", 1)), output("y"))
	expectKernel(t, e, m, tensors{"x": matrix(e, []int{2, in}, narrow...)}, "PackedConv", true, want)
	expect(t, run(t, m, tensors{"x": ones(e, 0, in)})["y"])
}
