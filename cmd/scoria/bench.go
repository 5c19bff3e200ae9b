package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/cmd/internal/bench"
	"github.com/scoria-ml/scoria/oa"
	"github.com/spf13/cobra"
)

type benchOptions struct {
	open                      func(...oa.Option) (*oa.Engine, error)
	threads                   int
	budget                    time.Duration
	json, list, profile, tune bool
}

func benchCommand() *cobra.Command {
	var o benchOptions
	command := &cobra.Command{
		Use:   "bench [WORKLOAD...]",
		Short: "Time Scoria's benchmark workloads on a device",
		Long: `Time Scoria's benchmark workloads on a device, and print the median time of each.

A WORKLOAD is a name, a wildcard such as 'gemm_*', or a group. The group "sweep" holds awkward shapes, layouts and
dtypes, in smaller groups such as "sweep/reduce". The group "gpu" holds sizes that fill a large GPU, and "model"
a 4-bit language model of 7 billion random weights, for which it needs 4 GB in the temporary folder.
Without any, all but those three groups run.`,
		RunE: func(command *cobra.Command, patterns []string) error { return o.run(command.Context(), patterns) },
	}
	o.open = deviceFlag(command)
	flags := command.Flags()
	flags.IntVar(&o.threads, "threads", runtime.GOMAXPROCS(0), "threads of the CPU back end")
	flags.DurationVar(&o.budget, "time", 500*time.Millisecond, "how long to time each workload")
	flags.BoolVar(&o.json, "json", false, "print a line of JSON for each workload")
	flags.BoolVar(&o.list, "list", false, "describe the workloads and run nothing")
	flags.BoolVar(&o.profile, "profile", false, "print the kernels of one step too")
	flags.BoolVar(&o.tune, "tune", false, "time the variants of the Vulkan back end instead, and store the fastest for this device")
	command.MarkFlagsMutuallyExclusive("json", "list", "profile", "tune")
	return command
}

func (o *benchOptions) run(ctx context.Context, patterns []string) error {
	workloads, err := bench.Select(patterns...)
	if err != nil {
		return err
	}
	if o.budget < 0 {
		return fmt.Errorf("--time must not be negative, got %v", o.budget)
	}
	if o.tune {
		return o.runTuner(ctx, patterns)
	}
	width := 0
	for _, w := range workloads {
		width = max(width, len(w.Name))
	}
	var failures []error
	for i, w := range workloads {
		if o.list {
			fmt.Printf("%-*s  %s\n", width, w.Name, w.Summary)
			continue
		}
		// A new engine each time, so that no workload inherits the pool or the peak of another.
		e, err := o.open(oa.WithThreads(o.threads))
		if err != nil {
			return err
		}
		if i == 0 && !o.json {
			fmt.Printf("%v, %s\n", e.Device(), e.Device().Detail())
		}
		// A device may lack a dtype of the sweep.
		if err := errors.Join(o.measure(ctx, e, w, width), e.Close()); errors.Is(err, oa.ErrUnsupported) {
			fmt.Fprintln(os.Stderr, "skipped", err)
		} else if err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (o *benchOptions) measure(ctx context.Context, e *oa.Engine, w bench.Workload, width int) error {
	r, err := w.Measure(ctx, e, o.budget)
	if err != nil {
		return err
	}
	if o.json {
		return json.NewEncoder(os.Stdout).Encode(struct {
			Device string `json:"device"`
			bench.Result
		}{e.Device().Spec(), r})
	}
	fmt.Printf("%-*s %s %s %s %8.1f MB\n", width, w.Name,
		benchTime(r.Seconds), benchRate(r.GFLOPs, "GFLOP/s"), benchRate(r.GBs, "GB/s"), float64(r.PeakBytes)/1e6)
	if !o.profile {
		return nil
	}
	profile, err := w.Profile(ctx, e)
	if err == nil {
		fmt.Println(profile)
	}
	return err
}

func benchTime(seconds float64) string {
	if seconds < 1e-4 {
		return fmt.Sprintf("%10.3f µs", seconds*1e6)
	}
	return fmt.Sprintf("%10.3f ms", seconds*1e3)
}

func benchRate(rate float64, unit string) string {
	text := fmt.Sprintf("%9.1f %s", rate, unit)
	if rate == 0 {
		return strings.Repeat(" ", len(text))
	}
	return text
}
