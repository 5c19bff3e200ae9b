package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

type generateOptions struct {
	model, prompt string
	sampling      train.Sampling
	openEngine    func(...oa.Option) (*oa.Engine, error)
	hubOptions    func() []models.Option
	quantize      *string
}

func generateCommand() *cobra.Command {
	var o generateOptions
	command := &cobra.Command{
		Use:   "generate --model NAME [--prompt TEXT]",
		Short: "Continue a prompt with a model",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.check(); err != nil {
				return err
			}
			return o.run(command)
		},
	}
	defaults, flags := train.DefaultSampling(), command.Flags()
	flags.StringVar(&o.model, "model", "", aboutModel+"; or a folder that scoria train --out wrote")
	flags.StringVar(&o.prompt, "prompt", "", "the `TEXT` to continue")
	flags.IntVar(&o.sampling.Tokens, "max-tokens", defaults.Tokens, "the most tokens to draw")
	flags.Float32Var(&o.sampling.Temperature, "temperature", defaults.Temperature, "divides the logits; 0 takes the likeliest token")
	flags.IntVar(&o.sampling.TopK, "top-k", defaults.TopK, "draw from only this many of the likeliest tokens; 0 keeps all")
	flags.Float32Var(&o.sampling.TopP, "top-p", defaults.TopP, "draw from the fewest tokens that hold this much probability")
	flags.Uint64Var(&o.sampling.Seed, "seed", defaults.Seed, "the same seed draws the same text")
	o.openEngine, o.hubOptions, o.quantize = deviceFlag(command), hubFlags(command), quantizeFlag(command)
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

// run tells a folder of scoria train from a Hugging Face model.
func (o *generateOptions) run(command *cobra.Command) error {
	if files, err := os.ReadDir(o.model); err == nil {
		isPublished := slices.ContainsFunc(files, func(f fs.DirEntry) bool {
			return strings.HasSuffix(f.Name(), "config.json") || strings.HasSuffix(f.Name(), ".gguf")
		})
		switch checkpoint, err := train.Open(o.model); {
		case err == nil && *o.quantize != "":
			return errors.New("--quantize does not apply to a model from scoria train")
		case err == nil:
			return o.fromCheckpoint(command.Context(), checkpoint)
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case !isPublished:
			return fmt.Errorf("%w, nor a Hugging Face model's config.json or a GGUF file", err)
		}
	}
	return o.fromPublished(command.Context(), command.OutOrStdout(), command.ErrOrStderr())
}

// fromCheckpoint prints the prompt and its continuation by a model from scoria train.
func (o *generateOptions) fromCheckpoint(ctx context.Context, checkpoint *train.Checkpoint) error {
	engine, err := o.openEngine()
	if err != nil {
		return err
	}
	defer engine.Close()
	model, err := checkpoint.Model(engine)
	if err != nil {
		return err
	}
	fmt.Print(o.prompt)
	defer fmt.Println()
	return model.Sample(ctx, os.Stdout, o.prompt, o.sampling)
}

// fromPublished prints the prompt and its continuation by a Hugging Face model.
func (o *generateOptions) fromPublished(ctx context.Context, out, warnings io.Writer) error {
	engine, err := o.openEngine()
	if err != nil {
		return err
	}
	defer engine.Close()
	decoder, err := models.LoadDecoder(ctx, engine, o.model, append(o.hubOptions(), models.WithQuantization(*o.quantize))...)
	if err != nil {
		return err
	}
	s := o.sampling
	if s.Tokens == 0 {
		_, err := fmt.Fprintln(out, o.prompt)
		return err
	}
	// --top-p 0 keeps one token, where the library's zero value keeps all.
	topP := cmp.Or(s.TopP, 1e-30)
	options := models.GenerateOptions{MaxTokens: s.Tokens, Temperature: s.Temperature, TopK: s.TopK, TopP: topP, Seed: s.Seed}
	unprinted := o.prompt // held back, so that a refused prompt prints nothing
	for token, err := range decoder.Generate(ctx, o.prompt, options) {
		if err != nil {
			return err
		}
		if token.Stop != "" {
			token.Text += "\n"
		}
		if _, err := io.WriteString(out, unprinted+token.Text); err != nil {
			return err
		}
		if unprinted = ""; token.Stop == models.StopContext {
			fmt.Fprintf(warnings, "scoria: warning: the text stops at the model's context of %d tokens\n", decoder.ContextLength())
		}
	}
	return nil
}
