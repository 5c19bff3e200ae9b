package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

type generateOptions struct {
	drawingFlags
	prompt string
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
	o.add(command)
	return command
}

// run tells a folder of scoria train from a Hugging Face model.
func (o *generateOptions) run(command *cobra.Command) error {
	if files, err := os.ReadDir(o.model); err == nil {
		isPublished := slices.ContainsFunc(files, func(f fs.DirEntry) bool {
			return strings.HasSuffix(f.Name(), "config.json") || strings.HasSuffix(f.Name(), ".gguf")
		})
		switch checkpoint, err := train.Open(o.model); {
		case err == nil && o.needsPublished() != "":
			return fmt.Errorf("%s does not apply to a model from scoria train", o.needsPublished())
		case err == nil:
			return o.fromCheckpoint(command.Context(), checkpoint)
		case errors.Is(err, runfolder.ErrOtherFormat) && isPublished: // as one from scoria finetune is
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case !isPublished:
			return fmt.Errorf("%w, nor a Hugging Face model's config.json or a GGUF file", err)
		}
	}
	if o.schema != "" && o.sampling.Tokens == 0 {
		return errUnfinishedJSON
	}
	options, err := o.options()
	if err != nil {
		return err
	}
	return o.withDecoder(command, nil, func(decoder *models.Decoder) error {
		return o.fromPublished(command.Context(), decoder, options, command.OutOrStdout(), command.ErrOrStderr())
	})
}

// needsPublished names a flag in use that a model from scoria train cannot honour.
func (o *generateOptions) needsPublished() string {
	switch {
	case *o.quantize != "":
		return "--quantize"
	case o.schema != "":
		return "--schema"
	case o.draft != "":
		return "--draft"
	case o.minP != 0:
		return "--min-p"
	case o.penalty != 0 && o.penalty != 1:
		return "--repetition-penalty"
	}
	return ""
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

// fromPublished prints the prompt and its continuation by a Hugging Face model. JSON is printed without the prompt.
func (o *generateOptions) fromPublished(ctx context.Context, decoder *models.Decoder, options models.GenerateOptions, out, warnings io.Writer) error {
	unprinted := o.prompt // held back, so that a refused prompt prints nothing
	if options.Format != nil {
		unprinted = ""
	} else if options.MaxTokens == 0 {
		_, err := fmt.Fprintln(out, o.prompt)
		return err
	}
	onScreen := isTerminal(out)
	for token, err := range decoder.Generate(ctx, o.prompt, options) {
		if err != nil {
			return err
		}
		if onScreen {
			token.Text = harmless(token.Text)
		}
		if token.Stop != "" {
			token.Text += "\n"
		}
		if _, err := io.WriteString(out, unprinted+token.Text); err != nil {
			return err
		}
		switch unprinted = ""; {
		case options.Format != nil && token.Stop != "" && token.Stop != models.StopEnd:
			return errUnfinishedJSON
		case token.Stop == models.StopContext:
			fmt.Fprintf(warnings, "scoria: warning: the text stops at the model's context of %d tokens\n", decoder.ContextLength())
		}
	}
	return nil
}

var errUnfinishedJSON = errors.New("the JSON is not whole: it reached --max-tokens or the end of the model's context")
