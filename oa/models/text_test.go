package models_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// Scores and logits, and the vectors of models that do not normalise them, agree to this share of the largest.
const textTolerance = 1e-4

// llama.cpp takes the tanh form of GELU for the exact one, from a table in F16.
const llamaCppTolerance = 2e-3

// textCase is what the references answered. scripts/models/text_answers.py records it.
type textCase struct {
	recorded
	Kind, Prompt string
	Texts        []string
	Pairs        [][2]string
	IDs          [][]int32   // of the texts
	Values       [][]float32 // vectors, or a reranker's scores and then its logits
	Labels       [][]models.Label
	Entities     [][]models.Entity
}

func readTextCases(t *testing.T, folder string) (cases []textCase) {
	for line := range strings.Lines(string(enginetest.Must(os.ReadFile(filepath.Join(*answersFolder, folder, "answers.jsonl"))))) {
		var c textCase
		must(t, json.Unmarshal([]byte(line), &c))
		if _, err := os.Stat(filepath.Join(*answersFolder, folder, c.Model)); err == nil {
			c.Model = filepath.Join(folder, c.Model)
		}
		cases = append(cases, c)
	}
	return cases
}

func loadAny[M models.Model](t *testing.T, e *oa.Engine, model string) M {
	t.Helper()
	m, err := models.Load(t.Context(), e, model)
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	wanted, is := m.(M)
	if !is {
		t.Fatalf("%s is a %T", model, m)
	}
	return wanted
}

func TestSameAnswersAsThePipelines(t *testing.T) {
	for _, c := range readTextCases(t, "text") {
		c.run(t, func(t *testing.T, e *oa.Engine, model string) {
			c.compare(t, loadAny[models.Model](t, e, model), textTolerance)
		})
	}
}

func TestEncodersInGGUFFiles(t *testing.T) {
	for _, c := range readTextCases(t, "text-gguf") {
		c.run(t, func(t *testing.T, e *oa.Engine, model string) {
			m, tolerance := loadAny[models.Model](t, e, model), textTolerance
			for i, want := range c.IDs {
				tolerance = llamaCppTolerance
				if got, _ := m.(*models.Encoder).Tokenize(c.Texts[i]); !slices.Equal(got, want) {
					t.Errorf("%q gives %v, want %v", c.Texts[i], got, want)
				}
			}
			c.compare(t, m, tolerance)
		})
	}
}

func (c textCase) pairs() (pairs []models.Pair) {
	for _, pair := range c.Pairs {
		pairs = append(pairs, models.Pair{First: pair[0], Second: pair[1]})
	}
	return pairs
}

func (c textCase) compare(t *testing.T, m models.Model, tolerance float64) {
	var got, want [][]float32
	switch c.Kind {
	case "encoder":
		got, want = c.vectors(t, m.(*models.Encoder)), c.Values
	case "classifier":
		got, want = c.labelScores(t, m.(*models.Classifier))
	case "tagger":
		got, want = c.entityScores(t, m.(*models.Tagger))
	default:
		got, want = make([][]float32, 2), c.Values
		for i, r := range enginetest.Must(enginetest.Must(m.(*models.Classifier).Reranker()).Score(t.Context(), c.pairs())) {
			if got[0], got[1] = append(got[0], r.Score), append(got[1], r.Logit); r.Index != i || math.Abs(float64(r.Relevance)-1/(1+math.Exp(-float64(r.Logit)))) > 1e-6 {
				t.Errorf("pair %d: %+v", i, r)
			}
		}
	}
	worst := 0.0
	for i := range want {
		if len(want[i]) > 0 || len(got[i]) > 0 {
			worst = max(worst, largestDifference(got[i], want[i])/max(1, largestDifference(want[i], make([]float32, len(want[i])))))
		}
	}
	if t.Logf("the largest difference is %.2g", worst); !(worst <= tolerance) {
		t.Errorf("got %.5f\nwant %.5f", got[0][:min(8, len(got[0]))], want[0][:min(8, len(want[0]))])
	}
}

func (c textCase) vectors(t *testing.T, m *models.Encoder) (vectors [][]float32) {
	if c.Prompt != "" {
		m = enginetest.Must(m.Prompted(c.Prompt))
	}
	for _, e := range enginetest.Must(m.Embed(t.Context(), c.Texts)) {
		if vectors = append(vectors, e.Vector); len(e.Vector) != m.Dimensions() {
			t.Errorf("a vector has %d values, and Dimensions is %d", len(e.Vector), m.Dimensions())
		}
	}
	return vectors
}

func (c textCase) labelScores(t *testing.T, m *models.Classifier) (got, want [][]float32) {
	answers := slices.Concat(enginetest.Must(m.Classify(t.Context(), c.Texts)), enginetest.Must(m.ClassifyPairs(t.Context(), c.pairs())))
	got, want = make([][]float32, len(c.Labels)), make([][]float32, len(c.Labels))
	for i, labels := range c.Labels {
		if !slices.EqualFunc(answers[i].Labels, labels, func(a, b models.Label) bool {
			got[i], want[i] = append(got[i], a.Score), append(want[i], b.Score)
			return a.Name == b.Name
		}) {
			t.Errorf("input %d: got %v, want %v", i, answers[i].Labels, labels)
		}
	}
	return got, want
}

func (c textCase) entityScores(t *testing.T, m *models.Tagger) (got, want [][]float32) {
	got, want = make([][]float32, len(c.Texts)), make([][]float32, len(c.Texts))
	for i, answer := range enginetest.Must(m.Tag(t.Context(), c.Texts)) {
		if !slices.EqualFunc(answer.Entities, c.Entities[i], func(a, b models.Entity) bool {
			got[i], want[i] = append(got[i], a.Score), append(want[i], b.Score)
			return a.Label == b.Label && a.Start == b.Start && a.End == b.End
		}) {
			t.Errorf("%q: got %v, want %v", c.Texts[i], answer.Entities, c.Entities[i])
		}
	}
	return got, want
}
