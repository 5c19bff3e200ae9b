package main

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
)

const tinyImages = "../../oa/models/testdata/images/"

type imageAnswer struct {
	textAnswer
	File      string
	Embedding []float64
}

type imageCase struct {
	Labels          []string
	Logits, Vectors [][]float64
}

func imageCaseNamed(t *testing.T, name string) imageCase {
	var all struct{ Models map[string]imageCase }
	if err := json.Unmarshal(enginetest.Must(os.ReadFile(tinyImages+"answers.json")), &all); err != nil {
		t.Fatal(err)
	}
	return all.Models[name]
}

func runOnImages(t *testing.T, input []byte, command, model string, args ...string) ([]imageAnswer, outcome) {
	process := scoriaProcess(append([]string{command, "--model", tinyImages + model}, args...)...)
	process.Stdin = bytes.NewReader(input)
	result := finished(t, process)
	return jsonLines[imageAnswer](t, result.stdout), result
}

func TestClassifyImages(t *testing.T) {
	files := []string{tinyImages + "0.png", tinyImages + "1.png"}
	for model, flags := range map[string][]string{"resnet": nil, "clip": {"--labels", "cat, dog,Red Bird"}} {
		want := imageCaseNamed(t, model)
		got, result := runOnImages(t, nil, "classify", model, slices.Concat(flags, files, []string{"--top", "3"})...)
		if len(got) != len(files) {
			t.Fatal(result)
		}
		for i, a := range got {
			if best := slices.Index(want.Logits[i], slices.Max(want.Logits[i])); a.File != files[i] || a.Label != want.Labels[best] || len(a.Labels) != 3 {
				t.Errorf("%s: got %+v, want %s", model, a, want.Labels[best])
			}
		}
	}
}

func TestEmbedImages(t *testing.T) {
	first := tinyImages + "0.png"
	got, result := runOnImages(t, []byte("\ufeff"+first+"\r\n\r\n"+tinyImages+"answers.json\r\n"+first), "embed", "vit")
	if len(got) != 1 || got[0].Line != 1 || !slices.EqualFunc(got[0].Embedding, imageCaseNamed(t, "vit").Vectors[0], near) ||
		result.status == 0 || !strings.Contains(result.stderr, "line 3") || !strings.Contains(result.stderr, "neither a JPEG nor a PNG") {
		t.Errorf("a list with a bad file: %+v", result)
	}
	got, result = runOnImages(t, enginetest.Must(os.ReadFile(first)), "embed", "clip", "--images")
	if len(got) != 1 || !slices.EqualFunc(got[0].Embedding, imageCaseNamed(t, "clip").Vectors[0], near) {
		t.Errorf("an image on standard input: %+v", result)
	}
}

func TestImageCommandsSayWhatIsMissing(t *testing.T) {
	for cause, args := range map[string][]string{
		"--labels cat,dog": {"classify", "clip"}, "only to a CLIP": {"classify", "vit", "--labels", "a"},
		"add --images": {"embed", "clip", tinyImages + "0.png"},
	} {
		if _, result := runOnImages(t, nil, args[0], args[1], args[2:]...); result.status == 0 || !strings.Contains(result.stderr, cause) {
			t.Errorf("%v: got %+v, want %q", args, result, cause)
		}
	}
}
