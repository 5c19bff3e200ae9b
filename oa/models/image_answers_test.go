package models_test

import (
	"encoding/json"
	"flag"
	"hash/crc32"
	"maps"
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

var imageAnswersFolder = flag.String("image-answers", "testdata/images", "the `folder` in which scripts/models/vision.py recorded answers")

const imageTolerance = 1e-4

type imageCase struct {
	Pixels                       []uint32 // checksums
	Labels, Texts                []string
	IDs                          [][]int32
	Logits, Vectors, TextVectors [][]float32
}

type imageAnswers struct {
	Files      []string
	Models     map[string]imageCase
	Processors []struct {
		Settings json.RawMessage
		Pixels   []uint32
	}
}

func readImageAnswers(t *testing.T) (a imageAnswers, sources []models.ImageSource) {
	t.Helper()
	must(t, json.Unmarshal(enginetest.Must(os.ReadFile(filepath.Join(*imageAnswersFolder, "answers.json"))), &a))
	for _, file := range a.Files {
		sources = append(sources, models.ImageFile(filepath.Join(*imageAnswersFolder, file)))
	}
	return a, sources
}

func loadImageEncoder(t *testing.T, e *oa.Engine, model string, opts ...models.Option) *models.ImageEncoder {
	t.Helper()
	m, err := models.LoadImageEncoder(t.Context(), e, model, opts...)
	must(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func loadImageClassifier(t *testing.T, e *oa.Engine, model string, opts ...models.Option) *models.ImageClassifier {
	t.Helper()
	m, err := models.LoadImageClassifier(t.Context(), e, model, opts...)
	must(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func expectPixels(t *testing.T, m *models.ImageEncoder, sources []models.ImageSource, want []uint32) {
	t.Helper()
	for i := range sources {
		pixels, err := m.Pixels(t.Context(), sources[i:i+1])
		must(t, err)
		if crc32.ChecksumIEEE(enginetest.Must(pixels.Bytes())) != want[i] {
			t.Errorf("the pixels %v of image %d are not the processor's", pixels.Shape(), i)
		}
	}
}

func expectRows(t *testing.T, what string, got, want [][]float32) {
	t.Helper()
	all, wanted := slices.Concat(got...), slices.Concat(want...)
	if len(all) != len(wanted) || len(all) == 0 {
		t.Fatalf("%s: got %d values, want %d", what, len(all), len(wanted))
	}
	gap, scale := largestDifference(all, wanted), max(1, float64(slices.Max(wanted))/10)
	if t.Logf("%s differ by %.2g", what, gap); !(gap <= imageTolerance*scale) {
		t.Errorf("%s differ by %g", what, gap)
	}
}

func rowsOfEmbeddings(embeddings []models.Embedding, err error) (rows [][]float32) {
	for _, e := range enginetest.Must(embeddings, err) {
		rows = append(rows, e.Vector)
	}
	return rows
}

func rowsOfLogits(answers []models.Classification, err error) (rows [][]float32) {
	for _, a := range enginetest.Must(answers, err) {
		rows = append(rows, a.Logits)
	}
	return rows
}

func TestImageAnswers(t *testing.T) {
	a, sources := readImageAnswers(t)
	for _, name := range slices.Sorted(maps.Keys(a.Models)) {
		model := name
		if !strings.Contains(name, "/") {
			model = filepath.Join(*imageAnswersFolder, name)
		}
		t.Run(name, func(t *testing.T) {
			enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
				if e.Device().Spec() != "cpu" && !e.Device().IsGPU() && name != "resnet" && name != "clip" {
					t.Skip("a software driver is slow, and those two have every kernel")
				}
				a.Models[name].check(t, e, model, sources)
			})
		})
	}
}

func (c imageCase) check(t *testing.T, e *oa.Engine, model string, sources []models.ImageSource) {
	encoder := loadImageEncoder(t, e, model)
	expectPixels(t, encoder, sources, c.Pixels)
	expectRows(t, "the vectors", rowsOfEmbeddings(encoder.Embed(t.Context(), sources)), c.Vectors)
	if encoder.Dimensions() != len(c.Vectors[0]) || (encoder.Texts() != nil) != (c.Texts != nil) {
		t.Fatalf("it has %d dimensions, and the text tower %v", encoder.Dimensions(), encoder.Texts())
	}
	var classifier *models.ImageClassifier
	switch {
	case c.Texts != nil:
		for i, text := range c.Texts {
			if ids, _ := encoder.Texts().Tokenize(text); !slices.Equal(ids, c.IDs[i]) {
				t.Errorf("%q has the ids %v, want %v", text, ids, c.IDs[i])
			}
		}
		if got := encoder.Texts().Tokenizer().Decode(c.IDs[0], true); got != c.Texts[0] {
			t.Errorf("%q comes back as %q", c.Texts[0], got)
		}
		expectRows(t, "the texts' vectors", rowsOfEmbeddings(loadEncoder(t, e, model).Embed(t.Context(), c.Texts)), c.TextVectors)
		classifier = enginetest.Must(encoder.ZeroShot(t.Context(), c.Labels, ""))
	case c.Logits != nil:
		classifier = loadImageClassifier(t, e, model)
	default:
		return
	}
	answers, err := classifier.Classify(t.Context(), sources)
	expectRows(t, "the logits", rowsOfLogits(answers, err), c.Logits)
	for i, logits := range c.Logits {
		best, total := slices.Max(logits), 0.0
		for _, logit := range logits {
			total += math.Exp(float64(logit - best))
		}
		if got := answers[i].Labels[0]; got.Name != c.Labels[slices.Index(logits, best)] || math.Abs(float64(got.Score)-1/total) > imageTolerance {
			t.Errorf("image %d is %v, want the score %v", i, got, 1/total)
		}
	}
}

func TestImageProcessors(t *testing.T) {
	a, sources := readImageAnswers(t)
	e := enginetest.Open(t, "cpu")
	for _, p := range a.Processors {
		t.Run(string(p.Settings), func(t *testing.T) {
			model := edited(t, "images/resnet", replace("preprocessor_config.json", string(p.Settings)))
			expectPixels(t, loadImageEncoder(t, e, model), sources, p.Pixels)
		})
	}
}
