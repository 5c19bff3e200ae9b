package tokenizer_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

type folder string

func (f folder) File(_ context.Context, name string) (string, error) {
	_, err := os.Stat(filepath.Join(string(f), name))
	return filepath.Join(string(f), name), err
}

func loadModel(t *testing.T, data []byte, files map[string]string, options tokenizer.Options) (*tokenizer.Tokenizer, error) {
	path := t.TempDir()
	must(0, os.WriteFile(filepath.Join(path, "tokenizer.json"), data, 0o600))
	for name, text := range files {
		must(0, os.WriteFile(filepath.Join(path, name), []byte(text), 0o600))
	}
	return tokenizer.LoadModel(t.Context(), folder(path), options)
}

func withSettings(t *testing.T, file, settings string) (*tokenizer.Tokenizer, error) {
	return loadModel(t, changed(file, nil), map[string]string{"tokenizer_config.json": settings}, tokenizer.Options{})
}

// scripts/formats/token_settings.py records the answers.
func TestSameAsAutoTokenizer(t *testing.T) {
	texts, cases := readCases[struct {
		reference
		Files           map[string]string
		Options         tokenizer.Options
		Truncated, Ends []int32
		MaxLength       int
	}]("testdata/models/settings.jsonl")
	for _, want := range cases {
		t.Run(want.Name, func(t *testing.T) {
			tok := must(loadModel(t, changed("testdata/"+want.File, want.Changes), want.Files, want.Options))
			compare(t, tok, texts, want.reference)
			if got, _ := tok.EncodeTruncated(texts[0], 8); !slices.Equal(got, want.Truncated) {
				t.Errorf("truncated to %v, want %v", got, want.Truncated)
			}
			if !slices.Equal(tok.EndIDs(), want.Ends) || tok.MaxLength() != want.MaxLength {
				t.Errorf("the ends are %v and the limit %d, want %v and %d", tok.EndIDs(), tok.MaxLength(), want.Ends, want.MaxLength)
			}
		})
	}
}

func TestAClassKeepsTheSplitAtDigits(t *testing.T) {
	texts, references := readReferences("testdata/variants.jsonl")
	want := references[slices.IndexFunc(references, func(r reference) bool { return r.Name == "smollm" })]
	files := map[string]string{"tokenizer_config.json": `{"tokenizer_class": "GPT2Tokenizer", "split_special_tokens": true}`}
	compare(t, must(loadModel(t, changed(bpeFile, want.Changes), files, tokenizer.Options{})), texts, want)
}

func TestSettingsAreRefusedByName(t *testing.T) {
	const corrupting = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
	for settings, unsupported := range map[string]bool{
		`{"tokenizer_class": "CohereTokenizer"}`:                             true,
		`{"fix_mistral_regex": true}`:                                        true,
		`{"fast_tokenizer_files": ["tokenizer.4.0.json"]}`:                   true,
		`{"init_inputs": [1]}`:                                               true,
		`{"` + corrupting + `": true, "clean_up_tokenization_spaces": true}`: true,
		`{"truncation_side": "middle"}`:                                      false,
		`{"model_max_length": NaN}`:                                          false,
		`{"model_max_length": -1}`:                                           false,
		`{"eos_token": 2}`:                                                   false,
		`{"added_tokens_decoder": []}`:                                       false,
	} {
		key := strings.Split(settings, `"`)[1]
		_, err := withSettings(t, bpeFile, settings)
		if err == nil || !strings.Contains(err.Error(), key) || errors.Is(err, errors.ErrUnsupported) != unsupported {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}

func TestChatTemplates(t *testing.T) {
	for _, template := range []string{`"T"`, `[{"name": "tools", "template": "U"}, {"name": "default", "template": "T"}]`, `{"default": "T"}`} {
		if got := must(withSettings(t, bpeFile, `{"chat_template": `+template+`}`)).ChatTemplate(); got != "T" {
			t.Errorf("%s: got %q", template, got)
		}
	}
}
