package safety

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

var growthScale = flag.Int("growth.scale", 1, "multiplies the rounds of TestTheProcessStaysSmall")

// A habit would grow a process by much more than its bound, if what each round leaves behind were kept.
type habit struct {
	device  string
	rounds  int
	bound   int // in MiB
	options []oa.Option
	scoped  bool // one Scope is around all the rounds
	start   func(e *oa.Engine) (round func(i int))
}

// on repeats a round on one tensor of that many bytes.
func on(bytes int, round func(x *oa.Matrix, i int)) func(*oa.Engine) func(int) {
	return func(e *oa.Engine) func(int) {
		x := block(e, bytes)
		return func(i int) { round(x, i) }
	}
}

// numberedPlan has a program of its own for each number, with a step for each of its bits.
func numberedPlan(number, bits int) *oa.Plan {
	return oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		y := in[0]
		for bit := range bits {
			if number>>bit&1 == 0 {
				y = y.Add(in[0])
			} else {
				y = y.Mul(in[0])
			}
		}
		return []*oa.Matrix{y}, nil
	})
}

func forgetAGraph(x *oa.Matrix, _ int) {
	_ = x.SetRequiresGrad(true)
	must(oa.Scope(func() ([]*oa.Matrix, error) {
		y := x
		for range 500 {
			y = y.Neg()
		}
		return []*oa.Matrix{y}, nil
	}))
}

func forgetAPlan(x *oa.Matrix, _ int) {
	plan := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		y := in[0]
		for range 50 {
			y = y.Softmax(0)
		}
		return []*oa.Matrix{y}, nil
	})
	_ = must(plan.Run(context.Background(), x))[0].Close()
}

// Each pair of dtypes, at each rank that cannot be merged away, is a program of its own.
func castAnew(x *oa.Matrix, i int) {
	must(oa.Scope(func() ([]*oa.Matrix, error) {
		y := x.Cast(oa.DType(i%12)).Reshape(2, 2, 2, 2, 2, 2, 2, 2)
		order := []int{0, 1, 2, 3, 4, 5, 6, 7}
		slices.Reverse(order[:1+i/144%8])
		return nil, y.Permute(order...).Cast(oa.DType(i / 12 % 12)).Err()
	}))
}

var habits = map[string]habit{
	"results":       {"cpu", 200, 300, nil, false, on(4*mebibyte, func(x *oa.Matrix, _ int) { x.Neg() })},
	"tiny":          {"cpu", 1_000_000, 350, nil, false, on(4, func(x *oa.Matrix, _ int) { x.Neg() })},
	"views":         {"cpu", 1_000_000, 350, nil, false, on(16, func(x *oa.Matrix, _ int) { x.Narrow(0, 1, 2) })},
	"graphs":        {"cpu", 1000, 350, nil, false, on(4, forgetAGraph)},
	"plans":         {"cpu", 2000, 350, nil, false, on(16, forgetAPlan)},
	"scopedResults": {"cpu", 200, 350, nil, true, on(4*mebibyte, func(x *oa.Matrix, _ int) { x.Neg() })},
	"scopedViews":   {"cpu", 1_200_000, 500, nil, true, on(16, func(x *oa.Matrix, _ int) { x.Narrow(0, 1, 2) })},
	"gpuResults":    {"vulkan", 100, 250, nil, false, on(4*mebibyte, func(x *oa.Matrix, _ int) { x.Neg() })},
	"queuedWork": {"vulkan", 8, 200, []oa.Option{oa.WithCacheLimit(0)}, false, on(40*mebibyte, func(x *oa.Matrix, _ int) {
		_ = x.Neg().Close()
	})},
	"closedPlans": {"vulkan", 100, 130, nil, false, on(16, func(x *oa.Matrix, i int) {
		plan := numberedPlan(i, 12)
		_ = must(plan.Run(context.Background(), x))[0].Close()
		_ = plan.Close()
	})},
	"eagerPrograms": {"vulkan", 100, 130, nil, false, on(1024, castAnew)},
}

func residentMebibytes(field string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), field+":")
	var kibibytes int
	must(fmt.Sscan(rest, &kibibytes))
	return kibibytes >> 10
}

// printGrowth prints how far a habit raises the process's peak size.
func printGrowth() error {
	var name string
	var scale int
	must(fmt.Sscan(os.Getenv("SCORIA_TEST_HABIT"), &name, &scale))
	h := habits[name]
	e := must(oa.NewEngine(append(h.options, oa.WithDevice(h.device))...))
	round := h.start(e)
	round(0)
	if err := e.Sync(context.Background()); err != nil {
		return err
	}
	before := residentMebibytes("VmRSS")
	repeat := func() ([]*oa.Matrix, error) {
		for i := range h.rounds * scale {
			round(1 + i)
		}
		return nil, nil
	}
	if h.scoped {
		must(oa.Scope(repeat))
	} else {
		must(repeat())
	}
	err := e.Sync(context.Background())
	fmt.Print(residentMebibytes("VmHWM") - before)
	return err
}

func TestTheProcessStaysSmall(t *testing.T) {
	for name, h := range habits {
		t.Run(name, func(t *testing.T) {
			enginetest.Open(t, h.device)
			child := exec.CommandContext(t.Context(), must(os.Executable()))
			// As beside a large Go heap, only the engine's own prompts start a collection.
			child.Env = append(os.Environ(), "GOGC=off", childVariable+"=growth",
				fmt.Sprint("SCORIA_TEST_HABIT=", name, " ", *growthScale))
			output, err := child.CombinedOutput()
			t.Logf("%d rounds grew it by %s MiB", h.rounds**growthScale, output)
			if grown, malformed := strconv.Atoi(string(output)); err != nil || malformed != nil || grown > h.bound {
				t.Errorf("the bound is %d MiB, and the child ended with %v", h.bound, err)
			}
		})
	}
}
