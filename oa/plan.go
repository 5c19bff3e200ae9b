package oa

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/scoria-ml/scoria/internal/tensor"
)

// Plan is a function that is traced once for each kind of input, fused, and then replayed.
type Plan tensor.Plan

func (p *Plan) core() *tensor.Plan { return (*tensor.Plan)(p) }

// Capture returns a plan of f, which it does not call yet.
//
// Go values that f reads are frozen at the trace, unless it calls [Guard], and f may not read a tensor on the host. Its
// writes in place, its calls of Backward and its random ops take effect once for each run.
func Capture(f func(in ...*Matrix) ([]*Matrix, error)) *Plan {
	if f == nil {
		return (*Plan)(tensor.NewPlan(nil))
	}
	return (*Plan)(tensor.NewPlan(func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		results, err := f(matrices(inputs)...)
		return cores(results), err
	}))
}

// Guard makes the plan that is being traced depend on the value at p, so that a later Run traces again if it has changed.
// That covers its fields and the elements of its slices and maps. Pointers, interfaces and functions are compared by
// identity, and not followed. Outside a trace it does nothing. A layer calls it on itself in Forward.
func Guard[T any](p *T) { tensor.Guard(p) }

// Run gives what a call of the function would, by replaying its trace. It traces first if the inputs are of a new kind,
// or if something that the trace relied on has changed. The results belong to the caller, and carry their gradient graph.
// Many goroutines may run one plan at once. A run that returns the context's error has written nothing.
//
// It can be stopped up to its first write to an input or a closed-over matrix, or to the end of its last collective. A
// long run that writes little copies what it will overwrite, and can then be stopped between any two kernels or submits.
func (p *Plan) Run(ctx context.Context, in ...*Matrix) ([]*Matrix, error) {
	results, err := p.core().Run(ctx, "oa.Plan.Run", cores(in))
	return matrices(results), err
}

// Close frees the plan. Runs in progress finish first. Closing again does nothing.
func (p *Plan) Close() error {
	p.core().Close()
	return nil
}

// Kernel is one dispatch.
type Kernel struct {
	Family string   // such as "gemm" or "pointwise"
	Sizes  string   // the extents that it works over; for a GEMM, [batch M N K]
	Ops    []string // those fused into it; a trailing ' marks an op's gradient
}

func parseKernel(fields []string) Kernel {
	return Kernel{fields[0], fields[1], strings.Split(fields[2], "+")}
}

// columns returns the fields, separated by tabs.
func (k Kernel) columns() string { return k.Family + "\t" + k.Sizes + "\t" + strings.Join(k.Ops, "+") }

// PlanDescription is what one run of a plan does.
type PlanDescription struct {
	Kernels    []Kernel
	ArenaBytes int64 // the memory that holds the run's intermediate values
}

// Describe returns what a run on these inputs would do. It traces the plan if need be, but does not run it.
func (p *Plan) Describe(in ...*Matrix) (PlanDescription, error) {
	text, err := p.core().Describe("oa.Plan.Describe", cores(in))
	if err != nil {
		return PlanDescription{}, err
	}
	var d PlanDescription
	arena, text, _ := strings.Cut(text, "\n")
	for fields := range tensor.Rows(text) {
		d.Kernels = append(d.Kernels, parseKernel(fields))
	}
	d.ArenaBytes, err = strconv.ParseInt(arena, 10, 64)
	return d, err
}

// String returns a table of the kernels.
func (d PlanDescription) String() string {
	rows := []string{"kernel\tsizes\tops"}
	for _, kernel := range d.Kernels {
		rows = append(rows, kernel.columns())
	}
	noun := "kernels"
	if len(d.Kernels) == 1 {
		noun = "kernel"
	}
	return fmt.Sprintf("%d %s, arena of %d bytes\n%s", len(d.Kernels), noun, d.ArenaBytes, table(rows))
}

// table lines up rows of tab-separated cells.
func table(rows []string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, strings.Join(rows, "\n")) // a Builder cannot fail
	_ = w.Flush()
	return text.String()
}
