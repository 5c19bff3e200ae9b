package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const maxGGUFTokens = 1 << 24

// GGUF returns the metadata with which llama.cpp tokenizes as t does, padded with unused tokens to the size of the
// model's embedding. Added tokens past that size are left out. If its Name is not empty, the file's general.name must contain that. A tokenizer that GGUF cannot
// describe matches [errors.ErrUnsupported]; but an NFC step is left out, as llama.cpp's converter leaves it out.
func (t *Tokenizer) GGUF(vocabSize int) (GGUF, error) {
	g, err := t.orEmpty().export(vocabSize)
	if err != nil {
		return GGUF{}, fmt.Errorf("tokenizer.Tokenizer.GGUF: %w", err)
	}
	return g, nil
}

func (t *Tokenizer) export(size int) (g GGUF, err error) {
	m, merges := t.model.(*bpe)
	switch {
	case t.model == nil:
		return g, errors.New("the tokenizer is nil or was never loaded")
	case size < len(t.vocab) || size > maxGGUFTokens:
		return g, fmt.Errorf("the vocabulary's size must be from the tokenizer's %d to %d, got %d", len(t.vocab), maxGGUFTokens, size)
	case t.recipe.gguf != nil:
		g = *t.recipe.gguf
		g.Tokens, g.Types, g.Scores = slices.Clone(g.Tokens), slices.Clone(g.Types[:t.size]), slices.Clone(g.Scores)
		if g.Architecture, g.Name = "", ""; t.recipe.gguf.stripsAfterSpecial() {
			g.Name = "phi-3"
		}
	case !merges:
		return g, unsupported("writing WordPiece or Unigram to a GGUF file")
	case m.alphabet.suffix != "":
		return g, unsupported("writing an end_of_word_suffix to a GGUF file")
	default:
		if g, err = t.describe(m); err != nil {
			return g, err
		}
	}
	if g.Model == "gpt2" {
		g.Merges = t.mergeLines(m.merges)
	}
	if g.padTo(size); orElse(g.AddBOS, false) && g.BOS == nil || orElse(g.AddEOS, false) && g.EOS == nil {
		return g, fmt.Errorf("the special tokens around a text lie past the vocabulary's size of %d", size)
	}
	return g, nil
}

func (g *GGUF) padTo(size int) {
	g.Tokens, g.Types = resized(g.Tokens, size), resized(g.Types, size)
	if g.Scores != nil {
		g.Scores = resized(g.Scores, size)
	}
	for _, id := range []**uint32{&g.BOS, &g.EOS, &g.Unknown, &g.Padding} {
		if orElse(*id, 0) >= uint32(size) {
			*id = nil
		}
	}
	for id, token := range g.Tokens {
		if token == "" {
			g.Tokens[id], g.Types[id] = fmt.Sprintf("[PAD%d]", id), unusedType
		}
	}
}

func resized[T any](values []T, size int) []T {
	return append(values, make([]T, max(0, size-len(values)))...)[:size]
}

func (t *Tokenizer) describe(m *bpe) (GGUF, error) {
	g := GGUF{
		Tokens: make([]string, t.size), Types: make([]int32, t.size), BOS: t.settings.begin, Padding: t.settings.pad,
		AddBOS: new(len(t.frame.before) > 0), AddEOS: new(len(t.frame.after) > 0), ChatTemplate: t.settings.chatTemplate,
		ToolChatTemplate: t.settings.toolTemplate,
	}
	if len(t.settings.ends) > 0 {
		g.EOS = new(uint32(t.settings.ends[0]))
	}
	if *g.AddBOS {
		g.BOS = new(uint32(t.frame.before[0]))
	}
	if *g.AddEOS {
		g.EOS = new(uint32(t.frame.after[0]))
	}
	switch {
	case len(t.frame.before) > 1 || len(t.frame.after) > 1:
		return g, unsupported("a post_processor with several tokens on one side in a GGUF file")
	case t.rawAdded.splitSpecial:
		return g, unsupported("split_special_tokens in a GGUF file")
	}
	for _, e := range t.tokens {
		g.Tokens[e.id], g.Types[e.id] = e.token, normalType
		token, added := t.added[e.id]
		switch {
		case token.StripLeft || token.SingleWord:
			return g, unsupported("lstrip or single_word, as on the token %q, in a GGUF file", e.token)
		case token.Special:
			g.Types[e.id] = controlType
		case added && (m.alphabet.characters == nil || !strings.Contains(e.token, spaceMark)): // else it would be shown with its marks
			g.Types[e.id] = userDefinedType
		}
		if token.StripRight {
			g.Name = "phi-3"
		}
	}
	describeModel := t.describeByteLevel
	if m.alphabet.characters != nil {
		describeModel = t.describeSentencePiece
	}
	err := describeModel(&g, m)
	return g, err
}

func (t *Tokenizer) describeByteLevel(g *GGUF, m *bpe) error {
	for _, step := range t.recipe.normalizers {
		if step.Type != "NFC" {
			return unsupported("normalizer %q in a GGUF file", step.Type)
		}
	}
	var patterns []string
	for _, step := range t.recipe.preTokenizers {
		switch behavior := orElse(step.Behavior, isolated); {
		case step.Type == "Digits" && step.IndividualDigits:
			patterns = append(patterns, numberPattern)
		case step.Type == "Split" && (behavior == isolated || behavior == removed && step.Invert):
			patterns = append(patterns, step.Pattern.Regex)
		case step.Type != "ByteLevel" || orElse(step.AddPrefixSpace, false):
			return unsupported("pre_tokenizer %q, with these settings, in a GGUF file", step.Type)
		case orElse(step.UseRegex, true):
			patterns = append(patterns, gpt2Pattern)
		}
	}
	if g.Model, g.Pre = "gpt2", ggufPreName(patterns, m.whole != nil); g.Pre == "" {
		return unsupported("splitting by %#q in a GGUF file", patterns)
	}
	return nil
}

func (t *Tokenizer) describeSentencePiece(g *GGUF, m *bpe) error {
	marked, prefixed := false, false
	for _, step := range t.recipe.normalizers {
		switch {
		case step.Type == "Prepend" && step.Prefix == spaceMark:
			prefixed = true
		case step.Type == "Replace" && step.Pattern.String == " " && step.Content == spaceMark:
			marked = true
		default:
			return unsupported("normalizer %q in a GGUF file", step.Type)
		}
	}
	for _, step := range t.recipe.preTokenizers {
		switch {
		case step.Type == "Metaspace" && step.Mark == spaceMark && !orElse(step.Split, true):
			marked, prefixed = true, prefixed || step.scheme() != markNever
		case step.Type != "Split" || step.Pattern.String != " " || !marked: // Gemma's finds no space left to split at
			return unsupported("pre_tokenizer %q, with these settings, in a GGUF file", step.Type)
		}
	}
	if !marked || m.alphabet.byteIDs[0xff] == noToken {
		return unsupported("BPE on characters without %s for spaces and byte_fallback in a GGUF file", spaceMark)
	}
	g.Model, g.Pre, g.AddSpacePrefix = "llama", "default", &prefixed
	// A token's score is the place of its first merge.
	g.Scores = slices.Repeat([]float32{-maxGGUFTokens}, t.size)
	for _, merge := range m.merges {
		g.Scores[merge.id] = max(g.Scores[merge.id], -float32(merge.rank))
	}
	for _, id := range m.alphabet.byteIDs {
		if id != noToken {
			g.Types[id] = byteType
		}
	}
	if id, present := t.ID("<unk>"); present {
		g.Unknown, g.Types[id] = new(uint32(id)), unknownType
	}
	return nil
}

func (t *Tokenizer) mergeLines(table mergeTable) []string {
	pairs := slices.SortedFunc(maps.Keys(table), func(a, b uint64) int { return cmp.Compare(table[a].rank, table[b].rank) })
	lines := make([]string, len(pairs))
	for i, pair := range pairs {
		left, _ := t.Token(int32(pair >> 32))
		right, _ := t.Token(int32(pair))
		lines[i] = left + " " + right
	}
	return lines
}
