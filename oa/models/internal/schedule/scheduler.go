// Package schedule runs the texts of many callers through one network, a batch at a time.
//
// It has no goroutine. A caller who needs a token takes the turn and makes a step for everyone, so a lone caller never
// waits for another thread, and nothing runs once all have left.
package schedule

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
)

// A text is drawn at most this far ahead of its caller. It then rests, and gives up its place if another needs that.
const mostAhead = 32

// Drawer draws the tokens of one text. Its methods run in a Scope, one at a time, on any caller's goroutine.
type Drawer[T any] interface {
	// Pick returns the id, as I32 [1], of the token that follows the text by its logits [1, vocabulary].
	Pick(logits *oa.Matrix, text []int32) *oa.Matrix
	// Accept takes that id. So many of the prompt's tokens came from the cache.
	Accept(id int32, logits *oa.Matrix, reused int) (token T, last bool, err error)
}

// Stats is a scheduler's present load, and its totals.
type Stats struct {
	Running, Waiting int
	causal.Usage
	Prompted, Reused, Guessed, Accepted int64
}

// Scheduler is safe for concurrent use. T is what its callers make of a token.
type Scheduler[T any] struct {
	// These belong to the holder of the turn, or between steps to the holder of the mutex.
	network *causal.Network
	draft   *Draft
	totals  Stats
	full    bool // nobody need ask for pages until some are released

	mutex    sync.Mutex
	stepped  sync.Cond
	jobs     []*job[T] // in the order of their arrival, which is their rank
	stepping bool
	pausing  int // how many wait for the turn in order to free something
	closed   bool
	stats    Stats
	longest  int
}

// job is one text. It has either a drawer or a taker.
type job[T any] struct {
	ctx     context.Context
	drawer  Drawer[T]
	take    func(logits *oa.Matrix) error
	guesses bool

	// These belong to the holder of the turn.
	*causal.Sequence
	from     int // the position of the first token whose logits are still wanted
	prompt   int
	reused   int
	admitted bool
	resting  bool
	drawn    []T // in this step
	done     bool
	failure  error
	guesser

	// The mutex guards these.
	out            []T
	ended          bool
	left, sleeping bool
	wake           chan struct{}
}

// New takes over the network, and the draft if there is one.
func New[T any](network *causal.Network, draft *Draft) *Scheduler[T] {
	s := &Scheduler[T]{network: network, draft: draft}
	s.stepped.L = &s.mutex
	s.count()
	return s
}

// Draw yields the tokens that follow a prompt, until the last, or until yield returns false.
func (s *Scheduler[T]) Draw(ctx context.Context, prompt []int32, d Drawer[T], guesses bool, yield func(T) bool) error {
	return s.run(&job[T]{ctx: ctx, drawer: d, guesses: guesses, from: len(prompt) - 1}, prompt, yield)
}

// Read hands take the logits [rows, vocabulary] that follow each token from that position on, a few at a time and in
// order. It runs as a Drawer's methods do.
func (s *Scheduler[T]) Read(ctx context.Context, ids []int32, from int, take func(logits *oa.Matrix) error) error {
	return s.run(&job[T]{ctx: ctx, take: take, from: from}, ids, nil)
}

func (s *Scheduler[T]) run(j *job[T], ids []int32, yield func(T) bool) error {
	if tensor.Tracing() {
		return fmt.Errorf("%w: a text cannot be read inside a traced function", oa.ErrArgument)
	}
	j.Sequence, j.prompt, j.wake = s.network.NewSequence(ids), len(ids), make(chan struct{}, 1)
	s.mutex.Lock()
	s.jobs = append(s.jobs, j)
	s.mutex.Unlock()
	defer s.leave(j)
	for {
		token, more, err := s.next(j)
		if !more || !yield(token) {
			return err
		}
	}
}

func (s *Scheduler[T]) next(j *job[T]) (token T, more bool, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer s.handOver()
	for {
		switch {
		case j.ctx.Err() != nil:
			return token, false, j.ctx.Err()
		case s.closed:
			return token, false, fmt.Errorf("the decoder: %w", oa.ErrClosed)
		case len(j.out) > 0:
			token, j.out = j.out[0], j.out[1:]
			return token, true, nil
		case j.ended:
			return token, false, j.failure
		case !s.stepping && s.pausing == 0:
			s.takeTurn()
		default:
			j.sleeping = true
			s.mutex.Unlock()
			select {
			case <-j.wake:
			case <-j.ctx.Done():
			}
			s.mutex.Lock()
			j.sleeping = false
		}
	}
}

// takeTurn makes one step, during which it does not hold the mutex.
func (s *Scheduler[T]) takeTurn() {
	jobs := slices.Clone(s.jobs)
	for _, j := range jobs {
		j.resting = len(j.out) >= mostAhead
	}
	s.stepping = true
	s.mutex.Unlock()
	defer func() { // even if a model's own code panics
		s.mutex.Lock()
		s.stepping = false
		s.collect()
	}()
	s.step(jobs)
}

// collect passes on what a step has made, and removes the jobs that are over.
func (s *Scheduler[T]) collect() {
	s.jobs = slices.DeleteFunc(s.jobs, func(j *job[T]) bool {
		j.out, j.drawn = append(j.out, j.drawn...), j.drawn[:0]
		if j.ended = j.done || j.left || s.closed; j.ended {
			s.release(j)
		}
		if j.ended || len(j.out) > 0 {
			j.rouse()
		}
		return j.ended
	})
	s.count()
	s.stepped.Broadcast()
}

func (s *Scheduler[T]) count() {
	s.stats, s.longest = s.totals, s.network.Longest()
	s.stats.Usage = s.network.Usage()
	for _, j := range s.jobs {
		if j.admitted {
			s.stats.Running++
		}
	}
}

func (j *job[T]) rouse() {
	if j.sleeping {
		j.sleeping = false
		select {
		case j.wake <- struct{}{}:
		default:
		}
	}
}

// handOver wakes someone to take the turn, since this caller may be away for long.
func (s *Scheduler[T]) handOver() {
	if i := slices.IndexFunc(s.jobs, func(j *job[T]) bool { return j.sleeping }); i >= 0 && !s.stepping {
		s.jobs[i].rouse()
	}
}

// leave waits for the step in progress, so that the caller may then change the model, or what it gave.
func (s *Scheduler[T]) leave(j *job[T]) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for j.left = true; !j.ended && s.stepping; {
		s.stepped.Wait()
	}
	if !j.ended {
		s.collect()
	}
	s.handOver()
}

// between runs f between two steps.
func (s *Scheduler[T]) between(f func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.pausing++; s.stepping; {
		s.stepped.Wait()
	}
	s.pausing--
	f()
	s.collect()
	s.handOver()
}

// Empty frees the cache. Texts in progress are read again.
func (s *Scheduler[T]) Empty() {
	s.between(func() {
		s.releaseAll(s.jobs)
		if s.network.Empty(); s.draft != nil {
			s.draft.Empty()
		}
	})
}

// Close ends all texts, and frees all but the weights.
func (s *Scheduler[T]) Close() {
	s.between(func() {
		s.closed = true
		s.releaseAll(s.jobs)
		if s.network.Close(); s.draft != nil {
			s.draft.Close()
		}
	})
}

// Stats is as of the last step, but for those who have come since.
func (s *Scheduler[T]) Stats() Stats {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	stats := s.stats
	stats.Waiting = len(s.jobs) - stats.Running
	return stats
}

// Longest returns the most tokens that a text may have.
func (s *Scheduler[T]) Longest() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.longest
}
