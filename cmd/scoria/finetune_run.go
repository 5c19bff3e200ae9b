package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/finetune"
	"gonum.org/v1/plot/plotter"
)

// finetuneRun shows one invocation's part of a run.
type finetuneRun struct {
	finetuneOptions
	engine   *oa.Engine
	progress *progress // nil until training starts
	plotted  int       // the step of the save that the plot shows
}

// finetuneResults is the line that --json prints.
type finetuneResults struct {
	Device          string   `json:"device"`
	Ranks           int      `json:"ranks"`
	Steps           int      `json:"steps"`
	Parameters      int      `json:"parameters"`
	Examples        int      `json:"examples"`
	HeldOut         int      `json:"held_out"`
	TrainLoss       float32  `json:"train_loss"`
	ValidationLoss  *float64 `json:"val_loss,omitempty"`
	Accuracy        *float64 `json:"val_accuracy,omitempty"`
	Labels          []string `json:"labels,omitempty"`
	TokensPerSecond float64  `json:"tokens_per_s"`
}

func (r *finetuneRun) run(ctx context.Context) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	leads := r.World.Rank() == 0
	if leads {
		r.Progress, r.Warn, r.Downloading, r.Waiting = r.show, warn, reportDownloads(), reportWait
	}
	status, err := finetune.Run(ctx, r.engine, r.Options)
	if r.progress != nil {
		r.progress.close()
		r.plot(status)
	}
	if err != nil || !leads {
		return r.explain(status, errors.Unwrap(err)) // without the name of the Go function
	}
	return r.report(status)
}

func (r *finetuneRun) show(s finetune.Status) {
	if r.progress == nil {
		fmt.Fprintf(os.Stderr, "Training %d parameters on %s, with %d examples and %d held out", s.Parameters, r.engine.Device(), s.Examples, s.HeldOut)
		if r.World != nil {
			fmt.Fprintf(os.Stderr, "; ranks: %d, threads on this one: %d", r.World.Size(), r.engine.Threads())
		}
		fmt.Fprintln(os.Stderr)
		r.progress = new(newProgress(s.Step, s.Steps, false))
		return
	}
	if len(s.Validations) > 0 {
		r.progress.note = fmt.Sprintf("  validation %.3f", s.Validations[len(s.Validations)-1].Loss)
	}
	r.progress.show(s.Step, s.Losses[s.Step-1], s.TokensPerSecond)
	r.plot(s)
}

// plot draws the steps that have been saved, if there are new ones.
func (r *finetuneRun) plot(s finetune.Status) {
	if s.Saved == r.plotted {
		return
	}
	r.plotted = s.Saved
	var heldOut plotter.XYs
	for _, v := range s.Validations {
		if v.Step <= s.Saved {
			heldOut = append(heldOut, plotter.XY{X: float64(v.Step), Y: v.Loss})
		}
	}
	unit := "nats a token"
	if s.Labels != nil {
		unit = "nats a label"
	}
	if err := savePlot(r.Out, unit, s.Losses[:s.Saved], heldOut); err != nil {
		warn(err) // the checkpoint holds the losses
	}
}

func (r *finetuneRun) explain(s finetune.Status, err error) error {
	switch {
	case errors.Is(err, finetune.ErrDiverged):
		return afterDivergence(err, s.Saved, r.Out)
	case !errors.Is(err, context.Canceled):
		return err
	case s.Step == 0:
		return fmt.Errorf("%w before training", errInterrupted)
	}
	return afterInterruption(s.Step, r.Out)
}

func (r *finetuneRun) report(s finetune.Status) error {
	results := finetuneResults{
		Device: r.engine.Device().Spec(), Ranks: cmp.Or(r.World.Size(), 1), Steps: s.Step, Parameters: s.Parameters,
		Examples: s.Examples, HeldOut: s.HeldOut, TrainLoss: s.Losses[s.Step-1], Labels: s.Labels, TokensPerSecond: s.TokensPerSecond,
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Training loss    %.4f at step %d\n", results.TrainLoss, s.Step)
	if len(s.Validations) > 0 {
		last := s.Validations[len(s.Validations)-1]
		results.ValidationLoss = &last.Loss
		fmt.Fprintf(&text, "Validation loss  %.4f, from %.4f\n", last.Loss, s.Validations[0].Loss)
		if s.Labels != nil {
			results.Accuracy = &last.Accuracy
			fmt.Fprintf(&text, "Accuracy         %.1f%% of %d\n", 100*last.Accuracy, s.HeldOut)
		}
	}
	if s.TokensPerSecond > 0 {
		fmt.Fprintf(&text, "Speed            %.0f tokens/s on %s\n", s.TokensPerSecond, results.Device)
	}
	if r.json {
		return json.NewEncoder(os.Stdout).Encode(results)
	}
	_, err := fmt.Printf("%sSaved in         %s\n", text.String(), r.Out)
	return err
}
