package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scoria-ml/scoria/internal/worker"
	"github.com/scoria-ml/scoria/oa"
)

// Result is the median time of one call, and the rates that follow from it.
type Result struct {
	Workload  string  `json:"workload"`
	Seconds   float64 `json:"seconds"`
	Samples   int     `json:"samples"`
	GFLOPs    float64 `json:"gflop_per_s,omitempty"`
	GBs       float64 `json:"gb_per_s,omitempty"`
	PeakBytes int64   `json:"peak_bytes"` // the engine's, so each workload should have a new one
}

// Measure warms the workload up and then times it for about the given time.
func (w Workload) Measure(ctx context.Context, e *oa.Engine, budget time.Duration) (Result, error) {
	in, err := w.Open(ctx, e)
	if err != nil {
		return Result{}, err
	}
	times, err := worker.Time(in.Step, budget)
	if err = errors.Join(err, in.Close()); err != nil {
		return Result{}, fmt.Errorf("%s: %w", w.Name, err)
	}
	slices.Sort(times)
	r := w.rates(times[len(times)/2])
	r.Samples, r.PeakBytes = len(times), in.PeakBytes()
	return r, nil
}

// rates converts the time of one step.
func (w Workload) rates(stepSeconds float64) Result {
	seconds := stepSeconds / float64(max(w.Calls, 1))
	return Result{Workload: w.Name, Seconds: seconds, GFLOPs: w.Flops / seconds / 1e9, GBs: w.Bytes / seconds / 1e9}
}

// Profile returns the kernels of one step, after a step to warm up.
func (w Workload) Profile(ctx context.Context, e *oa.Engine) (profile oa.Profile, err error) {
	in, err := w.Open(ctx, e)
	if err != nil {
		return profile, err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	if err := errors.Join(in.Step(), e.StartProfile()); err != nil {
		return profile, err
	}
	stepErr := in.Step()
	profile, err = e.StopProfile()
	return profile, errors.Join(stepErr, err)
}
