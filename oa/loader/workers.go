package loader

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/scoria-ml/scoria/oa"
)

type loadBatch func(ctx context.Context, i int) ([]*oa.Matrix, error)

type loaded struct {
	batch []*oa.Matrix
	err   error
}

// workers take the batches in turn, so each one's queue is in order.
type workers struct {
	ctx     context.Context //nolint:containedctx // they live for one call
	cancel  context.CancelFunc
	queues  []chan loaded
	running sync.WaitGroup
}

func startWorkers(ctx context.Context, config Config, count int, load loadBatch) *workers {
	w := &workers{queues: make([]chan loaded, min(config.Workers, count))}
	w.ctx, w.cancel = context.WithCancel(ctx)
	for first := range w.queues {
		queue := make(chan loaded, config.Prefetch-1) // the worker holds one more
		w.queues[first] = queue
		w.running.Go(func() {
			defer close(queue)
			for i := first; i < count && w.ctx.Err() == nil; i += len(w.queues) {
				batch, err := loadOwned(w.ctx, load, i)
				if queue <- (loaded{batch, err}); err != nil {
					return
				}
			}
		})
	}
	return w
}

// loadOwned returns new handles, so that freeing a batch never closes a matrix of the data set's own.
func loadOwned(ctx context.Context, load loadBatch, i int) (batch []*oa.Matrix, err error) {
	// The caller could not recover from a panic on this goroutine.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return oa.Scope(func() (owned []*oa.Matrix, _ error) {
		given, err := load(ctx, i)
		for j := 0; j < len(given) && err == nil; j++ {
			owned = append(owned, given[j].Detach())
			err = owned[j].Err()
		}
		return owned, err
	})
}

func (w *workers) take(i int) ([]*oa.Matrix, error) {
	select {
	case <-w.ctx.Done():
	case next, open := <-w.queues[i%len(w.queues)]:
		switch {
		case w.ctx.Err() != nil:
			closeAll(next.batch)
		case !open:
			return nil, errors.New("loader.Loader.Batches: Load ended its goroutine")
		case next.err != nil:
			return nil, fmt.Errorf("loader.Loader.Batches: %w", next.err)
		default:
			return next.batch, nil
		}
	}
	return nil, context.Cause(w.ctx)
}

// stop empties the queues, which also frees a worker that waits for room.
func (w *workers) stop() {
	w.cancel()
	for _, queue := range w.queues {
		for unused := range queue {
			closeAll(unused.batch)
		}
	}
	w.running.Wait()
}

func closeAll(batch []*oa.Matrix) {
	for _, m := range batch {
		_ = m.Close() // cannot fail
	}
}
