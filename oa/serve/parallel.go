package serve

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// drawAll runs so many texts side by side, starting them in order, and gives the pieces that they emit to receive, on
// the caller's goroutine. Pieces pile up while receive is slow, so a slow client holds no place in the batch; they take
// no more memory than a whole answer would. The first error stops every text, and all have ended when drawAll returns.
func drawAll[P any](ctx context.Context, d *decoder, texts int, draw func(ctx context.Context, text int, emit func(P)) error, receive func(P) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		mutex   sync.Mutex
		pile    []P
		failure error
	)
	grown := make(chan struct{}, 1)
	emit := func(piece P) {
		mutex.Lock()
		pile = append(pile, piece)
		mutex.Unlock()
		select {
		case grown <- struct{}{}:
		default:
		}
	}
	go func() {
		defer close(grown)
		failure = sideBySide(ctx, cap(d.running), texts, func(ctx context.Context, i int) error { return draw(ctx, i, emit) })
	}()
	var refused error
	for range grown {
		mutex.Lock()
		pieces := pile
		pile = nil
		mutex.Unlock()
		for i := 0; i < len(pieces) && refused == nil; i++ {
			if refused = receive(pieces[i]); refused != nil {
				stop()
			}
		}
	}
	return cmp.Or(refused, failure)
}

// sideBySide starts task for each i below count, in order, on up to so many goroutines. The first error stops the rest.
func sideBySide(parent context.Context, workers, count int, task func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(parent)
	var taken atomic.Int64
	for range min(workers, count) {
		group.Go(func() error {
			for ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= count {
					return nil
				}
				if err := task(ctx, i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}
