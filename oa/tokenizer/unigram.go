package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
)

// A character outside the vocabulary scores this much less than the worst token.
const unknownPenalty = 10

// unigram covers a word with the tokens whose scores have the highest sum.
type unigram struct {
	vocab        map[string]int32
	scores       []float64    // by id
	longest      map[rune]int // the bytes of the longest token that starts with each character
	unknown      int32
	unknownScore float64
	byteIDs      []int32 // with byte_fallback
}

// step is the last token on the best way to a place in a word.
type step struct {
	score      float64
	id, length int32 // a length of zero is no way yet
}

func newUnigram(vocab map[string]int32, scores []float64, unknown int32) *unigram {
	m := &unigram{vocab: vocab, scores: scores, longest: map[rune]int{}, unknown: unknown, unknownScore: math.Inf(1)}
	for token, id := range vocab {
		first, _ := utf8.DecodeRuneInString(token)
		m.longest[first], m.unknownScore = max(m.longest[first], len(token)), min(m.unknownScore, scores[id]-unknownPenalty)
	}
	return m
}

func (t *Tokenizer) setUnigram(c *modelConfig) error {
	malformed := errors.New("the model's vocab must be a list of tokens with their scores")
	var list [][2]any
	if err := json.Unmarshal(c.Vocab, &list); err != nil || len(list) == 0 {
		return malformed
	}
	if c.UnknownID == nil {
		return unsupported("Unigram without an unk_id")
	} else if *c.UnknownID < 0 || int(*c.UnknownID) >= len(list) {
		return fmt.Errorf("the unk_id %d is not in the vocabulary", *c.UnknownID)
	}
	tokens, scores := make([]string, len(list)), make([]float64, len(list))
	for id, pair := range list {
		var valid [2]bool
		tokens[id], valid[0] = pair[0].(string)
		if scores[id], valid[1] = pair[1].(float64); !valid[0] || !valid[1] {
			return malformed
		}
	}
	t.setListed(tokens)
	m := newUnigram(t.vocab, scores, *c.UnknownID)
	for b := 0; c.ByteFallback && b < 256; b++ {
		m.byteIDs = append(m.byteIDs, idIn(t.vocab, fallbackToken(b)))
	}
	t.model = m
	return nil
}

func (m *unigram) appendIDs(ids []int32, word string, w *workspace) []int32 {
	if known, present := w.known[word]; present {
		return append(ids, known...)
	}
	start, steps := len(ids), m.search(word, w)
	for end := len(word); end > 0; {
		id, from := steps[end].id, end-int(steps[end].length)
		if id != m.unknown {
			ids, end = append(ids, id), from
			continue
		}
		for from > 0 && steps[from].id == m.unknown {
			from -= int(steps[from].length)
		}
		ids, end = m.appendUnknownBackward(ids, word[from:end]), from
	}
	slices.Reverse(ids[start:])
	w.remember(word, ids[start:])
	return ids
}

// search is Viterbi's. Of two ways with one score, that with the longer last token is found first, and stays.
func (m *unigram) search(word string, w *workspace) []step {
	w.steps = append(w.steps[:0], make([]step, len(word)+1)...)
	steps := w.steps
	offer := func(from, to int, id int32, score float64) {
		if score += steps[from].score; steps[to].length == 0 || score > steps[to].score {
			steps[to] = step{score, id, int32(to - from)}
		}
	}
	for from, first := range word {
		next, covered := from+utf8.RuneLen(first), false
		for to, last := next, min(len(word), from+m.longest[first]); to <= last; to++ {
			if to < len(word) && !utf8.RuneStart(word[to]) {
				continue
			}
			if id, present := m.vocab[word[from:to]]; present {
				offer(from, to, id, m.scores[id])
				covered = covered || to == next
			}
		}
		if !covered {
			offer(from, next, m.unknown, m.unknownScore)
		}
	}
	return steps
}

// appendUnknownBackward gives a run of unknown characters one id, or those of its bytes from the last to the first.
func (m *unigram) appendUnknownBackward(ids []int32, run string) []int32 {
	if id, present := m.vocab[run]; present {
		return append(ids, id)
	}
	if m.byteIDs == nil || slices.ContainsFunc([]byte(run), func(b byte) bool { return m.byteIDs[b] == noToken }) {
		return append(ids, m.unknown)
	}
	for _, b := range slices.Backward([]byte(run)) {
		ids = append(ids, m.byteIDs[b])
	}
	return ids
}
