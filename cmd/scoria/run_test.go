package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

func TestRunDescribesAndRuns(t *testing.T) {
	exports := filepath.Join("..", "..", "oa", "onnx", "testdata", "exports")
	model, in := filepath.Join(exports, "gpt2", "model.onnx"), filepath.Join(exports, "gpt2", "0.in.safetensors")
	description := strings.Join(strings.Fields(expectSuccess(t, "run", model).stdout), " ")
	if want := "opset ai.onnx 14 input input_ids tensor(int64) [input_ids_0, input_ids_1]"; !strings.Contains(description, want) {
		t.Errorf("got %q, want %q", description, want)
	}

	e, out := enginetest.Open(t, "cpu"), filepath.Join(t.TempDir(), "out.safetensors")
	expectSuccess(t, "run", model, "--in", in, "--out", out)
	got := enginetest.Must(safetensors.Load(e, out))
	for name, want := range enginetest.Must(safetensors.Load(e, filepath.Join(exports, "gpt2", "0.out.safetensors"))) {
		if gap, err := got[name].Sub(want).Abs().Max(oa.AllAxes).Item(); err != nil || !(gap < 1e-5) {
			t.Errorf("%s differs by %g: %v", name, gap, err)
		}
	}
	expectRefusal(t, "go together", "run", model, "--in", in)
	expectRefusal(t, "would replace", "run", model, "--in", out, "--out", out)
	expectRefusal(t, "not ONNX", "run", in)
	expectRefusal(t, `no inputs ["x"]`, "run", model, "--in", filepath.Join(exports, "convolutions", "0.in.safetensors"), "--out", out)
}

func TestRunStoresStringsSequencesAndMaps(t *testing.T) {
	e, path := enginetest.Open(t, "cpu"), filepath.Join(t.TempDir(), "values.safetensors")
	row := onnx.Value{Tensor: enginetest.Must(oa.Ones(e, []int{2}))}
	scores := onnx.Value{Keys: &onnx.Value{Strings: []string{"cat", "dog"}}, Values: &row}
	words := onnx.Value{Strings: []string{"a", "b", "c", "d", "e", "f"}, Shape: []int{2, 3}}
	err := saveValues(path, map[string]onnx.Value{
		"words": words, "rows": {Sequence: []onnx.Value{row, row}}, "scores": {Sequence: []onnx.Value{scores, scores, scores}},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := enginetest.Must(readValues(e, path, []onnx.Info{
		{Name: "words", Type: "tensor(string)"}, {Name: "rows", Type: "seq(tensor(float))"},
	}))
	if len(got) != 3 || fmt.Sprint(got["words"]) != fmt.Sprint(words) || len(got["rows"].Sequence) != 2 ||
		!slices.Equal(got["scores"].Tensor.Shape(), []int{3, 2}) {
		t.Errorf("got %v", got)
	}
	for _, text := range []string{`[["a"], ["b", "c"]]`, `["a", ["b"]]`, `[1]`, `[`} {
		if _, err := parseStrings(text); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}
