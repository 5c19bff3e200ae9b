package tokenizer_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

const (
	bpeFile           = "testdata/bpe.json"
	wordPieceFile     = "testdata/wordpiece.json"
	sentencePieceFile = "testdata/sentencepiece.json"
)

func parseChanged(path, changes string) (*tokenizer.Tokenizer, error) {
	var parsed object
	must(0, json.Unmarshal([]byte(changes), &parsed))
	return tokenizer.Parse(changed(path, parsed))
}

func TestRefusals(t *testing.T) {
	splitAt := func(regex string) string {
		return `{"pre_tokenizer":{"type":"Split","pattern":{"Regex":` + string(must(json.Marshal(regex))) + `}}}`
	}
	for _, c := range []struct {
		file, changes, cause string
		unsupported          bool
	}{
		{bpeFile, `{"version":"2.0"}`, `version "2.0"`, true},
		{bpeFile, `{"model":{"type":"Unigram","vocab":[["a",0.5]]}}`, "Unigram", true},
		{bpeFile, `{"model":{"byte_fallback":true}}`, "byte_fallback", true},
		{bpeFile, `{"model":{"dropout":0.1}}`, "dropout", true},
		{bpeFile, `{"model":{"end_of_word_suffix":"</w>"}}`, "end_of_word_suffix", true},
		{bpeFile, `{"decoder":{"type":"Sequence","decoders":[{"type":"Fuse"},{"type":"ByteFallback"}]}}`, "ByteFallback", true},
		{bpeFile, `{"pre_tokenizer":{"type":"Metaspace"}}`, "one character", false},
		{bpeFile, `{"normalizer":{"type":"NFC"},"pre_tokenizer":{"type":"Metaspace","replacement":"_","prepend_scheme":"first"}}`, "after a normalizer", true},
		{bpeFile, `{"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"ByteLevel"},{"type":"Digits"}]}}`, "after ByteLevel", true},
		{bpeFile, `{"normalizer":{"type":"Sequence","normalizers":[{"type":"Nmt"}]}}`, "Nmt", true},
		{bpeFile, `{"decoder":{"type":"CTC"}}`, "CTC", true},
		{bpeFile, `{"post_processor":{"type":"Other"}}`, "Other", true},
		{wordPieceFile, `{"pre_tokenizer":{"type":"Punctuation","behavior":"Doubled"}}`, "Doubled", true},
		{wordPieceFile, splitAt(`(?<=a)b`), "(?<", true},
		{wordPieceFile, splitAt(`a(?=b)c`), "look-ahead", true},
		{wordPieceFile, splitAt(`\w+`), `uses \w`, true},
		{wordPieceFile, splitAt(`[a-z&&b]`), "uses &&", true},
		{wordPieceFile, splitAt(`a++`), "++", true},
		{wordPieceFile, splitAt(`a*`), "empty text", true},
		{bpeFile, `{"model":{"merges":["a missing"]}}`, "missing", false},
		{bpeFile, `{"model":{"merges":[["a"]]}}`, "not a pair", false},
		{bpeFile, `{"model":{"vocab":{"a":1,"b":1},"merges":[]}}`, "same id 1", false},
		{bpeFile, `{"model":{"vocab":{"a":-5},"merges":[]}}`, "negative id", false},
		{bpeFile, `{"model":{"vocab":null}}`, "vocab", false},
		{bpeFile, `{"post_processor":{"type":"BertProcessing","cls":["a",1],"sep":["b",99999]}}`, "99999", false},
		{wordPieceFile, `{"model":{"unk_token":"<?>"}}`, "<?>", false},
	} {
		_, err := parseChanged(c.file, c.changes)
		if err == nil || !strings.Contains(err.Error(), c.cause) || errors.Is(err, errors.ErrUnsupported) != c.unsupported {
			t.Errorf("%s: got %v, want %q (unsupported: %v)", c.changes, err, c.cause, c.unsupported)
		}
	}
}

func TestFiles(t *testing.T) {
	if _, err := tokenizer.Load("testdata/absent.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	data := must(os.ReadFile(bpeFile))
	if _, err := tokenizer.Parse(data[:len(data)/2]); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("half a file: %v", err)
	}
	if _, err := tokenizer.Parse(append([]byte("\uFEFF"), data...)); err != nil {
		t.Errorf("a byte order mark: %v", err)
	}
}

func TestOlderSpellingAndMissingBytes(t *testing.T) {
	for settings, want := range map[string][]int32{
		`"unk_token":null`:                {2},
		`"unk_token":"?"`:                 {0, 3, 3, 1},
		`"unk_token":"?","fuse_unk":true`: {0, 3, 1},
	} {
		model := `{"model":{"type":"","vocab":{"a":0,"b":1,"ab":2,"?":3},"merges":["#version: 0.2","a b"],` + settings + `}}`
		if got := must(parseChanged(bpeFile, model)).Encode("axyb"); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", settings, got, want)
		}
	}
}

func TestTruncationKeepsTheFrame(t *testing.T) {
	tok := must(tokenizer.Load(wordPieceFile))
	const text = "a b c d"
	bare := tok.EncodeBare(text)
	for limit, kept := range map[int]int{math.MinInt: 0, 0: 0, 2: 0, 3: 1, 6: 4, math.MaxInt: 4} {
		got, dropped := tok.EncodeTruncated(text, limit)
		if want := slices.Concat([]int32{1}, bare[:kept], []int32{2}); !slices.Equal(got, want) || dropped != 4-kept {
			t.Errorf("limit %d: got %v and %d dropped, want %v", limit, got, dropped, want)
		}
	}
}

// byteTokenizer has no merges, and its ids are the bytes of the text.
func byteTokenizer() *tokenizer.Tokenizer {
	vocab, spare := object{}, rune(0x100)
	for b := range rune(256) {
		if '!' <= b && b <= '~' || '¡' <= b && b != 0xad {
			vocab[string(b)] = b
		} else {
			vocab[string(spare)] = b
			spare++
		}
	}
	return must(tokenizer.Parse(changed(bpeFile, object{"model": object{"vocab": vocab, "merges": []string{}}})))
}

func TestStreamHoldsBackPartOfACharacter(t *testing.T) {
	tok := byteTokenizer()
	for bytes, want := range map[string]string{
		"aé😀":          "a||é||||😀|",
		"\xf0\x9f\x98": "|||\uFFFD",
		"\xf0\x9fa":    "||\uFFFDa|",
		"\x80\xe2é":    "\uFFFD||\uFFFD|é|",
	} {
		stream, got := tok.NewStream(true), ""
		for _, b := range []byte(bytes) {
			got += stream.Next(int32(b)) + "|"
		}
		if got += stream.Flush(); got != want {
			t.Errorf("%+q: got %+q, want %+q", bytes, got, want)
		}
	}
	if got := tok.Decode([]int32{-1, 'a', 256}, false); got != "a" {
		t.Errorf("ids outside the vocabulary: got %q", got)
	}
}

// In quadratic time each of these would take hours.
func TestHugeWords(t *testing.T) {
	bpe, wordPiece := must(tokenizer.Load(bpeFile)), must(tokenizer.Load(wordPieceFile))
	for _, unit := range []string{"ing", " ", "!", "\u0301\u0323"} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		if bpe.Decode(bpe.Encode(text), false) != text {
			t.Errorf("a mebibyte of %+q did not come back", unit)
		}
		if ids := wordPiece.EncodeBare("a" + text); unit == "ing" && !slices.Equal(ids, []int32{0}) {
			t.Errorf("an overlong word gave %d ids, want [UNK] alone", len(ids))
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	texts, _ := readReferences("testdata/variants.jsonl")
	text := strings.Join(texts, " ")
	want, shared := must(tokenizer.Load(bpeFile)).Encode(text), must(tokenizer.Load(bpeFile))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 20 {
				if got := shared.Encode(text); slices.Equal(got, want) {
					clear(got) // the result is the caller's
				} else {
					t.Error("the ids differ")
				}
			}
		})
	}
	group.Wait()
}

func FuzzParse(f *testing.F) {
	_, references := readReferences("testdata/variants.jsonl")
	small := map[string]object{
		"bpe.json":       {"vocab": object{"a": 0, "b": 1, "ab": 2, "Ġ": 3}, "merges": []string{"a b"}},
		"wordpiece.json": {"vocab": object{"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "##b": 4}},
	}
	for _, r := range references {
		r.Changes["model"] = small[r.File]
		f.Add(changed("testdata/"+r.File, r.Changes), "ab É <mask> 12.")
	}
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		tok, err := tokenizer.Parse(data)
		if err != nil {
			return
		}
		ids := tok.Encode(text)
		for _, id := range ids {
			if _, known := tok.Token(id); !known || int(id) >= tok.VocabSize() {
				t.Fatalf("id %d is outside the vocabulary", id)
			}
		}
		if decoded := tok.Decode(ids, false); !utf8.ValidString(decoded) {
			t.Fatalf("%+q is not UTF-8", decoded)
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	tok := byteTokenizer()
	f.Add("It's  é 😀\r\n\xff")
	f.Fuzz(func(t *testing.T, text string) {
		if got := tok.Decode(tok.Encode(text), false); got != strings.ToValidUTF8(text, "\uFFFD") {
			t.Fatalf("%+q came back as %+q", text, got)
		}
	})
}
