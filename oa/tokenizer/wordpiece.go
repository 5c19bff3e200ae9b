package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// wordPiece covers a word from the left with the longest tokens that fit.
type wordPiece struct {
	first, later map[string]int32 // tokens for the start of a word, and without their prefix those for the rest
	prefix       string
	unknown      int32
	maxWordRunes int
	longest      int // in bytes
}

func newWordPiece(c *modelConfig, vocab map[string]int32) (*wordPiece, error) {
	name := orElse(c.Unknown, "[UNK]")
	unknown, present := vocab[name]
	if !present {
		return nil, fmt.Errorf("the unk_token %q is not in the vocabulary", name)
	}
	m := &wordPiece{first: vocab, later: map[string]int32{}, prefix: c.Prefix, unknown: unknown, maxWordRunes: orElse(c.MaxWordRunes, 100)}
	for token, id := range vocab {
		if rest, continues := strings.CutPrefix(token, c.Prefix); continues {
			m.later[rest] = id
		}
		m.longest = max(m.longest, len(token))
	}
	return m, nil
}

func (m *wordPiece) appendIDs(ids []int32, word string, _ *workspace) []int32 {
	if len(word) > m.maxWordRunes && utf8.RuneCountInString(word) > m.maxWordRunes {
		return append(ids, m.unknown)
	}
	before := len(ids)
	for tokens := m.first; word != ""; tokens = m.later {
		id, length := longestToken(tokens, word, m.longest)
		if length == 0 {
			return append(ids[:before], m.unknown)
		}
		ids, word = append(ids, id), word[length:]
	}
	return ids
}

func longestToken(tokens map[string]int32, word string, longest int) (id int32, length int) {
	for length = min(len(word), longest); length > 0; length-- {
		if length < len(word) && !utf8.RuneStart(word[length]) {
			continue
		}
		if id, present := tokens[word[:length]]; present {
			return id, length
		}
	}
	return noToken, 0
}
