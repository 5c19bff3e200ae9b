package tokenizer

import (
	"slices"
	"strings"
)

const numberPattern = `\p{N}`

// The patterns of gpt-oss and of Mistral's Tekken end a word where capitals follow small letters.
const (
	capital = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	small   = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`

	smallWord   = `[^\r\n\p{L}\p{N}]?` + capital + `*` + small + `+`
	capitalWord = `[^\r\n\p{L}\p{N}]?` + capital + `+` + small + `*`
	contraction = `(?i:'s|'t|'re|'ve|'m|'ll|'d)?`
	notWords    = `| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`

	o200kPattern  = smallWord + contraction + `|` + capitalWord + contraction + `|\p{N}{1,3}` + notWords
	tekkenPattern = smallWord + `|` + capitalWord + `|\p{N}` + notWords
)

// llama.cpp tells capitals from small letters only within ASCII.
var asciiCases = strings.NewReplacer(capital, `(?:[^\P{L}a-z]|\p{M})`, small, `(?:[^\P{L}A-Z]|\p{M})`)

// ggufPre is what llama.cpp does for some values of tokenizer.ggml.pre.
type ggufPre struct {
	names        string // the first is the one that is written
	patterns     []string
	ignoreMerges bool
	addBOS       bool // unless the file says
}

var ggufPres = []ggufPre{
	{names: "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat exaone4 mellum roberta-bpe modern-bert", patterns: []string{gpt2Pattern}},
	{names: "smollm refact starcoder command-r codeshell exaone minerva-7b mellum2", patterns: []string{numberPattern, gpt2Pattern}},
	{names: "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2", patterns: []string{llama3Pattern}, ignoreMerges: true, addBOS: true},
	{names: "smaug-bpe dbrx", patterns: []string{llama3Pattern}},
	{names: "qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan kormo solar-open grok-2", patterns: []string{qwenPattern}},
	{names: "gpt-4o llama4 kanana2 minimax-m2", patterns: []string{o200kPattern}},
	{names: "tekken pixtral", patterns: []string{tekkenPattern}, ignoreMerges: true, addBOS: true},
	{names: "falcon", patterns: []string{"[\\p{P}$+<=>^~|`]+", gpt2Pattern, `[0-9]{3}`}},
	{names: "default", patterns: []string{`[\p{P}$+<=>^~|]+`, gpt2Pattern, `\p{N}+`, `[0-9]{3}`}},
}

// ggufPreTokenizer returns the patterns as llama.cpp runs them.
func ggufPreTokenizer(name string) (ggufPre, bool) {
	if name == "" {
		name = "default"
	}
	for _, pre := range ggufPres {
		if slices.Contains(strings.Fields(pre.names), name) {
			pre.patterns = slices.Clone(pre.patterns)
			for i, pattern := range pre.patterns {
				pre.patterns[i] = asciiContractions.Replace(asciiCases.Replace(pattern))
			}
			return pre, true
		}
	}
	return ggufPre{}, false
}

// ggufPreName prefers a name that agrees on ignoreMerges too. A published vocabulary's merges reach nearly all of its
// tokens, so llama.cpp's own converter takes the other as well.
func ggufPreName(patterns []string, ignoreMerges bool) (name string) {
	for _, pre := range ggufPres {
		if slices.Equal(pre.patterns, patterns) && (name == "" || pre.ignoreMerges == ignoreMerges) {
			name = strings.Fields(pre.names)[0]
		}
	}
	return name
}
