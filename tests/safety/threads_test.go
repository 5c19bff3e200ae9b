package safety

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// crowd has that many goroutines compute, read, wait for the device, and take turns in a plan that counts them.
func crowd(e *oa.Engine, goroutines, size int) error {
	x, count := must(oa.Ones(e, []int{size, size})), must(oa.Zeros(e, []int{1}))
	plan := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) {
		return []*oa.Matrix{x.MatMulNT(x)}, count.AddScalarInPlace(1)
	})
	ctx, start := context.Background(), make(chan struct{})
	visits := []func() error{
		func() error { return errorOf(plan.Run(ctx)) },
		func() error { return errorOf(x.MatMulNT(x).At(0)) },
		func() error { return errors.Join(x.MatMulNT(x).Err(), e.Sync(ctx)) },
	}
	failures := make([]error, goroutines)
	var all sync.WaitGroup
	for i := range failures {
		all.Go(func() {
			<-start
			_, failures[i] = oa.Scope(func() ([]*oa.Matrix, error) { return nil, visits[i%len(visits)]() })
		})
	}
	close(start)
	all.Wait()
	if got, want := must(count.Item()), (goroutines+2)/3; got != float64(want) {
		return fmt.Errorf("the plan counted %v runs of %d", got, want)
	}
	return errors.Join(failures...)
}

func checkThreads() error {
	e := must(oa.NewEngine())
	size := 256
	if e.Device().Spec() != "cpu" {
		size = 32
	}
	if err := crowd(e, 1000, size); err != nil {
		return err
	}
	// Go never ends a thread. There are four gates in use, for eight each, and Go has some threads of its own.
	if threads := goThreads(); threads > 48 {
		return fmt.Errorf("%d threads have been started", threads)
	}
	return e.Close()
}

func TestAThousandGoroutinesShareFewThreads(t *testing.T) {
	eachDevice(t, func(t *testing.T, device string) {
		enginetest.Open(t, device)
		expectSilentChild(t, "threads", "SCORIA_DEVICE="+device, "GOMAXPROCS=2")
	})
}

func TestConcurrentCrowd(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		if err := crowd(e, 120, 8); err != nil {
			t.Fatal(err)
		}
	})
}

// A run keeps its turn while its replicas start, and one of them needs the engine on which the other runs wait.
func TestConcurrentRunsDoNotShutOutAReplica(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		mesh := must(tenzr.NewMesh([]*oa.Engine{e, enginetest.Open(t, "cpu")}, []int{2}, []string{"x"}))
		sum := tenzr.ShardMap(func(args ...*tenzr.Array) ([]*tenzr.Array, error) {
			return []*tenzr.Array{plax.Psum(args[0], "x")}, nil
		}, mesh, []tenzr.PartitionSpec{{{"x"}}}, []tenzr.PartitionSpec{nil})
		total := must(oa.Zeros(e, []int{1}))
		plan := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) {
			sums, err := sum(tenzr.Full(e, oa.F32, []int{2}, 1))
			if err != nil {
				return nil, err
			}
			return nil, total.AddInPlace(sums[0].Matrix())
		})
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		runs := 8*runtime.GOMAXPROCS(0) + 32
		var all sync.WaitGroup
		for range runs {
			all.Go(func() {
				if _, err := plan.Run(ctx); err != nil {
					t.Error(err)
				}
			})
		}
		if all.Wait(); must(total.Item()) != float64(2*runs) {
			t.Errorf("%d runs added up to %v", runs, total)
		}
	})
}

// Each goroutine has its own model, so nothing but the engine and its threads is shared.
func TestConcurrentTraining(t *testing.T) {
	eachRecipe(t, false, []oa.Option{oa.WithThreads(3), oa.WithCacheLimit(4096)}, func(t *testing.T, e *oa.Engine, r recipe) {
		var all, watcher sync.WaitGroup
		watching, stop := context.WithCancel(t.Context())
		watcher.Go(func() {
			for ; watching.Err() == nil; time.Sleep(100 * time.Microsecond) {
				if s := e.Stats(); s.LiveBytes < 0 || s.CachedBytes < 0 {
					t.Errorf("impossible counts: %+v", s)
				}
			}
		})
		for range 3 {
			all.Go(func() {
				tr := newTrainer(e, r)
				defer tr.close()
				for range 3 {
					large := block(e, mebibyte/4)
					if err := errors.Join(errorOf(tr.step()), large.Close(), e.ReleaseCache()); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		stop()
		if watcher.Wait(); e.Stats().LiveBytes != 0 {
			t.Errorf("%d bytes have leaked", e.Stats().LiveBytes)
		}
	})
}
