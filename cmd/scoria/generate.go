package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/scoria-ml/scoria/internal/train"
	"github.com/scoria-ml/scoria/oa"
	"github.com/spf13/cobra"
)

type generateOptions struct {
	model, prompt string
	sampling      train.Sampling
	openEngine    func(...oa.Option) (*oa.Engine, error)
}

func generateCommand() *cobra.Command {
	var o generateOptions
	command := &cobra.Command{
		Use:   "generate --model DIR [--prompt TEXT]",
		Short: "Continue a prompt with a model",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.check(); err != nil {
				return err
			}
			return o.fromCheckpoint(command.Context())
		},
	}
	defaults, flags := train.DefaultSampling(), command.Flags()
	flags.StringVar(&o.model, "model", "", "the `DIR` that scoria train --out wrote")
	flags.StringVar(&o.prompt, "prompt", "", "the `TEXT` to continue")
	flags.IntVar(&o.sampling.Tokens, "max-tokens", defaults.Tokens, "the most tokens to draw")
	flags.Float32Var(&o.sampling.Temperature, "temperature", defaults.Temperature, "divides the logits; 0 takes the likeliest token")
	flags.IntVar(&o.sampling.TopK, "top-k", defaults.TopK, "draw from only this many of the likeliest tokens; 0 keeps all")
	flags.Float32Var(&o.sampling.TopP, "top-p", defaults.TopP, "draw from the fewest tokens that hold this much probability")
	flags.Uint64Var(&o.sampling.Seed, "seed", defaults.Seed, "the same seed draws the same text")
	o.openEngine = deviceFlag(command)
	return command
}

func (o *generateOptions) check() error {
	switch s := o.sampling; {
	case o.model == "":
		return errors.New("name a model with --model")
	case s.Tokens < 0:
		return fmt.Errorf("--max-tokens must be at least 0, got %d", s.Tokens)
	case !(s.Temperature >= 0 && s.Temperature <= math.MaxFloat32):
		return fmt.Errorf("--temperature must be finite and at least 0, got %v", s.Temperature)
	case s.TopK < 0:
		return fmt.Errorf("--top-k must be at least 0, got %d", s.TopK)
	case !(s.TopP >= 0 && s.TopP <= 1):
		return fmt.Errorf("--top-p must lie in [0, 1], got %v", s.TopP)
	}
	return nil
}

// fromCheckpoint prints the prompt and its continuation by a model from scoria train.
func (o *generateOptions) fromCheckpoint(ctx context.Context) error {
	checkpoint, err := train.Open(o.model)
	if err != nil {
		return err
	}
	engine, err := o.openEngine()
	if err != nil {
		return err
	}
	defer engine.Close() //nolint:errcheck // the results are out by then
	model, err := checkpoint.Model(engine)
	if err != nil {
		return err
	}
	fmt.Print(o.prompt)
	defer fmt.Println()
	return model.Sample(ctx, os.Stdout, o.prompt, o.sampling)
}
