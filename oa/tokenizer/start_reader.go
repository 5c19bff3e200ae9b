package tokenizer

import (
	"slices"

	"golang.org/x/text/unicode/norm"
)

// startReader gives ever longer starts of a text, normalised. For WordPiece, where a huge word is one id and a run of
// spaces is none, it leaves out the stretches that change no id, so that a start is never much longer than its ids.
type startReader struct {
	tokenizer *Tokenizer
	workspace *workspace
	inParts   bool
	context   int // how many bytes to either side decide a stretch's ids; 0 if none is left out

	unread  string
	waiting string // normalised, and not yet kept or left out
	kept    []byte

	// What makes a text long and its ids few is mostly a run of one character, whose parts are all alike.
	lastPart, lastNormalized, lastLeftOut string
}

// A stretch is this many times its context.
const stretchContexts = 8

func newStartReader(t *Tokenizer, text string, w *workspace) *startReader {
	r := &startReader{tokenizer: t, workspace: w, unread: text}
	r.inParts = !slices.ContainsFunc(t.recipe.normalizers, (*normalizerConfig).needsWholeText)
	if m, ok := t.model.(*wordPiece); ok {
		longest := max(0, m.maxWordRunes)
		for _, token := range t.added {
			longest = max(longest, len(token.Content))
		}
		r.context = 4 * (min(longest, maxLimit) + 2)
	}
	return r
}

// read returns a start of about that size, or the whole text.
func (r *startReader) read(size int) (start string, whole bool) {
	if !r.inParts {
		end := runeStart(r.unread, size)
		return r.tokenizer.normalize(r.unread[:end]), end == len(r.unread)
	}
	for len(r.kept) < size && r.unread != "" {
		part := r.unread[:partEnd(r.unread)]
		if part != r.lastPart {
			r.lastPart, r.lastNormalized = part, r.tokenizer.normalize(part)
		}
		r.waiting, r.unread = r.waiting+r.lastNormalized, r.unread[len(part):]
		r.sift()
	}
	return string(r.kept) + r.waiting, r.unread == ""
}

// partEnd avoids a cut before a character that combines with the one before it, unless there are only such.
func partEnd(text string) int {
	end := runeStart(text, partBytes)
	for at := end; at < len(text) && at > end-256; at = runeStart(text, at-1) {
		if norm.NFKC.PropertiesString(text[at:]).BoundaryBefore() {
			return at
		}
	}
	return end
}

// sift keeps each waiting stretch, unless the text around it has the same ids without it.
func (r *startReader) sift() {
	if r.context == 0 {
		r.kept, r.waiting = append(r.kept, r.waiting...), ""
	}
	for len(r.waiting) > (stretchContexts+1)*r.context {
		end := runeStart(r.waiting, stretchContexts*r.context)
		stretch, after := r.waiting[:end], r.waiting[end:runeStart(r.waiting, end+r.context)]
		before := string(r.kept[max(0, len(r.kept)-r.context-4):])
		before = before[runeStart(before, max(0, len(before)-r.context)):]
		if with := before + stretch + after; with == r.lastLeftOut || slices.Equal(r.ids(with), r.ids(before+after)) {
			r.lastLeftOut = with
		} else {
			r.kept = append(r.kept, stretch...)
		}
		r.waiting = r.waiting[end:]
	}
}

func (r *startReader) ids(text string) []int32 {
	return r.tokenizer.appendNormalized(nil, text, r.workspace)
}
