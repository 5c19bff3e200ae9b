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
	takes uint8 // how many characters of the text it stands for; of the parts of one, only the first counts
}

// toForm returns a Unicode normalisation. Package norm supplies the data, but its own result differs from Hugging Face's:
// it inserts U+034F into a long run of marks, and it changes characters that Hugging Face's tables do not know.
func toForm(form norm.Form) normalizer {
	return func(text string) string {
		if form.QuickSpanString(text) == len(text) {
			return text
		}
		normalized := make([]byte, 0, len(text))
		for _, c := range inForm(form, text) {
			normalized = utf8.AppendRune(normalized, c.r)
		}
		return string(normalized)
	}
}

// rewriteToForm is [toForm] as a [rewriter].
func rewriteToForm(form norm.Form) rewriter {
	return func(text string, emit func(int, string)) {
		if form.QuickSpanString(text) == len(text) {
			emit(len(text), text)
			return
		}
		for _, c := range inForm(form, text) {
			old := runesLength(text, int(c.takes))
			emit(old, string(c.r))
			text = text[old:]
		}
	}
}

func inForm(form norm.Form, text string) []classed {
	decomposition := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposition = norm.NFKD
	}
	chars := decompose(decomposition, text)
	if orderMarks(chars); form != decomposition {
		return compose(chars)
	}
	return chars
}

func decompose(form norm.Form, text string) []classed {
	chars := make([]classed, 0, len(text))
	var buffer []byte
	for i, r := range text {
		if !normalizable.has(r) {
			chars = append(chars, classed{r, 0, 1})
			continue
		}
		parts := form.PropertiesString(text[i:]).Decomposition()
		if parts == nil { // a mark, or a Hangul syllable, whose parts are computed
			buffer = form.AppendString(buffer[:0], text[i:i+utf8.RuneLen(r)])
			parts = buffer
		}
		for takes := uint8(1); len(parts) > 0; takes = 0 {
			part, length := utf8.DecodeRune(parts)
			chars = append(chars, classed{part, form.Properties(parts).CCC(), takes})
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
				composed[starter].r, composed[starter].takes = joined, composed[starter].takes+c.takes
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
