package batching

import (
	"context"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// Func returns a result for each text of one batch.
type Func[T, R any] func(ctx context.Context, texts []T) ([]R, error)

// Queue puts the texts of concurrent calls into shared batches. It never waits for more texts: batches fill because
// calls arrive while the workers are busy. An idle queue has no goroutine. A text may be anything with a length, such as
// a pair, or an image of length 1.
type Queue[T, R any] struct {
	shape  Shape
	length func(T) int
	run    Func[T, R]

	mutex   sync.Mutex
	calls   []*call[T, R] // those with waiting texts, in the order of their turns
	workers int
}

type call[T, R any] struct {
	ctx     context.Context
	finish  context.CancelCauseFunc
	texts   []T
	lengths []int
	results []R
	waiting []int // the texts that no batch has taken, shortest first
	missing atomic.Int64
}

// member is a text in a batch.
type member[T, R any] struct {
	*call[T, R]
	index int
}

// NewQueue returns a queue whose workers call run.
func NewQueue[T, R any](shape Shape, length func(T) int, run Func[T, R]) *Queue[T, R] {
	return &Queue[T, R]{shape: shape, length: length, run: run}
}

// Do returns a result for each text. Once ctx ends, or one of the texts fails, the rest are dropped.
func (q *Queue[T, R]) Do(ctx context.Context, texts []T) ([]R, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	c := &call[T, R]{lengths: make([]int, len(texts)), texts: texts, results: make([]R, len(texts)), waiting: make([]int, len(texts))}
	c.ctx, c.finish = context.WithCancelCause(ctx)
	c.missing.Store(int64(len(texts)))
	for i := range texts {
		c.waiting[i], c.lengths[i] = i, max(q.length(texts[i]), 1)
	}
	slices.SortStableFunc(c.waiting, func(a, b int) int { return c.lengths[a] - c.lengths[b] })

	q.mutex.Lock()
	q.calls = append(q.calls, c)
	q.hire()
	q.mutex.Unlock()

	<-c.ctx.Done()
	if c.missing.Load() == 0 {
		return c.results, nil
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.prune()
	return nil, context.Cause(c.ctx)
}

func (q *Queue[T, R]) prune() {
	q.calls = slices.DeleteFunc(q.calls, func(c *call[T, R]) bool { return len(c.waiting) == 0 || c.ctx.Err() != nil })
}

// hire gives a batch to each worker that is free.
func (q *Queue[T, R]) hire() {
	for q.prune(); len(q.calls) > 0 && q.workers < q.shape.Workers; q.prune() {
		q.workers++
		go q.work(q.take())
	}
}

func (q *Queue[T, R]) work(batch []member[T, R]) {
	q.answer(batch)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.workers--
	q.hire()
}

// take fills a batch from the calls in turn until a text does not fit, and then closes the gap with the longest texts
// that do, from any call. The first call goes to the back, so that a large one cannot hold up the others.
func (q *Queue[T, R]) take() (batch []member[T, R]) {
	room := q.shape.Tokens
	add := func(c *call[T, R], place int) {
		batch, room = append(batch, member[T, R]{c, c.waiting[place]}), room-c.length(place)
		c.waiting = slices.Delete(c.waiting, place, place+1)
	}
	for _, c := range q.calls {
		for last := len(c.waiting) - 1; last >= 0 && (c.length(last) <= room || batch == nil); last-- {
			add(c, last)
		}
		if len(c.waiting) > 0 {
			break
		}
	}
	for c, place := q.longestWithin(room); c != nil; c, place = q.longestWithin(room) {
		add(c, place)
	}
	q.calls = append(q.calls[1:], q.calls[0])
	return batch
}

func (c *call[T, R]) length(place int) int { return c.lengths[c.waiting[place]] }

func (q *Queue[T, R]) longestWithin(room int) (best *call[T, R], bestPlace int) {
	for _, c := range q.calls {
		place := sort.Search(len(c.waiting), func(i int) bool { return c.length(i) > room }) - 1
		if place >= 0 && (best == nil || c.length(place) > best.length(bestPlace)) {
			best, bestPlace = c, place
		}
	}
	return best, bestPlace
}

// answer runs a batch. If that fails, each call's texts run alone, so that only a call at fault gets the error.
func (q *Queue[T, R]) answer(batch []member[T, R]) {
	err := q.attempt(batch)
	if err == nil {
		return
	}
	byCall := map[*call[T, R]][]member[T, R]{}
	for _, m := range batch {
		byCall[m.call] = append(byCall[m.call], m)
	}
	for c, own := range byCall {
		if len(byCall) > 1 && c.ctx.Err() == nil {
			err = q.attempt(own)
		}
		if err != nil {
			c.finish(err)
		}
	}
}

// attempt stops early only when every call in the batch has left.
func (q *Queue[T, R]) attempt(batch []member[T, R]) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var left atomic.Int64
	texts := make([]T, len(batch))
	for i, m := range batch {
		texts[i] = m.texts[m.index]
		defer context.AfterFunc(m.ctx, func() {
			if left.Add(1) == int64(len(batch)) {
				cancel()
			}
		})()
	}
	results, err := q.run(ctx, texts)
	if err != nil {
		return err
	}
	for i, m := range batch {
		if m.results[m.index] = results[i]; m.missing.Add(-1) == 0 {
			m.finish(nil)
		}
	}
	return nil
}
