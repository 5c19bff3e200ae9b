package main

import (
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
)

func tinyFinetuning(data, out string, more ...string) []string {
	return append([]string{"finetune", "--model", "../../oa/models/testdata/mistral", "--data", data, "--out", out, "--rank", "2"}, more...)
}

func patternFile(t *testing.T) string {
	var lines strings.Builder
	for i := range 20 {
		fmt.Fprintf(&lines, `{"text": "%s ab"}`+"\n", strings.Repeat("a", 1+i%3))
	}
	return fileWith(t, "texts.jsonl", lines.String())
}

func TestFinetuneThenGenerateFromEachForm(t *testing.T) {
	dir := t.TempDir()
	tuned, merged, file := filepath.Join(dir, "tuned"), filepath.Join(dir, "merged"), filepath.Join(dir, "tuned.gguf")
	expectSuccess(t, tinyFinetuning(patternFile(t), tuned, "--steps", "2", "--rate", "0.02")...)
	o := expectSuccess(t, "finetune", "--resume", tuned, "--steps", "10", "--json")
	if results := decoded[finetuneResults](t, []byte(o.stdout)); results.Steps != 10 || results.HeldOut != 1 || results.ValidationLoss == nil {
		t.Errorf("got %+v", o)
	}
	picture := enginetest.Must(os.Open(filepath.Join(tuned, plotName)))
	defer picture.Close()
	enginetest.Must(png.DecodeConfig(picture))

	expectSuccess(t, "merge", "--model", tuned, "--out", merged)
	expectSuccess(t, "quantize", "--model", tuned, "--type", "f32", "--out", file)
	continued := func(model string) string {
		return expectSuccess(t, "generate", "--model", model, "--prompt", "aa", "--temperature", "0", "--max-tokens", "6").stdout
	}
	if want := continued(tuned); continued(merged) != want || continued(file) != want || continued("../../oa/models/testdata/mistral") == want {
		t.Errorf("the adapter gives %q, which the merged forms must too, and its base must not", want)
	}
	expectRefusal(t, "was not written by scoria train", "train", "--resume", tuned)
}

func TestFinetuneRefusesBadInput(t *testing.T) {
	data, out := patternFile(t), filepath.Join(t.TempDir(), "out")
	expectRefusal(t, "--data", "finetune", "--model", "x")
	expectRefusal(t, "--steps must be positive", tinyFinetuning(data, out, "--steps", "0")...)
	expectRefusal(t, "bad.jsonl: line 2: it is not JSON", tinyFinetuning(fileWith(t, "bad.jsonl", "{\"text\": \"a\"}\n{"), out)...)
}
