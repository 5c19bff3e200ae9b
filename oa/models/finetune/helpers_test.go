package finetune

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"gonum.org/v1/gonum/floats"
)

// The tiny models read bytes, and have one more token, which ends a text.
const (
	template = `{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<|endoftext|>{% endfor %}{{ 'a:' if add_generation_prompt }}`
	endToken = 256
)

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

func fileWith(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func fixture(name string) string { return filepath.Join("..", "testdata", name) }

// exchanges have questions and answers of many lengths.
func exchanges() (all [][2]string) {
	for i := range 6 {
		all = append(all, [2]string{strings.Repeat("so ", i) + "hot?", "it is" + strings.Repeat("!", i*i%7)})
	}
	return all
}

func chatLines() string {
	var lines strings.Builder
	for _, x := range exchanges() {
		fmt.Fprintf(&lines, `{"messages": [{"role": "user", "content": %q}, {"role": "assistant", "content": %q}]}`+"\n", x[0], x[1])
	}
	return lines.String()
}

// chatJob takes all the exchanges in each step.
func chatJob(t *testing.T, model string, steps int) Options {
	return Options{
		Model: fixture(model), Data: fileWith(t, "chats.jsonl", chatLines()), Out: filepath.Join(t.TempDir(), "out"),
		ChatTemplate: template, Steps: steps, Rank: 2, Alpha: 4, Precision: "f32",
	}
}

// lossOfAnswers has a decoder read each exchange by itself.
func lossOfAnswers(t *testing.T, e *oa.Engine, model string) float64 {
	t.Helper()
	decoder := must(models.LoadDecoder(t.Context(), e, model, models.WithCacheDType(oa.F32)))
	defer decoder.Close()
	var sum, count float64
	encode := decoder.Tokenizer().EncodeBare
	for _, x := range exchanges() {
		prompt := append(append(encode("u:"+x[0]), endToken), encode("a:")...)
		ids := append(append(prompt, encode(x[1])...), endToken)
		logits := must(must(decoder.Logits(t.Context(), ids)).ReadF32())
		for at := len(prompt); at < len(ids); at++ {
			sum, count = sum+crossEntropy(logits[(at-1)*decoder.VocabSize():][:decoder.VocabSize()], int(ids[at])), count+1
		}
	}
	return sum / count
}

func crossEntropy(logits []float32, label int) float64 {
	return floats.LogSumExp(widened(logits)) - float64(logits[label])
}

func widened(values []float32) (wide []float64) {
	for _, v := range values {
		wide = append(wide, float64(v))
	}
	return wide
}

func expectNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func expectLosses(t *testing.T, what string, got, want Status, tolerance float64) {
	t.Helper()
	if len(got.Losses) != len(want.Losses) || !floats.EqualApprox(widened(got.Losses), widened(want.Losses), tolerance) {
		t.Errorf("%s: the losses are %v, want %v", what, got.Losses, want.Losses)
	}
}
