// Package loader cuts a data set into batches, in a seeded order, and loads them ahead of a training loop.
//
// A [Loader] is an nn.Module: saved in a checkpoint beside the model, it resumes with the batch that would have come next.
package loader

import (
	"cmp"
	"context"
	"iter"
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

const (
	mostSamples = 1 << 48
	mostInBatch = 1 << 24
	mostAhead   = 1024 // workers, and batches for each
)

// Config says how a [Loader] makes batches. Only BatchSize must be set.
type Config struct {
	BatchSize int
	Shuffle   bool   // each epoch has its own order
	Seed      uint64 // of those orders, and of what Load draws; 0 is a seed like any other
	DropLast  bool   // leave out a last batch that would be smaller, for which a plan would trace again
	Workers   int    // the goroutines that call Load at the same time; zero stands for 1
	Prefetch  int    // how many batches each of them has ready, at most; zero stands for 2
}

// Position is where the next batch starts.
type Position struct {
	Epoch  int // from 0
	Sample int // how many of that epoch's have been given out
}

// Loader goes through a data set, epoch after epoch. The number of workers has no effect on the batches.
type Loader struct {
	data     Dataset
	config   Config
	seed     *oa.Matrix // U64 [1]
	position *oa.Matrix // I64: the epoch, the sample, and the data set's length
	busy     atomic.Bool
}

// New returns a loader at the start of epoch 0. The engine holds its state, which outlives any oa.Scope.
func New(e *oa.Engine, data Dataset, config Config) (*Loader, error) {
	const call = "loader.New"
	config.Workers, config.Prefetch = cmp.Or(config.Workers, 1), cmp.Or(config.Prefetch, 2)
	if err := data.check(call); err != nil {
		return nil, err
	}
	switch {
	case config.BatchSize < 1 || config.BatchSize > mostInBatch:
		return nil, tensor.Errorf(oa.ErrArgument, call, "the batch size must lie in 1..%d, got %d", mostInBatch, config.BatchSize)
	case min(config.Workers, config.Prefetch) < 0 || max(config.Workers, config.Prefetch) > mostAhead:
		return nil, tensor.Errorf(oa.ErrArgument, call, "Workers and Prefetch must lie in 0..%d, got %+v", mostAhead, config)
	case config.DropLast && data.Len < config.BatchSize:
		return nil, tensor.Errorf(oa.ErrArgument, call, "DropLast leaves no batch of %d from %d samples", config.BatchSize, data.Len)
	}
	l := &Loader{
		data: data, config: config,
		seed:     oa.Chain(oa.FromSlice(e, []int{1}, []uint64{config.Seed})).Keep(),
		position: oa.Chain(oa.FromSlice(e, []int{3}, []int64{0, 0, int64(data.Len)})).Keep(),
	}
	if err := cmp.Or(l.seed.Err(), l.position.Err()); err != nil {
		return nil, err
	}
	return l, nil
}

// Len returns the number of batches in a whole epoch.
func (l *Loader) Len() int {
	if l == nil || l.data.Len == 0 {
		return 0
	}
	return l.batchesFrom(0)
}

func (l *Loader) batchesFrom(sample int) int {
	if l.config.DropLast {
		return (l.data.Len - sample) / l.config.BatchSize
	}
	return (l.data.Len - sample + l.config.BatchSize - 1) / l.config.BatchSize
}

// State returns "seed" and "position". They are the loader's own matrices, so nn.Load restores it, between loops.
func (l *Loader) State() map[string]*oa.Matrix {
	l = cmp.Or(l, &Loader{})
	return map[string]*oa.Matrix{"seed": l.seed, "position": l.position}
}

// Position returns where the next batch starts. In the body of a loop, that is after the batch at hand.
func (l *Loader) Position() (Position, error) {
	const call = "loader.Loader.Position"
	l = cmp.Or(l, &Loader{})
	if err := (*tensor.Tensor)(l.position).Check(call); err != nil {
		return Position{}, err
	}
	values, err := oa.Read[int64](l.position)
	if err != nil {
		return Position{}, err
	}
	if values[2] != int64(l.data.Len) {
		return Position{}, tensor.Errorf(oa.ErrArgument, call, "the saved position is among %d samples, but there are %d: Seek to another",
			values[2], l.data.Len)
	}
	at := Position{int(values[0]), int(values[1])}
	return at, l.check(call, at)
}

// Seek moves to a position, between loops.
func (l *Loader) Seek(to Position) error {
	const call = "loader.Loader.Seek"
	l = cmp.Or(l, &Loader{})
	return l.alone(call, func() error {
		if err := l.check(call, to); err != nil {
			return err
		}
		return l.moveTo(to)
	})
}

func (l *Loader) check(call string, at Position) error {
	if at.Epoch < 0 || at.Epoch > mostSamples || at.Sample < 0 || at.Sample >= l.data.Len {
		return tensor.Errorf(oa.ErrArgument, call, "%+v is no position among %d samples", at, l.data.Len)
	}
	return nil
}

func (l *Loader) moveTo(at Position) error {
	return oa.NoGrad(func() error {
		values, err := oa.FromSlice(l.position.Engine(), []int{3}, []int64{int64(at.Epoch), int64(at.Sample), int64(l.data.Len)})
		if err != nil {
			return err
		}
		defer values.Close()
		return l.position.CopyFrom(values)
	})
}

func (l *Loader) alone(call string, f func() error) error {
	if !l.busy.CompareAndSwap(false, true) {
		return tensor.Errorf(oa.ErrArgument, call, "a loop over the loader is running")
	}
	defer l.busy.Store(false)
	return f()
}

// Batches yields the rest of the current epoch, and then the loader stands at the start of the next. So a loop after a break
// goes on where that one stopped. The matrices belong to the caller.
//
// An error of Load, or the end of ctx, is yielded in the place of its batch and ends the loop. However the loop ends, the
// workers have stopped by then, and the batches that they loaded ahead are freed.
func (l *Loader) Batches(ctx context.Context) iter.Seq2[[]*oa.Matrix, error] {
	const call = "loader.Loader.Batches"
	l = cmp.Or(l, &Loader{})
	return func(yield func([]*oa.Matrix, error) bool) {
		if ctx == nil {
			yield(nil, tensor.Errorf(oa.ErrArgument, call, "the context is nil"))
		} else if err := l.alone(call, func() error { return l.finishEpoch(ctx, yield) }); err != nil {
			yield(nil, err)
		}
	}
}

func (l *Loader) finishEpoch(ctx context.Context, yield func([]*oa.Matrix, error) bool) error {
	at, err := l.Position()
	if err != nil {
		return err
	}
	seed, err := oa.Read[uint64](l.seed)
	if err != nil {
		return err
	}
	count, next := l.batchesFrom(at.Sample), Position{Epoch: at.Epoch + 1}
	if count == 0 {
		return l.moveTo(next)
	}
	ahead := startWorkers(ctx, l.config, count, l.loadFrom(at, seed[0]))
	defer ahead.stop()
	for i := range count {
		batch, err := ahead.take(i)
		if err != nil {
			return err
		}
		if at.Sample += l.config.BatchSize; i == count-1 {
			at = next
		}
		if err := l.moveTo(at); err != nil {
			closeAll(batch)
			return err
		}
		if !yield(batch, nil) {
			break
		}
	}
	return nil
}

// loadFrom returns the function that loads the i-th batch after a position.
func (l *Loader) loadFrom(at Position, seed uint64) loadBatch {
	order := newShuffle(l.data.Len, seed, at.Epoch)
	return func(ctx context.Context, i int) ([]*oa.Matrix, error) {
		first := at.Sample + i*l.config.BatchSize
		indices := make([]int, min(l.config.BatchSize, l.data.Len-first))
		for j := range indices {
			if indices[j] = first + j; l.config.Shuffle {
				indices[j] = order.at(first + j)
			}
		}
		return l.data.Load(ctx, indices, randomFor(seed, uint64(at.Epoch), uint64(first)))
	}
}
