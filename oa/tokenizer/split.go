package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// splitter appends the words of a text. Neither the text nor any word is empty.
type splitter func(words []string, text string) []string

// finder returns the first match in a non-empty text. A match is never empty; without one, both results are len(text).
type finder func(text string) (start, end int)

type preTokenizerConfig struct {
	Type             string                `json:"type"`
	Members          []*preTokenizerConfig `json:"pretokenizers"`
	UseRegex         *bool                 `json:"use_regex"`
	Pattern          patternConfig         `json:"pattern"`
	Behavior         *behavior             `json:"behavior"`
	Invert           bool                  `json:"invert"`
	IndividualDigits bool                  `json:"individual_digits"`
	metaspaceConfig
}

// behavior says what becomes of a match.
type behavior string

const (
	removed            behavior = "Removed"
	isolated           behavior = "Isolated"
	mergedWithPrevious behavior = "MergedWithPrevious"
	mergedWithNext     behavior = "MergedWithNext"
	contiguous         behavior = "Contiguous"
)

// steps flattens sequences.
func (c *preTokenizerConfig) steps() (steps []*preTokenizerConfig) {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []*preTokenizerConfig{c}
	}
	for _, member := range c.Members {
		steps = append(steps, member.steps()...)
	}
	return steps
}

func (c *preTokenizerConfig) build() ([]splitter, error) {
	switch c.Type {
	case "BertPreTokenizer":
		return []splitter{splitAtSpaces, isolated.split(findRune(punctuation.has), false)}, nil
	case "WhitespaceSplit":
		return []splitter{splitAtSpaces}, nil
	case "Whitespace":
		return []splitter{splitAtSpaces, contiguous.split(findRune(isWordRune), false)}, nil
	case "Digits":
		if c.IndividualDigits {
			return []splitter{isolated.split(findRune(digits.has), false)}, nil
		}
		return []splitter{contiguous.split(findRune(digits.has), false)}, nil
	case "Punctuation":
		return c.buildSplit(findRune(punctuation.has))
	case "Split":
		find, err := c.Pattern.build()
		if err != nil {
			return nil, err
		}
		return c.buildSplit(find)
	case "Metaspace":
		return c.buildMetaspace()
	case "ByteLevel":
		var steps []splitter
		if orElse(c.AddPrefixSpace, false) {
			steps = append(steps, addPrefixSpace)
		}
		if orElse(c.UseRegex, true) {
			steps = append(steps, isolated.split(findGPT2Word, false))
		}
		return steps, nil
	}
	return nil, unsupported("pre_tokenizer %q", c.Type)
}

func (c *preTokenizerConfig) buildSplit(find finder) ([]splitter, error) {
	switch b := orElse(c.Behavior, isolated); b {
	case removed, isolated, mergedWithPrevious, mergedWithNext, contiguous:
		return []splitter{b.split(find, c.Invert)}, nil
	default:
		return nil, unsupported("the split behavior %q", b)
	}
}

var splitAtSpaces = removed.split(findRune(unicode.IsSpace), false)

func addPrefixSpace(words []string, text string) []string {
	if !strings.HasPrefix(text, " ") {
		text = " " + text
	}
	return append(words, text)
}

func findString(wanted string) finder {
	return func(text string) (int, int) {
		if start := strings.Index(text, wanted); start >= 0 {
			return start, start + len(wanted)
		}
		return len(text), len(text)
	}
}

func findRune(matches func(rune) bool) finder {
	return func(text string) (int, int) {
		for i, r := range text {
			if matches(r) {
				return i, i + utf8.RuneLen(r)
			}
		}
		return len(text), len(text)
	}
}

// split cuts a text into matches and the gaps between them. With invert, the gaps count as the matches.
func (b behavior) split(find finder, invert bool) splitter {
	// Whether a piece stays in the word of the piece before it, by whether each of the two is a match.
	var joins [2][2]bool
	joins[0][1] = b == mergedWithPrevious
	joins[1][0] = b == mergedWithNext
	joins[1][1] = b == contiguous
	joins[0][0] = b == contiguous
	keepsMatches := b != removed
	return func(words []string, text string) []string {
		wordStart, position, previous := 0, 0, 0
		for position < len(text) {
			start, end := find(text[position:])
			for kind, length := range [2]int{start, end - start} {
				if length == 0 {
					continue
				}
				if invert {
					kind = 1 - kind
				}
				if position > 0 && joins[previous][kind] {
					words[len(words)-1] = text[wordStart : position+length]
				} else if kind == 0 || keepsMatches {
					wordStart = position
					words = append(words, text[position:position+length])
				}
				position, previous = position+length, kind
			}
		}
		return words
	}
}
