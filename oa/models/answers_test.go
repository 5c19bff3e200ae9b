package models_test

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

var answersFolder = flag.String("answers", "testdata", "the `folder` in which scripts/models recorded transformers' answers")

const (
	logitTolerance  = 1e-3
	vectorTolerance = 1e-5
	leastCosine     = 0.9999
)

type recorded struct {
	Name, Model string
	CPUOnly     bool // too long for a software Vulkan driver
}

type encoderCase struct {
	recorded
	Texts     []string
	Lengths   []int
	MaxTokens int
}

type decoderCase struct {
	recorded
	Prompt, Text string
	Greedy       []int32
	Edits        map[string]json.RawMessage // members for each file of a copy of the model
	Without      []string                   // keys that first leave its config.json
	Adapter      string
	Decoded      bool   // products with quantised weights would round their other factor
	Gradient     string // the parameter whose gradient is recorded
}

type answers struct {
	Encoders []encoderCase
	Decoders []decoderCase
}

func readAnswers(t *testing.T) (a answers) {
	t.Helper()
	if err := json.Unmarshal(enginetest.Must(os.ReadFile(filepath.Join(*answersFolder, "answers.json"))), &a); err != nil {
		t.Fatal(err)
	}
	return a
}

func recordedValues(e *oa.Engine, name string) []float32 {
	tensors := enginetest.Must(safetensors.Load(e, filepath.Join(*answersFolder, "answers.safetensors")))
	return enginetest.Must(tensors[name].ReadF32())
}

// run passes the model's folder, or else its Hub name, to a subtest on each back end.
func (r recorded) run(t *testing.T, test func(t *testing.T, e *oa.Engine, model string)) {
	model := filepath.Join(*answersFolder, r.Model)
	if _, err := os.Stat(model); err != nil {
		model = r.Model
	}
	t.Run(r.Name, func(t *testing.T) {
		if r.CPUOnly {
			test(t, enginetest.Open(t, "cpu"), model)
			return
		}
		enginetest.Each(t, func(t *testing.T, e *oa.Engine) { test(t, e, model) })
	})
}

func largestDifference(a, b []float32) (largest float64) {
	if len(a) != len(b) {
		return math.Inf(1)
	}
	for i := range a {
		largest = max(largest, math.Abs(float64(a[i]-b[i])))
	}
	return largest
}

func cosine(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return ab / math.Sqrt(aa*bb)
}

func (c encoderCase) check(t *testing.T, e *oa.Engine, model string) {
	m := loadEncoder(t, e, model)
	if m.MaxTokens() != c.MaxTokens {
		t.Errorf("MaxTokens is %d, want %d", m.MaxTokens(), c.MaxTokens)
	}
	want := slices.Collect(slices.Chunk(recordedValues(e, c.Name), m.Dimensions()))
	worstCosine, worstDifference := 1.0, 0.0
	for i, got := range enginetest.Must(m.Embed(t.Context(), c.Texts)) {
		if kept := min(c.Lengths[i], c.MaxTokens); got.Tokens != kept || got.Dropped != c.Lengths[i]-kept {
			t.Errorf("text %d of %d tokens: %d read and %d dropped", i, c.Lengths[i], got.Tokens, got.Dropped)
		}
		worstCosine = min(worstCosine, cosine(got.Vector, want[i]))
		worstDifference = max(worstDifference, largestDifference(got.Vector, want[i]))
	}
	t.Logf("%d texts: least cosine %.9f, largest difference %.2g", len(c.Texts), worstCosine, worstDifference)
	if !(worstCosine >= leastCosine && worstDifference <= vectorTolerance) {
		t.Error("the vectors differ from those of sentence-transformers")
	}
}

func (c decoderCase) check(t *testing.T, e *oa.Engine, model string) {
	var opts []models.Option
	if c.Adapter != "" {
		opts = append(opts, models.WithAdapter(filepath.Join(*answersFolder, c.Adapter)))
	}
	if c.Edits != nil {
		edits := []edit{without(c.Without...)}
		for file, members := range c.Edits {
			edits = append(edits, set(file, string(members[1:len(members)-1])))
		}
		model = edited(t, c.Model, edits...)
	}
	if c.Decoded {
		opts = append(opts, models.WithCacheDType(oa.F32))
	}
	m := loadDecoder(t, e, model, opts...)
	if c.Decoded {
		must(t, nn.Unfreeze(m.Model()))
	}
	c.compare(t, m)
}

func (c decoderCase) compare(t *testing.T, m *models.Decoder) {
	e := m.Engine()
	single, double := recordedValues(e, c.Name), recordedValues(e, c.Name+".f64")
	logits := enginetest.Must(m.Logits(t.Context(), append(m.Tokenizer().Encode(c.Prompt), c.Greedy...)))
	all := enginetest.Must(logits.ReadF32())
	compareLogits(t, all[len(all)-len(single):], single, double, logits.Size(1))
	ends := c.Edits["generation_config.json"] != nil
	got := generate(t, m, c.Prompt, models.GenerateOptions{MaxTokens: len(c.Greedy), IgnoreEnd: !ends})
	if !slices.Equal(got.ids, c.Greedy) || got.text != c.Text && got.stop != models.StopEnd {
		t.Errorf("greedy tokens are %v, %q; want %v, %q", got.ids, got.text, c.Greedy, c.Text)
	}
	// Compiling shaders is slow, so Vulkan takes the two families that use the most options.
	if c.Gradient != "" && (e.Device().Spec() == "cpu" || c.Name == "gpt_oss" || c.Name == "gemma2") {
		c.compareGradient(t, m)
	}
}

func (c decoderCase) compareGradient(t *testing.T, m *models.Decoder) {
	ids := append(m.Tokenizer().Encode(c.Prompt), c.Greedy...)
	must(t, nn.Unfreeze(m.Model(), c.Gradient))
	must(t, loss(m, enginetest.Must(oa.FromSlice(m.Engine(), []int{1, len(ids)}, ids))).Backward())
	got, want := enginetest.Must(m.Model().State()[c.Gradient].GradMatrix().ReadF32()), recordedValues(m.Engine(), c.Name+".gradient")
	if d, size := largestDifference(got, want), largestDifference(want, make([]float32, len(want))); !(d <= 1e-3*size) {
		t.Errorf("the gradient of %s, of size %g, differs by %g", c.Gradient, size, d)
	}
}

// loss scores each token of texts [batch, time] as the one after those before it.
func loss(m *models.Decoder, texts *oa.Matrix) *oa.Matrix {
	time := texts.Size(1)
	return m.Model().Forward(texts.Narrow(1, 0, time-1), nn.Pass{}).CrossEntropy(texts.Narrow(1, 1, time))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (a answers) decoder(name string) decoderCase {
	return a.Decoders[slices.IndexFunc(a.Decoders, func(d decoderCase) bool { return d.Name == name })]
}

// compareLogits takes transformers' answer in F64 as the truth, since two answers in F32 can err in opposite directions.
// Wherever its answer in F32 is within the tolerance of that, ours must be too, and that must be nearly everywhere.
func compareLogits(t *testing.T, got, single, double []float32, vocabulary int) {
	rows, judged, worst := len(got)/vocabulary, 0, 0.0
	for i := range rows {
		row := func(all []float32) []float32 { return all[i*vocabulary:][:vocabulary] }
		ours, theirs := largestDifference(row(got), row(double)), largestDifference(row(single), row(double))
		if theirs <= logitTolerance {
			judged, worst = judged+1, max(worst, ours)
		}
		if apart := largestDifference(row(got), row(single)); max(apart, theirs) > logitTolerance {
			t.Logf("row %d is %.2g from transformers in F32; from F64, ours is %.2g and theirs %.2g", i, apart, ours, theirs)
		}
	}
	t.Logf("logits: at most %.2g from F32 in all %d rows, and %.2g from F64 in the %d judged",
		largestDifference(got, single), rows, worst, judged)
	if !(worst <= logitTolerance) || judged <= rows*9/10 {
		t.Error("the logits differ from those of transformers")
	}
}

func TestSameAnswersAsTransformers(t *testing.T) {
	a := readAnswers(t)
	for _, c := range a.Encoders {
		c.run(t, c.check)
	}
	for _, c := range a.Decoders {
		c.run(t, c.check)
	}
}

func loadEncoder(t *testing.T, e *oa.Engine, model string, opts ...models.Option) *models.Encoder {
	t.Helper()
	m, err := models.LoadEncoder(t.Context(), e, model, opts...)
	must(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func loadDecoder(t *testing.T, e *oa.Engine, model string, opts ...models.Option) *models.Decoder {
	t.Helper()
	m, err := models.LoadDecoder(t.Context(), e, model, opts...)
	must(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

type continuation struct {
	ids  []int32
	text string
	stop models.StopReason
}

func generate(t *testing.T, m *models.Decoder, prompt string, options models.GenerateOptions) (c continuation) {
	t.Helper()
	var text strings.Builder
	for token, err := range m.Generate(t.Context(), prompt, options) {
		if err != nil || c.stop != "" {
			t.Errorf("after %d tokens and stop %q: %v", len(c.ids), c.stop, err)
		}
		c.ids, c.stop = append(c.ids, token.ID), token.Stop
		text.WriteString(token.Text)
	}
	c.text = text.String()
	return c
}
