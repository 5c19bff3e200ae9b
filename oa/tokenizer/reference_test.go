package tokenizer_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

type object = map[string]any

// reference is what Hugging Face's library gave for a file with some changes. scripts/formats/tokens.py records it.
type reference struct {
	Name, File     string
	Changes        object
	IDs            [][]int32
	Decoded, Plain []string // with and without special tokens
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readReferences(path string) ([]string, []reference) { return readCases[reference](path) }

// readCases reads the texts from a file's first line, and a case from each of the others.
func readCases[T any](path string) (texts []string, references []T) {
	decoder := json.NewDecoder(strings.NewReader(string(must(os.ReadFile(path)))))
	must(0, decoder.Decode(&texts))
	for decoder.More() {
		var r T
		must(0, decoder.Decode(&r))
		references = append(references, r)
	}
	return texts, references
}

// changed returns a tokenizer.json with some components replaced, and with some of the model's fields.
func changed(path string, changes object) []byte {
	var config object
	must(0, json.Unmarshal(must(os.ReadFile(path)), &config))
	for key, value := range changes {
		if key == "model" {
			maps.Copy(config[key].(object), value.(object))
		} else {
			config[key] = value
		}
	}
	return must(json.Marshal(config))
}

// `make check-tokenizers` points this test at published tokenizers.
func TestSameAsHuggingFace(t *testing.T) {
	folder := cmp.Or(os.Getenv("SCORIA_TOKENIZER_REFERENCES"), "testdata")
	files := must(filepath.Glob(filepath.Join(folder, "*.jsonl")))
	if len(files) == 0 {
		t.Fatalf("%s has no references", folder)
	}
	for _, file := range files {
		texts, references := readReferences(file)
		for _, want := range references {
			t.Run(filepath.Base(file)+"/"+want.Name, func(t *testing.T) {
				compare(t, must(tokenizer.Parse(changed(filepath.Join(folder, want.File), want.Changes))), texts, want)
			})
		}
	}
}

func compare(t *testing.T, tok *tokenizer.Tokenizer, texts []string, want reference) {
	differing := 0
	report := func(format string, args ...any) {
		if differing++; differing <= 3 {
			t.Errorf(format, args...)
		}
	}
	for i, text := range texts {
		if got := tok.Encode(text); !slices.Equal(got, want.IDs[i]) {
			report("Encode(%+q)\n got %v\nwant %v", text, got, want.IDs[i])
		} else if want.Decoded != nil {
			if full, plain := tok.Decode(got, false), tok.Decode(got, true); full != want.Decoded[i] || plain != want.Plain[i] {
				report("Decode(%v)\n got %+q, %+q\nwant %+q, %+q", got, full, plain, want.Decoded[i], want.Plain[i])
			}
		}
	}
	t.Logf("%d of %d texts differ", differing, len(texts))
}
