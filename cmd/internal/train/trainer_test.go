package train

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"gonum.org/v1/gonum/floats"
)

const sentence = "the quick brown fox jumps over the lazy dog.\n"

var small = Config{
	Layers: 2, Width: 16, Heads: 2, Context: 12, Experts: 4, TopK: 2, Hidden: 8,
	Batch: 4, Steps: 40, Dropout: 0.1, Rate: 0.05, Seed: 7, Precision: F32,
}

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func textOf(t *testing.T, content string) *Text {
	path := filepath.Join(t.TempDir(), "text")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return must(ReadText(path))
}

func foxText(t *testing.T) *Text { return textOf(t, strings.Repeat(sentence, 40)) }

func trained(t *testing.T, e *oa.Engine, c Config, eager bool, steps int) *Trainer {
	trainer := must(New(e, c, foxText(t)))
	trainer.Eager = eager
	advance(trainer, steps)
	return trainer
}

func advance(trainer *Trainer, steps int) {
	for range steps {
		must(trainer.Step())
	}
}

func expectLosses(t *testing.T, got, want *Trainer, tolerance float64) {
	t.Helper()
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance }
	if !slices.EqualFunc(got.Losses(), want.Losses(), near) {
		t.Errorf("losses differ:\n%v\n%v", got.Losses(), want.Losses())
	}
}

func TestDefaultModelSize(t *testing.T) {
	if got := must(newModel(enginetest.Open(t, "cpu"), DefaultConfig(), Team{})).Parameters(); got != 3_478_656 {
		t.Errorf("%d parameters", got)
	}
}

func TestSchedule(t *testing.T) {
	for step, want := range map[int]float64{0: 1e-4, 14: 1.5e-3, 100: 2.325e-3, 150: 1.65e-3, 300: 3e-4} {
		if got := DefaultConfig().rateAt(step); math.Abs(got-want) > 1e-12 {
			t.Errorf("step %d has rate %v, want %v", step, got, want)
		}
	}
}

func TestLearnsToReciteItsText(t *testing.T) {
	c := small
	c.Steps, c.Batch, c.Width, c.Rate = 150, 8, 32, 0.02
	trainer := trained(t, enginetest.Open(t, "cpu"), c, false, c.Steps)
	if first := float64(trainer.Losses()[0]); math.Abs(first-math.Log(vocabulary)) > 0.1 {
		t.Errorf("the first loss is %v", first)
	}
	validation := must(trainer.Validate(context.Background()))
	if validation.Loss > 0.3 {
		t.Errorf("the validation loss is %v", validation.Loss)
	}
	for _, shares := range validation.Load {
		if math.Abs(floats.Sum(shares)-1) > 1e-9 {
			t.Errorf("the shares are %v", shares)
		}
	}
	var passage strings.Builder
	check(t, trainer.Sample(context.Background(), &passage, sentence+"the qu", Sampling{Tokens: len(sentence), TopP: 1}))
	if want := sentence[6:] + "the qu"; passage.String() != want {
		t.Errorf("got %q, want %q", passage.String(), want)
	}
}

func TestSamplesFollowTheSeedAndArePrintable(t *testing.T) {
	model := must(newModel(enginetest.Open(t, "cpu"), small, Team{}))
	sample := func(seed uint64) string {
		var passage strings.Builder
		check(t, model.Sample(context.Background(), &passage, "", Sampling{Tokens: 100, Temperature: 1, TopP: 1, Seed: seed}))
		return passage.String()
	}
	first := sample(0)
	if first != sample(0) || first == sample(1) {
		t.Error("the passage does not follow the seed")
	}
	if !utf8.ValidString(first) || strings.ContainsAny(first, "\x00\x01\x02\x03\x04\x05\x06\a\b\x1b\x7f") {
		t.Errorf("got %q", first)
	}
}

func TestVulkanGivesTheCPUsLoss(t *testing.T) {
	cpu, vulkan := trained(t, enginetest.Open(t, "cpu"), small, false, 5), trained(t, enginetest.Open(t, "vulkan"), small, false, 5)
	expectLosses(t, vulkan, cpu, 1e-3)
	if got, want := must(vulkan.Validate(context.Background())), must(cpu.Validate(context.Background())); math.Abs(got.Loss-want.Loss) > 1e-3 {
		t.Errorf("validation losses %v and %v", got.Loss, want.Loss)
	}
}

func TestThreadsDoNotChangeTheBits(t *testing.T) {
	// Large enough for kernels to be shared between threads.
	c := small
	c.Layers, c.Width, c.Hidden, c.Context, c.Batch = 1, 64, 96, 64, 16
	for _, eager := range []bool{false, true} {
		on := func(threads int) *Trainer {
			return trained(t, enginetest.Open(t, "cpu", oa.WithThreads(threads)), c, eager, 4)
		}
		one, two := on(1), on(2)
		expectLosses(t, two, one, 0)
		expectSameState(t, two, one)
	}
}

func TestCapturedStepsMatchEagerOnes(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		expectLosses(t, trained(t, e, small, false, 8), trained(t, e, small, true, 8), 1e-4)
	})
}

func TestAStepReadsOnceAndKeepsNoMemory(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		const steps = 4
		for _, eager := range []bool{false, true} {
			trainer := trained(t, e, small, eager, 2)
			before := e.Stats()
			advance(trainer, steps)
			after := e.Stats()
			if after.HostWaits-before.HostWaits != steps || after.LiveBytes > before.LiveBytes {
				t.Errorf("eager %v: %d steps took %+v to %+v", eager, steps, before, after)
			}
		}
	})
}

func TestEveryWeightAndBiasMoves(t *testing.T) {
	trainer := trained(t, enginetest.Open(t, "cpu"), small, false, 1)
	nonzero := func(m *oa.Matrix) bool { return must(m.Abs().Sum(-1).Item()) > 0 }
	for name, m := range trainer.State() {
		if m.RequiresGrad() {
			m = trainer.optimizer.State()["mean."+name]
		}
		if !nonzero(m) {
			t.Errorf("%s did not move", name)
		}
	}
}

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	const content = "café ☕\n"
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(content)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for saved, want := range map[string]string{content: content, "\ufeff" + content: content, wide: content, "caf\xe9\x00": "caf\xe9\x00"} {
		if text := textOf(t, saved); string(text.train)+string(text.held) != want {
			t.Errorf("%q was read as %q and %q", saved, text.train, text.held)
		}
	}
}

func TestTheShortestText(t *testing.T) {
	e, least := enginetest.Open(t, "cpu"), 10*small.Context+1
	_, err := New(e, small, textOf(t, strings.Repeat("a", least-1)))
	expectError(t, err, "needs at least 121")
	trainer := must(New(e, small, textOf(t, strings.Repeat("a", least))))
	advance(trainer, 1)
	must(trainer.Validate(context.Background()))
}
