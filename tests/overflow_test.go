package tests

import (
	"fmt"
	"math"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
)

// Each function here gives size^degree times what it gives for a size of 1, and the sizes are powers of two. So the
// answers that the tables check for ordinary values are the oracle for values whose squares or sums overflow.
func TestIntermediatesDoNotOverflow(t *testing.T) {
	type m = *oa.Matrix
	ones := func(x m) m { return x.Narrow(0, 0, 1).Flatten().FullLike(1) }
	spike, level := make([]float64, 32), make([]float64, 32)
	for i := range level {
		level[i] = 1.5 - float64(i%3)/4
	}
	spike[0], spike[17] = 1.5, -1
	for name, c := range map[string]struct {
		f      unaryOp
		x      []float64
		degree float64
	}{
		"Mean":      {func(x m) m { return x.Mean(1) }, level, 1},
		"AvgPool2d": {func(x m) m { return x.Reshape(1, 1, 2, 16).AvgPool2d(oa.Pool2dOptions{Size: [2]int{2, 2}}) }, level, 1},
		"Norm":      {func(x m) m { return x.Norm(oa.AllAxes) }, spike, 1},
		"L1Loss":    {func(x m) m { return x.L1Loss(x.Neg().Detach()) }, spike, 1},
		"Var":       {func(x m) m { return x.Var(1, 1) }, spike, 2},
		"MSELoss":   {func(x m) m { return x.MSELoss(x.FullLike(0)) }, spike, 2},
		"RMSNorm":   {func(x m) m { return x.RMSNorm(ones(x), 1e-12) }, level, 0},
		"LayerNorm": {func(x m) m { return x.LayerNorm(ones(x), ones(x), 1e-12) }, level, 0},
		"BatchNorm": {func(x m) m { return must(nn.NewBatchNorm(x.Engine(), 1, 1e-12)).Forward(x.Reshape(2, 1, 16)) }, level, 0},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, e *oa.Engine) {
				for dtype, top := range map[oa.DType]float64{oa.F16: 15, oa.BF16: 127, oa.F32: 127} {
					given := func(size float64) array {
						return list(dtype, c.x...).reshaped(2, 16).apply(func(v float64) float64 { return v * size })
					}
					size := math.Exp2(math.Ceil(top / max(c.degree, 1)))
					got := must(fetch(c.f(given(size).on(e)))).apply(func(v float64) float64 { return v / math.Pow(size, c.degree) })
					expect(t, fmt.Sprint(dtype), c.f(given(1).on(e)), got)
					if dtype != oa.F32 {
						continue
					}
					size = min(size, 0x1p100)
					gradient := func(size float64) m {
						x := given(size).leafOn(e)
						y := c.f(x)
						check(t, y.Mul(noise(seeded(1), dtype, 1, y.Shape()...).on(e)).Scale(0x1p-4).Flatten().Sum(0).Backward())
						return x.GradMatrix()
					}
					got = must(fetch(gradient(size))).apply(func(v float64) float64 { return v / math.Pow(size, c.degree-1) })
					expect(t, "the gradient", gradient(1), got)
				}
			})
		})
	}
}

func TestExtremeValues(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		norm := must(nn.NewBatchNorm(e, 1, 1e-5))
		for _, field := range []**oa.Matrix{&norm.Weight, &norm.Bias, &norm.RunningMean, &norm.RunningVar} {
			*field = (*field).Detach().Cast(oa.F16)
		}
		high, low := math.Sqrt(7), -1/math.Sqrt(7)
		expect(t, "BatchNorm", norm.Forward(list(oa.F16, 400, 0, 0, 0, 0, 0, 0, 0).reshaped(8, 1).on(e)).Flatten(),
			list(oa.F16, high, low, low, low, low, low, low, low))
		expect(t, "its running variance", norm.RunningVar, list(oa.F16, 2000.9))

		expect(t, "a tiny norm", list(oa.F32, 3e-30, 4e-30).on(e).Norm(0).Scale(1e30), list(oa.F32, 5))
		flat, one := list(oa.F32, 3e38, 3e38).on(e), list(oa.F32, 1, 1).on(e)
		expect(t, "a flat row", flat.LayerNorm(one, one, 1e-5), list(oa.F32, 1, 1))
		expect(t, "large losses", f32([]int{2, 2}, 3e38, 0, 3e38, 0).on(e).CrossEntropy(list(oa.I32, 1, 1).on(e)), list(oa.F32, 3e38))
		image := list(oa.F16, 256).reshaped(1, 1, 1, 1).on(e)
		expect(t, "a bias", image.Conv2d(image, list(oa.F16, -32768).on(e), oa.Conv2dOptions{}).Flatten(), list(oa.F16, 32768))

		x := list(oa.F32, 1e30, -1e30).leafOn(e)
		check(t, x.GELUTanh().Sum(0).Backward())
		expect(t, "GELUTanh's slope", x.GradMatrix(), list(oa.F32, 1, 0))

		for _, size := range []float64{1e20, 8e37} {
			x = list(oa.F32, 0, 0).leafOn(e)
			check(t, x.AccumulateGrad(list(oa.F32, 3*size, 4*size).on(e)))
			expect(t, "the norm of gradients", must(optim.ClipGradNorm(map[string]*oa.Matrix{"x": x}, 1)), list(oa.F32, 5*size))
			expect(t, "clipped gradients", x.GradMatrix(), list(oa.F32, 0.6, 0.8))
		}
	})
}
