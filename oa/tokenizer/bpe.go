package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	maxKnownWords     = 1 << 14
	maxKnownWordBytes = 64
)

// bpe starts from a word's bytes or characters, and merges neighbours in the order of the file's list.
type bpe struct {
	alphabet *alphabet
	merges   mergeTable
	whole    map[string]int32 // with ignore_merges, the words that are one token whatever the list says
}

func newBPE(c *modelConfig, vocab map[string]int32, byteLevel bool) (*bpe, error) {
	switch {
	case c.Dropout != 0:
		return nil, unsupported("BPE with dropout")
	case c.Prefix != "":
		return nil, unsupported("BPE with a continuing_subword_prefix")
	case c.Suffix != "":
		return nil, unsupported("BPE with an end_of_word_suffix")
	case c.ByteFallback && byteLevel:
		return nil, unsupported("BPE with byte_fallback after the ByteLevel pre_tokenizer")
	}
	alphabet, err := newAlphabet(c, vocab, byteLevel)
	if err != nil {
		return nil, err
	}
	m := &bpe{alphabet: alphabet}
	if c.IgnoreMerges && !byteLevel {
		m.whole = vocab
	} else if c.IgnoreMerges {
		m.whole = make(map[string]int32, len(vocab))
		for token, id := range vocab {
			if raw, ok := unspell(token); ok {
				m.whole[raw] = id
			}
		}
	}
	pairs, err := parseMerges(c.Merges)
	if err != nil {
		return nil, err
	}
	m.merges = make(mergeTable, len(pairs))
	for rank, pair := range pairs {
		if len(pair) != 2 {
			return nil, fmt.Errorf("merge %q is not a pair of tokens", pair)
		}
		left, right, merged := idIn(vocab, pair[0]), idIn(vocab, pair[1]), idIn(vocab, pair[0]+pair[1])
		if min(left, right, merged) < 0 {
			return nil, fmt.Errorf("merge %q needs a token that is not in the vocabulary", pair)
		}
		m.merges[pairKey(left, right)] = merge{int32(rank), merged}
	}
	return m, nil
}

func idIn(vocab map[string]int32, token string) int32 {
	if id, present := vocab[token]; present {
		return id
	}
	return noToken
}

// parseMerges takes both spellings of the list: pairs, and in older files two tokens with a space between.
func parseMerges(list json.RawMessage) (pairs [][]string, err error) {
	var lines []string
	if bytes.HasPrefix(bytes.TrimSpace(bytes.TrimPrefix(list, []byte("["))), []byte("[")) {
		err = json.Unmarshal(list, &pairs)
	} else {
		err = json.Unmarshal(list, &lines)
	}
	if err != nil {
		return nil, errors.New("the model's merges must be a list of pairs of tokens")
	}
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			pairs = append(pairs, strings.Split(line, " "))
		}
	}
	return pairs, nil
}

func (m *bpe) appendIDs(ids []int32, word string, w *workspace) []int32 {
	if known, present := w.known[word]; present {
		return append(ids, known...)
	}
	if id, present := m.whole[word]; present {
		return append(ids, id)
	}
	start := len(ids)
	ids = m.alphabet.appendIDs(ids, word)
	ids = ids[:start+w.merger.apply(m.merges, ids[start:])]
	if len(word) <= maxKnownWordBytes {
		if w.known == nil || len(w.known) == maxKnownWords {
			w.known = map[string][]int32{}
		}
		w.known[strings.Clone(word)] = slices.Clone(ids[start:])
	}
	return ids
}
