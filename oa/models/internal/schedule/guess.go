package schedule

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/causal"
)

// What one more row adds to a pass of one row, as a share of its time. Where there are experts it reads more weights.
const denseRowCost, sparseRowCost = 0.13, 0.45

// With its own token, a text then has at most sixteen rows.
const mostGuesses = 15

// guesser is what a text keeps for guessing its next tokens.
type guesser struct {
	lookup
	draft     *causal.Sequence
	drafted   bool    // the last guesses were the draft model's
	agreed    int     // how much of the draft's text is known to be right
	draftMiss float64 // the share of its recent guesses that were wrong
}

func (g *guesser) dropDraft() {
	if g.draft != nil {
		g.draft.Release()
	}
	g.draft, g.agreed = nil, 0
}

// noteGuesses follows a step. Without guesses, the draft model is slowly given another chance.
func (g *guesser) noteGuesses(made, right int) {
	const memory = 0.9
	if !g.drafted || made == 0 {
		g.draftMiss *= 0.98
		return
	}
	for range right {
		g.draftMiss *= memory
	}
	if right < made {
		g.draftMiss = g.draftMiss*memory + 1 - memory
	}
}

// worthwhile returns how many guesses pay, when each is right by that chance if those before it were, and costs that
// share of a token's time.
func worthwhile(chance func(i int) float64, cost float64, most int) (count int) {
	tokens, time := 1.0, 1.0
	for all := 1.0; count < most; count++ {
		if all *= chance(count); all/cost <= tokens/time {
			break
		}
		tokens, time = tokens+all, time+cost
	}
	return count
}

// guess adds rows for the likely next tokens, which cost little while a step waits for memory.
func (s *Scheduler[T]) guess(parts []*part[T]) {
	if slices.ContainsFunc(parts, func(p *part[T]) bool { return p.Unread() > 1 }) {
		return
	}
	rowCost, texts := denseRowCost, float64(len(parts))
	if s.network.Sparse() {
		rowCost = sparseRowCost
	}
	tokenTime := (1 + rowCost*(texts-1)) / texts
	var drafts []draftRequest
	for _, p := range parts {
		j := p.job
		if j.drafted = false; !j.guesses {
			continue
		}
		most := min(mostGuesses, s.network.Piece-1, p.Room())
		following, matched := j.follow(p.IDs())
		// The longer a text has been a copy, the likelier it stays one.
		chance := func(i int) float64 { return float64(matched+i-2) / float64(matched+i+1) }
		p.guesses = slices.Clone(following[:worthwhile(chance, rowCost/tokenTime, min(most, len(following)))])
		if s.draft == nil || len(p.guesses) > 2 {
			continue
		}
		count := worthwhile(func(int) float64 { return 0.9 - j.draftMiss }, (rowCost+s.draft.Cost)/tokenTime, most)
		if count > 0 {
			drafts = append(drafts, draftRequest{&j.guesser, p.IDs(), count, &p.guesses})
		}
	}
	if len(drafts) > 0 {
		s.draft.guess(drafts, s.network.Vocabulary)
	}
	trim(parts)
	for _, p := range parts {
		if len(p.guesses) == 0 {
			continue
		}
		if p.Append(p.guesses...); p.Reserve(1+len(p.guesses)) != nil {
			p.Settle(len(p.IDs()) - len(p.guesses))
			p.guesses = nil
		}
		p.Count, p.Wanted = 1+len(p.guesses), 1+len(p.guesses)
	}
}

// trim drops the last guesses if they would be followed by as much padding.
func trim[T any](parts []*part[T]) {
	rows := len(parts)
	for _, p := range parts {
		rows += len(p.guesses)
	}
	below, above := causal.Sizes(rows)
	if above-rows < rows-below || below < len(parts) {
		return
	}
	for ; rows > below; rows-- {
		p := slices.MaxFunc(parts, func(a, b *part[T]) int { return len(a.guesses) - len(b.guesses) })
		p.guesses = p.guesses[:len(p.guesses)-1]
	}
}
