package nn_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

func TestLayerNorm(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer := must(nn.NewLayerNorm(e, width, epsilon))
		compare(t, e, layer, layer.Forward, func(v values) []float64 {
			return perRow(v["x"], width, func(row []float64) (y []float64) {
				mean, variance := stat.PopMeanVariance(row, nil)
				for i, x := range row {
					y = append(y, (x-mean)/math.Sqrt(variance+epsilon)*v["weight"][i]+v["bias"][i])
				}
				return y
			})
		})
	})
}

// channel returns the values at one position of axis 1 of [batch, time, width].
func channel(x []float64, c int) (picked []float64) {
	for sample := range slices.Chunk(x, time*width) {
		picked = append(picked, sample[c*width:][:width]...)
	}
	return picked
}

func batchNormOracle(v values, statistics func(c int) (mean, variance float64)) (y []float64) {
	for i, x := range v["x"] {
		c := i / width % time
		mean, variance := statistics(c)
		y = append(y, (x-mean)/math.Sqrt(variance+epsilon)*v["weight"][c]+v["bias"][c])
	}
	return y
}

func TestBatchNorm(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer := must(nn.NewBatchNorm(e, time, epsilon))
		compare(t, e, layer, layer.Forward, func(v values) []float64 {
			return batchNormOracle(v, func(c int) (float64, float64) { return stat.PopMeanVariance(channel(v["x"], c), nil) })
		})

		layer = must(nn.NewBatchNorm(e, time, epsilon))
		x := must(oa.Zeros(e, []int{batch, time, width})).PhiloxNormal(1, 2, 1)
		v := values{"x": read(x), "weight": read(layer.Weight), "bias": read(layer.Bias)}
		means, variances := read(layer.RunningMean), read(layer.RunningVar)
		plan := capture(layer)
		for range 2 {
			run(plan, x)
			for c := range time {
				mean, variance := stat.MeanVariance(channel(v["x"], c), nil)
				means[c], variances[c] = 0.9*means[c]+0.1*mean, 0.9*variances[c]+0.1*variance
			}
		}
		want := batchNormOracle(v, func(c int) (float64, float64) { return means[c], variances[c] })
		expectClose(t, "evaluated", evaluate(plan, x), want)
		layer.Frozen = true
		expectClose(t, "frozen", layer.Forward(x), want)
		expectClose(t, "running mean", layer.RunningMean, means)
		expectClose(t, "running variance", layer.RunningVar, variances)
	})
}

func capture(layer nn.Layer) *oa.Plan {
	return oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) { return []*oa.Matrix{layer.Forward(in[0])}, nil })
}

func run(plan *oa.Plan, x *oa.Matrix) *oa.Matrix { return must(plan.Run(context.Background(), x))[0] }

func evaluate(plan *oa.Plan, x *oa.Matrix) (y *oa.Matrix) {
	_ = oa.NoGrad(func() error { y = run(plan, x); return nil })
	return y
}

func TestDropoutActsOnlyInTraining(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		e.SetRNGSeed(1)
		plan, x := capture(nn.Dropout(0.75)), must(oa.Ones(e, []int{1000}))
		first := read(run(plan, x))
		expectClose(t, "evaluated", evaluate(plan, x), read(x))
		if kept := floats.Sum(first) / 4; kept < 200 || kept > 300 || floats.Max(first) != 4 || slices.Equal(first, read(run(plan, x))) {
			t.Errorf("kept %v of 1000, or the same ones twice", kept)
		}
	})
}

// The input is read as one image of 2 channels, 5 high and 8 wide.
func TestConvolutionalSequence(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		model := nn.Sequential{
			nn.Func(func(x *oa.Matrix) *oa.Matrix { return x.Unsqueeze(0) }),
			must(nn.NewConv2d(e, batch, 1, [2]int{time, 1}, oa.Conv2dOptions{Stride: [2]int{1, 2}})),
			nn.Tanh(),
			nn.MaxPool2d(oa.Pool2dOptions{Size: [2]int{1, 2}}),
			nn.Flatten(),
			must(nn.NewLinear(e, 2, 3, nn.WithoutBias())),
		}
		compare(t, e, model, model.Forward, func(v values) []float64 {
			var features []float64
			for column := 0; column < width; column += 2 {
				total := v["1.bias"][0]
				for row, weight := range v["1.weight"] {
					total += weight * v["x"][row*width+column]
				}
				features = append(features, math.Tanh(total))
			}
			return apply(v["5.weight"], []float64{floats.Max(features[:2]), floats.Max(features[2:])})
		})
	})
}

func TestLayersWithoutStateAreTheirOps(t *testing.T) {
	x := must(oa.Zeros(enginetest.Open(t, "cpu"), []int{1, 1, 2, 4})).PhiloxNormal(0, 1, 1)
	pool := oa.Pool2dOptions{Size: [2]int{2, 2}}
	for want, layer := range map[*oa.Matrix]nn.Layer{
		x.ReLU(): nn.ReLU(), x.GELU(): nn.GELU(), x.SiLU(): nn.SiLU(), x.Sigmoid(): nn.Sigmoid(), x.AvgPool2d(pool): nn.AvgPool2d(pool),
	} {
		expectClose(t, "output", layer.Forward(x), read(want))
	}
}

func TestWeightsStartWithinTheirFanIn(t *testing.T) {
	weights := read(must(nn.NewConv2d(enginetest.Open(t, "cpu"), 25, 40, [2]int{2, 2}, oa.Conv2dOptions{})).Weight)
	if low, high := floats.Min(weights), floats.Max(weights); math.Abs(low+0.1) > 1e-3 || math.Abs(high-0.1) > 1e-3 {
		t.Errorf("the weights lie from %v to %v", low, high)
	}
}

func TestBadSequences(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	row, norm := must(oa.Ones(e, []int{1, 3})), must(nn.NewBatchNorm(e, 3, epsilon))
	for name, c := range map[string]struct{ got, want error }{
		"nil layer":      {nn.Sequential{nil}.Forward(row).Err(), oa.ErrArgument},
		"nil function":   {nn.Func(nil).Forward(row).Err(), oa.ErrArgument},
		"nil norm":       {(*nn.BatchNorm)(nil).Forward(row).Err(), oa.ErrArgument},
		"nil option":     {errorOf(nn.NewLinear(e, 1, 1, nil)), oa.ErrArgument},
		"no deviation":   {errorOf(nn.NewLinear(e, 1, 1, nn.WithNormalWeights(0))), oa.ErrArgument},
		"batch of one":   {norm.Forward(row).Err(), oa.ErrShape},
		"other channels": {norm.Forward(row.Reshape(3, 1)).Err(), oa.ErrShape},
		"earlier error":  {nn.Sequential{nn.Dropout(2), nn.Flatten(), norm}.Forward(row).Err(), oa.ErrArgument},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
