package nn_test

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	batch, time, width, heads = 2, 5, 8, 2
	experts, topK, hidden     = 4, 2, 6
	epsilon, ropeBase         = 1e-3, 100
)

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(m *oa.Matrix) (wide []float64) {
	for _, value := range must(m.ReadF32()) {
		wide = append(wide, float64(value))
	}
	return wide
}

func normal(e *oa.Engine, random *rand.Rand, shape []int) *oa.Matrix {
	return must(oa.Zeros(e, shape)).PhiloxNormal(0, 0.5, random.Uint64())
}

// scramble gives the state values large enough for every term to matter, and returns them with an input.
func scramble(t *testing.T, e *oa.Engine, layer nn.Module, random *rand.Rand) (*oa.Matrix, values) {
	x := normal(e, random, []int{batch, time, width})
	check(t, x.SetRequiresGrad(true))
	v, fresh := values{"x": read(x)}, layer.State()
	for _, name := range slices.Sorted(maps.Keys(fresh)) {
		fresh[name] = normal(e, random, fresh[name].Shape())
		v[name] = read(fresh[name])
	}
	check(t, nn.Restore(layer, fresh))
	return x, v
}

func expectClose(t *testing.T, what string, got *oa.Matrix, want []float64) {
	t.Helper()
	if !floats.EqualApprox(read(got), want, 2e-5) {
		t.Errorf("%s:\n got %v\nwant %v", what, read(got), want)
	}
}

// compare checks a layer's output against the oracle, and its gradients against the oracle's central differences.
func compare(t *testing.T, e *oa.Engine, layer nn.Module, forward func(*oa.Matrix) *oa.Matrix, oracle func(values) []float64) {
	random := rand.New(rand.NewPCG(1, 2))
	x, v := scramble(t, e, layer, random)
	y := forward(x)
	expectClose(t, "output", y, oracle(v))

	weights := normal(e, random, y.Shape())
	check(t, y.Mul(weights).Sum(-1).Backward())
	leaves, direction := nn.Parameters(layer), read(weights)
	leaves["x"] = x
	for name, leaf := range leaves {
		const h = 1e-6
		slopes := make([]float64, len(v[name]))
		for i, value := range v[name] {
			for _, step := range []float64{h, -h} {
				v[name][i] = value + step
				slopes[i] += floats.Dot(oracle(v), direction) / (2 * step)
			}
			v[name][i] = value
		}
		expectClose(t, "gradient of "+name, leaf.GradMatrix(), slopes)
	}
}

func TestLinear(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer := must(nn.NewLinear(e, width, 3))
		compare(t, e, layer, layer.Forward, linearOracle)
	})
}

func TestRMSNorm(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer := must(nn.NewRMSNorm(e, width, epsilon))
		expectClose(t, "first weight", layer.Weight, slices.Repeat([]float64{1}, width))
		compare(t, e, layer, layer.Forward, normOracle)
	})
}

func TestEmbedding(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer, tokens := must(nn.NewEmbedding(e, 4, width)), []int32{3, 0, 3, 1, 1, 0, 0, 3, 1, 3}
		forward := func(x *oa.Matrix) *oa.Matrix {
			return layer.Forward(must(oa.FromSlice(e, []int{batch, time}, tokens))).Add(x)
		}
		compare(t, e, layer, forward, func(v values) (y []float64) {
			for _, token := range tokens {
				y = append(y, v["weight"][token*width:][:width]...)
			}
			return floats.AddTo(y, y, v["x"])
		})
	})
}

func TestCausalAttention(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer := must(nn.NewCausalAttention(e, width, heads, must(nn.NewRoPE(e, time+3, width/heads, ropeBase))))
		compare(t, e, layer, layer.Forward, func(v values) []float64 { return attentionOracle(v, rotate) })

		plain, unturned := must(nn.NewCausalAttention(e, width, heads, nil)), func(x []float64, _ int) []float64 { return x }
		compare(t, e, plain, plain.Forward, func(v values) []float64 { return attentionOracle(v, unturned) })
	})
}

func TestMoE(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer := must(nn.NewMoE(e, width, hidden, experts, topK))
		compare(t, e, layer, func(x *oa.Matrix) *oa.Matrix {
			y, _ := layer.Forward(x)
			return y
		}, moeOracle)
	})
}

func TestBalanceMovesTheBiasAgainstTheLoad(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer := must(nn.NewMoE(e, width, hidden, experts, topK))
		x, v := scramble(t, e, layer, rand.New(rand.NewPCG(3, 4)))
		counts := make([]float64, experts)
		for row := range slices.Chunk(v["x"], width) {
			chosen, _ := route(v, row)
			for _, expert := range chosen {
				counts[expert]++
			}
		}
		for expert, count := range counts {
			v["bias"][expert] += 0.25 * float64(cmp.Compare(batch*time*topK/experts, count))
		}
		_, routing := layer.Forward(x)
		check(t, layer.Balance(routing, 0.25))
		expectClose(t, "counts", routing.Counts, counts)
		expectClose(t, "bias", layer.Bias, v["bias"])
	})
}

func TestWeightsAreSeededNormalAndOutliveAScope(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	draw := func(seed uint64) []float64 {
		var layer *nn.Linear
		e.SetRNGSeed(seed)
		must(oa.Scope(func() (_ []*oa.Matrix, err error) {
			layer, err = nn.NewLinear(e, 100, 100, nn.WithNormalWeights(0.02))
			return nil, err
		}))
		return read(layer.Weight)
	}
	if mean, deviation := stat.MeanStdDev(draw(1), nil); math.Abs(mean) > 1e-3 || math.Abs(deviation-0.02) > 1e-3 {
		t.Errorf("mean %v, deviation %v", mean, deviation)
	}
	if first := draw(1); !slices.Equal(first, draw(1)) || slices.Equal(first, draw(2)) {
		t.Error("the weights do not follow the seed")
	}
}

func TestRestoreChangesNothingOnAMismatch(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	layer := must(nn.NewLinear(e, 2, 3))
	for want, weight := range map[error]*oa.Matrix{
		oa.ErrArgument:       nil,
		oa.ErrShape:          must(oa.Ones(e, []int{2, 3})),
		oa.ErrEngineMismatch: must(oa.Ones(enginetest.Open(t, "cpu"), []int{3, 2})),
	} {
		if err := nn.Restore(layer, map[string]*oa.Matrix{"bias": must(oa.Ones(e, []int{3})), "weight": weight}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	expectClose(t, "bias", layer.Bias, []float64{0, 0, 0})
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadArguments(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	rope := must(nn.NewRoPE(e, 2, 4, ropeBase))
	attention, moe := must(nn.NewCausalAttention(e, width, heads, rope)), must(nn.NewMoE(e, width, hidden, experts, topK))
	narrow := must(oa.Ones(e, []int{2, width / 2}))
	mixed, routing := moe.Forward(narrow)
	for name, c := range map[string]struct{ got, want error }{
		"no engine":          {errorOf(nn.NewLinear(nil, 1, 1)), oa.ErrArgument},
		"no features":        {errorOf(nn.NewLinear(e, 0, 1)), oa.ErrArgument},
		"NaN epsilon":        {errorOf(nn.NewRMSNorm(e, 1, math.NaN())), oa.ErrArgument},
		"odd head":           {errorOf(nn.NewRoPE(e, 4, 3, ropeBase)), oa.ErrArgument},
		"huge table":         {errorOf(nn.NewRoPE(e, math.MaxInt, 4, ropeBase)), oa.ErrArgument},
		"no heads":           {errorOf(nn.NewCausalAttention(e, 8, 0, rope)), oa.ErrArgument},
		"another head width": {errorOf(nn.NewCausalAttention(e, 8, 4, rope)), oa.ErrArgument},
		"too few experts":    {errorOf(nn.NewMoE(e, 4, 4, 2, 3)), oa.ErrArgument},
		"no batch axis":      {attention.Forward(narrow).Err(), oa.ErrShape},
		"too long":           {attention.Forward(must(oa.Ones(e, []int{1, 3, width}))).Err(), oa.ErrShape},
		"nil input":          {attention.Forward(nil).Err(), oa.ErrArgument},
		"nil layer":          {(*nn.Linear)(nil).Forward(narrow).Err(), oa.ErrArgument},
		"empty layer":        {new(nn.CausalAttention).Forward(narrow.Unsqueeze(0)).Err(), oa.ErrArgument},
		"another width":      {mixed.Err(), oa.ErrShape},
		"failed routing":     {moe.Balance(routing, 0.1), oa.ErrShape},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
