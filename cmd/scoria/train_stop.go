package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/scoria-ml/scoria/cmd/internal/train"
)

// explain adds to an interruption or a divergence what is saved, and how to go on.
func (r *trainRun) explain(err error) error {
	switch diverged := errors.Is(err, train.ErrDiverged); {
	case diverged && r.folder != nil:
		return afterDivergence(err, r.folder.Step(), r.out)
	case diverged:
		return afterDivergence(err, 0, r.out)
	case !errors.Is(err, context.Canceled):
		return err
	case r.out == "":
		return fmt.Errorf("%w after step %d; nothing is saved without --out", errInterrupted, r.done())
	}
	return afterInterruption(r.done(), r.out)
}

func afterDivergence(err error, savedStep int, dir string) error {
	if savedStep == 0 {
		return fmt.Errorf("%w; try a lower --rate", err)
	}
	return fmt.Errorf("%w; the checkpoint of step %d is kept: go on with --resume %q and a lower --rate", err, savedStep, dir)
}

func afterInterruption(step int, dir string) error {
	return fmt.Errorf("%w after step %d and saved; go on with --resume %q", errInterrupted, step, dir)
}

// interruptible returns a context that Ctrl-C, SIGTERM or a hang-up ends. Another Ctrl-C, a second or more later, ends
// the process.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	// Ctrl-C also ends the rest of a pipeline, and logging to it must not kill the process before it has saved.
	signal.Ignore(syscall.SIGPIPE)
	signals := []os.Signal{syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as nohup asks
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, signals...)
	ctx, stopCatchingCtrlC := signal.NotifyContext(ctx, os.Interrupt)
	// Wrappers such as timeout deliver one signal twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stopCatchingCtrlC) })
	return ctx, stop
}
