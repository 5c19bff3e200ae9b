package nn_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

func smallModel(e *oa.Engine) nn.Sequential {
	return nn.Sequential{must(nn.NewBatchNorm(e, 2, epsilon)), nn.ReLU(), must(nn.NewLinear(e, 2, 3))}
}

func TestALoadedModelAnswersAsTheSavedOne(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		path, x := filepath.Join(t.TempDir(), "model.safetensors"), must(oa.FromF32On(e, []int{2, 2}, []float32{1, 2, 3, 5}))
		saved, loaded := smallModel(e), smallModel(e)
		check(t, saved.Forward(x).Err())
		check(t, nn.Save(path, saved, map[string]string{"classes": "a b c"}))

		plan := capture(loaded)
		evaluate(plan, x)
		if metadata := must(nn.Load(path, loaded)); !maps.Equal(metadata, map[string]string{"classes": "a b c"}) {
			t.Errorf("the metadata is %v", metadata)
		}
		expectClose(t, "a plan from before", evaluate(plan, x), read(evaluate(capture(saved), x)))
	})
}

func TestLoadTakesAPyTorchStateDict(t *testing.T) {
	e, path := enginetest.Open(t, "cpu"), filepath.Join(t.TempDir(), "model.safetensors")
	model := smallModel(e)
	state := model.State()
	state["0.num_batches_tracked"] = must(oa.FullOf(e, oa.I64, nil, 7))
	state["2.bias"] = must(oa.FullOf(e, oa.BF16, []int{3}, 2))
	check(t, safetensors.Save(path, state, map[string]string{"format": "pt"}))
	must(nn.Load(path, model))
	expectClose(t, "bias", model.State()["2.bias"], []float64{2, 2, 2})
}

func TestAFailedLoadNamesTheCauseAndChangesNothing(t *testing.T) {
	e, path := enginetest.Open(t, "cpu"), filepath.Join(t.TempDir(), "model.safetensors")
	model := smallModel(e)
	for _, c := range []struct {
		name, version string
		value         *oa.Matrix
		want          error
		says          string
	}{
		{"2.weight", "1", nil, oa.ErrArgument, `no saved value for "2.weight"`},
		{"2.weight", "1", must(oa.Ones(e, []int{2, 3})), oa.ErrShape, `"2.weight" has shape [3 2], but its saved value [2 3]`},
		{"2.weight", "1", must(oa.FullOf(e, oa.I8, []int{3, 2}, 1)), oa.ErrDType, `"2.weight" is F32, but its saved value I8`},
		{"4.weight", "1", must(oa.Ones(e, []int{1})), oa.ErrArgument, `no place for "4.weight"`},
		{"2.weight", "3", must(oa.Ones(e, []int{3, 2})), oa.ErrUnsupported, `version "3"`},
	} {
		state := model.State()
		state["0.bias"], state[c.name] = must(oa.Ones(e, []int{2})), c.value
		if c.value == nil {
			delete(state, c.name)
		}
		check(t, safetensors.Save(path, state, map[string]string{"scoria_nn_version": c.version}))
		if _, err := nn.Load(path, model); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %v: %s", err, c.want, c.says)
		}
		expectClose(t, "the first weight", model.State()["0.bias"], []float64{0, 0})
	}
	if _, err := nn.Load(path+".absent", model); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v for an absent file", err)
	}
	if err := nn.Save(path, nil, nil); !errors.Is(err, oa.ErrArgument) {
		t.Errorf("got %v for a nil module", err)
	}
}

func TestTiedWeightsNeedOneValue(t *testing.T) {
	e, path := enginetest.Open(t, "cpu"), filepath.Join(t.TempDir(), "model.safetensors")
	table := must(nn.NewEmbedding(e, 2, 1))
	model := nn.Group{"a": table, "b": &nn.Linear{Weight: table.Weight}, "c": &nn.Linear{Weight: table.Weight.Detach()}}
	filled := func(value float64) *oa.Matrix { return must(oa.Full(e, []int{2, 1}, value)) }
	for value, names := range [][]string{{"a.weight"}, {"b.weight"}, {"a.weight", "c.weight"}} {
		saved := map[string]*oa.Matrix{}
		for _, name := range names {
			saved[name] = filled(float64(value))
		}
		check(t, safetensors.Save(path, saved, nil))
		must(nn.Load(path, model))
		expectClose(t, "the weight", table.Weight, read(filled(float64(value))))
	}
	err := nn.Restore(model, map[string]*oa.Matrix{"a.weight": filled(5), "b.weight": filled(6)})
	if !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), "tied") {
		t.Errorf("got %v for two values", err)
	}
}

func TestAQuantisedWeightLoadsOnlyAsItIs(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		path := filepath.Join(t.TempDir(), "model.safetensors")
		layer := func(weight, bias float64) *nn.Linear {
			quantised := must(oa.Quantize(must(oa.Full(e, []int{1, 32}, weight)), oa.FormatQ8_0))
			return &nn.Linear{Weight: quantised, Bias: must(oa.Full(e, []int{1}, bias))}
		}
		check(t, nn.Save(path, layer(1, 5), nil))
		same, other := layer(1, 0), layer(2, 0)
		must(nn.Load(path, same))
		expectClose(t, "the loaded bias", same.Bias, []float64{5})
		if _, err := nn.Load(path, other); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("another weight gave %v", err)
		}
		expectClose(t, "the bias after a refusal", other.Bias, []float64{0})
	})
}
