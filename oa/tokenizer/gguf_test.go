package tokenizer_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// bareGGUF has only the vocabulary of a file, and then some tokens of other types.
func bareGGUF(file string) tokenizer.GGUF {
	tok := must(tokenizer.Load(file))
	g := must(tok.GGUF(tok.VocabSize()))
	g = tokenizer.GGUF{
		Model: g.Model, Merges: g.Merges, Scores: g.Scores,
		Tokens: append(g.Tokens, "<|im_start|>", "<|im_end|>", "<b>", "<|endoftext|>"), Types: append(g.Types, 3, 1, 4, 3),
	}
	if g.Scores != nil {
		g.Scores = append(g.Scores, 0, 0, 0, 0)
	}
	return g
}

// scripts/formats/token_gguf.py records the answers.
func TestSameAsLlamaCpp(t *testing.T) {
	texts, references := readReferences("testdata/models/gguf.jsonl")
	for _, want := range references {
		t.Run(want.Name, func(t *testing.T) {
			g := bareGGUF("testdata/" + want.File)
			must(0, json.Unmarshal(must(json.Marshal(want.Changes)), &g))
			tok := must(tokenizer.FromGGUF(g))
			compare(t, tok, texts, want)
			compare(t, must(tokenizer.FromGGUF(must(tok.GGUF(tok.VocabSize()+3)))), texts, want)
		})
	}
}

func TestGGUFSpecialTokens(t *testing.T) {
	g := bareGGUF(sentencePieceFile)
	tok := must(tokenizer.FromGGUF(must(must(tokenizer.FromGGUF(g)).GGUF(len(g.Tokens) + 1))))
	ids := append(tok.Encode("the 𝔁<b><|im_end|>"), int32(len(g.Tokens)))
	if plain, full := tok.Decode(ids, true), tok.Decode(ids, false); plain != "the 𝔁<b>" || full != "<s> the 𝔁<b><|im_end|>" {
		t.Errorf("got %q and %q", plain, full)
	}
	if begin, _ := tok.BeginID(); begin != 1 || !slices.Equal(tok.EndIDs(), []int32{2, 601, 603}) {
		t.Errorf("it begins with %d and ends with %v", begin, tok.EndIDs())
	}
}

func TestGGUFKeepsTheIDsOfATokenizerJSON(t *testing.T) {
	_, references := readReferences("testdata/variants.jsonl")
	pres := map[string]string{"gpt2": "gpt-2", "smollm": "smollm", "llama3": "llama-bpe", "qwen": "qwen2", "llama2": "default"}
	for _, r := range references {
		if pres[r.Name] == "" {
			continue
		}
		const text = "It's what they've said:  1234567890,\n\n  we'll see <|endoftext|>"
		tok := must(loadModel(t, changed("testdata/"+r.File, r.Changes), map[string]string{
			"tokenizer_config.json": `{"eos_token": "<|endoftext|>", "chat_template": "T"}`,
		}, tokenizer.Options{}))
		g := must(tok.GGUF(800))
		again := must(tokenizer.FromGGUF(g))
		if g.Pre != pres[r.Name] || again.VocabSize() != 800 || again.EndIDs()[0] != tok.EndIDs()[0] || again.ChatTemplate() != "T" {
			t.Errorf("%s: got %q, %d tokens and the ends %v", r.Name, g.Pre, again.VocabSize(), again.EndIDs())
		}
		if size := tok.VocabSize() - 1; len(must(tok.GGUF(size)).Tokens) != size || must(tok.GGUF(size)).EOS != nil {
			t.Errorf("%s: the token that the model lacks was kept", r.Name)
		}
		if got, want := again.Encode(text), tok.Encode(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", r.Name, got, want)
		}
	}
}

func TestGGUFRefusals(t *testing.T) {
	expect := func(err error, cause string, unsupported bool) {
		if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, errors.ErrUnsupported) != unsupported {
			t.Errorf("got %v, want %q (unsupported: %v)", err, cause, unsupported)
		}
	}
	for changes, cause := range map[string]string{
		`{"Model": "rwkv"}`:              `model "rwkv"`,
		`{"Pre": "kimi-k2"}`:             `pre "kimi-k2"`,
		`{"Tokens": []}`:                 "0 tokens",
		`{"Tokens": ["a", "a"]}`:         "twice",
		`{"Types": [1]}`:                 "token_type has 1",
		`{"Scores": [1]}`:                "scores has 1",
		`{"Merges": null}`:               "merges",
		`{"AddBOS": true, "BOS": 99999}`: "bos_token_id",
	} {
		g := bareGGUF(bpeFile)
		must(0, json.Unmarshal([]byte(changes), &g))
		_, err := tokenizer.FromGGUF(g)
		expect(err, cause, strings.Contains(cause, `"`))
	}
	_, references := readReferences("testdata/variants.jsonl")
	causes := map[string]string{"bert": "WordPiece", "other-pattern": "splitting by", "nfkc": "NFKC", "roberta": "lstrip", "no-fallback": "byte_fallback"}
	for _, r := range references {
		if cause := causes[r.Name]; cause != "" {
			_, err := must(tokenizer.Parse(changed("testdata/"+r.File, r.Changes))).GGUF(800)
			expect(err, cause, true)
		}
	}
	_, err := must(tokenizer.Load(bpeFile)).GGUF(10)
	expect(err, "got 10", false)
}
