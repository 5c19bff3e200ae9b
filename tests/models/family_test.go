// Package models_test uses package models as a program outside it would.
package models_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/models/family"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

const fixtures = "../../oa/models/testdata"

// parallelBlock gives attention and the feed-forward layer one input, as GPT-J does.
type parallelBlock struct {
	Norm      nn.Layer         `nn:"norm"`
	Attention nn.SequenceLayer `nn:"attention"`
	MLP       nn.Layer         `nn:"mlp"`
	Gain      *oa.Matrix       `nn:"gain"`
}

func (l *parallelBlock) Forward(x *oa.Matrix, pass nn.Pass) *oa.Matrix {
	y := l.Norm.Forward(x)
	return x.Add(l.Attention.Forward(y, pass).Add(l.MLP.Forward(y)).Mul(l.Gain))
}

func (l *parallelBlock) State() map[string]*oa.Matrix { return nn.TaggedState(l) }

func parallel(b *family.Builder) family.Decoder {
	c := struct {
		Width  int `json:"width" check:"positive"`
		Layers int `json:"layers" check:"positive"`
	}{Width: 64, Layers: 2}
	b.Settings(&c)
	b.Refuse("alibi", "false")
	embedding, rotary := b.Embedding(257, c.Width), b.Rotary(c.Width/2, 64, 100)
	model := &nn.Transformer{
		Embedding: embedding,
		Blocks: b.Blocks(c.Layers, func(int) nn.SequenceLayer {
			return &parallelBlock{
				Norm:      b.RMSNorm(c.Width, 1e-6),
				Attention: &nn.Attention{QKV: b.Linear(c.Width, 3*c.Width, false), Out: b.Linear(c.Width, c.Width, true), Rotary: rotary, Heads: 2},
				MLP:       &nn.MLP{Up: b.Linear(c.Width, 12, false), Activation: nn.GELU(), Down: b.Linear(12, c.Width, false)},
				Gain:      b.Vector(c.Width),
			}
		}),
		Head: b.Head(embedding, false),
	}
	return family.Decoder{Model: model, Vocabulary: 257, Context: 64}
}

func init() { family.RegisterDecoder("parallel", parallel) }

// saveParallel writes a checkpoint with random weights.
func saveParallel(t *testing.T, e *oa.Engine, settings string) string {
	shapes := map[string][]int{"model.embed_tokens.weight": {257, 8}, "lm_head.weight": {257, 8}}
	for name, shape := range map[string][]int{
		"norm.weight": {8}, "gain": {8}, "mlp.up_proj.weight": {12, 8}, "mlp.down_proj.weight": {8, 12},
		"attention.qkv_proj.weight": {24, 8}, "attention.o_proj.weight": {8, 8}, "attention.o_proj.bias": {8},
	} {
		shapes["model.layers.0."+name], shapes["model.layers.1."+name] = shape, shape
	}
	tensors, folder := map[string]*oa.Matrix{}, t.TempDir()
	for name, shape := range shapes {
		seed := uint64(len(name)*1000 + strings.Count(name, "1"))
		tensors[name] = enginetest.Must(oa.Zeros(e, shape)).PhiloxNormal(0, 0.7, seed)
	}
	must(t, safetensors.Save(filepath.Join(folder, "model.safetensors"), tensors, nil))
	must(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte(`{"model_type": "parallel", `+settings+`}`), 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "tokenizer.json"), enginetest.Must(os.ReadFile(fixtures+"/llama/tokenizer.json")), 0o600))
	return folder
}

func TestAProgramAddsAFamilyAndGeneratesWithIt(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := enginetest.Must(models.LoadDecoder(t.Context(), e, saveParallel(t, e, `"width": 8`)))
		check := func() []int32 {
			want := m.Tokenizer().Encode("lava")
			for range 6 {
				logits := m.Model().Forward(enginetest.Must(oa.FromSlice(e, []int{1, len(want)}, want)), nn.Pass{})
				want = append(want, int32(enginetest.Must(logits.ArgMax(2).At(len(want)-1))))
			}
			got, _ := generate(t, m, "lava", 6)
			if !slices.Equal(got, want[4:]) {
				t.Errorf("drew %v with the cache, and %v without", got, want[4:])
			}
			return got
		}
		before := check()
		must(t, nn.Replace(m.Model(), "model.layers.1.mlp", nn.Scale(300)))
		if slices.Equal(before, check()) {
			t.Errorf("drew %v with either module", before)
		}
		if _, err := models.LoadDecoder(t.Context(), e, saveParallel(t, e, `"width": 8, "alibi": true`)); !errors.Is(err, oa.ErrUnsupported) {
			t.Errorf("a refused setting gave %v", err)
		}
	})
}

func generate(t *testing.T, m *models.Decoder, prompt string, tokens int) (ids []int32, text string) {
	t.Helper()
	for token, err := range m.Generate(t.Context(), prompt, models.GenerateOptions{MaxTokens: tokens, IgnoreEnd: true}) {
		must(t, err)
		ids, text = append(ids, token.ID), text+token.Text
	}
	return ids, text
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
