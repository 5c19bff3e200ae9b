package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/cmd/internal/train"
)

// trainResults is the line that --json prints.
type trainResults struct {
	Device          string      `json:"device"`
	Ranks           int         `json:"ranks"`
	Steps           int         `json:"steps"`
	Parameters      int         `json:"parameters"`
	TrainLoss       float32     `json:"train_loss"`
	ValidationLoss  float64     `json:"val_loss"`
	TokensPerSecond float64     `json:"tokens_per_s"`
	ExpertLoad      [][]float64 `json:"expert_load"`
	Sample          string      `json:"sample"`
}

func (r *trainRun) report(ctx context.Context) error {
	validation, err := r.trainer.Validate(ctx)
	if err != nil {
		return err
	}
	var passage strings.Builder
	if err := r.trainer.Sample(ctx, &passage, "", train.DefaultSampling()); err != nil || !r.team.Leads() {
		return err
	}
	results := trainResults{
		Device:          r.engine.Device().Spec(),
		Ranks:           r.team.Size(),
		Steps:           r.done(),
		Parameters:      r.trainer.Parameters(),
		TrainLoss:       r.trainer.Losses()[r.done()-1],
		ValidationLoss:  validation.Loss,
		TokensPerSecond: r.tokensPerSecond(r.times),
		ExpertLoad:      validation.Load,
		Sample:          passage.String(),
	}
	if r.json {
		return json.NewEncoder(os.Stdout).Encode(results)
	}
	_, err = fmt.Println(results)
	return err
}

// tokensPerSecond returns the speed of the median step, or 0 without any. Windows' clock may be too coarse to time one
// step, and then it is the mean's.
func (r *trainRun) tokensPerSecond(times []time.Duration) float64 {
	var total time.Duration
	for _, took := range times {
		total += took
	}
	if total == 0 {
		return 0
	}
	median := slices.Sorted(slices.Values(times))[len(times)/2]
	return float64(r.config.Tokens()) / cmp.Or(median.Seconds(), total.Seconds()/float64(len(times)))
}

func (r trainResults) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Training loss    %.4f at step %d\n", r.TrainLoss, r.Steps)
	fmt.Fprintf(&text, "Validation loss  %.4f nats a byte\n", r.ValidationLoss)
	if r.TokensPerSecond > 0 {
		fmt.Fprintf(&text, "Speed            %.0f tokens/s on %s\n", r.TokensPerSecond, r.Device)
	}
	text.WriteString("\nLoad on each expert, over the validation text\n")
	for layer, shares := range r.ExpertLoad {
		fmt.Fprintf(&text, "  layer %-2d", layer+1)
		for _, share := range shares {
			fmt.Fprintf(&text, " %5.1f%%", 100*share)
		}
		text.WriteByte('\n')
	}
	return text.String() + "\nSample\n" + r.Sample
}
