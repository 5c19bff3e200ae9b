package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Hugging Face looks up a grapheme of up to this many bytes as a whole, and a longer one character by character.
const maxWholeGrapheme = 5

// charsMap is SentencePiece's compiled table of replacements: a double-array trie whose values are places in a list of
// strings, each of which ends with a zero byte.
type charsMap struct {
	units        []uint32
	replacements string
	// longestMatch reads as SentencePiece and llama.cpp do, who know nothing of graphemes.
	longestMatch bool
}

func parseCharsMap(data []byte, longestMatch bool) (*charsMap, error) {
	m := &charsMap{longestMatch: longestMatch}
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, errors.New("the precompiled_charsmap is cut short")
	}
	size := int(binary.LittleEndian.Uint32(data))
	m.units, m.replacements = make([]uint32, size/4), string(data[4+size:])
	for i := range m.units {
		m.units[i] = binary.LittleEndian.Uint32(data[4+4*i:])
	}
	if !utf8.ValidString(m.replacements) {
		return nil, errors.New("the precompiled_charsmap has replacements that are not UTF-8")
	}
	return m, nil
}

// unit returns, for a place outside the trie, one that no byte leads to.
func (m *charsMap) unit(at uint32) uint32 {
	if int64(at) < int64(len(m.units)) {
		return m.units[at]
	}
	return 1 << 31
}

// match finds the shortest key that the text starts with, or with longestMatch the longest. Without one, length is 0.
func (m *charsMap) match(text string) (replacement string, length int) {
	children := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	at := children(m.unit(0))
	for i := 0; i < len(text) && text[i] != 0; i++ {
		at ^= uint32(text[i])
		unit := m.unit(at)
		if unit&(1<<31|0xff) != uint32(text[i]) {
			break
		}
		if at ^= children(unit); unit&(1<<8) == 0 || i+1 < len(text) && !utf8.RuneStart(text[i+1]) {
			continue
		}
		start := runeStart(m.replacements, int(m.unit(at)&^(1<<31)))
		replacement, _, _ = strings.Cut(m.replacements[start:], "\x00")
		if length = i + 1; !m.longestMatch {
			break
		}
	}
	return replacement, length
}

// rewrite is a [rewriter].
func (m *charsMap) rewrite(text string, emit func(old int, replacement string)) {
	for text != "" {
		part := text
		if !m.longestMatch {
			part = firstGrapheme(text)
		}
		text = text[len(part):]
		if !m.longestMatch && len(part) <= maxWholeGrapheme {
			if replacement, length := m.match(part); length > 0 {
				emit(len(part), replacement)
				continue
			}
		}
		m.rewriteEach(part, emit)
	}
}

func (m *charsMap) rewriteEach(text string, emit func(old int, replacement string)) {
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		within := text[:size]
		if m.longestMatch {
			within = text
		}
		replacement, length := m.match(within)
		if length == 0 {
			replacement, length = text[:size], size
		}
		emit(length, replacement)
		text = text[length:]
	}
}

func firstGrapheme(text string) string {
	if len(text) == 1 || text[0] != '\r' && text[0]|text[1] < utf8.RuneSelf {
		return text[:1]
	}
	grapheme, _, _, _ := uniseg.FirstGraphemeClusterInString(text, -1)
	return grapheme
}

func (m *charsMap) normalize(text string) string {
	normalized := make([]byte, 0, len(text))
	m.rewrite(text, func(_ int, replacement string) { normalized = append(normalized, replacement...) })
	return string(normalized)
}
