package tokenizer

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxKnownWords     = 1 << 14
	maxKnownWordBytes = 64
	// A workspace that has grown past this many words or links is not kept for the next call.
	maxKeptEntries = 1 << 16

	allIDs = math.MaxInt
)

// workspace is the memory that one call reuses from an earlier one.
type workspace struct {
	words, spare []string
	merger       merger
	offsets      []int
	spelled      []byte
	steps        []step
	known        map[string][]int32 // the ids of words met before
}

func (w *workspace) remember(word string, ids []int32) {
	if len(word) > maxKnownWordBytes {
		return
	}
	if w.known == nil || len(w.known) == maxKnownWords {
		w.known = map[string][]int32{}
	}
	w.known[strings.Clone(word)] = slices.Clone(ids)
}

// Encode returns the ids of a text, between the special tokens that the model expects, such as BERT's [CLS] and [SEP].
// A special token that is spelled out in the text gets its id too. Bytes that are not UTF-8 count as U+FFFD.
func (t *Tokenizer) Encode(text string) []int32 {
	return t.orEmpty().frame.around(t.EncodeBare(text))
}

// EncodeBare is [Tokenizer.Encode] without the surrounding special tokens.
func (t *Tokenizer) EncodeBare(text string) []int32 { return t.orEmpty().firstIDs(text, allIDs) }

// firstIDs returns all of a text's ids, or at least the wanted number of the first.
func (t *Tokenizer) firstIDs(text string, wanted int) []int32 {
	if t.model == nil {
		return nil
	}
	w, _ := t.workspaces.Get().(*workspace)
	if w == nil {
		w = &workspace{}
	}
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	ids := make([]int32, 0, min(len(text)/3+1, partBytes))
	for raw, id := range t.rawAdded.split(text) {
		switch {
		case id != noToken:
			ids = append(ids, id)
		case wanted == allIDs || len(raw) <= partBytes:
			ids = t.appendNormalized(ids, t.normalize(raw), w)
		default:
			ids = t.appendStart(ids, raw, wanted, w)
		}
		if len(ids) >= wanted {
			break
		}
	}
	if max(cap(w.words), cap(w.spare), cap(w.merger.links), cap(w.steps)) <= maxKeptEntries {
		t.workspaces.Put(w)
	}
	return ids
}

func (t *Tokenizer) normalize(text string) string {
	for _, apply := range t.normalizers {
		text = apply(text)
	}
	return text
}

func (t *Tokenizer) appendNormalized(ids []int32, text string, w *workspace) []int32 {
	for between, id := range t.normalizedAdded.split(text) {
		if id != noToken {
			ids = append(ids, id)
			continue
		}
		if len(ids) == 0 {
			between = withMark(between, t.firstMark)
		}
		for _, word := range t.splitWords(between, w) {
			ids = t.model.appendIDs(ids, word, w)
		}
	}
	return ids
}

func (t *Tokenizer) splitWords(text string, w *workspace) []string {
	w.words = append(w.words[:0], text)
	for _, split := range t.splitters {
		finer := w.spare[:0]
		for _, word := range w.words {
			finer = split(finer, word)
		}
		w.words, w.spare = finer, w.words
	}
	return w.words
}
