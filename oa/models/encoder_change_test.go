package models_test

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/models/family"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// batchTexts fill a batch, which is then fused, and leave some over.
var batchTexts = slices.Repeat([]string{"gas", "the lava", strings.Repeat("rock gas ", 8)}, 18)

// expectOneForward compares serving with the model's plain Forward, and returns the vectors.
func expectOneForward(t *testing.T, what string, m *models.Encoder) []float32 {
	t.Helper()
	served := vectorsOf(t, m, batchTexts)
	expectVectors(t, what, served, enginetest.Must(m.Forward(batchTexts).ReadF32()))
	return served
}

func TestAnEncoderHasTheCheckpointsNames(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	model, stored := loadEncoder(t, e, "testdata/bert").Model(), tensorsIn(t, e, "testdata/bert")
	maps.DeleteFunc(stored, func(name string, _ *oa.Matrix) bool { return strings.HasPrefix(name, "pooler.") })
	if got, want := slices.Sorted(maps.Keys(model.State())), slices.Sorted(maps.Keys(stored)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if trained := nn.Parameters(model); len(trained) > 0 {
		t.Errorf("%d matrices are not frozen", len(trained))
	}
}

func TestAnEncodersGradientIsThatOfSentenceTransformers(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m, a := loadEncoder(t, e, "testdata/bert"), readEncoderAnswers(t, e)
		must(t, nn.Unfreeze(m.Model(), a.Gradient))
		must(t, m.Forward(a.Texts).Sum(oa.AllAxes).Backward())
		got, want := enginetest.Must(m.Model().State()[a.Gradient].GradMatrix().ReadF32()), a.values["gradient"]
		if d, size := largestDifference(got, want), largestDifference(want, make([]float32, len(want))); !(d <= 1e-4*size) {
			t.Errorf("a gradient of size %g differs by %g", size, d)
		}
	})
}

func TestEmbedFollowsAChangedEncoder(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		e.SetRNGSeed(1)
		m := loadEncoder(t, e, "testdata/bert")
		model := m.Model().(*nn.Transformer)
		block := model.Blocks[1].(*nn.PostNormBlock)
		mlp, before := block.FeedForward.(*nn.MLP), expectOneForward(t, "as loaded", m)
		for _, c := range []struct {
			name   string
			change func()
		}{
			{"a projection", func() {
				must(t, nn.Replace(model, "encoder.layer.1.output.dense", enginetest.Must(nn.NewLinear(e, 24, 16))))
			}},
			{"an epsilon", func() { block.AttentionNorm.(*nn.LayerNorm).Epsilon = 1 }},
			{"a known activation", func() { mlp.Activation = nn.ReLU() }},
			{"another activation", func() { mlp.Activation = nn.Tanh() }},
			{"a window", func() { block.Attention.(*nn.Attention).Window = 2 }},
			{"a head", func() { model.Head = enginetest.Must(nn.NewLinear(e, 16, 3)) }},
		} {
			c.change()
			after := expectOneForward(t, c.name, m)
			if largestDifference(before, after) < 1e-3 {
				t.Errorf("%s changed nothing", c.name)
			}
			before = after
		}
		if err := m.Save(t.Context(), t.TempDir()); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("saving what config.json cannot describe gave %v", err)
		}
	})
}

func TestTrainedModelsThatEmbedAreSavedWithoutLoss(t *testing.T) {
	const query = "encoder.layer.0.attention.self.query"
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		e.SetRNGSeed(1)
		m := loadEncoder(t, e, edited(t, "bert", cast("encoder.layer.1.output.dense.weight", oa.BF16)))
		model := m.Model()
		must(t, nn.Replace(model, query, enginetest.Must(nn.NewLoRA(nn.Find(model, query).(*nn.Linear), 2, 4))))
		must(t, nn.Unfreeze(model, "encoder.layer.1"))
		optimizer := enginetest.Must(optim.NewSGD(nn.Parameters(model), optim.SGDConfig{Rate: 0.2}))
		similarity := func() float64 {
			return cosine(vectorsOf(t, m, []string{"gas"}), vectorsOf(t, m, []string{"the lava"}))
		}
		before := similarity()
		pair := m.Forward([]string{"gas", "the lava"})
		must(t, cmp.Or(pair.Narrow(0, 0, 1).Mul(pair.Narrow(0, 1, 2)).Sum(oa.AllAxes).Backward(), optimizer.Step()))
		if after := similarity(); !(after < before-1e-4) {
			t.Errorf("training two texts apart took their cosine from %v to %v", before, after)
		}

		folder := filepath.Join(cmp.Or(*savedFolder, t.TempDir()), "bert")
		must(t, m.Save(t.Context(), folder))
		expectVectors(t, "reloaded", vectorsOf(t, loadEncoder(t, e, folder), batchTexts), expectOneForward(t, "trained", m))
		ids, _ := m.Tokenize("the lava")
		tokens := enginetest.Must(oa.FromSlice(e, []int{1, len(ids)}, ids))
		answers := tensors{"tokens": tokens, "hidden": model.Forward(tokens, nn.Pass{}).Detach(), "vector": m.Forward([]string{"the lava"}).Detach()}
		must(t, safetensors.Save(filepath.Join(folder, "vectors.safetensors"), answers, nil))
	})
}

// nearby is an encoder of one attention, with a bias against distant tokens.
type nearby struct {
	Words     nn.Layer         `nn:"embeddings.word_embeddings"`
	Attention nn.SequenceLayer `nn:"encoder.layer.0.attention"`
}

func (l *nearby) State() map[string]*oa.Matrix { return nn.TaggedState(l) }

func (l *nearby) Forward(tokens *oa.Matrix, pass nn.Pass) *oa.Matrix {
	positions := pass.Positions.Cast(oa.F32)
	pass.Bias = positions.Sub(positions.Permute(1, 0)).Abs().Neg()
	return l.Attention.Forward(l.Words.Forward(tokens), pass)
}

func TestAProgramRegistersAnEncoder(t *testing.T) {
	family.RegisterEncoder("nearby", func(b *family.Builder) family.Encoder {
		b.Skip("*")
		square := func() *nn.Linear { return b.Linear(16, 16, true) }
		return family.Encoder{Vocabulary: 64, Context: 32, Model: &nearby{b.Embedding(64, 16), &nn.Attention{
			Q: square(), K: square(), V: square(), Out: square(), Heads: 2, Bidirectional: true,
			Names: nn.Names{"Q": "self.query", "K": "self.key", "V": "self.value", "Out": "output.dense"},
		}}}
	})
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		expectOneForward(t, "nearby", loadEncoder(t, e, edited(t, "bert", config(`"model_type": "nearby"`))))
	})
}
