package models

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/scoria-ml/scoria/oa/models/internal/packed"
)

// tokenized is a text that waits for the values of its rows.
type tokenized struct {
	packed.Text
	result *[]float32
}

// pack divides texts, none of them empty, into batches of at most so many tokens, or else of one text. A batch takes the
// longest text left, and then again and again the longest that still fits. So equal lengths stay together, and short
// texts fill the gaps.
func pack(texts []tokenized, tokens int) (batches [][]tokenized) {
	var byLength [][]tokenized
	for _, text := range texts {
		for len(byLength) <= len(text.IDs) {
			byLength = append(byLength, nil)
		}
		byLength[len(text.IDs)] = append(byLength[len(text.IDs)], text)
	}
	for longest := len(byLength) - 1; longest > 0; longest-- {
		for len(byLength[longest]) > 0 {
			var batch []tokenized
			for length, room := longest, tokens; length > 0; length = min(length, room) {
				if len(byLength[length]) == 0 {
					length--
					continue
				}
				batch, byLength[length] = append(batch, byLength[length][0]), byLength[length][1:]
				room -= length
			}
			batches = append(batches, batch)
		}
	}
	return batches
}

// inParallel calls task for each i below count, on up to so many goroutines. The first error stops the rest.
func inParallel(parent context.Context, workers, count int, task func(ctx context.Context, i int) error) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)) - 1; i < count && ctx.Err() == nil; i = int(taken.Add(1)) - 1 {
			if err := task(ctx, i); err != nil {
				fail(err)
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(workers, count) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return cmp.Or(parent.Err(), context.Cause(ctx))
}
