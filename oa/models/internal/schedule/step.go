package schedule

import (
	"cmp"
	"errors"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
)

const (
	// MostRows bounds a step's activations.
	MostRows = 512
	// While any text is being drawn, prompts only fill a step up to a quarter of that, so that its tokens keep coming.
	sharedFraction = 4
	// A prompt leaves some tokens for the next step rather than have more rows than these padded.
	mostPadding = 24
	// A step has logits for so many of the tokens that are only read: 128 MB under the largest vocabularies.
	mostScored = 128
)

// part is a job's share of a step.
type part[T any] struct {
	causal.Piece
	job     *job[T]
	guesses []int32 // after its last token
	drawn   []int32 // all but the last were guessed
}

// known returns the text without the guesses that have not come true.
func (p *part[T]) known() []int32 {
	return p.IDs()[:len(p.IDs())-len(p.guesses)+min(len(p.drawn), len(p.guesses))]
}

func (p *part[T]) settle() {
	right := max(len(p.drawn)-1, 0)
	if p.Settle(len(p.IDs()) - len(p.guesses) + right); len(p.drawn) > 0 && !p.job.done {
		p.Append(p.drawn[right])
		p.job.from = len(p.IDs()) - 1
	}
	p.job.noteGuesses(len(p.guesses), right)
}

func (s *Scheduler[T]) step(jobs []*job[T]) {
	for _, j := range jobs {
		if err := j.ctx.Err(); err != nil {
			j.fail(err)
			s.release(j)
		}
	}
	s.admit(jobs)
	parts := s.compose(jobs)
	for _, p := range parts {
		s.reserve(p.job, p.Count, jobs)
	}
	if parts = slices.DeleteFunc(parts, func(p *part[T]) bool { return !p.job.runs() }); len(parts) == 0 {
		return
	}
	_, _ = oa.Scope(func() ([]*oa.Matrix, error) { // each job gets its own error
		s.guess(parts)
		defer func() {
			for _, p := range parts {
				p.settle()
			}
		}()
		if logits, err := s.pass(parts); err != nil {
			s.blame(parts, err)
		} else {
			s.deliver(parts, logits)
		}
		return nil, nil
	})
}

// compose gives each text that is being drawn its one row, and shares the rest of the step among the prompts.
func (s *Scheduler[T]) compose(jobs []*job[T]) (parts []*part[T]) {
	var prompts []*part[T]
	drawing := 0
	for i, j := range jobs {
		if !j.runs() || j.resting {
			continue
		}
		if j.Unread() > 1 {
			j.noteReuse(j.Reuse(j.from))
			if slices.ContainsFunc(jobs[:i], func(o *job[T]) bool { return o.runs() && !o.resting && j.Awaits(o.Sequence, j.from) }) {
				continue
			}
		}
		p := &part[T]{Piece: causal.Piece{Sequence: j.Sequence}, job: j}
		if parts = append(parts, p); j.Unread() == 1 {
			p.Count = 1
			drawing++
		} else {
			prompts = append(prompts, p)
		}
	}
	room := s.network.Piece
	if drawing > 0 {
		room = max(room/sharedFraction-drawing, room/sharedFraction/2, 1)
	}
	rows := drawing + divide(prompts, room)
	if below, above := causal.Sizes(rows); above-rows > mostPadding && below > drawing {
		divide(prompts, below-drawing)
	}
	for _, p := range parts {
		p.Wanted = max(p.Read()+p.Count-max(p.job.from, p.Read()), 0)
	}
	return slices.DeleteFunc(parts, func(p *part[T]) bool { return p.Count == 0 })
}

// divide lets short prompts pass long ones, but keeps half of the room for the oldest. It returns the rows that it gave.
func divide[T any](prompts []*part[T], room int) (rows int) {
	if len(prompts) == 0 {
		return 0
	}
	scored := mostScored
	give := func(p *part[T], most int) {
		unwanted := max(p.job.from-p.Read()-p.Count, 0)
		count := min(most, p.Unread()-p.Count, unwanted+scored)
		p.Count, rows, scored = p.Count+count, rows+count, scored-max(count-unwanted, 0)
	}
	for _, p := range prompts {
		p.Count = 0
	}
	give(prompts[0], (room+1)/2)
	for _, p := range slices.SortedStableFunc(slices.Values(prompts), func(a, b *part[T]) int { return cmp.Compare(a.Unread(), b.Unread()) }) {
		give(p, room-rows)
	}
	return rows
}

func (s *Scheduler[T]) pass(parts []*part[T]) (*oa.Matrix, error) {
	pieces := make([]*causal.Piece, len(parts))
	for i, p := range parts {
		pieces[i] = &p.Piece
	}
	logits, err := s.network.Pass(pieces)
	if errors.Is(err, oa.ErrOutOfMemory) {
		s.network.DropPlans()
		return s.network.Pass(pieces)
	}
	return logits, err
}

// blame fails a step's jobs, or for want of memory only the youngest of those with the most rows.
func (s *Scheduler[T]) blame(parts []*part[T], err error) {
	if errors.Is(err, oa.ErrOutOfMemory) {
		parts = slices.Clone(parts)
		slices.Reverse(parts)
		parts = []*part[T]{slices.MaxFunc(parts, func(a, b *part[T]) int { return cmp.Compare(a.Count, b.Count) })}
	}
	for _, p := range parts {
		p.job.fail(err)
	}
}
