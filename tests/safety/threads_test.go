package safety

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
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

// Each goroutine has its own model, so nothing but the engine and its threads is shared.
func TestConcurrentTraining(t *testing.T) {
	eachKindOfStep(t, func(t *testing.T, device string, captured bool) {
		e := enginetest.Open(t, device, oa.WithThreads(3), oa.WithCacheLimit(4096))
		var all sync.WaitGroup
		for range 3 {
			all.Go(func() {
				tr := newTrainer(e, captured)
				defer tr.close()
				for range 3 {
					large := block(e, mebibyte/4)
					if err := errors.Join(errorOf(tr.step()), large.Close(), e.ReleaseCache()); err != nil {
						t.Error(err)
					}
				}
			})
		}
		if all.Wait(); e.Stats().LiveBytes != 0 {
			t.Errorf("%d bytes have leaked", e.Stats().LiveBytes)
		}
	})
}
