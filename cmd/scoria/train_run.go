package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/oa"
	"golang.org/x/term"
)

const (
	// A profile holds every kernel that ran, so it covers only this many steps.
	profiledSteps = 10
	// Where there is no terminal for a bar, a line is logged after this many steps.
	logInterval = 10
)

// trainRun is one invocation's part of a training run.
type trainRun struct {
	*trainOptions
	engine   *oa.Engine
	trainer  *train.Trainer
	guard    *train.Guard
	folder   *train.Folder // nil where this rank saves nothing
	lastSave time.Time
	times    []time.Duration // of each step
	kernels  oa.Profile
	stopped  bool // some rank was interrupted, which all learn after the same step
	saveDue  bool // by some rank's clock
}

func (r *trainRun) done() int { return len(r.trainer.Losses()) }

// complete trains, saves and reports. An interruption is context.Canceled, and comes after the saving.
func (r *trainRun) complete(ctx context.Context) (err error) {
	if r.team.Leads() {
		fmt.Fprintf(os.Stderr, "Training %d parameters on %s%s\n", r.trainer.Parameters(), r.engine.Device(), r.describeRanks())
	}
	if r.guard, err = train.NewGuard(r.trainer); err != nil {
		return err
	}
	r.lastSave = time.Now()
	if err := r.loop(ctx); err != nil {
		return err
	}
	if err := cmp.Or(r.saveCheckpoint(), r.saveProfile()); err != nil {
		return err
	}
	if err := r.confer(ctx); err != nil {
		return err
	}
	if r.stopped {
		return context.Canceled
	}
	return r.report(ctx)
}

// confer has the ranks agree on whether to stop and whether to save.
func (r *trainRun) confer(ctx context.Context) error {
	overdue := r.out != "" && r.saveInterval > 0 && time.Since(r.lastSave) >= r.saveInterval
	votes, err := r.team.AnyOfEach(ctx.Err() != nil, overdue || r.saveEvery > 0 && r.done()%r.saveEvery == 0)
	r.stopped, r.saveDue = votes[0], votes[1]
	return err
}

func (r *trainRun) loop(ctx context.Context) error {
	progress := newProgress(r.done(), r.config.Steps, !r.team.Leads())
	defer progress.close()
	stepTo := func(end int) error {
		// The first step always runs, so that there is something to save.
		for r.done() < min(end, r.config.Steps) && !r.stopped {
			start := time.Now()
			loss, err := r.trainer.Step()
			if err != nil {
				return err
			}
			r.times = append(r.times, time.Since(start))
			progress.show(r.done(), loss, r.tokensPerSecond(r.times[max(len(r.times)-logInterval, 0):]))
			if err := r.confer(ctx); err != nil {
				return err
			}
			if r.saveDue && r.done() < r.config.Steps && !r.stopped {
				if err := r.saveOnTheWay(); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if r.profile != "" {
		// The first step traces and warms up, so it is left out unless it is the only one.
		err := stepTo(min(r.done()+1, r.config.Steps-1))
		if err == nil {
			r.kernels, err = profiled(r.engine, func() error { return stepTo(r.done() + profiledSteps) })
		}
		if err != nil {
			return err
		}
	}
	return stepTo(r.config.Steps)
}

func profiled(engine *oa.Engine, work func() error) (oa.Profile, error) {
	if err := engine.StartProfile(); err != nil {
		return oa.Profile{}, err
	}
	if err := work(); err != nil {
		return oa.Profile{}, err
	}
	return engine.StopProfile()
}

// progress is a bar on a terminal, and lines of a log anywhere else.
type progress struct {
	bar    *progressbar.ProgressBar
	steps  int
	silent bool
	note   string // ends each status
}

func newProgress(done, steps int, silent bool) progress {
	if silent || !term.IsTerminal(int(os.Stderr.Fd())) || done == steps {
		return progress{steps: steps, silent: silent}
	}
	return progress{progressbar.NewOptions(steps-done, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(15),
		progressbar.OptionThrottle(100*time.Millisecond)), steps, false, ""}
}

func (p progress) show(step int, loss float32, tokensPerSecond float64) {
	status := fmt.Sprintf("step %d/%d  loss %.3f  %.0f tokens/s%s", step, p.steps, loss, tokensPerSecond, p.note)
	if p.bar != nil {
		p.bar.Describe(status)
		_ = p.bar.Add(1) // a display that fails is no reason to stop training
	} else if !p.silent && (step == 1 || step%logInterval == 0 || step == p.steps) {
		fmt.Fprintln(os.Stderr, status)
	}
}

func (p progress) close() {
	if p.bar != nil {
		fmt.Fprintln(os.Stderr)
	}
}
