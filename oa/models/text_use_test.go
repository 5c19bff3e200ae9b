package models_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
)

type savable interface {
	models.Model
	Model() nn.SequenceLayer
	Save(context.Context, string) error
}

// `make check-models` has the references open what this saves.
func TestTextModelsAreSavedWhole(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, c := range readTextCases(t, "text") {
		folder := filepath.Join(cmp.Or(*savedFolder, t.TempDir()), c.Model)
		must(t, loadAny[savable](t, e, filepath.Join("testdata", c.Model)).Save(t.Context(), folder))
		t.Run(c.Name, func(t *testing.T) { c.compare(t, loadAny[savable](t, e, folder), textTolerance) })
	}
}

func TestAClassifierTrainsUnderTheCheckpointsNames(t *testing.T) {
	e, texts := enginetest.Open(t, "cpu"), []string{"the rock", "a <pad> of lava and gas"}
	for _, name := range []string{"bert", "mpnet", "modernbert", "roberta", "llama"} {
		original, saved := filepath.Join("testdata/text", name+"-classifier"), t.TempDir()
		m := loadAny[*models.Classifier](t, e, original)
		stored := tensorsIn(t, e, original)
		for key := range m.Model().State() {
			if stored[key] == nil {
				t.Errorf("%s: the checkpoint has no %s", name, key)
			}
		}
		logitsOf := func(m *models.Classifier) []float32 {
			answers := enginetest.Must(m.Classify(t.Context(), texts))
			return slices.Concat(answers[0].Logits, answers[1].Logits)
		}
		before := logitsOf(m)
		must(t, nn.Unfreeze(m.Model()))
		logits := m.Forward(texts)
		expectVectors(t, name+"'s padded batch", enginetest.Must(logits.ReadF32()), before)
		optimizer := enginetest.Must(optim.NewSGD(nn.Parameters(m.Model()), optim.SGDConfig{Rate: 0.05}))
		must(t, cmp.Or(logits.Sum(oa.AllAxes).Backward(), optimizer.Step(), m.Save(t.Context(), saved)))
		if largestDifference(before, logitsOf(m)) < 1e-2 {
			t.Errorf("%s: training changed nothing", name)
		}
		expectVectors(t, name+" as it was saved", logitsOf(loadAny[*models.Classifier](t, e, saved)), logitsOf(m))
	}
}

func TestDenseModulesTrainAndAreSaved(t *testing.T) {
	e, saved, texts := enginetest.Open(t, "cpu"), t.TempDir(), []string{"the rock", "gas"}
	m := loadEncoder(t, e, "testdata/text/mpnet")
	before, steps := vectorsOf(t, m, texts), m.AfterPooling()
	must(t, nn.Unfreeze(steps))
	optimizer := enginetest.Must(optim.NewSGD(nn.Parameters(steps), optim.SGDConfig{Rate: 0.1}))
	must(t, cmp.Or(m.Forward(texts).Sum(oa.AllAxes).Backward(), optimizer.Step(), m.Save(t.Context(), saved)))
	if largestDifference(before, vectorsOf(t, m, texts)) < 1e-2 {
		t.Error("training changed nothing")
	}
	expectVectors(t, "the saved model", vectorsOf(t, loadEncoder(t, e, saved), texts), vectorsOf(t, m, texts))
	steps[1] = nn.Tanh()
	if err := m.Save(t.Context(), t.TempDir()); !errors.Is(err, oa.ErrArgument) {
		t.Errorf("saving a step that modules.json does not have gave %v", err)
	}
}

func TestRerankOrdersByScore(t *testing.T) {
	m := enginetest.Must(models.LoadReranker(t.Context(), enginetest.Open(t, "cpu"), "testdata/text/bert-reranker"))
	defer m.Close()
	documents := []string{"lava", "the rock", strings.Repeat("gas ", 40), "", "of the lava"}
	ranked := enginetest.Must(m.Rerank(t.Context(), "gas", documents))
	if len(ranked) != len(documents) || !slices.IsSortedFunc(ranked, func(a, b models.Ranked) int { return cmp.Compare(b.Relevance, a.Relevance) }) {
		t.Fatalf("got %+v", ranked)
	}
	for _, r := range ranked {
		alone := enginetest.Must(m.Score(t.Context(), []models.Pair{{First: "gas", Second: documents[r.Index]}}))[0]
		if expectVectors(t, "a logit", []float32{r.Logit}, []float32{alone.Logit}); (r.Dropped == 12) != (r.Index == 2) {
			t.Errorf("got %+v", r)
		}
	}
	if none, err := m.Rerank(t.Context(), "gas", nil); len(none) > 0 || err != nil {
		t.Errorf("no documents gave %v, %v", none, err)
	}
}

// Without blocks or positions a token's label depends on that token alone, so windows must change nothing.
func TestALongTextLosesNoEntity(t *testing.T) {
	e, text := enginetest.Open(t, "cpu"), strings.Repeat("the café lava, a rock of gas. ", 9)
	within := func(limit string) []models.Tagging {
		m := loadAny[*models.Tagger](t, e, edited(t, "text/modernbert-tagger",
			config(`"max_position_embeddings": 512`), set("tokenizer_config.json", `"model_max_length": `+limit)))
		nn.Find(m.Model(), "model").(*nn.Transformer).Blocks = nil
		return enginetest.Must(m.Tag(t.Context(), []string{"", text, " "}))
	}
	whole := within("512")
	if whole[0].Entities == nil || len(whole[0].Entities)+len(whole[2].Entities) > 0 || len(whole[1].Entities) < 20 || whole[1].Tokens < 100 {
		t.Fatalf("got %v", whole)
	}
	for _, limit := range []string{"3", "7", "32", "100"} {
		if got := within(limit)[1].Entities; !slices.EqualFunc(got, whole[1].Entities, func(a, b models.Entity) bool {
			return a.Label == b.Label && a.Start == b.Start && a.End == b.End && math.Abs(float64(a.Score-b.Score)) < 1e-5
		}) {
			t.Errorf("within %s tokens: got %v, want %v", limit, got, whole[1].Entities)
		}
	}
}

func TestAModelOfAnotherKindIsRefusedByName(t *testing.T) {
	e, ctx := enginetest.Open(t, "cpu"), t.Context()
	second := func(_ any, err error) error { return err }
	for cause, err := range map[string]error{
		"it is a tagger":          second(models.LoadClassifier(ctx, e, "testdata/text/bert-tagger")),
		"it is a classifier":      second(models.LoadEncoder(ctx, e, "testdata/text/xlm-roberta-reranker")),
		"it is an encoder":        second(models.LoadTagger(ctx, e, "testdata/bert")),
		"it is a language model":  second(models.LoadReranker(ctx, e, "testdata/llama")),
		"3 labels":                second(models.LoadReranker(ctx, e, "testdata/text/bert-classifier")),
		"not causal":              second(models.LoadDecoder(ctx, e, "testdata/text/gemma3")),
		"SequenceClassification":  second(models.LoadDecoder(ctx, e, "testdata/text/llama-classifier")),
		"QuestionAnswering":       second(models.Load(ctx, e, edited(t, "text/bert-tagger", config(`"architectures": ["BertForQuestionAnswering"]`)))),
		"no head for a tagger":    second(models.Load(ctx, e, edited(t, "llama", config(`"architectures": ["LlamaForTokenClassification"]`)))),
		"drops a BERT's pooler":   second(models.Load(ctx, e, "testdata/text-gguf/bert-without-pooler.gguf")),
		"problem_type":            second(models.Load(ctx, e, edited(t, "text/bert-classifier", config(`"problem_type": "ranking"`)))),
		"classifier_pooling":      second(models.Load(ctx, e, edited(t, "text/modernbert-classifier", config(`"classifier_pooling": "max"`)))),
		"activation_function":     second(models.Load(ctx, e, edited(t, "text/mpnet", set("2_Dense/config.json", `"activation_function": "my.Tanh"`)))),
		"sbert_ce_default_activa": second(models.LoadReranker(ctx, e, edited(t, "text/bert-reranker", config(`"sbert_ce_default_activation_function": "torch.nn.Mish"`)))),
	} {
		if !errors.Is(err, oa.ErrUnsupported) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
	for cause, folder := range map[string]string{
		"none for id 1":       edited(t, "text/bert-classifier", config(`"id2label": {"0": "a", "2": "b", "3": "c"}`)),
		"classifier.weight":   edited(t, "text/bert-classifier", config(`"id2label": {"0": "a", "1": "b"}`)),
		"no room":             edited(t, "text/bert-tagger", set("tokenizer_config.json", `"model_max_length": 2`)),
		"2_Dense/model":       edited(t, "text/mpnet", remove("2_Dense/model.safetensors")),
		"do not fit together": edited(t, "text/mpnet", set("1_Pooling/config.json", `"pooling_mode": ["mean", "cls"]`)),
		"leaves no position":  edited(t, "text/roberta-classifier", config(`"pad_token_id": 40`)),
	} {
		if m, err := models.Load(ctx, e, folder); m != nil || err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
	if live := e.Stats().LiveBytes; live != 0 {
		t.Errorf("refused models left %d bytes", live)
	}
}

func TestClosedAndNilHeadsGiveErrors(t *testing.T) {
	e, ctx, texts := enginetest.Open(t, "cpu"), t.Context(), []string{"gas"}
	classifier, tagger := loadAny[*models.Classifier](t, e, "testdata/text/bert-reranker"), loadAny[*models.Tagger](t, e, "testdata/text/bert-tagger")
	reranker := enginetest.Must(classifier.Reranker())
	must(t, cmp.Or(reranker.Close(), tagger.Close()))
	for _, want := range []error{oa.ErrClosed, oa.ErrArgument} {
		var errs [6]error
		_, errs[0] = classifier.Classify(ctx, texts)
		_, errs[1] = classifier.ClassifyPairs(ctx, make([]models.Pair, 1))
		_, errs[2] = reranker.Rerank(ctx, "gas", texts)
		_, errs[3] = tagger.Tag(ctx, texts)
		errs[4], errs[5] = classifier.Forward(texts).Err(), tagger.Save(ctx, t.TempDir())
		for i, err := range errs {
			if !errors.Is(err, want) {
				t.Errorf("call %d gave %v, want %v", i, err, want)
			}
		}
		classifier, tagger, reranker = nil, nil, nil
	}
}
