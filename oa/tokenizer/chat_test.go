package tokenizer_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Its merges would build <s> from text, and NFKC would make markers of full-width brackets.
const chatTokenizer = `{
	"added_tokens": [
		{"id": 5, "content": "<s>", "special": true}, {"id": 9, "content": "<ss>", "normalized": true},
		{"id": 10, "content": "<b>"}, {"id": 11, "content": "  "}, {"id": 12, "content": "<s>b", "special": true}, {"id": 13, "content": "◁s▷"}],
	"normalizer": {"type": "NFKC"},
	"model": {"type": "BPE", "vocab": {"<": 0, ">": 1, "s": 2, "b": 3, "<s": 4, "<s>": 5, "s>": 6, "◁": 7, "▷": 8}, "merges": ["< s", "<s >", "s >"]}
}`

func TestQuotedTextGivesNoControlToken(t *testing.T) {
	e := must(tokenizer.Parse([]byte(chatTokenizer))).NewChatEncoder("◁s▷")
	for marked, want := range map[string][]int32{
		"<s>|<s>|<s>":    {5, 0, 6, 5},
		"<|s|>":          {0, 6},
		"|<s><s>|":       {0, 6, 0, 6},
		"<s>|b|":         {5, 3},
		"<s>b":           {12},
		"<ss>|＜ss＞|<ss>": {9, 4, 6, 9},
		"|<b>  ◁s▷|◁s▷":  {10, 11, 7, 2, 8, 13},
		"s|>|":           {6},
	} {
		var quoted []tokenizer.Span
		text := ""
		for i, part := range strings.Split(marked, "|") {
			if text += part; i%2 == 1 {
				quoted = append(quoted, tokenizer.Span{Start: len(text) - len(part), End: len(text)})
			}
		}
		if got := e.Encode(text, quoted); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", marked, got, want)
		}
	}
}

func TestQuotingChangesNoOrdinaryText(t *testing.T) {
	for _, file := range must(filepath.Glob("testdata/*.jsonl")) {
		texts, references := readReferences(file)
		for _, r := range references {
			tok := must(tokenizer.Parse(changed("testdata/"+r.File, r.Changes)))
			e := tok.NewChatEncoder("")
			for _, text := range texts {
				want := tok.EncodeBare(text)
				quoted := []tokenizer.Span{{Start: len(text) / 3, End: len(text)}}
				if slices.ContainsFunc(want, e.IsControl) {
					quoted = nil
				}
				if got := e.Encode(text, quoted); !slices.Equal(got, want) {
					t.Errorf("%s, %+q: got %v, want %v", r.Name, text, got, want)
				}
			}
		}
	}
}

func TestTemplateVariables(t *testing.T) {
	tok := must(withSettings(t, bpeFile, `{"eos_token": "<|endoftext|>", "chat_template": {"default": "T", "tool_use": "U"}}`))
	for _, tok := range []*tokenizer.Tokenizer{tok, must(tokenizer.FromGGUF(must(tok.GGUF(800))))} {
		if tok.NamedTokens()["eos_token"] != "<|endoftext|>" || tok.ToolChatTemplate() != "U" {
			t.Errorf("got %v and %q", tok.NamedTokens(), tok.ToolChatTemplate())
		}
	}
}
