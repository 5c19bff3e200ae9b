package safety

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

var (
	fuzzTime = flag.Duration("fuzz.time", 0, "go on with new seeds for this long, in each test and on each back end")
	fuzzSeed = flag.Uint64("fuzz.seed", 0, "the first seed; by default 1, or with fuzz.time the clock")
	fuzzOnly = flag.String("fuzz.only", "", "explore only the functions whose names match")
)

func eachDevice(t *testing.T, test func(t *testing.T, device string)) {
	for _, device := range []string{"cpu", "vulkan"} {
		t.Run(device, func(t *testing.T) { test(t, device) })
	}
}

// fuzz runs an episode in a new world for each seed.
func fuzz(t *testing.T, episode func(w *world, onCPU bool)) {
	t.Setenv("SCORIA_DEVICE", "cpu")
	t.Chdir(t.TempDir()) // some functions save files
	eachDevice(t, func(t *testing.T, device string) {
		seed, deadline := max(*fuzzSeed, 1), time.Now().Add(*fuzzTime)
		if *fuzzSeed == 0 && *fuzzTime > 0 {
			seed = uint64(time.Now().UnixMicro())
		}
		for more := true; more; seed, more = seed+1, time.Now().Before(deadline) && !t.Failed() {
			// A crash would lose the test's own log.
			fmt.Fprintf(os.Stderr, "%s -fuzz.seed=%d\n", t.Name(), seed)
			w := newWorld(t, device, seed)
			episode(w, device == "cpu")
			t.Logf("%d calls", w.calls.Load())
			_, _ = w.engine.Close(), w.foreign.Close()
		}
	})
}

// expectNothingLive waits for the collector to free all that the engine holds.
func expectNothingLive(t *testing.T, e *oa.Engine) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); e.Stats().LiveBytes != 0; time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatalf("%d bytes have leaked", e.Stats().LiveBytes)
		}
	}
}

func expectWorking(t *testing.T, e *oa.Engine) {
	t.Helper()
	x, err := oa.Full(e, []int{4}, 3)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := x.Mul(x).Sum(-1).Item(); got != 36 || err != nil {
		t.Fatalf("the engine no longer works: got %v, %v", got, err)
	}
}

func expectKind(t *testing.T, what string, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("%s: got %v, want %v", what, err, kind)
	}
}

// forget drops all that the world has made, after which its engines must be as new.
func (w *world) forget() {
	clear(w.shelves)
	for _, e := range []*oa.Engine{w.engine, w.foreign} {
		expectNothingLive(w.t, e)
		expectWorking(w.t, e)
	}
}

// A shader that trusted these would reach outside its buffers.
var takesIndices = regexp.MustCompile(`^(oa|plax)\.(MoE|Grouped|Gather|Scatter$|TakeAlong|DynamicSlice$|CrossEntropy)`)

func TestFuzzEachFunction(t *testing.T) {
	only := regexp.MustCompile(*fuzzOnly)
	fuzz(t, func(w *world, onCPU bool) {
		var explored int
		var missed []string
		for _, i := range w.Perm(len(fuzzed())) {
			f := fuzzed()[i]
			// A software driver compiles a shader for nearly every call, so Vulkan gets a sample.
			sampled := onCPU || *fuzzOnly != "" || takesIndices.MatchString(f.name) || w.oneIn(24)
			if !sampled || !only.MatchString(f.name) {
				continue
			}
			if explored++; !w.explore(f, 80, 12) {
				missed = append(missed, f.name)
			}
		}
		w.t.Logf("no call worked for %d of %d functions: %v", len(missed), explored, missed)
		if explored > 200 && len(missed) > explored/5 {
			w.t.Error("the fuzzer does not get past the checks of the arguments")
		}
		w.forget()
	})
}

// wander makes calls that take the results of earlier ones.
func (w *world) wander(steps int) {
	var latest []*oa.Matrix
	for range steps {
		if w.oneIn(8) {
			w.explore(w.frame(), 2, 2)
		}
		if w.oneIn(6) {
			latest = nil
		}
		if old, ok := w.recall(matrixType, shelfSize); ok {
			latest = append(latest, asMatrix(old))
		}
		latest = append(latest[max(len(latest)-2, 0):], w.callWith(latest).matrices...)
	}
}

func stepsFor(onCPU bool) int {
	if onCPU {
		return 2000
	}
	return 100
}

func TestFuzzSequences(t *testing.T) {
	fuzz(t, func(w *world, onCPU bool) {
		w.wander(stepsFor(onCPU))
		w.forget()
		w.wander(20)
		_ = w.engine.Close()
		w.wander(100)
	})
}

// Goroutines share every tensor and plan. In the second round, one closes the engine under the others.
func TestFuzzConcurrent(t *testing.T) {
	fuzz(t, func(w *world, onCPU bool) {
		for _, closes := range []bool{false, true} {
			var all sync.WaitGroup
			for worker := range 4 {
				all.Go(func() {
					w.wander(stepsFor(onCPU) / 16)
					if closes && worker == 0 {
						_ = w.engine.Close()
					}
					w.wander(stepsFor(onCPU) / 16)
				})
			}
			if all.Wait(); !closes {
				w.forget()
			}
		}
		expectWorking(w.t, enginetest.Open(w.t, w.engine.Device().Spec()))
	})
}
