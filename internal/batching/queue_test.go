package batching_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/scoria-ml/scoria/internal/batching"
)

const poison = 99

var errPoison = errors.New("poison")

// rig has one worker, whose batches of 10 tokens each wait for a step. A text's vector is its first id.
type rig struct {
	queue   *batching.Queue[[]int32, []float32]
	proceed chan struct{}
	batches []string // the first ids of their texts
	stopped int
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{proceed: make(chan struct{})}
		r.queue = batching.NewQueue(batching.Shape{Tokens: 10, Workers: 1}, func(ids []int32) int { return len(ids) }, r.run)
		test(t, r)
	})
}

func (r *rig) run(ctx context.Context, texts [][]int32) (vectors [][]float32, err error) {
	var names []int32
	for _, ids := range texts {
		names, vectors = append(names, ids[0]), append(vectors, []float32{float32(ids[0])})
	}
	r.batches = append(r.batches, fmt.Sprint(names))
	select {
	case <-r.proceed:
	case <-ctx.Done():
		r.stopped++
		return nil, ctx.Err()
	}
	if slices.Contains(names, poison) {
		return nil, errPoison
	}
	return vectors, nil
}

func text(name int32, length int) []int32 { return slices.Repeat([]int32{name}, length) }

// call starts a call that must end with that error, or with its own vectors. It returns what makes the caller leave.
func (r *rig) call(t *testing.T, want error, texts ...[]int32) (leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		vectors, err := r.queue.Do(ctx, texts)
		own := func(vector []float32, ids []int32) bool { return vector[0] == float32(ids[0]) }
		if !errors.Is(err, want) || err == nil && !slices.EqualFunc(vectors, texts, own) {
			t.Errorf("%v got %v, %v; want the error %v", texts, vectors, err, want)
		}
	}()
	synctest.Wait()
	return func() {
		cancel()
		synctest.Wait()
	}
}

func (r *rig) step() {
	r.proceed <- struct{}{}
	synctest.Wait()
}

func (r *rig) expect(t *testing.T, batches ...string) {
	t.Helper()
	close(r.proceed)
	synctest.Wait()
	if !slices.Equal(r.batches, batches) {
		t.Errorf("the batches were %v, want %v", r.batches, batches)
	}
}

func TestWaitingCallsShareFullBatches(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.call(t, nil, text(1, 2))
		r.call(t, nil, text(2, 1), text(3, 4))
		r.call(t, nil, text(4, 12))
		r.call(t, nil, text(5, 3), text(6, 5))
		r.expect(t, "[1]", "[3 2 6]", "[4]", "[5]")
	})
}

func TestALargeCallTakesTurns(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.call(t, nil, text(1, 10), text(1, 10), text(1, 10), text(1, 10))
		r.call(t, nil, text(2, 10))
		r.expect(t, "[1]", "[1]", "[2]", "[1]", "[1]")
	})
}

func TestAFailureReachesOnlyTheCallAtFault(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.call(t, nil, text(1, 1))
		r.call(t, nil, text(2, 4))
		r.call(t, errPoison, text(poison, 3), text(3, 9))
		r.call(t, nil, text(4, 3))
		close(r.proceed)
		synctest.Wait()
		if r.batches[1] != "[2 99 4]" || slices.Contains(r.batches, "[3]") {
			t.Errorf("the batches were %v", r.batches)
		}
	})
}

func TestACallThatLeavesTakesOnlyItsOwnWorkAway(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.call(t, nil, text(1, 1))
		r.call(t, nil, text(2, 5))
		leaveRunning := r.call(t, context.Canceled, text(3, 5), text(3, 5))
		r.call(t, context.Canceled, text(4, 1))()
		r.step()
		leaveRunning()
		r.expect(t, "[1]", "[2 3]")
	})
}

func TestABatchStopsWhenAllItsCallsHaveLeft(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.call(t, nil, text(1, 1))
		first, second := r.call(t, context.Canceled, text(2, 1), text(2, 1)), r.call(t, context.Canceled, text(3, 1))
		r.step()
		if first(); r.stopped != 0 {
			t.Error("the batch stopped while a call wanted it")
		}
		if second(); r.stopped != 1 {
			t.Error("the batch went on")
		}
		r.expect(t, "[1]", "[2 2 3]")
	})
}
