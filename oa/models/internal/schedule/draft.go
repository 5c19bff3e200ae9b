package schedule

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
)

// Draft is a small model with the same tokens, whose likeliest ones serve as guesses.
type Draft struct {
	*causal.Network
	// Cost is the time of its pass, as a share of the large model's.
	Cost float64
}

type draftRequest struct {
	*guesser
	text    []int32
	count   int
	guesses *[]int32
}

// guess replaces each request's guesses. One for which the draft has no room, or fails, keeps its own.
func (d *Draft) guess(requests []draftRequest, vocabulary int) {
	requests = slices.DeleteFunc(requests, func(r draftRequest) bool { return !d.catchUp(r) })
	for room := d.Piece; len(requests) > 0; room = d.Piece {
		var pieces []*causal.Piece
		requests = slices.DeleteFunc(requests, func(r draftRequest) bool {
			count := min(r.draft.Unread(), room)
			if count == 0 || r.draft.Reserve(count) != nil {
				return true
			}
			room -= count
			pieces = append(pieces, &causal.Piece{Sequence: r.draft, Count: count, Wanted: 1})
			return false
		})
		likeliest, err := d.likeliest(pieces, vocabulary)
		if err != nil {
			return
		}
		var next []draftRequest
		for i, r := range requests {
			if r.draft.Unread() > 0 { // it reads on in later steps
				continue
			}
			if !r.drafted {
				r.drafted, *r.guesses = true, nil
			}
			id := likeliest[pieces[i].Row]
			if *r.guesses = append(*r.guesses, id); len(*r.guesses) < r.count && r.draft.Room() > 0 {
				r.draft.Append(id)
				next = append(next, r)
			}
		}
		requests = next
	}
}

// catchUp takes back the draft's wrong guesses and gives it the rest of the text, if it can read that.
func (d *Draft) catchUp(r draftRequest) bool {
	if len(r.text) > d.Longest() || int(slices.Max(r.text[min(r.agreed, len(r.text)-1):])) >= d.Vocabulary {
		r.dropDraft()
		r.draftMiss = 1
		return false
	}
	if r.draft == nil {
		r.draft = d.NewSequence(nil)
	}
	// A step that failed may come again with the same text, whose last token has to be read for its logits.
	if r.agreed == len(r.text) {
		r.draft.Release()
	}
	own := r.draft.IDs()
	for r.agreed < min(len(own), len(r.text)-1) && own[r.agreed] == r.text[r.agreed] {
		r.agreed++
	}
	r.draft.Settle(r.agreed)
	r.draft.Append(r.text[r.agreed:]...)
	r.agreed = len(r.text)
	r.draft.Reuse(len(r.text) - 1)
	return true
}

func (d *Draft) likeliest(pieces []*causal.Piece, vocabulary int) (ids []int32, err error) {
	if len(pieces) == 0 {
		return nil, nil
	}
	_, err = oa.Scope(func() ([]*oa.Matrix, error) {
		logits, err := d.Pass(pieces)
		if err == nil {
			ids, err = oa.Read[int32](logits.Narrow(1, 0, min(vocabulary, d.Vocabulary)).SampleLogits(0, 0, 1, 1))
		}
		return nil, err
	})
	return ids, err
}
