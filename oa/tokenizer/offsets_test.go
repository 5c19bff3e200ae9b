package tokenizer_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/tokenizer"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

const unigramFile = "testdata/unigram.json"

// offsetsCase is what AutoTokenizer gave. scripts/formats/token_pairs.py records it.
type offsetsCase struct {
	reference
	Settings json.RawMessage
	Offsets  [][]int // starts and ends in turn, or nil where the library's are known to be wrong
	Pairs    map[int]struct{ IDs, Types [][]int32 }
}

func (c offsetsCase) load(t *testing.T, root string) *tokenizer.Tokenizer {
	if c.File == "" {
		return must(tokenizer.LoadModel(t.Context(), folder(filepath.Join(root, "models", c.Name)), tokenizer.Options{}))
	}
	files := map[string]string{"tokenizer_config.json": string(c.Settings)}
	return must(loadModel(t, changed(filepath.Join(root, c.File), c.Changes), files, tokenizer.Options{}))
}

func TestOffsetsAndPairsAreTheSameAsHuggingFace(t *testing.T) {
	root := cmp.Or(os.Getenv("SCORIA_TOKENIZER_REFERENCES"), "testdata")
	files := must(filepath.Glob(filepath.Join(root, "models/offsets*.jsonl")))
	if len(files) == 0 {
		t.Fatalf("%s has no references", root)
	}
	for _, file := range files {
		texts, cases := readCases[offsetsCase](file)
		for _, want := range cases {
			t.Run(want.Name, func(t *testing.T) { want.compare(t, want.load(t, root), texts) })
		}
	}
}

func (c offsetsCase) compare(t *testing.T, tok *tokenizer.Tokenizer, texts []string) {
	differing := 0
	report := func(format string, args ...any) {
		if differing++; differing <= 3 {
			t.Errorf(format, args...)
		}
	}
	for i, text := range texts {
		ids, spans := tok.EncodeOffsets(text)
		offsets := []int{}
		for _, span := range spans {
			offsets = append(offsets, span.Start, span.End)
		}
		if bare := tok.EncodeBare(text); !slices.Equal(ids, c.IDs[i]) || !slices.Equal(bare, ids) {
			report("%+q\n got %v\n and %v\nwant %v", text, bare, ids, c.IDs[i])
		} else if c.Offsets[i] != nil && !slices.Equal(offsets, c.Offsets[i]) {
			report("the offsets of %+q\n got %v\nwant %v", text, offsets, c.Offsets[i])
		}
	}
	for limit, want := range c.Pairs {
		for i, ids := range want.IDs {
			got := tok.EncodePair(texts[i], texts[i+1], limit)
			whole := tok.EncodePair(texts[i], texts[i+1], 1<<20)
			if !slices.Equal(got.IDs, ids) || got.Dropped != len(whole.IDs)-len(ids) ||
				want.Types == nil && got.Types != nil || want.Types != nil && !slices.Equal(got.Types, want.Types[i]) {
				report("the pair %+q within %d\n got %+v\nwant %v", texts[i:i+2], limit, got, ids)
			}
		}
	}
	t.Logf("%d of %d texts and their pairs differ", differing, len(texts))
}

func TestOffsetsLieInAnyText(t *testing.T) {
	_, cases := readCases[offsetsCase]("testdata/models/offsets.jsonl")
	var all []*tokenizer.Tokenizer
	for _, c := range cases {
		all = append(all, c.load(t, "testdata"))
	}
	all = append(all, must(parseChanged(bpeFile, `{"normalizer": {"type": "NFKC"}}`)))
	pieces := strings.Split("a|the| |\n|\r|é|\u0301|\u0323|ﬁ|\x01|\xff|\xe2\x82|<mask>|[SEP]|ᄒ|ㅏ|ᆫ|İ|▁|🚀|\u200d|自", "|")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(t, "pieces"), "")
		for i, tok := range all {
			ids, spans := tok.EncodeOffsets(text)
			if !slices.Equal(ids, tok.EncodeBare(text)) || len(spans) != len(ids) {
				t.Fatalf("tokenizer %d gives %v, and without offsets %v", i, ids, tok.EncodeBare(text))
			}
			for _, span := range spans {
				if span.Start < 0 || span.Start > span.End || span.End > len(text) {
					t.Fatalf("tokenizer %d gives the offsets %v", i, spans)
				}
			}
		}
	})
}

func TestHugePairsAreCutAsSmallOnes(t *testing.T) {
	tok := must(tokenizer.Load(unigramFile))
	short, long := strings.Repeat("the ", 30), strings.Repeat("the ", tokenizer.CountedBytes/3)
	for _, c := range [][4]string{{long, short, short + short, short}, {long, long + "a", short, short + "a"}, {long + "a", long, short + "a", short}} {
		if got, want := tok.EncodePair(c[0], c[1], 15), tok.EncodePair(c[2], c[3], 15); !slices.Equal(got.IDs, want.IDs) || got.Dropped == 0 {
			t.Errorf("texts of %d and %d bytes: got %+v, want %v", len(c[0]), len(c[1]), got, want.IDs)
		}
	}
}

func TestAVocabularyAloneIsReadHoweverItWasSaved(t *testing.T) {
	const clean = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nrock\n##s\n"
	load := func(vocabulary, config string) (*tokenizer.Tokenizer, error) {
		path := t.TempDir()
		must(0, os.WriteFile(filepath.Join(path, "vocab.txt"), []byte(vocabulary), 0o600))
		must(0, os.WriteFile(filepath.Join(path, "config.json"), []byte(config), 0o600))
		return tokenizer.LoadModel(t.Context(), folder(path), tokenizer.Options{})
	}
	for _, vocabulary := range []string{
		clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), clean + "\n",
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		tok := must(load(vocabulary, `{"model_type": "bert"}`))
		if got := tok.Encode("[PAD] Rocks gas"); !slices.Equal(got, []int32{2, 0, 5, 6, 1, 3}) || tok.VocabSize() != 7 {
			t.Errorf("%q gives %v, of %d tokens", vocabulary, got, tok.VocabSize())
		}
	}
	if _, err := load(clean, `{"model_type": "gpt2"}`); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a class that is made for another vocabulary gave %v", err)
	}
	if _, err := load("", `{"model_type": "bert"}`); err == nil {
		t.Error("an empty vocabulary was accepted")
	}
}

func TestDamagedUnigramFilesAreRefused(t *testing.T) {
	for changes, cause := range map[string]string{
		`{"model": {"unk_id": 9999}}`:                                                 "unk_id",
		`{"model": {"unk_id": null}}`:                                                 "unk_id",
		`{"model": {"vocab": [["a", 0], [1, "b"]], "unk_id": 0}}`:                     "scores",
		`{"normalizer": {"type": "Precompiled"}}`:                                     "cut short",
		`{"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="}}`: "cut short",
	} {
		if _, err := parseChanged(unigramFile, changes); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", changes, err)
		}
	}
}
