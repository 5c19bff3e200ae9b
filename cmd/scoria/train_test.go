package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/system/systemtest"
)

// tinyTraining returns the arguments of a quick run on the text.
func tinyTraining(text string, more ...string) []string {
	sizes := strings.Fields("--layers 1 --width 8 --heads 2 --context 8 --experts 3 --hidden 4 --batch 2 --steps 12")
	return append(append([]string{"train", "--text", text}, sizes...), more...)
}

func fileWith(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func trainingText(t *testing.T) string {
	return fileWith(t, "it's $a text\xe9.txt", strings.Repeat("so it goes, and so on. ", 20))
}

func decoded[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestTrainThenGenerate(t *testing.T) {
	out := filepath.Join(t.TempDir(), "new", "run")
	trace := filepath.Join(out, "trace.json")
	o := expectSuccess(t, tinyTraining(trainingText(t), "--out", out, "--json", "--profile", trace)...)
	results := decoded[map[string]any](t, []byte(o.stdout))
	for _, name := range []string{"train_loss", "val_loss", "tokens_per_s"} {
		if value, _ := results[name].(float64); value <= 0 || results["device"] != "cpu" {
			t.Errorf("%s in %s", name, o.stdout)
		}
	}
	if !strings.Contains(o.stderr, "step 12/12  loss ") || !strings.Contains(o.stderr, "AdamW") {
		t.Errorf("no progress or no table of kernels in %s", o.stderr)
	}
	if events := decoded[map[string][]any](t, enginetest.Must(os.ReadFile(trace))); len(events["traceEvents"]) == 0 {
		t.Error("the trace is empty")
	}
	enginetest.Must(png.Decode(bytes.NewReader(enginetest.Must(os.ReadFile(filepath.Join(out, plotName))))))

	generate := func(seed string) string {
		return expectSuccess(t, "generate", "--model", out, "--prompt", "so it", "--max-tokens", "20", "--seed", seed).stdout
	}
	if first := generate("1"); !strings.HasPrefix(first, "so it") || first != generate("1") || first == generate("2") {
		t.Errorf("generated %q", first)
	}
}

func TestTrainReportsInWords(t *testing.T) {
	got := expectSuccess(t, tinyTraining(trainingText(t), "--eager")...).stdout
	for _, part := range []string{"Validation loss", "tokens/s", "layer 1", "Sample"} {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in %s", part, got)
		}
	}
}

func TestCtrlCSavesWhatResumesToTheSameBits(t *testing.T) {
	systemtest.NeedSignals(t)
	text, stopped, straight := trainingText(t), t.TempDir(), t.TempDir()
	// Enough steps that the run is still going when the signal arrives.
	const steps = "3000"
	process := scoriaProcess(tinyTraining(text, "--steps", steps, "--out", stopped)...)
	log := bufio.NewScanner(enginetest.Must(process.StderrPipe()))
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	var last string
	for log.Scan() {
		if last = log.Text(); strings.HasPrefix(last, "step 10/") {
			_ = process.Process.Signal(os.Interrupt) // the exit status shows whether it arrived
		}
	}
	_ = process.Wait()
	if status := process.ProcessState.ExitCode(); status != exitInterrupted || !strings.Contains(last, "--resume") {
		t.Fatalf("status %d after %q", status, last)
	}
	if saved := enginetest.Must(train.Open(stopped)); saved.Step < 10 || saved.Step >= saved.Config.Steps {
		t.Fatalf("saved at step %d", saved.Step)
	}

	expectSuccess(t, "train", "--resume", stopped, "--text", text)
	expectSuccess(t, tinyTraining(text, "--steps", steps, "--out", straight)...)
	if got, want := enginetest.Must(train.Open(stopped)), enginetest.Must(train.Open(straight)); got.Manifest != want.Manifest {
		t.Errorf("resumed to %+v, want %+v", got.Manifest, want.Manifest)
	}
}

func TestTrainSavesThoughItsLogIsClosed(t *testing.T) {
	out := t.TempDir()
	process := scoriaProcess(tinyTraining(trainingText(t), "--out", out)...)
	if err := errors.Join(enginetest.Must(process.StderrPipe()).Close(), process.Run()); err != nil {
		t.Fatal(err)
	}
	enginetest.Must(train.Open(out))
}

func TestTrainRefusesBadInput(t *testing.T) {
	text, missing := trainingText(t), filepath.Join(t.TempDir(), "missing")
	huge := fileWith(t, "huge", "")
	if err := os.Truncate(huge, 2<<30); err != nil {
		t.Fatal(err)
	}
	// Each system has its own words for these.
	_, absent := os.ReadFile(missing)
	_, folder := os.ReadFile(t.TempDir())
	for cause, flags := range map[string][]string{
		errors.Unwrap(absent).Error(): {"--text", missing},
		"is empty":                    {"--text", fileWith(t, "text", "")},
		"too short":                   {"--text", fileWith(t, "text", "a few words")},
		errors.Unwrap(folder).Error(): {"--text", t.TempDir()},
		"larger than the limit":       {"--text", huge},
		"--out needs a path":          {"--out", ""},
		"unknown device":              {"--device", "cuda"},
		"--steps must":                {"--steps", "0"},
		"--top-k must lie in 1..3":    {"--top-k", "4"},
		"--heads 3":                   {"--heads", "3"},
		"--dropout must":              {"--dropout", "1"},
		"--rate must":                 {"--rate", "NaN"},
		"2^31-1":                      {"--width", "65536"},
		"GB of memory":                {"--width", "16384", "--layers", "1024"},
		`"-1" for "--seed"`:           {"--seed", "-1"},
		"cannot write a checkpoint":   {"--out", filepath.Join(text, "run")},
		"not written by scoria train": {"--out", filepath.Dir(fileWith(t, "checkpoint.json", "{}"))},
		"belongs to no checkpoint":    {"--out", filepath.Dir(fileWith(t, plotName, "a picture"))},
		"cannot write " + missing:     {"--profile", filepath.Join(missing, "trace.json")},
		"--save-interval needs":       {"--save-interval", "1s"},
		"--profile would replace":     {"--profile", text},
		"no readable checkpoint":      {"--resume", missing},
		"damaged: checkpoint.json":    {"--resume", filepath.Dir(fileWith(t, "checkpoint.json", `{"format": "sco`))},
	} {
		expectRefusal(t, cause, tinyTraining(text, flags...)...)
	}
	t.Setenv("GOROOT", missing)
	expectRefusal(t, "name a file with --text", "train")
}

func TestResumeChecksItsFlags(t *testing.T) {
	text, out := fileWith(t, "text", strings.Repeat("on and on ", 20)), t.TempDir()
	expectSuccess(t, tinyTraining(text, "--out", out)...)
	expectRefusal(t, "--width is 16, but", "train", "--resume", out, "--width", "16")
	expectRefusal(t, "already done 12", "train", "--resume", out, "--steps", "5")
	expectRefusal(t, "is not the text", "train", "--resume", out, "--text", trainingText(t))

	expectSuccess(t, "train", "--resume", out, "--json")
	expectSuccess(t, "train", "--resume", out, "--width", "8", "--steps", "15")
	if o := runScoria(t, "train", "--resume", out, "--steps", "15", "--json"); decoded[trainResults](t, []byte(o.stdout)).Steps != 15 {
		t.Error(o)
	}
	if o := runScoria(t, "train", "--resume", out, "--steps", "30", "--rate", "1e30"); o.status != 1 || !strings.Contains(o.stderr, "diverged") {
		t.Error(o)
	}
	if step := enginetest.Must(train.Open(out)).Step; step != 15 {
		t.Errorf("a run that diverged left a checkpoint at step %d", step)
	}
	if err := os.Remove(text); err != nil {
		t.Fatal(err)
	}
	expectRefusal(t, "name it with --text", "train", "--resume", out)
}

func TestGenerateRefusesBadInput(t *testing.T) {
	damaged := filepath.Dir(fileWith(t, "checkpoint.json", "{"))
	for cause, flags := range map[string][]string{
		"--model":       {},
		"damaged":       {"--model", damaged},
		"--max-tokens":  {"--model", damaged, "--max-tokens", "-1"},
		"--temperature": {"--model", damaged, "--temperature", "NaN"},
		"--top-k":       {"--model", damaged, "--top-k", "-1"},
		"--top-p":       {"--model", damaged, "--top-p", "1.5"},
	} {
		expectRefusal(t, cause, append([]string{"generate"}, flags...)...)
	}
}
