package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/scoria-ml/scoria/cmd/internal/bench"
)

func (o *benchOptions) runTuner(ctx context.Context, patterns []string) error {
	if len(patterns) > 0 {
		return errors.New("--tune has workloads of its own, and takes none")
	}
	e, err := o.open()
	if err != nil {
		return err
	}
	device := e.Device()
	path, err := bench.TuningPath(device)
	if err = errors.Join(err, e.Close()); err != nil {
		return err
	}
	fmt.Printf("%v, %s\n", device, device.Detail())
	tuner := bench.Tuner{Open: o.open, Budget: o.budget, Report: func(setting string, seconds float64, err error) {
		if err != nil {
			fmt.Printf("%-20s left out: %v\n", setting, err)
		} else {
			fmt.Printf("%-20s %s\n", setting, benchTime(seconds))
		}
	}}
	settings, err := tuner.Run(ctx, device)
	if err != nil {
		return err
	}
	if err := bench.StoreTuning(path, settings); err != nil {
		return fmt.Errorf("the winners, %s, were not stored: %w", settings, err)
	}
	fmt.Printf("Stored %s in %s\n", settings, path)
	return nil
}
