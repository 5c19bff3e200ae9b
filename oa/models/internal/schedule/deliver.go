package schedule

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// deliver hands each job its logits.
//
// A guess counts only if it is the very token that the drawer picks, so the text is that of no guessing. Each round
// picks for all texts, and waits for the device once.
func (s *Scheduler[T]) deliver(parts []*part[T], logits *oa.Matrix) {
	var open []*part[T]
	for _, p := range parts {
		j := p.job
		if p.Wanted > 0 && j.from < j.prompt && (j.drawer != nil || j.from+p.Wanted == j.prompt) {
			s.totals.Prompted += int64(j.prompt)
			s.totals.Reused += int64(j.reused)
		}
		s.totals.Guessed += int64(len(p.guesses))
		switch {
		case p.Wanted == 0:
		case j.drawer != nil:
			open = append(open, p)
		default:
			j.from += p.Wanted
			j.failure = j.take(logits.Narrow(0, p.Row, p.Row+p.Wanted))
			j.done = j.failure != nil || j.from == j.prompt
		}
	}
	for round := 0; len(open) > 0; round++ {
		var rows, picks []*oa.Matrix
		open = slices.DeleteFunc(open, func(p *part[T]) bool {
			row := logits.Narrow(0, p.Row+round, p.Row+round+1)
			pick := p.job.drawer.Pick(row, p.known())
			if err := pick.Err(); err != nil {
				p.job.fail(err)
				return true
			}
			rows, picks = append(rows, row), append(picks, pick)
			return false
		})
		ids, err := readAll(picks)
		var next []*part[T]
		for i, p := range open {
			if err != nil {
				p.job.fail(err)
			} else if p.accept(ids[i], rows[i]) {
				next = append(next, p)
				s.totals.Accepted++
			}
		}
		open = next
	}
}

func readAll(picks []*oa.Matrix) ([]int32, error) {
	switch len(picks) {
	case 0:
		return nil, nil
	case 1:
		return oa.Read[int32](picks[0])
	}
	return oa.Read[int32](oa.Chain(oa.Concat(picks, 0)))
}

// accept reports whether the token was guessed, so that the next row follows it.
func (p *part[T]) accept(id int32, logits *oa.Matrix) bool {
	j := p.job
	token, last, err := j.drawer.Accept(id, logits, j.reused)
	if err != nil {
		j.fail(err)
		return false
	}
	j.drawn, j.done = append(j.drawn, token), last
	p.drawn = append(p.drawn, id)
	return !last && len(p.drawn) <= len(p.guesses) && id == p.guesses[len(p.drawn)-1]
}
