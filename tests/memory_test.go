package tests

import (
	"io"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

const mebibyte = 1 << 20

func block(e *oa.Engine) *oa.Matrix { return oa.Chain(oa.Ones(e, []int{mebibyte / 4})) }

func recovered(f func()) (cause any) {
	defer func() { cause = recover() }()
	f()
	return nil
}

func TestScopeFreesAllButWhatLeavesIt(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		outside := block(e)
		var freed, kept, elsewhere, inner *oa.Matrix
		results := must(oa.Scope(func() (matrices, error) {
			freed = outside.Neg()
			var other sync.WaitGroup
			other.Go(func() { elsewhere = block(e) })
			other.Wait()
			inner = must(oa.Scope(func() (matrices, error) {
				kept = block(e).Keep()
				return matrices{block(e)}, nil
			}))[0]
			return matrices{inner.Neg().Narrow(0, 0, 1), outside, nil}, inner.Err()
		}))
		expectEqual(t, "live bytes", e.Stats().LiveBytes, 4*mebibyte)
		expectError(t, freed.Err(), oa.ErrClosed)
		expectError(t, inner.Err(), oa.ErrClosed)
		expect(t, "a view of a freed matrix", results[0], list(oa.F32, -1))
		check(t, kept.Err(), elsewhere.Err(), outside.Err())
		check(t, kept.Close(), elsewhere.Close(), outside.Close(), results[0].Close())

		expectError(t, errorOf(oa.Scope(func() (matrices, error) { return matrices{block(e)}, io.EOF })), io.EOF)
		expectEqual(t, "the panic", recovered(func() { scoped(func() { panic(block(e).Rank()) }) }), any(1))
		stats := e.Stats()
		expectEqual(t, "live bytes at the end", stats.LiveBytes, 0)
		expectEqual(t, "cached bytes", stats.CachedBytes, stats.PeakBytes)
	})
}

func TestScopeKeepsAccumulators(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x := list(oa.F32, 3).leafOn(e)
		for range 2 {
			scoped(func() { check(t, x.Pow(2).Backward()) })
		}
		expect(t, "the gradient", x.GradMatrix(), list(oa.F32, 12))
	})
}

func TestTheMemoryLimit(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for _, device := range []string{"cpu", "vulkan"} {
		t.Run(device, func(t *testing.T) {
			e := enginetest.Open(t, device, oa.WithMemoryLimit(8*mebibyte))
			x := block(e)
			// Garbage is collected before the limit refuses anything.
			for range 30 {
				x = x.AddScalar(1)
			}
			expectError(t, x.RepeatInterleave(8, 0).Err(), oa.ErrOutOfMemory)
			expect(t, "a result after the refusal", x.Max(-1), list(oa.F32, 31))
			if stats := e.Stats(); max(stats.PeakBytes, stats.LiveBytes+stats.CachedBytes) > 8*mebibyte {
				t.Errorf("past the limit: %+v", stats)
			}
		})
	}
}

// Whatever the order, each call works or says that something is closed.
func TestClosingDuringConcurrentUse(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x, target := counting(oa.F32, 32, 32).leafOn(e), counting(oa.F32, 32, 32).on(e)
		p := capture(func(in matrices) *oa.Matrix { return in[0].Add(target) })
		closers := []func() error{p.Close, target.Close, x.Close, e.Close}
		var all sync.WaitGroup
		for worker := range 8 {
			all.Go(func() {
				for i := range 30 {
					for _, err := range []error{
						x.MatMulNT(x).Sum(-1).Backward(), target.AddInPlace(target.Permute(1, 0)), x.ZeroGrad(),
						errorOf(run(p, x).Bytes()),
					} {
						if err != nil {
							expectError(t, err, oa.ErrClosed)
						}
					}
					if worker == 0 && i >= 12 && i%4 == 0 {
						_ = closers[(i/4+1)%4]()
					}
					runtime.Gosched()
				}
			})
		}
		all.Wait()
	})
}

func TestConcurrentBackwardPassesAllCount(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		x := list(oa.F32, 1, 2).leafOn(e)
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				for range 25 {
					scoped(func() { expectError(t, x.Mul(x).Sum(-1).Backward(), nil) })
				}
			})
		}
		all.Wait()
		expect(t, "the gradient", x.GradMatrix(), list(oa.F32, 400, 800))
	})
}
