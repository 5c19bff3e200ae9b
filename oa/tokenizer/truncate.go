package tokenizer

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CountedBytes is the longest text whose dropped ids [Tokenizer.EncodeTruncated] counts in full.
const CountedBytes = 256 << 10

const (
	// A long text is read in parts of this size.
	partBytes = 16 << 10
	// A cut through a text changes the ids next to it: those of one word, or in a huge word the few that a change of
	// merges reaches. This many are not trusted.
	unsettledIDs = 512
	// No limit is higher, so sums of limits cannot overflow.
	maxLimit = math.MaxInt32 / 4
)

// EncodeTruncated is [Tokenizer.Encode] with the end of the text dropped so that there are at most limit ids, or its
// start where the model's truncation_side is left. The surrounding special tokens always stay.
//
// It also returns how many ids were dropped. A text over [CountedBytes] is read no further than the limit needs, and
// then the count is a lower bound, which is 0 only if nothing was dropped.
func (t *Tokenizer) EncodeTruncated(text string, limit int) (ids []int32, dropped int) {
	t = t.orEmpty()
	room := max(0, t.roomWithin(limit))
	all := t.enoughIDs(text, room+1)
	kept := t.cut(all, room)
	return t.frame.around(kept), len(all) - len(kept)
}

// enoughIDs returns all of a text's ids, or of a huge text at least the wanted number, from the side that truncation keeps.
func (t *Tokenizer) enoughIDs(text string, wanted int) []int32 {
	switch {
	case len(text) <= CountedBytes:
		return t.EncodeBare(text)
	case t.settings.truncateLeft:
		return t.lastIDs(text, wanted)
	}
	return t.firstIDs(text, wanted)
}

// cut keeps at most so many ids.
func (t *Tokenizer) cut(ids []int32, room int) []int32 {
	if t.settings.truncateLeft {
		return ids[max(0, len(ids)-room):]
	}
	return ids[:min(len(ids), room)]
}

// EncodeWithin is [Tokenizer.Encode] for a text of at most limit ids. For a longer one it returns false, and reads no
// further than it takes to know.
func (t *Tokenizer) EncodeWithin(text string, limit int) (ids []int32, fits bool) {
	t = t.orEmpty()
	room := t.roomWithin(limit)
	if ids = t.firstIDs(text, room+1); len(ids) > room {
		return nil, false
	}
	return t.frame.around(ids), true
}

func (t *Tokenizer) roomWithin(limit int) int {
	return min(max(0, limit), maxLimit) - len(t.frame.before) - len(t.frame.after)
}

// appendStart appends the ids of a long text without added tokens: all, or enough to make the wanted number. It encodes
// ever longer starts of the text, so the work is a few times that for the ids that are wanted.
func (t *Tokenizer) appendStart(ids []int32, text string, wanted int, w *workspace) []int32 {
	reader := newStartReader(t, text, w)
	for size := partBytes; ; size *= 2 {
		start, whole := reader.read(size)
		if whole {
			return t.appendNormalized(ids, start, w)
		}
		if t.stripsNormalized() { // a token after the cut may yet take these spaces
			start = strings.TrimRightFunc(start, unicode.IsSpace)
		}
		if more := t.appendNormalized(ids, start, w); len(more) >= wanted+unsettledIDs {
			return more[:len(more)-unsettledIDs]
		}
	}
}

func (t *Tokenizer) stripsNormalized() bool {
	for _, token := range t.added {
		if token.Normalized && token.StripLeft {
			return true
		}
	}
	return false
}

// lastIDs returns all of a text's ids, or at least the wanted number of the last.
func (t *Tokenizer) lastIDs(text string, wanted int) []int32 {
	start, estimate := len(text), 0
	for goal := wanted + unsettledIDs; ; goal *= 2 {
		for start > 0 && estimate < goal {
			earlier := runeStart(text, max(0, start-CountedBytes))
			start, estimate = earlier, estimate+len(t.EncodeBare(text[earlier:start]))
		}
		if _, byLongestMatch := t.model.(*wordPiece); !byLongestMatch {
			// Merges go from left to right, so the end of a word depends on where it starts.
			start = len(strings.TrimRightFunc(text[:max(0, strings.LastIndexByte(text[:start], ' '))], unicode.IsSpace))
		}
		ids := t.firstIDs(text[start:], maxLimit)
		if start == 0 {
			return ids
		}
		if len(ids) >= wanted+unsettledIDs {
			return ids[unsettledIDs:]
		}
	}
}

// runeStart returns the start of the character at i, or the text's length if i is past it.
func runeStart(text string, i int) int {
	if i >= len(text) {
		return len(text)
	}
	for least := max(0, i-utf8.UTFMax+1); i > least && !utf8.RuneStart(text[i]); {
		i--
	}
	return i
}
