package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

type normalizer func(text string) string

type normalizerConfig struct {
	Type         string              `json:"type"`
	Normalizers  []*normalizerConfig `json:"normalizers"`
	CleanText    bool                `json:"clean_text"`
	SpaceChinese bool                `json:"handle_chinese_chars"`
	StripAccents *bool               `json:"strip_accents"`
	Lowercase    bool                `json:"lowercase"`
	StripLeft    bool                `json:"strip_left"`
	StripRight   bool                `json:"strip_right"`
	Pattern      patternConfig       `json:"pattern"`
	Content      string              `json:"content"`
	Prefix       string              `json:"prepend"`
	CharsMap     []byte              `json:"precompiled_charsmap"`
	longestMatch bool                // of a [charsMap]
}

var forms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

// steps flattens sequences.
func (c *normalizerConfig) steps() (steps []*normalizerConfig) {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []*normalizerConfig{c}
	}
	for _, member := range c.Normalizers {
		steps = append(steps, member.steps()...)
	}
	return steps
}

// needsWholeText reports whether the step would do otherwise to a text that it got in parts.
func (c *normalizerConfig) needsWholeText() bool {
	return c.Type == "Strip" || c.Type == "Prepend" || c.Type == "Precompiled" ||
		c.Type == "Replace" && utf8.RuneCountInString(c.Pattern.String) != 1
}

// setNormalizers builds the steps of the recipe.
func (t *Tokenizer) setNormalizers() (err error) {
	if t.normalizers, err = buildAll(t.recipe.normalizers, (*normalizerConfig).build); err == nil {
		t.rewriters, err = buildAll(t.recipe.normalizers, (*normalizerConfig).rewriters)
	}
	return err
}

func (c *normalizerConfig) build() ([]normalizer, error) {
	switch c.Type {
	case "BertNormalizer":
		return bertSteps(c, func(step normalizer) normalizer { return step }, toForm), nil
	case "NFC", "NFD", "NFKC", "NFKD":
		return []normalizer{toForm(forms[c.Type])}, nil
	case "Lowercase":
		return []normalizer{lowercase}, nil
	case "StripAccents":
		return []normalizer{removing(marks)}, nil
	case "Strip":
		return []normalizer{c.strip}, nil
	case "Prepend":
		return []normalizer{c.prepend}, nil
	case "Replace":
		find, err := c.Pattern.build()
		return []normalizer{replacing(find, c.Content)}, err
	case "Precompiled":
		table, err := parseCharsMap(c.CharsMap, c.longestMatch)
		return []normalizer{table.normalize}, err
	}
	return nil, unsupported("normalizer %q", c.Type)
}

// bertSteps returns those of a BertNormalizer, as normalizers or as rewriters.
func bertSteps[Step any](c *normalizerConfig, plain func(normalizer) Step, form func(norm.Form) Step) (steps []Step) {
	if c.CleanText {
		steps = append(steps, plain(cleanText))
	}
	if c.SpaceChinese {
		steps = append(steps, plain(spaceIdeographs))
	}
	if orElse(c.StripAccents, c.Lowercase) {
		steps = append(steps, form(norm.NFD), plain(removing(nonspacingMarks)))
	}
	if c.Lowercase {
		steps = append(steps, plain(lowercase))
	}
	return steps
}

func cleanText(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case ' ' <= r && r <= '~':
			return r
		case controls.has(r):
			return -1
		case unicode.IsSpace(r):
			return ' '
		}
		return r
	}, text)
}

func spaceIdeographs(text string) string {
	if isASCII(text) {
		return text
	}
	spaced := make([]byte, 0, 2*len(text))
	for _, r := range text {
		if ideographs.has(r) {
			spaced = append(utf8.AppendRune(append(spaced, ' '), r), ' ')
		} else {
			spaced = utf8.AppendRune(spaced, r)
		}
	}
	return string(spaced)
}

// removing drops the members of a set that has no ASCII.
func removing(set *runeSet) normalizer {
	return func(text string) string {
		if isASCII(text) {
			return text
		}
		return strings.Map(func(r rune) rune {
			if set.has(r) {
				return -1
			}
			return r
		}, text)
	}
}

// lowercase maps each character alone, so that a final Σ becomes σ. Only İ becomes two characters.
func lowercase(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	return strings.Map(func(r rune) rune {
		if lower, recent := recentLowercase[r]; recent {
			return lower
		}
		return unicode.ToLower(r)
	}, strings.ReplaceAll(text, "İ", "i\u0307"))
}

func (c *normalizerConfig) strip(text string) string {
	if c.StripLeft {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if c.StripRight {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return text
}

func (c *normalizerConfig) prepend(text string) string {
	if text == "" {
		return ""
	}
	return c.Prefix + text
}

func replacing(find finder, content string) normalizer {
	return func(text string) string {
		var replaced strings.Builder
		for text != "" {
			start, end := find(text)
			replaced.WriteString(text[:start])
			if end > start {
				replaced.WriteString(content)
			}
			text = text[end:]
		}
		return replaced.String()
	}
}
