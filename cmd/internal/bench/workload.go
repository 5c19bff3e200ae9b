// Package bench defines the workloads behind Scoria's speed figures, and times them on an engine.
//
// The workloads use the public API alone. The command `scoria bench`, the Go benchmarks and the comparison with other
// libraries in bench/ all take them from here.
package bench

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Workload is one thing to time.
type Workload struct {
	Name    string
	Summary string
	Flops   float64 // in one call, if arithmetic is what limits it
	Bytes   float64 // otherwise the least that one call must read and write
	Calls   int     // in one step, if one call is too short to time
	prepare func(*Instance) step
}

// step does the timed work once. It runs inside a Scope.
type step func() (result, error)

// result is an *oa.Matrix or a *tenzr.Array.
type result interface{ Err() error }

// Select returns the workloads that the patterns name, or the table if there are no patterns. A pattern is a name, a
// group such as "sweep" or "sweep/reduce", or a wildcard such as "gemm_*".
func Select(patterns ...string) ([]Workload, error) {
	if len(patterns) == 0 {
		return Table(), nil
	}
	all := slices.Concat(Table(), Sweep(), GPU(), Models())
	var chosen []Workload
	for _, pattern := range patterns {
		before := len(chosen)
		for _, w := range all {
			if w.matches(pattern) {
				chosen = append(chosen, w)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("no workload matches %q: choose from %s, sweep, gpu or model", pattern, names(Table()))
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(chosen, func(w Workload) bool {
		repeated := seen[w.Name]
		seen[w.Name] = true
		return repeated
	}), nil
}

func (w Workload) matches(pattern string) bool {
	matched, _ := path.Match(pattern, w.Name) // a malformed pattern matches nothing
	return matched || strings.HasPrefix(w.Name, strings.TrimSuffix(pattern, "/")+"/")
}

func (w Workload) named(name string) Workload {
	w.Name = name
	return w
}

func names(workloads []Workload) string {
	list := make([]string, len(workloads))
	for i, w := range workloads {
		list[i] = w.Name
	}
	return strings.Join(list, ", ")
}

// dims writes sizes as 2x3x4.
func dims(sizes ...int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", "x")
}

func product(sizes ...int) float64 {
	total := 1.0
	for _, size := range sizes {
		total *= float64(size)
	}
	return total
}
