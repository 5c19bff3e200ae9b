package oa

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Profile is the kernels that an engine ran, in order.
type Profile struct{ Kernels []TimedKernel }

// TimedKernel is one run of a kernel.
type TimedKernel struct {
	Kernel
	Start    time.Duration // after StartProfile
	Duration time.Duration // on Vulkan, by the device's timestamps
}

// StartProfile starts timing every kernel, eager or in a plan. On Vulkan each then runs by itself, which is slower.
func (e *Engine) StartProfile() error {
	return e.core().Do("oa.Engine.StartProfile", abi.ProfileEngine, 0)
}

// StopProfile returns the kernels since [Engine.StartProfile].
func (e *Engine) StopProfile() (Profile, error) {
	text, err := e.core().StopProfile("oa.Engine.StopProfile")
	var p Profile
	for fields := range tensor.Rows(text) {
		start, _ := strconv.ParseInt(fields[0], 10, 64)
		duration, _ := strconv.ParseInt(fields[1], 10, 64)
		p.Kernels = append(p.Kernels, TimedKernel{parseKernel(fields[2:]), time.Duration(start), time.Duration(duration)})
	}
	return p, err
}

// String returns a table with a row for each distinct kernel, the costliest first.
func (p Profile) String() string {
	var total time.Duration
	times, calls := map[string]time.Duration{}, map[string]int{}
	for _, kernel := range p.Kernels {
		key := kernel.columns()
		total += kernel.Duration
		times[key] += kernel.Duration
		calls[key]++
	}
	costlier := func(a, b string) int { return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b)) }
	rows := []string{"ms\tshare\tcalls\tkernel\tsizes\tops"}
	for _, key := range slices.SortedFunc(maps.Keys(times), costlier) {
		share := float64(times[key]) / float64(max(total, 1))
		rows = append(rows, fmt.Sprintf("%.3f\t%.1f%%\t%d\t%s", times[key].Seconds()*1e3, 100*share, calls[key], key))
	}
	return table(rows)
}

// WriteChromeTrace writes the JSON that Perfetto and chrome://tracing open.
func (p Profile) WriteChromeTrace(w io.Writer) error {
	if w == nil {
		return tensor.Errorf(ErrArgument, "oa.Profile.WriteChromeTrace", "the writer is nil")
	}
	byStart := func(a, b TimedKernel) int { return cmp.Compare(a.Start, b.Start) }
	events := []map[string]any{}
	// Kernels of concurrent callers overlap, and a viewer needs them on separate tracks.
	var trackEnds []time.Duration
	for _, kernel := range slices.SortedStableFunc(slices.Values(p.Kernels), byStart) {
		track := slices.IndexFunc(trackEnds, func(end time.Duration) bool { return end <= kernel.Start })
		if track < 0 {
			track, trackEnds = len(trackEnds), append(trackEnds, 0)
		}
		trackEnds[track] = kernel.Start + kernel.Duration
		events = append(events, map[string]any{
			"name": strings.Join(kernel.Ops, "+"), "cat": kernel.Family, "ph": "X", "pid": 1, "tid": 1 + track,
			"ts": float64(kernel.Start) / 1e3, "dur": float64(kernel.Duration) / 1e3,
			"args": map[string]string{"sizes": kernel.Sizes},
		})
	}
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": events})
}
