package safety

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tests/safety/internal/heap"
)

var heapStride = flag.Int("heap.stride", 97, "fail only every Nth allocation of the C++ heap in turn")

const always = math.MaxInt32

// injector makes allocations fail, after sparing some.
type injector func(spared, refused int)

func deviceFaults(e *oa.Engine) injector {
	return func(spared, refused int) {
		if err := (*tensor.Engine)(e).Do("inject", abi.InjectFaults, uint64(spared)<<32|uint64(refused)); err != nil {
			panic(err)
		}
	}
}

// failAt makes the allocations of a first step fail from one of them on, and then that one alone. It reports whether
// the step needs that many.
func failAt(t *testing.T, e *oa.Engine, r recipe, inject injector, spared int, want float64) (needed bool) {
	t.Helper()
	for _, refused := range []int{always, 1} {
		what := fmt.Sprintf("with %d allocations spared and %d refused", spared, refused)
		tr := newTrainer(e, r)
		inject(spared, refused)
		got, err := tr.step()
		inject(0, 0)
		switch {
		case err == nil && got != want:
			t.Fatalf("%s: got %v, want %v", what, got, want)
		case err != nil:
			needed = true
			expectKind(t, what, err, oa.ErrOutOfMemory)
			if got, err := tr.step(); err != nil || math.IsNaN(got) {
				t.Fatalf("%s: the next step gave %v, %v", what, got, err)
			}
		}
		if tr.close(); e.Stats().LiveBytes != 0 {
			t.Fatalf("%s: %d bytes have leaked", what, e.Stats().LiveBytes)
		}
	}
	return needed
}

func failInTurn(t *testing.T, e *oa.Engine, r recipe, inject injector, stride int) {
	tr := newTrainer(e, r)
	want := must(tr.step())
	tr.close()
	spared := 0
	for failAt(t, e, r, inject, spared, want) {
		spared += stride
	}
	if t.Logf("a step makes about %d allocations", spared); spared < 3 {
		t.Error("the faults were not injected")
	}
}

// Without a cache, each of the pool's allocations is one of the device's.
func TestFaultAtEveryAllocationOfTheDevice(t *testing.T) {
	eachRecipe(t, !heap.Watched(), []oa.Option{oa.WithCacheLimit(0)}, func(t *testing.T, e *oa.Engine, r recipe) {
		failInTurn(t, e, r, deviceFaults(e), 1)
	})
}

func TestFaultAtAllocationsOfTheHeap(t *testing.T) {
	if !heap.Watched() {
		t.Skip("this needs a sanitized core: make test-asan")
	}
	eachRecipe(t, *heapStride == 1, nil, func(t *testing.T, warm *oa.Engine, r recipe) {
		// A first engine sets up what lasts as long as the process.
		tr := newTrainer(warm, r)
		must(tr.step())
		tr.close()
		before := heap.Blocks()

		e := enginetest.Open(t, warm.Device().Spec())
		failInTurn(t, e, r, func(spared, refused int) { heap.InjectFaults(spared, refused) }, *heapStride)
		if _ = e.Close(); heap.Blocks() > before {
			t.Errorf("%d blocks have leaked", heap.Blocks()-before)
		}
	})
}

func TestFaultAtEverySubmit(t *testing.T) {
	for _, fault := range []string{"submit", "lost"} {
		for _, captured := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/captured=%v/vulkan", fault, captured), func(t *testing.T) {
				submit := 1
				for losesDevice(t, fmt.Sprint(fault, ":", submit), captured) {
					submit++
				}
				if t.Logf("two steps make %d submits", submit-1); submit < 3 {
					t.Error("the faults were not injected")
				}
			})
		}
	}
}

// losesDevice trains on a new engine, and reports whether that came as far as the fault.
func losesDevice(t *testing.T, fault string, captured bool) bool {
	t.Setenv("SCORIA_VULKAN_FAULT", fault)
	log, logged := newLog()
	e := enginetest.Open(t, "vulkan", logged)
	defer e.Close()
	tr := newTrainer(e, recipe{captured: captured})
	_, first := tr.step()
	_, second := tr.step()
	if errors.Join(first, second) == nil {
		return false
	}
	for what, err := range map[string]error{
		"the second step": second,
		"a view":          tr.tokens.Reshape(2, 4).Err(),
		"a read":          errorOf(tr.tokens.Bytes()),
		"a new matrix":    errorOf(oa.Zeros(e, []int{0})),
		"Sync":            e.Sync(context.Background()),
		"ReleaseCache":    e.ReleaseCache(),
	} {
		expectKind(t, fault+": "+what, err, oa.ErrDeviceLost)
	}
	if tr.close(); e.Stats().LiveBytes != 0 {
		t.Errorf("%s: %d bytes have leaked", fault, e.Stats().LiveBytes)
	}
	if strings.Count(log.String(), "level=ERROR") != 1 {
		t.Errorf("%s: the log should tell of the loss once:\n%s", fault, log)
	}
	return true
}

func errorOf[T any](_ T, err error) error { return err }

func TestTheDefaultEngineIsReplacedAfterAFault(t *testing.T) {
	enginetest.Open(t, "vulkan")
	t.Setenv("SCORIA_DEVICE", "vulkan")
	_ = must(oa.Default()).Close()
	t.Setenv("SCORIA_VULKAN_FAULT", "submit:1")
	lost := must(oa.Default())
	defer lost.Close()
	expectKind(t, "a read", errorOf(must(oa.FromF32([]int{1}, []float32{1})).Item()), oa.ErrDeviceLost)

	t.Setenv("SCORIA_VULKAN_FAULT", "")
	fresh := must(oa.Default())
	defer fresh.Close()
	expectWorking(t, fresh)
}
