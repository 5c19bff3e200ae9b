package loader_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/loader"
	"github.com/scoria-ml/scoria/oa/nn"
)

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

// numbered has samples of their index and a random number.
func numbered(e *oa.Engine, count int) loader.Dataset {
	return loader.FromSamples(count, func(_ context.Context, index int, random *rand.Rand) ([]*oa.Matrix, error) {
		m, err := oa.FromSlice(e, []int{2}, []int32{int32(index), random.Int32()})
		return []*oa.Matrix{m}, err
	})
}

func epochOf(t *testing.T, l *loader.Loader) (values []int32) {
	for batch, err := range l.Batches(t.Context()) {
		values = append(values, must(oa.Read[int32](must(batch, err)[0]))...)
	}
	return values
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestEachEpochHasEverySampleOnce(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, count := range []int{1, 10, 300} {
			numbers := must(oa.Arange(e, oa.I32, count))
			data, all := must(loader.FromMatrices(numbers)), must(oa.Read[int32](numbers))
			expect(t, "the plain order", epochOf(t, must(loader.New(e, data, loader.Config{BatchSize: 128}))), all)
			l := must(loader.New(e, data, loader.Config{BatchSize: 128, Shuffle: true, Workers: 2}))
			first, second := epochOf(t, l), epochOf(t, l)
			expect(t, "whether two epochs are the same", slices.Equal(first, second), count == 1)
			expect(t, "the samples", slices.Sorted(slices.Values(second)), all)
			expect(t, "the position", must(l.Position()), loader.Position{Epoch: 2})
		}
	})
}

// Checkpoints rely on the order of a seed.
func TestTheOrderNeverChanges(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	l := must(loader.New(e, must(loader.FromMatrices(must(oa.Arange(e, oa.I32, 10)))), loader.Config{BatchSize: 4, Shuffle: true, Seed: 7, DropLast: true}))
	expect(t, "the number of batches", l.Len(), 2)
	expect(t, "two epochs", [][]int32{epochOf(t, l), epochOf(t, l)}, "[[7 3 1 2 9 0 5 8] [5 1 6 2 0 9 8 3]]")
}

func TestEveryOrderIsAsLikely(t *testing.T) {
	const epochs, orders = 1200, 24
	e, counts := enginetest.Open(t, "cpu"), map[string]float64{}
	l := must(loader.New(e, loader.Dataset{Len: 4, Load: func(_ context.Context, indices []int, _ *rand.Rand) ([]*oa.Matrix, error) {
		counts[fmt.Sprint(indices)]++
		return nil, nil
	}}, loader.Config{BatchSize: 4, Shuffle: true}))
	for range epochs {
		for batch, err := range l.Batches(t.Context()) {
			must(batch, err)
		}
	}
	chiSquare := 0.0
	for _, count := range counts {
		chiSquare += (count - epochs/orders) * (count - epochs/orders) / (epochs / orders)
	}
	if len(counts) != orders || chiSquare > 50 { // once in a thousand
		t.Errorf("chi-square is %v for %v", chiSquare, counts)
	}
}

func TestARunResumesWithAnyNumberOfWorkers(t *testing.T) {
	e, path := enginetest.Open(t, "cpu"), filepath.Join(t.TempDir(), "run.safetensors")
	config := loader.Config{BatchSize: 3, Shuffle: true, Seed: 5}
	whole := must(loader.New(e, numbered(e, 10), config))
	want := slices.Concat(epochOf(t, whole), epochOf(t, whole))
	for stop := 1; stop <= 4; stop++ {
		var got []int32
		first, steps := must(loader.New(e, numbered(e, 10), config)), 0
		for batch, err := range first.Batches(t.Context()) {
			got = append(got, must(oa.Read[int32](must(batch, err)[0]))...)
			if steps++; steps == stop {
				must(0, nn.Save(path, first, nil))
				break
			}
		}
		second := must(loader.New(e, numbered(e, 10), loader.Config{BatchSize: 3, Shuffle: true, Workers: stop, Prefetch: 1}))
		must(nn.Load(path, second))
		for must(second.Position()).Epoch < 2 {
			got = append(got, epochOf(t, second)...)
		}
		expect(t, fmt.Sprint("a run that stopped after ", stop), got, want)
	}
	other := must(loader.New(e, numbered(e, 11), config))
	must(nn.Load(path, other))
	_, err := other.Position()
	expect(t, "whether another data set is refused", errors.Is(err, oa.ErrArgument), true)
	must(0, other.Seek(loader.Position{Sample: 9}))
	expect(t, "the values after a Seek", len(epochOf(t, other)), 4)
}

func TestNothingOutlivesALoop(t *testing.T) {
	broken := errors.New("broken")
	for ending, want := range map[string]string{"break": "", "cancel": "broken", "error": "sample 4: broken", "panic": "a panic: broken"} {
		e := enginetest.Open(t, "cpu")
		var loading atomic.Int32
		own, waiting := must(oa.Ones(e, []int{1000})), make(chan bool, 100)
		l := must(loader.New(e, loader.FromSamples(100, func(ctx context.Context, index int, _ *rand.Rand) ([]*oa.Matrix, error) {
			defer loading.Add(-1)
			switch loading.Add(1); {
			case index == 4 && ending == "error":
				return nil, broken
			case index == 4 && ending == "panic":
				panic(broken)
			case index == 10:
				waiting <- true
				<-ctx.Done()
			}
			return []*oa.Matrix{own.Neg(), own}, nil
		}), loader.Config{BatchSize: 2, Workers: 3}))
		ctx, cancel := context.WithCancelCause(t.Context())
		before, got := e.Stats().LiveBytes, ""
		for batch, err := range l.Batches(ctx) {
			if err != nil {
				got += err.Error()
				continue
			}
			must(0, errors.Join(batch[0].Close(), batch[1].Close()))
			if must(l.Position()).Sample < 4 {
				continue
			}
			expect(t, "whether Seek is refused in a loop", l.Seek(loader.Position{}) != nil, true)
			if ending == "break" && <-waiting {
				break
			} else if ending == "cancel" && <-waiting {
				cancel(broken)
			}
		}
		cancel(nil)
		expect(t, ending+": "+got, strings.Contains(got, want) && (got == "") == (want == ""), true)
		expect(t, ending+": the position", must(l.Position()), loader.Position{Sample: 4})
		expect(t, ending+": the loads that still run", loading.Load(), 0)
		expect(t, ending+": the live bytes", e.Stats().LiveBytes, before)
		must(0, own.Err())
	}
}

func TestSplitDealsEverySampleOnce(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	numbers := must(oa.Arange(e, oa.I32, 20))
	data := must(loader.FromMatrices(numbers))
	var dealt []int32
	for _, part := range must(loader.Split(data, 1, 15, 5)) {
		dealt = append(dealt, epochOf(t, must(loader.New(e, part, loader.Config{BatchSize: 4})))...)
	}
	expect(t, "whether they are in order", slices.IsSorted(dealt), false)
	expect(t, "the samples", slices.Sorted(slices.Values(dealt)), must(oa.Read[int32](numbers)))
	_, err := loader.Split(data, 1, 15, 4)
	expect(t, "whether a remainder is refused", errors.Is(err, oa.ErrArgument), true)
}

func TestPadSequences(t *testing.T) {
	pairs := must(oa.Arange(enginetest.Open(t, "cpu"), oa.I32, 6)).Reshape(3, 2)
	padded, lengths, err := loader.PadSequences([]*oa.Matrix{pairs.Narrow(0, 2, 3), pairs}, -1, 2)
	expect(t, "the shape", must(padded, err).Shape(), []int{2, 4, 2})
	expect(t, "the values", must(oa.Read[int32](padded)), []int{4, 5, -1, -1, -1, -1, -1, -1, 0, 1, 2, 3, 4, 5, -1, -1})
	expect(t, "the lengths", must(oa.Read[int32](lengths)), []int{1, 3})
}

func TestRefusals(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, config := range []loader.Config{{}, {BatchSize: 1, Workers: -1}, {BatchSize: 4, DropLast: true}} {
		_, err := loader.New(e, numbered(e, 3), config)
		expect(t, fmt.Sprint("whether it refuses ", config), errors.Is(err, oa.ErrArgument), true)
	}
	_, err := loader.FromMatrices(must(oa.Ones(e, []int{2})), must(oa.Ones(e, []int{3})))
	expect(t, "whether it refuses unequal lengths", errors.Is(err, oa.ErrShape), true)
}
