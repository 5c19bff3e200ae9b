package tokenizer

import (
	"math"
	"slices"
)

// scoredBPE is SentencePiece's BPE: of all neighbours that together spell a token, those of the highest score merge.
type scoredBPE struct {
	vocab   map[string]int32
	scores  []float32 // by id
	byteIDs [256]int32
}

// A character outside the vocabulary is held as this id minus its code, since it may still merge.
const firstMissing = noToken - 1

func (m *scoredBPE) appendIDs(ids []int32, word string, w *workspace) []int32 {
	if known, present := w.known[word]; present {
		return append(ids, known...)
	}
	start := len(ids)
	w.offsets = w.offsets[:0]
	for i, r := range word {
		id := idIn(m.vocab, string(r))
		if id == noToken {
			id = firstMissing - r
		}
		ids, w.offsets = append(ids, id), append(w.offsets, i)
	}
	w.offsets = append(w.offsets, len(word))
	ids = ids[:start+w.merger.apply(ids[start:], func(left, _, end int32) (merge, bool) {
		id, present := m.vocab[word[w.offsets[left]:w.offsets[end]]]
		return merge{rankOf(m.scores[id]), id}, present
	})]
	if slices.ContainsFunc(ids[start:], func(id int32) bool { return id < 0 }) {
		ids = m.appendWithBytes(ids[:start], slices.Clone(ids[start:]))
	}
	w.remember(word, ids[start:])
	return ids
}

func (m *scoredBPE) appendWithBytes(ids, merged []int32) []int32 {
	for _, id := range merged {
		if id >= 0 {
			ids = append(ids, id)
			continue
		}
		for _, b := range []byte(string(firstMissing - id)) {
			ids = append(ids, m.byteIDs[b])
		}
	}
	return ids
}

// rankOf is lower for a higher score. The bits of floats of one sign are ordered as their magnitudes are.
func rankOf(score float32) int32 {
	magnitude := int32(math.Float32bits(score) & math.MaxInt32)
	if score > 0 {
		return -magnitude
	}
	return magnitude
}
