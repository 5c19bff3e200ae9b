package safety

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

const mebibyte = 1 << 20

func newLog() (*strings.Builder, oa.Option) {
	log := new(strings.Builder)
	return log, oa.WithLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

func block(e *oa.Engine, bytes int) *oa.Matrix { return must(oa.Ones(e, []int{bytes / 4})) }

func TestTheCacheCanBeCappedAndReleased(t *testing.T) {
	eachDevice(t, func(t *testing.T, device string) {
		e := enginetest.Open(t, device, oa.WithCacheLimit(3*mebibyte))
		must(oa.Scope(func() ([]*oa.Matrix, error) {
			for _, bytes := range []int{64, 4 * mebibyte, mebibyte, mebibyte, mebibyte, mebibyte} {
				block(e, bytes)
			}
			return nil, nil
		}))
		if cached := e.Stats().CachedBytes; cached < 2*mebibyte || cached > 3*mebibyte {
			t.Errorf("%d bytes are cached", cached)
		}
		if err := e.ReleaseCache(); err != nil || e.Stats().CachedBytes != 0 {
			t.Errorf("after ReleaseCache: %+v, %v", e.Stats(), err)
		}
		expectWorking(t, e)
	})
	expectKind(t, "a negative limit", errorOf(oa.NewEngine(oa.WithCacheLimit(-1))), oa.ErrArgument)
}

func TestChangingShapesDoNotGrowTheCache(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 150 {
			_ = block(e, 4+random.IntN(4*mebibyte>>random.IntN(4))).Close()
			if s := e.Stats(); s.CachedBytes > s.PeakBytes*3/2+32*mebibyte {
				t.Fatalf("past the default bound: %+v", s)
			}
		}
	})
}

func TestATrainingLoopDoesNotAskTheDeviceForMemory(t *testing.T) {
	eachRecipe(t, false, nil, func(_ *testing.T, e *oa.Engine, r recipe) {
		tr := newTrainer(e, r)
		defer tr.close()
		must(tr.step())
		must(tr.step())
		deviceFaults(e)(0, always)
		defer deviceFaults(e)(0, 0)
		for range 3 {
			must(tr.step())
		}
	})
}

func TestForgottenThingsStayBounded(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const limit = 16 * mebibyte
	inScope := func(f func(x *oa.Matrix)) func(*oa.Matrix) {
		return func(x *oa.Matrix) { must(oa.Scope(func() ([]*oa.Matrix, error) { f(x); return nil, nil })) }
	}
	ways := map[string]func(x *oa.Matrix){
		"results": func(x *oa.Matrix) { x.Neg() },
		"kept":    inScope(func(x *oa.Matrix) { x.Neg().Keep() }),
		"plans": inScope(func(x *oa.Matrix) {
			plan := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
				return []*oa.Matrix{in[0].Sub(in[0].Add(in[0]).Reshape(512, 512).Softmax(-1).Flatten())}, nil
			})
			must(plan.Run(context.Background(), x))
		}),
	}
	eachDevice(t, func(t *testing.T, device string) {
		for name, forget := range ways {
			log, logged := newLog()
			e := enginetest.Open(t, device, oa.WithMemoryLimit(limit), logged)
			x := block(e, mebibyte)
			for range 30 {
				forget(x)
			}
			// The collections come before the limit refuses anything.
			if peak := e.Stats().PeakBytes; peak >= limit || !strings.Contains(log.String(), "prompted a collection") {
				t.Errorf("%s: a peak of %d bytes, and this log:\n%s", name, peak, log)
			}
		}
	})
}

func TestALongScopeFreesWhatItForgetsAndKeepsTheRest(t *testing.T) {
	eachDevice(t, func(t *testing.T, device string) {
		e := enginetest.Open(t, device, oa.WithMemoryLimit(8*mebibyte))
		var held, kept *oa.Matrix
		returned := must(oa.Scope(func() ([]*oa.Matrix, error) {
			held, kept = block(e, 8), block(e, 12)
			result := block(e, 16)
			for range 20 {
				must(oa.Scope(func() ([]*oa.Matrix, error) { return []*oa.Matrix{block(e, mebibyte)}, nil }))
			}
			kept.Keep()
			return []*oa.Matrix{result}, held.Neg().Err()
		}))[0]
		expectKind(t, "a tensor that the scope still held", held.Err(), oa.ErrClosed)
		runtime.GC()
		if a, b := must(kept.At(2)), must(returned.At(3)); a != 1 || b != 1 {
			t.Errorf("the kept tensor holds %v, and the returned one %v", a, b)
		}
	})
}

func TestAScopeDoesNotListWhatWasClosed(t *testing.T) {
	x := block(enginetest.Open(t, "cpu"), 4)
	must(oa.Scope(func() ([]*oa.Matrix, error) {
		first := x.Neg()
		gone := weak.Make(first)
		_ = first.Close()
		for range 20_000 {
			_ = x.Neg().Close()
		}
		if runtime.GC(); gone.Value() != nil {
			t.Error("the scope still refers to the first tensor")
		}
		return nil, nil
	}))
}

func TestIdleArenasGiveWay(t *testing.T) {
	eachDevice(t, func(t *testing.T, device string) {
		e := enginetest.Open(t, device, oa.WithMemoryLimit(8*mebibyte))
		plan := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
			return []*oa.Matrix{in[0].MatMulNT(in[0]).Softmax(-1).Sum(-1)}, nil
		})
		x := must(oa.Ones(e, []int{768, 1}))
		for range 2 {
			if got := must(must(plan.Run(t.Context(), x))[0].Item()); got < 767 || got > 769 || e.Stats().LiveBytes < 2*mebibyte {
				t.Fatalf("got %v, with %+v", got, e.Stats())
			}
			_ = block(e, 7*mebibyte).Close()
		}
	})
}

func TestARetryDrawsTheSameNumbers(t *testing.T) {
	eachDevice(t, func(t *testing.T, device string) {
		e := enginetest.Open(t, device, oa.WithCacheLimit(0))
		x, seen := block(e, 64), map[float64]bool{}
		for spared := range 4 {
			e.SetRNGSeed(5)
			deviceFaults(e)(spared, 1)
			seen[must(x.PhiloxUniform(0, 1, 0).At(0))] = true
		}
		if len(seen) != 1 {
			t.Errorf("the draws differ: %v", seen)
		}
	})
}

func TestRefusalsAreLogged(t *testing.T) {
	log, logged := newLog()
	e := enginetest.Open(t, "cpu", oa.WithMemoryLimit(mebibyte), logged)
	huge := plax.BroadcastInDim(tenzr.Scalar(e, oa.F32, 1), []int{mebibyte}, nil)
	expectKind(t, "a read", errorOf(tenzr.Read[float32](huge)), oa.ErrOutOfMemory)
	for _, want := range []string{`level=INFO msg="scoria: opened an engine" device=cpu`, `level=WARN msg="scoria: out of memory"`} {
		if strings.Count(log.String(), want) != 1 {
			t.Errorf("the log should have %q once:\n%s", want, log)
		}
	}
}

// collectionTimer adds up what the engine logs of its collections.
type collectionTimer struct {
	slog.Handler
	took []time.Duration
}

func (c *collectionTimer) Enabled(context.Context, slog.Level) bool { return true }

func (c *collectionTimer) Handle(_ context.Context, record slog.Record) error {
	for attribute := range record.Attrs {
		if attribute.Key == "took" {
			c.took = append(c.took, attribute.Value.Duration())
		}
	}
	return nil
}

// BenchmarkCollector drops 100 MB of tensors a second, beside 1 GB of Go objects that point at each other. An iteration
// lasts from the start of one prompted collection to the start of the next.
func BenchmarkCollector(b *testing.B) {
	type node struct{ links [8]*node }
	var chain *node
	percent := debug.SetGCPercent(-1) // collections would only slow the set-up
	for range 1 << 30 / 64 {
		chain = &node{[8]*node{chain}}
	}
	debug.SetGCPercent(percent)
	runtime.GC()
	timer := &collectionTimer{Handler: slog.DiscardHandler}
	e := enginetest.Open(b, "cpu", oa.WithLogger(slog.New(timer)))
	tick := time.Tick(10 * time.Millisecond)
	awaitCollection := func() (start time.Time) {
		for seen := len(timer.took); len(timer.took) == seen; block(e, 1e6) {
			<-tick
			start = time.Now()
		}
		return start
	}
	var collecting time.Duration
	first, last := awaitCollection(), time.Time{}
	for b.Loop() {
		collecting += timer.took[len(timer.took)-1]
		last = awaitCollection()
	}
	b.ReportMetric(100*collecting.Seconds()/last.Sub(first).Seconds(), "%-collecting")
	b.ReportMetric(collecting.Seconds()/float64(b.N), "s/collection")
	b.ReportMetric(float64(e.Stats().PeakBytes)/1e6, "peak-MB")
	runtime.KeepAlive(chain)
}
