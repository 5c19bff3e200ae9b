package ops_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

func TestFunctionsKeepTheirPrecisionAtEveryScale(t *testing.T) {
	xs := []float64{0, 0.5, 1, 1 - 0x1p-24, 1 + 0x1p-23, 1.5, 2.5, 89, 0x1p23 + 1, inf, nan}
	for x := 1e-30; x < 1e38; x *= 3.7 {
		xs = append(xs, float64(float32(x)))
	}
	xs = append(xs, tabulate(len(xs), func(i int) float64 { return -xs[i] })...)
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for op, f := range map[string]func(float64) float64{
			"Expm1": math.Expm1, "Log1p": math.Log1p, "Round": math.RoundToEven, "Erf": math.Erf,
			"Asin": math.Asin, "Acos": func(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }, "Atan": math.Atan,
			"Sinh": math.Sinh, "Cosh": math.Cosh, "Asinh": math.Asinh, "Acosh": math.Acosh, "Atanh": math.Atanh,
			"Elu": func(x float64) float64 { return max(x, 0) + math.Expm1(min(x, 0)) },
		} {
			if tries(e, op, "Log1p") {
				want := tabulate(len(xs), func(i int) float64 { return float64(float32(f(xs[i]))) })
				node{op: op, in: arrays{f32(xs...)}}.check(t, e, tolerance{1e-6, 0}, f32(want...))
			}
		}
	})
}

func TestSmallFloatsRoundToTheNearest(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for elem, form := range map[graph.Elem]struct{ fraction, bias, largest float64 }{
		graph.Float8E4M3FN: {8, 7, 448}, graph.Float8E4M3FNUZ: {8, 8, 240}, graph.Float8E5M2: {4, 15, 57344},
		graph.Float8E5M2FNUZ: {4, 16, 57344}, graph.Float6E2M3: {8, 1, 7.5}, graph.Float6E3M2: {4, 3, 28}, graph.Float4E2M1: {2, 1, 6},
	} {
		value := func(code float64) float64 {
			exponent := max(math.Floor(code/form.fraction), 1)
			return (code/form.fraction - exponent + 1) * math.Exp2(exponent-form.bias)
		}
		xs, want := []float64{-inf, 1e30}, []float64{-form.largest, form.largest}
		for code := 0.0; value(code) < form.largest; code++ {
			low, high := value(code), value(code+1)
			middle := float32(low+high) / 2
			xs = append(xs, low, float64(math.Nextafter32(middle, 0)), -float64(middle), float64(math.Nextafter32(middle, 1e9)))
			want = append(want, low, low, -value(code+math.Mod(code, 2)), high)
		}
		node{op: "Cast", attributes: attributes{"to": elem}, in: arrays{f32(xs...)}}.check(t, e, tolerance{}, f32(want...))
	}
}

func TestTransformsOfEveryKindOfLength(t *testing.T) {
	e, random := enginetest.Open(t, "cpu"), rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 30, 600, 521, 2 * 521} {
		parts, signal := tabulate(2*n, func(int) float64 { return float64(random.Float32() - 0.5) }), make([]complex128, n)
		for i := range signal {
			signal[i] = complex(parts[2*i], parts[2*i+1])
		}
		var want []float64
		for _, bin := range fourier.NewCmplxFFT(n).Coefficients(nil, signal) {
			want = append(want, real(bin), imag(bin))
		}
		node{op: "DFT", in: arrays{f32(parts...).as(n, 2)}}.check(t, e, tolerance{0, 2e-5}, f32(want...).as(n, 2))
	}
}

func TestRandomOperatorsHaveTheirDistributions(t *testing.T) {
	const n = 10000
	e, quarters := enginetest.Open(t, "cpu"), f32(slices.Repeat([]float64{0.25}, n)...)
	for _, c := range []struct {
		node
		mean, variance float64
	}{
		{node{"RandomUniformLike", 0, attributes{"low": 1.0, "high": 3.0, "seed": 0.0}, arrays{quarters}}, 2, 1.0 / 3},
		{node{"RandomNormal", 0, attributes{"shape": []int{n}, "mean": 1.0, "scale": 0.5, "seed": 1.0}, nil}, 1, 0.25},
		{node{"Bernoulli", 0, attributes{"seed": 2.0}, arrays{quarters}}, 0.25, 3.0 / 16},
		{node{"Multinomial", 0, attributes{"sample_size": n, "seed": 3.0}, arrays{f32(math.Log(3), 0).as(1, 2)}}, 0.25, 3.0 / 16},
		{node{"Dropout", 0, attributes{"seed": 0}, arrays{quarters, f32(0.75).as(), bools(1).as()}}, 0.25, 3.0 / 16},
	} {
		values := enginetest.Must(c.run(e, 1))[0].values
		var mean, variance float64
		for _, x := range values {
			mean, variance = mean+x/n, variance+(x-c.mean)*(x-c.mean)/n
		}
		if math.Abs(mean-c.mean) > 0.02 || math.Abs(variance-c.variance) > 0.02 {
			t.Errorf("%s has mean %v and variance %v, want %v and %v", c.op, mean, variance, c.mean, c.variance)
		}
		if !slices.Equal(enginetest.Must(c.run(e, 1))[0].values, values) {
			t.Errorf("%s gives other numbers for the same seed", c.op)
		}
	}
}
