package models_test

import (
	"cmp"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

var savedFolder = flag.String("saved", "", "the `folder` in which to leave trained models for scripts/models/reopen.py")

var decoderFixtures = []string{
	"gemma2", "gemma3", "gemma3_text", "gpt2", "gpt_oss", "granite", "granitemoe", "llama", "mistral", "mixtral", "olmoe", "phi3",
	"qwen2", "qwen3", "qwen3_moe",
}

func tensorsIn(t *testing.T, e *oa.Engine, folder string) tensors {
	return enginetest.Must(safetensors.Load(e, enginetest.Must(enginetest.Must(hub.Open(folder)).Weights(t.Context()))))
}

func identical(a, b *oa.Matrix) bool {
	return a.DType() == b.DType() && slices.Equal(a.Shape(), b.Shape()) && slices.Equal(enginetest.Must(a.Bytes()), enginetest.Must(b.Bytes()))
}

// Windows replaces no file that is open. Gemma 3's has tensors that the model leaves there until a save.
func TestAModelIsSavedOverItsOwnFiles(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, fixture := range []string{"qwen3", "gemma3"} {
		folder := edited(t, fixture)
		m := loadDecoder(t, e, folder)
		for range 2 {
			must(t, m.Save(t.Context(), folder))
			if !maps.EqualFunc(tensorsIn(t, e, filepath.Join("testdata", fixture)), tensorsIn(t, e, folder), identical) {
				t.Errorf("%s has other tensors", fixture)
			}
		}
	}
}

func TestAnUnchangedModelIsSavedAsItWas(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, fixture := range decoderFixtures {
		original, saved := filepath.Join("testdata", fixture), t.TempDir()
		must(t, loadDecoder(t, e, original).Save(t.Context(), saved))
		if !maps.EqualFunc(tensorsIn(t, e, original), tensorsIn(t, e, saved), identical) {
			t.Errorf("%s has other tensors", fixture)
		}
		for _, file := range []string{"config.json", "generation_config.json", "tokenizer.json"} {
			text := func(folder string) string {
				return strings.TrimSpace(string(enginetest.Must(os.ReadFile(filepath.Join(folder, file)))))
			}
			if text(original) != text(saved) {
				t.Errorf("%s has another %s", fixture, file)
			}
		}
	}
}

func TestTrainedModelsAreSavedWithoutLoss(t *testing.T) {
	const text = "the lava cooled"
	e := enginetest.Open(t, "cpu")
	for _, fixture := range append([]string{"adapters/conv1d", "adapters/embedding", "adapters/head"}, decoderFixtures...) {
		m := loadDecoder(t, e, filepath.Join("testdata", fixture))
		before := logitsOf(t, m, text)
		tokens := enginetest.Must(oa.FromSlice(e, []int{1, len(text)}, m.Tokenizer().Encode(text)))
		must(t, nn.Unfreeze(m.Model()))
		optimizer := enginetest.Must(optim.NewSGD(nn.Parameters(m.Model()), optim.SGDConfig{Rate: 0.01}))
		must(t, cmp.Or(loss(m, tokens).Backward(), optimizer.Step()))

		folder := filepath.Join(cmp.Or(*savedFolder, t.TempDir()), filepath.Base(fixture))
		must(t, m.Save(t.Context(), folder))
		trained := logitsOf(t, m, text)
		if moved, lost := largestDifference(before, trained), largestDifference(trained, logitsOf(t, loadDecoder(t, e, folder), text)); !(moved > 1e-2 && lost < 1e-4) {
			t.Errorf("%s: training moved the logits by %g, and saving by %g", fixture, moved, lost)
		}
		if settings := string(enginetest.Must(os.ReadFile(filepath.Join(folder, "config.json")))); strings.Contains(settings, "float16") {
			t.Errorf("%s: transformers would round the weights: %s", fixture, settings)
		}
		logits := enginetest.Must(oa.FromF32On(e, []int{1, len(text), m.VocabSize()}, trained))
		must(t, safetensors.Save(filepath.Join(folder, "logits.safetensors"), tensors{"tokens": tokens, "logits": logits}, nil))
	}
}

func TestSaveRefusesWhatWouldNotComeBack(t *testing.T) {
	const attention = "model.layers.1.self_attn"
	e := enginetest.Open(t, "cpu")
	for cause, change := range map[string]func(model nn.Module, l *nn.Attention){
		attention + ".q_proj":      func(_ nn.Module, l *nn.Attention) { l.Q = nn.Sequential{l.Q, nn.Tanh()} },
		attention + `"`:            func(_ nn.Module, l *nn.Attention) { l.Window = 3 },
		attention + ".q_norm":      func(_ nn.Module, l *nn.Attention) { l.QNorm = nil },
		attention + ".v_proj.bias": func(_ nn.Module, l *nn.Attention) { l.V = enginetest.Must(nn.NewLinear(e, 16, 16)) },
		"lm_head.weight": func(model nn.Module, _ *nn.Attention) {
			must(t, nn.Replace(model, "lm_head", enginetest.Must(nn.NewLinear(e, 16, 2, nn.WithoutBias()))))
		},
	} {
		m, folder := loadDecoder(t, e, "testdata/qwen3"), t.TempDir()
		change(m.Model(), nn.Find(m.Model(), attention).(*nn.Attention))
		if err := m.Save(t.Context(), folder); err == nil || !strings.Contains(err.Error(), cause) || len(enginetest.Must(os.ReadDir(folder))) > 0 {
			t.Errorf("got %v, want an error with %q and no file", err, cause)
		}
	}
	adapted := edited(t, "mistral", withAdapter("lora"))
	if err := loadDecoder(t, e, adapted).Save(t.Context(), adapted); !errors.Is(err, oa.ErrArgument) {
		t.Errorf("saving merged weights beside their adapter gave %v", err)
	}
}
