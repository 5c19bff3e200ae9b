package tests

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

type matrices = []*oa.Matrix

var (
	nan = math.NaN()
	inf = math.Inf(1)
)

// tolerances bound |got - want| / (1 + |want|), where the terms of a sum have a total size of about 1.
var tolerances = map[oa.DType]float64{oa.F16: 1e-3, oa.BF16: 8e-3, oa.F32: 4e-6, oa.F64: 1e-13}

var (
	sharedMutex   sync.Mutex
	sharedEngines = map[string]*oa.Engine{}
)

// shared returns an engine that outlives the test, so that Vulkan compiles each shader once. A test that looks at
// its counters or its seeds must not be parallel.
func shared(t *testing.T, device string, threads int) *oa.Engine {
	sharedMutex.Lock()
	defer sharedMutex.Unlock()
	key := fmt.Sprint(device, threads)
	if sharedEngines[key] == nil {
		e, err := oa.NewEngine(oa.WithDevice(device), oa.WithThreads(threads))
		if err != nil {
			return enginetest.Open(t, device) // skips or fails
		}
		sharedEngines[key] = e
	}
	return sharedEngines[key]
}

// each runs a subtest on each back end's shared engine.
func each(t *testing.T, test func(t *testing.T, e *oa.Engine)) {
	for _, device := range []string{"cpu", "vulkan"} {
		t.Run(device, func(t *testing.T) { test(t, shared(t, device, 2)) })
	}
}

func scoped(f func()) {
	must(oa.Scope(func() (matrices, error) {
		f()
		return nil, nil
	}))
}

// inParallel returns a subtest that runs beside its siblings, and frees what it makes.
func inParallel(test func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		t.Parallel()
		scoped(func() { test(t) })
	}
}

func isCPU(e *oa.Engine) bool { return e.Device().Spec() == "cpu" }

// rounds picks a number of trials. Vulkan gets fewer, since a software driver is slow to compile each new program.
func rounds(e *oa.Engine, onCPU, onVulkan int) int {
	if isCPU(e) {
		return onCPU
	}
	return onVulkan
}

// property is rapid.Check with a fixed seed and that many trials, unless the command line sets rapid's own flags.
func property(t *testing.T, trials int, holds func(*rapid.T)) {
	defaults := map[string]string{"rapid.checks": strconv.Itoa(trials), "rapid.seed": "1", "rapid.nofailfile": "true"}
	for name, value := range defaults {
		if !slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-"+name) }) {
			check(t, flag.Set(name, value))
		}
	}
	rapid.Check(t, holds)
}

// reporter is what testing.T and rapid.T share.
type reporter interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

func errorOf[T any](_ T, err error) error { return err }

func check(t reporter, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("%v", err)
	}
}

func expectError(t reporter, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func expectEqual[T comparable](t reporter, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// expect holds a matrix to its dtype's tolerance.
func expect(t reporter, what string, got *oa.Matrix, want array) {
	t.Helper()
	expectWithin(t, what, got, want, tolerances[want.dtype])
}

func expectWithin(t reporter, what string, m *oa.Matrix, want array, tolerance float64) {
	t.Helper()
	got, err := fetch(m)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if got.dtype != want.dtype || !slices.Equal(got.shape, want.shape) {
		t.Fatalf("%s: got %v %v, want %v %v", what, got.dtype, got.shape, want.dtype, want.shape)
	}
	for i, w := range want.data {
		g := got.data[i]
		near := !math.IsInf(w, 0) && math.Abs(g-w) <= tolerance*(1+math.Abs(w))
		if !near && g != w && (!math.IsNaN(g) || !math.IsNaN(w)) {
			t.Errorf("%s: element %d of %v %v is %v, want %v", what, i, got.dtype, got.shape, g, w)
			return
		}
	}
}

// capture returns a plan of a function that has one result.
func capture(f func(in matrices) *oa.Matrix) *oa.Plan {
	return oa.Capture(func(in ...*oa.Matrix) (matrices, error) { return matrices{f(in)}, nil })
}

// run returns a plan's first result.
func run(p *oa.Plan, in ...*oa.Matrix) *oa.Matrix {
	results, err := p.Run(context.Background(), in...)
	if err != nil {
		return oa.Chain(nil, err)
	}
	return results[0]
}

// runOnce calls f through a plan of its own.
func runOnce(f func(in ...*oa.Matrix) (matrices, error), in ...*oa.Matrix) (matrices, error) {
	p := oa.Capture(f)
	defer p.Close()
	return p.Run(context.Background(), in...)
}

// dispatches counts the kernels that f launches.
func dispatches(e *oa.Engine, f func()) int64 {
	before := e.Stats().Dispatches
	f()
	return e.Stats().Dispatches - before
}
