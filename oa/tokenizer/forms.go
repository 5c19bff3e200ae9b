package tokenizer

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// classed is a character with its canonical combining class. One of class 0 is a starter.
type classed struct {
	r     rune
	class uint8
}

// toForm returns a Unicode normalisation. Package norm supplies the data, but its own result differs from Hugging Face's:
// it inserts U+034F into a long run of marks, and it changes characters that Hugging Face's tables do not know.
func toForm(form norm.Form) normalizer {
	decomposition := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposition = norm.NFKD
	}
	return func(text string) string {
		if form.QuickSpanString(text) == len(text) {
			return text
		}
		chars := decompose(decomposition, text)
		orderMarks(chars)
		if form != decomposition {
			chars = compose(chars)
		}
		normalized := make([]byte, 0, len(text))
		for _, c := range chars {
			normalized = utf8.AppendRune(normalized, c.r)
		}
		return string(normalized)
	}
}

func decompose(form norm.Form, text string) []classed {
	chars := make([]classed, 0, len(text))
	var buffer []byte
	for i, r := range text {
		if !normalizable.has(r) {
			chars = append(chars, classed{r, 0})
			continue
		}
		parts := form.PropertiesString(text[i:]).Decomposition()
		if parts == nil { // a mark, or a Hangul syllable, whose parts are computed
			buffer = form.AppendString(buffer[:0], text[i:i+utf8.RuneLen(r)])
			parts = buffer
		}
		for len(parts) > 0 {
			part, length := utf8.DecodeRune(parts)
			chars = append(chars, classed{part, form.Properties(parts).CCC()})
			parts = parts[length:]
		}
	}
	return chars
}

func orderMarks(chars []classed) {
	for start := 0; start < len(chars); start++ {
		end := start
		for end < len(chars) && chars[end].class != 0 {
			end++
		}
		slices.SortStableFunc(chars[start:end], func(a, b classed) int { return cmp.Compare(a.class, b.class) })
		start = end
	}
}

// compose joins each character to the last starter, unless one between them has as high a class.
func compose(chars []classed) []classed {
	composed, starter := chars[:0], -1
	for _, c := range chars {
		last := len(composed) - 1
		if starter >= 0 && (starter == last || composed[last].class < c.class) {
			if joined, ok := composePair(composed[starter].r, c.r); ok {
				composed[starter].r = joined
				continue
			}
		}
		if c.class == 0 {
			starter = len(composed)
		}
		composed = append(composed, c)
	}
	return composed
}

func composePair(starter, next rune) (rune, bool) {
	if next < utf8.RuneSelf || norm.NFC.PropertiesString(string(next)).BoundaryBefore() {
		return 0, false
	}
	pair := norm.NFC.String(string([]rune{starter, next}))
	joined, length := utf8.DecodeRuneInString(pair)
	return joined, length == len(pair) && normalizable.has(joined)
}
