package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// bpe starts from a word's bytes or characters, and merges neighbours in the order of the file's list.
type bpe struct {
	alphabet *alphabet
	merges   mergeTable
	whole    map[string]int32 // with ignore_merges, the vocabulary: a word in it is one token whatever the list says
}

func newBPE(c *modelConfig, vocab map[string]int32, byteLevel bool) (*bpe, error) {
	switch {
	case c.Dropout != 0:
		return nil, unsupported("BPE with dropout")
	case c.Prefix != "":
		return nil, unsupported("BPE with a continuing_subword_prefix")
	case c.ByteFallback && byteLevel:
		return nil, unsupported("BPE with byte_fallback after the ByteLevel pre_tokenizer")
	}
	alphabet, err := newAlphabet(c, vocab, byteLevel)
	if err != nil {
		return nil, err
	}
	m := &bpe{alphabet: alphabet, merges: make(mergeTable, len(vocab))}
	if c.IgnoreMerges {
		m.whole = vocab
	}
	return m, m.readMerges(c.Merges, vocab)
}

// readMerges takes both spellings of the list: pairs, and in older files two tokens with a space between. It goes one
// merge at a time, because the whole list as strings is several times the size of the table.
func (m *bpe) readMerges(list span, vocab map[string]int32) error {
	malformed := errors.New("the model's merges must be a list of pairs of tokens")
	inPairs := bytes.HasPrefix(bytes.TrimSpace(bytes.TrimPrefix(list, []byte("["))), []byte("["))
	elements := json.NewDecoder(bytes.NewReader(list))
	if opening, err := elements.Token(); err != nil || opening != json.Delim('[') && opening != nil {
		return malformed
	}
	var pair []string
	var line string
	for rank := int32(0); elements.More(); rank++ {
		var err error
		if inPairs {
			err = elements.Decode(&pair)
		} else {
			err = elements.Decode(&line)
			pair = strings.Split(line, " ")
		}
		switch {
		case err != nil:
			return malformed
		case strings.HasPrefix(line, "#version"):
		case len(pair) != 2:
			return fmt.Errorf("merge %q is not a pair of tokens", pair)
		case !m.merges.add(vocab, pair[0], pair[1], rank):
			return fmt.Errorf("merge %q needs a token that is not in the vocabulary", pair)
		}
	}
	return nil
}

// add reports whether the vocabulary has the three tokens.
func (table mergeTable) add(vocab map[string]int32, leftToken, rightToken string, rank int32) bool {
	left, right, merged := idIn(vocab, leftToken), idIn(vocab, rightToken), idIn(vocab, leftToken+rightToken)
	if min(left, right, merged) < 0 {
		return false
	}
	table[pairKey(left, right)] = merge{rank, merged}
	return true
}

func (m *bpe) appendIDs(ids []int32, word string, w *workspace) []int32 {
	if known, present := w.known[word]; present {
		return append(ids, known...)
	}
	start := len(ids)
	if id, present := m.wholeID(word, w); present {
		ids = append(ids, id)
	} else {
		ids = m.alphabet.appendIDs(ids, word)
		tokens := ids[start:]
		ids = ids[:start+w.merger.apply(tokens, func(left, right, _ int32) (merge, bool) {
			found, ok := m.merges[pairKey(tokens[left], tokens[right])]
			return found, ok
		})]
		ids = ids[:start+len(slices.DeleteFunc(ids[start:], func(id int32) bool { return id == firstMissing }))]
	}
	w.remember(word, ids[start:])
	return ids
}

func (m *bpe) wholeID(word string, w *workspace) (id int32, present bool) {
	if m.whole == nil || m.alphabet.characters != nil {
		id, present = m.whole[word]
		return id, present
	}
	w.spelled = w.spelled[:0]
	for i := range len(word) {
		w.spelled = utf8.AppendRune(w.spelled, runeOfByte[word[i]])
	}
	id, present = m.whole[string(w.spelled)]
	return id, present
}
