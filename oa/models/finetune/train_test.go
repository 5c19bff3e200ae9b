package finetune

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/ranks"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// expectTrained checks the first loss against the model, and the one after the run against what was saved.
func expectTrained(t *testing.T, e *oa.Engine, o Options, tolerance float64) {
	t.Helper()
	before := float64(must(Run(t.Context(), e, o)).Losses[0])
	expectNear(t, "the first loss", before, lossOfAnswers(t, e, o.Model), tolerance)
	after := lossOfAnswers(t, e, o.Out)
	further := must(Run(t.Context(), e, Options{Resume: o.Out, Out: t.TempDir(), Steps: o.Steps + 1}))
	if expectNear(t, "the saved model's loss", after, float64(further.Losses[o.Steps]), tolerance); after > before-0.02 {
		t.Errorf("the loss went from %v to %v", before, after)
	}
}

func TestAPackedStepLearnsTheAnswersAlone(t *testing.T) {
	reference := enginetest.Open(t, "cpu")
	want := must(Run(t.Context(), reference, chatJob(t, "llama", 3)))
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		o := chatJob(t, "llama", 3)
		got := must(Run(t.Context(), e, o))
		expectNear(t, "the first loss", float64(got.Losses[0]), lossOfAnswers(t, reference, o.Model), 1e-4)
		expectLosses(t, "beside the CPU's", got, want, 1e-4)
	})
}

func TestEachKindOfModelIsSavedAsItWasTrained(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, name := range []string{"llama", "gpt2", "gemma2", "gemma3", "phi3", "mixtral", "gpt_oss", "gguf/llama.gguf", "full llama", "full granitemoe"} {
		t.Run(name, func(t *testing.T) {
			model, full := strings.CutPrefix(name, "full ")
			o := chatJob(t, model, 3)
			if full {
				o.Full, o.Rank, o.Alpha = true, 0, 0
			}
			expectTrained(t, e, o, 1e-4)
		})
	}
	if live := e.Stats().LiveBytes; live > 1<<20 {
		t.Errorf("the runs have left %d bytes", live)
	}
}

func TestAnAdapterIsMerged(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, model := range []string{"mistral", "gguf/llama.gguf"} {
		o, file, folder := chatJob(t, model, 3), filepath.Join(t.TempDir(), "tuned.gguf"), t.TempDir()
		must(Run(t.Context(), e, o))
		check(t, models.Quantize(t.Context(), o.Out, models.QuantizeOptions{Type: "f32", Path: file}))
		results := []string{o.Out, file}
		if err := models.Merge(t.Context(), o.Out, folder); model == "mistral" {
			check(t, err)
			results = append(results, folder)
			expectError(t, models.Merge(t.Context(), o.Out, folder), "new or empty")
		} else {
			expectError(t, err, "merge into a GGUF file")
		}
		for _, result := range results {
			expectNear(t, result, lossOfAnswers(t, e, result), lossOfAnswers(t, e, o.Out), 1e-4)
			decoder := must(models.LoadDecoder(t.Context(), e, result))
			prompt := must(decoder.PrepareChat(t.Context(), []models.Message{{Role: models.RoleUser, Content: "hot?"}}, models.ChatOptions{}))
			if prompt.Text() != "u:hot?<|endoftext|>a:" {
				t.Errorf("%s has lost the template: %q", result, prompt.Text())
			}
		}
	}
}

func TestQuantisedWeightsStayFrozenUnderAnAdapter(t *testing.T) {
	// In decoding, a quantised product rounds its rows to 8 bits.
	expectTrained(t, enginetest.Open(t, "cpu"), chatJob(t, "gguf/llama-quantised.gguf", 3), 0.03)
}

func TestHowAStepIsDividedChangesNothing(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	want := must(Run(t.Context(), e, chatJob(t, "llama", 4)))
	for name, change := range map[string]func(*Options){
		"accumulation":  func(o *Options) { o.Batch, o.Accumulate = 2, 3 },
		"no packing":    func(o *Options) { o.NoPacking = true },
		"short passes":  func(o *Options) { o.PassTokens = 30 },
		"recomputation": func(o *Options) { o.Recompute = true },
	} {
		o := chatJob(t, "llama", 4)
		change(&o)
		expectLosses(t, name, must(Run(t.Context(), e, o)), want, 1e-5)
	}
}

func TestRecomputationSavesMemory(t *testing.T) {
	peak := func(recompute bool) int64 {
		e, o := enginetest.Open(t, "cpu"), chatJob(t, "llama", 1)
		o.Data, o.Recompute = fileWith(t, "book.txt", strings.Repeat("lava ", 60)), recompute
		must(Run(t.Context(), e, o))
		return e.Stats().PeakBytes
	}
	if with, without := peak(true), peak(false); with >= without {
		t.Errorf("the peak is %d bytes with it, and %d without", with, without)
	}
}

func TestRanksFollowOneProcess(t *testing.T) {
	o := chatJob(t, "llama", 3)
	o.Batch, o.Validation = 2, new(0.3) // so one of the ranks has no example
	want := must(Run(t.Context(), enginetest.Open(t, "cpu"), o))
	o.Out = t.TempDir()
	var all sync.WaitGroup
	defer all.Wait()
	for _, c := range comm.NewLocal(3, comm.DefaultTimeout) {
		r := &run{Options: o, engine: enginetest.Open(t, "cpu", oa.WithThreads(1)), group: ranks.Group{Comm: c}}
		all.Go(func() {
			if err := r.complete(t.Context()); err != nil {
				t.Error(err)
				c.Abort(err)
				return
			}
			expectLosses(t, "a rank", r.status, want, 1e-5)
			expectNear(t, "its validation", r.status.Validations[1].Loss, want.Validations[1].Loss, 1e-5)
		})
	}
}

func TestAClassifierGetsAHeadAndItsLabels(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	texts, labels := []string{"a a", "a a a", "b", "b b b b b", "a b a"}, []string{"hot", "hot", "cold, very", "cold, very", "10"}
	table := "label,text\n"
	for i := range texts {
		table += fmt.Sprintf("%q,%s\n", labels[i], texts[i])
	}
	for _, model := range []string{"bert", "text/modernbert", "text/mpnet", "text/bert-classifier", "text/camembert-tagger", "text/distilbert-classifier", "qwen3"} {
		t.Run(model, func(t *testing.T) {
			o := Options{Model: fixture(model), Data: fileWith(t, "table.csv", table), Out: t.TempDir(), Steps: 4, Precision: "f32", Full: model == "text/mpnet"}
			o.Recompute = model == "bert"
			must(Run(t.Context(), e, o))
			losses := must(Run(t.Context(), e, Options{Resume: o.Out, Out: t.TempDir(), Steps: 5})).Losses
			classifier := must(models.LoadClassifier(t.Context(), e, o.Out))
			defer classifier.Close()
			if got := classifier.Labels(); !slices.Equal(got, []string{"cold, very", "hot", "10"}) {
				t.Fatalf("the labels are %q", got)
			}
			loss := 0.0
			for i, answer := range must(classifier.Classify(t.Context(), texts)) {
				loss += crossEntropy(answer.Logits, slices.Index(classifier.Labels(), labels[i])) / float64(len(texts))
			}
			if expectNear(t, "the saved model's loss", loss, float64(losses[4]), 1e-4); losses[4] >= losses[0] {
				t.Errorf("the losses are %v", losses)
			}
		})
	}
}

func TestAClassifierWithTheSameLabelsKeepsItsHead(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	texts, model := []string{"a", "b b", "c a b"}, fixture("text/bert-classifier")
	data := fileWith(t, "table.csv", "text,label\na,calm\nb b,hot\nc a b,erupting\n")
	status := must(Run(t.Context(), e, Options{Model: model, Data: data, Out: t.TempDir(), Steps: 1, Precision: "f32"}))
	loss := 0.0
	for id, answer := range must(must(models.LoadClassifier(t.Context(), e, model)).Classify(t.Context(), texts)) {
		loss += crossEntropy(answer.Logits, id) / 3
	}
	expectNear(t, "the first loss", float64(status.Losses[0]), loss, 1e-4)
}
