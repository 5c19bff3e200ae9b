package tokenizer

import (
	"slices"
	"sync"
)

// Pair is two texts as a model reads them together, such as a query and a document.
type Pair struct {
	IDs []int32
	// Types has the token type of each id. It is nil where the model's settings give the model none.
	Types []int32
	// Dropped is how many ids the two texts lost, counted as by [Tokenizer.EncodeTruncated].
	Dropped int
}

// pairFrame is the special tokens around a pair, with the places of its texts. Nil is the texts alone.
type pairFrame []pairPiece

type pairPiece struct {
	ids  []int32
	text int // 1 or 2 for a text's place
	kind int32
}

var barePair = pairFrame{{text: 1}, {text: 2, kind: 1}}

// bertPair has one separator between the texts, and tells them apart by type.
func (f frame) bertPair() pairFrame {
	return pairFrame{{ids: f.before}, {text: 1}, {ids: f.after}, {text: 2, kind: 1}, {ids: f.after, kind: 1}}
}

// robertaPair has two separators, and one type.
func (f frame) robertaPair() pairFrame {
	return pairFrame{{ids: f.before}, {text: 1}, {ids: f.after}, {ids: f.after}, {text: 2}, {ids: f.after}}
}

// doubledPair frames each text as if it were alone.
func (f frame) doubledPair() pairFrame {
	return pairFrame{{ids: f.before}, {text: 1}, {ids: f.after}, {ids: f.before, kind: 1}, {text: 2, kind: 1}, {ids: f.after, kind: 1}}
}

func (f pairFrame) special() (ids []int32) {
	for _, piece := range f {
		ids = append(ids, piece.ids...)
	}
	return ids
}

// Surrounding returns the special tokens that [Tokenizer.Encode] puts before and after a text.
func (t *Tokenizer) Surrounding() (before, after []int32) {
	t = t.orEmpty()
	return slices.Clone(t.frame.before), slices.Clone(t.frame.after)
}

// EncodePair encodes two texts, with their special tokens, into at most limit ids. It truncates as the strategy
// longest_first does: the longer text loses ids until the two are equal, and then both do. The special tokens always stay.
func (t *Tokenizer) EncodePair(first, second string, limit int) Pair {
	return t.PairsWith(first, limit)(second)
}

// PairsWith returns [Tokenizer.EncodePair] for many pairs with one first text, which it reads once. The function is safe
// for concurrent use.
func (t *Tokenizer) PairsWith(first string, limit int) func(second string) Pair {
	t = t.orEmpty()
	pieces := t.pair
	if pieces == nil {
		pieces = barePair
	}
	room := max(0, min(max(0, limit), maxLimit)-len(pieces.special()))
	firstIDs := t.enoughIDs(first, room+1)
	wholeLength := func(text string, read []int32) int {
		if len(text) <= CountedBytes {
			return len(read)
		}
		return len(t.EncodeBare(text))
	}
	firstLength := sync.OnceValue(func() int { return wholeLength(first, firstIDs) })
	return func(second string) Pair {
		a, b := firstIDs, t.enoughIDs(second, room+1)
		share := max(room/2, room-len(b)) // of the first text
		if room%2 == 1 && min(len(a), len(b)) > room/2 && firstLength() > wholeLength(second, b) {
			share++ // the odd id goes to the longer text
		}
		keptA := t.cut(a, share)
		keptB := t.cut(b, room-len(keptA))
		pair := Pair{Dropped: len(a) + len(b) - len(keptA) - len(keptB)}
		for _, piece := range pieces {
			ids := [][]int32{piece.ids, keptA, keptB}[piece.text]
			if pair.IDs = append(pair.IDs, ids...); !t.settings.withoutTypes {
				pair.Types = append(pair.Types, slices.Repeat([]int32{piece.kind}, len(ids))...)
			}
		}
		return pair
	}
}
