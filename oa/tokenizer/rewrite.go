package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// rewriter is a normalizer that also says what became of each part of a text. It calls emit for the parts in order, with
// the length of each and what stands in its place.
type rewriter func(text string, emit func(old int, replacement string))

// rewriters returns the steps of [normalizerConfig.build] in that form.
func (c *normalizerConfig) rewriters() ([]rewriter, error) {
	switch c.Type {
	case "BertNormalizer":
		return bertSteps(c, byCharacter, rewriteToForm), nil
	case "NFC", "NFD", "NFKC", "NFKD":
		return []rewriter{rewriteToForm(forms[c.Type])}, nil
	case "Strip":
		return []rewriter{c.rewriteStripping}, nil
	case "Prepend":
		return []rewriter{func(text string, emit func(int, string)) {
			emit(0, strings.TrimSuffix(c.prepend(text), text))
			emit(len(text), text)
		}}, nil
	case "Replace":
		find, err := c.Pattern.build()
		return []rewriter{rewriteMatches(find, c.Content)}, err
	case "Precompiled":
		table, err := parseCharsMap(c.CharsMap, c.longestMatch)
		return []rewriter{table.rewrite}, err
	}
	steps, err := c.build()
	rewriters := make([]rewriter, len(steps))
	for i, step := range steps {
		rewriters[i] = byCharacter(step)
	}
	return rewriters, err
}

func (c *normalizerConfig) rewriteStripping(text string, emit func(int, string)) {
	start, kept := 0, c.strip(text)
	if c.StripLeft {
		start = len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	}
	emit(start, "")
	emit(len(kept), kept)
}

// rewriteMatches has the content come from a match's last character, as Hugging Face does.
func rewriteMatches(find finder, content string) rewriter {
	return func(text string, emit func(int, string)) {
		for text != "" {
			start, end := find(text)
			if emit(start, text[:start]); end > start {
				_, last := utf8.DecodeLastRuneInString(text[start:end])
				emit(end-start-last, "")
				emit(last, content)
			}
			text = text[end:]
		}
	}
}

// byCharacter takes a normalizer that treats each character by itself.
func byCharacter(apply normalizer) rewriter {
	return func(text string, emit func(int, string)) {
		if whole := apply(text); whole == text || len(whole) == len(text) && isASCII(text) {
			emit(len(text), whole)
			return
		}
		for _, r := range text {
			emit(utf8.RuneLen(r), apply(string(r)))
		}
	}
}

// rewriteInvalid is strings.ToValidUTF8.
func rewriteInvalid(text string, emit func(int, string)) {
	for inRun := false; text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if invalid && inRun {
			emit(size, "")
		} else {
			emit(size, string(r))
		}
		text, inRun = text[size:], invalid
	}
}
