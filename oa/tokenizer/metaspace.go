package tokenizer

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// metaspaceConfig is SentencePiece's way with spaces: each becomes a mark, and a text starts with one more.
type metaspaceConfig struct {
	Mark           string `json:"replacement"`
	PrependScheme  string `json:"prepend_scheme"`
	AddPrefixSpace *bool  `json:"add_prefix_space"` // in older files; ByteLevel has it too
	Split          *bool  `json:"split"`
}

// spaceMark is the mark of every published model.
const spaceMark = "▁"

// Which stretches of text between added tokens get a mark in front.
const (
	markAlways = "always"
	markFirst  = "first" // only one that starts the whole text
	markNever  = "never"
)

func (c *metaspaceConfig) scheme() string {
	if !orElse(c.AddPrefixSpace, true) {
		return markNever
	}
	return cmp.Or(c.PrependScheme, markAlways)
}

func (c *metaspaceConfig) check() error {
	switch {
	case utf8.RuneCountInString(c.Mark) != 1:
		return errors.New("the replacement of Metaspace must be one character")
	case !slices.Contains([]string{markAlways, markFirst, markNever}, c.scheme()):
		return unsupported("Metaspace with the prepend_scheme %q", c.PrependScheme)
	}
	return nil
}

// buildMetaspace leaves the scheme "first" to the Tokenizer, which knows where a text starts.
func (c *metaspaceConfig) buildMetaspace() ([]splitter, error) {
	always := c.scheme() == markAlways
	steps := []splitter{func(words []string, text string) []string {
		if always {
			text = withMark(text, c.Mark)
		}
		return append(words, strings.ReplaceAll(text, " ", c.Mark))
	}}
	if orElse(c.Split, true) {
		mark, _ := utf8.DecodeRuneInString(c.Mark)
		steps = append(steps, mergedWithNext.split(findRune(func(r rune) bool { return r == mark }), false))
	}
	return steps, c.check()
}

// withMark starts a text with the mark, unless it starts with that or with a space already.
func withMark(text, mark string) string {
	if strings.HasPrefix(text, " ") || strings.HasPrefix(text, mark) {
		return text
	}
	return mark + text
}

// firstMark returns the mark of a Metaspace with the scheme "first", if there is one. Hugging Face tells the start by
// offsets in the original text, so a step before it could move the start in ways that are not tracked here.
func firstMark(steps []*preTokenizerConfig, normalized bool) (mark string, err error) {
	for i, step := range steps {
		if step.Type != "Metaspace" || step.scheme() != markFirst {
			continue
		}
		if i > 0 || normalized {
			return "", unsupported(`Metaspace with the prepend_scheme "first" after a normalizer or another pre_tokenizer`)
		}
		mark = step.Mark
	}
	return mark, nil
}

func (c *metaspaceConfig) decodeMetaspace(token string, first bool) string {
	if first && c.scheme() != markNever {
		return strings.ReplaceAll(token, c.Mark, "")
	}
	return strings.ReplaceAll(token, c.Mark, " ")
}

// splitAtMarks cuts before each mark that no token joins to the character before it. That changes no id, and turns a
// text that would be merged as one word into words that are short and met again.
func splitAtMarks(vocab map[string]int32) splitter {
	var joins [256]bool // by the byte before a mark
	for token := range vocab {
		for i := 1; i < len(token); i++ {
			joins[token[i-1]] = joins[token[i-1]] || strings.HasPrefix(token[i:], spaceMark)
		}
	}
	hasMark := idIn(vocab, spaceMark) != noToken
	return func(words []string, text string) []string {
		start := 0
		for i := 1; hasMark && i < len(text); i++ {
			if text[i] != spaceMark[0] || joins[text[i-1]] || !strings.HasPrefix(text[i:], spaceMark) {
				continue
			}
			if _, length := utf8.DecodeLastRuneInString(text[:i]); idIn(vocab, text[i-length:i]) != noToken {
				words, start = append(words, text[start:i]), i
			}
		}
		return append(words, text[start:])
	}
}

func spacesToMarks() *normalizerConfig {
	return &normalizerConfig{Type: "Replace", Pattern: patternConfig{String: " "}, Content: spaceMark}
}

// marksToSpaces is the decoder of a vocabulary with byte fallback.
func marksToSpaces(stripFirst bool) *decoderConfig {
	steps := []decoderConfig{{Type: "Replace", Pattern: patternConfig{String: spaceMark}, Content: " "}, {Type: "ByteFallback"}, {Type: "Fuse"}}
	if stripFirst {
		steps = append(steps, decoderConfig{Type: "Strip", Content: " ", Start: 1})
	}
	return &decoderConfig{Type: "Sequence", Members: steps}
}
