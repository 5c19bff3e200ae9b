package schedule

import (
	"errors"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
)

func (j *job[T]) fail(err error) { j.done, j.failure = true, err }

func (j *job[T]) runs() bool { return j.admitted && !j.done }

func lacksRoom(err error) bool {
	return errors.Is(err, causal.ErrFull) || errors.Is(err, oa.ErrOutOfMemory)
}

// release takes a job's place and pages. If it goes on later, it reads its text again to the same bits.
func (s *Scheduler[T]) release(j *job[T]) {
	if j.admitted {
		s.full = false
	}
	j.admitted = false
	j.Release()
	j.dropDraft()
}

func (s *Scheduler[T]) releaseAll(jobs []*job[T]) {
	for _, j := range jobs {
		s.release(j)
	}
}

// releaseLast releases the youngest of the admitted jobs that match, and reports whether there was one.
func (s *Scheduler[T]) releaseLast(jobs []*job[T], matches func(*job[T]) bool) bool {
	for _, j := range slices.Backward(jobs) {
		if j.admitted && matches(j) {
			s.release(j)
			return true
		}
	}
	return false
}

func (s *Scheduler[T]) releaseIdler(jobs []*job[T]) bool {
	return s.releaseLast(jobs, func(j *job[T]) bool { return j.resting || j.done })
}

func admitted[T any](jobs []*job[T]) (count int) {
	for _, j := range jobs {
		if j.admitted {
			count++
		}
	}
	return count
}

// admit lets waiting jobs in, in their order, while there are places and pages for their whole prompts.
func (s *Scheduler[T]) admit(jobs []*job[T]) {
	refreshed := false
	for _, j := range jobs {
		if j.admitted || j.resting || j.done {
			continue
		}
		if (s.full || admitted(jobs) == s.network.Texts) && !s.releaseIdler(jobs) {
			return
		}
		var err error
		if !refreshed {
			err = s.refresh(j, jobs)
			refreshed = err == nil
		}
		if err == nil && len(j.IDs()) > s.network.Longest() {
			j.fail(causal.ErrFull)
			continue
		}
		reused := 0
		if err == nil {
			reused = j.Reuse(j.from)
			for err = j.Reserve(1); lacksRoom(err) && s.releaseIdler(jobs); {
				err = j.Reserve(1)
			}
		}
		switch {
		case err == nil:
			j.admitted = true
			j.noteReuse(reused)
		case lacksRoom(err) && admitted(jobs) > 0:
			j.Release()
			s.full = true
			return
		default:
			j.Release()
			j.fail(err)
		}
	}
}

// noteReuse counts what a text finds in the cache before its first token.
func (j *job[T]) noteReuse(tokens int) {
	if len(j.IDs()) == j.prompt {
		j.reused = min(j.reused+tokens, j.Read())
	}
}

func (s *Scheduler[T]) refresh(j *job[T], jobs []*job[T]) error {
	err := s.network.Refresh(j.ctx, func() { s.releaseAll(jobs) })
	if err != nil || s.draft == nil {
		return err
	}
	return s.draft.Refresh(j.ctx, func() {
		for _, j := range jobs {
			j.dropDraft()
		}
	})
}

// reserve gets pages for a job's next tokens, if need be from younger jobs. It may release the job itself, or fail it.
func (s *Scheduler[T]) reserve(j *job[T], count int, jobs []*job[T]) {
	for j.runs() {
		switch err := j.Reserve(count); {
		case err == nil:
			return
		case !lacksRoom(err) || admitted(jobs) == 1:
			j.fail(err)
		case !s.releaseIdler(jobs):
			s.releaseLast(jobs, func(*job[T]) bool { return true })
			s.full = true
		}
	}
}
