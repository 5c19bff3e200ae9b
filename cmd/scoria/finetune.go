package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/mpicomm"
	"github.com/scoria-ml/scoria/oa/models/finetune"
	"github.com/scoria-ml/scoria/tenzr/mpi"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

type finetuneOptions struct {
	finetune.Options
	templatePath string
	validation   float64
	json         bool
	timeout      time.Duration
}

func finetuneCommand() *cobra.Command {
	var o finetuneOptions
	command := &cobra.Command{
		Use:   "finetune --model NAME --data FILE --out DIR [--steps N]",
		Short: "Train a published model on conversations, text, or texts with labels",
		Args:  cobra.NoArgs,
	}
	o.addFlags(command.Flags())
	openEngine := deviceFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return launchRanks(o.timeout, func(world *mpicomm.World) error {
			if err := o.complete(command.Flags()); err != nil {
				return err
			}
			if world != nil {
				o.World, openEngine = (*mpi.World)(mpicomm.Share(world)), engineOfRank(world, command.Flags())
			}
			engine, err := openEngine()
			if err != nil {
				return err
			}
			defer engine.Close()
			return (&finetuneRun{finetuneOptions: o, engine: engine}).run(command.Context())
		})
	}
	return command
}

// addFlags leaves each default to the library, which takes it from the checkpoint when a run resumes.
func (o *finetuneOptions) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&o.Model, "model", "", aboutModel)
	flags.StringVar(&o.Data, "data", "", "the `FILE` to learn from: JSON lines of messages, plain text, or a CSV of texts and labels")
	flags.StringVar(&o.Out, "out", "", "save the result, a checkpoint and a plot of the loss in `DIR`, which must hold no other model")
	flags.StringVar(&o.Resume, "resume", "", "go on from the checkpoint in `DIR`, and save there unless --out is given")
	flags.IntVar(&o.Steps, "steps", 0, "training steps in all")
	flags.Float64Var(&o.Epochs, "epochs", 0, "passes over the data in all, in place of --steps (default 3)")
	flags.Float64Var(&o.Rate, "rate", 0, "peak learning rate (default by the model's width: 0.001 for LoRA at 576)")
	flags.IntVar(&o.Batch, "batch", 0, "examples in each batch (default 8)")
	flags.IntVar(&o.Accumulate, "accumulate", 0, "batches in each step (default 1)")
	flags.Uint64Var(&o.Seed, "seed", 0, "decides the new weights, the held-out examples and the order of the rest (default 1)")

	flags.BoolVar(&o.Full, "full", false, "train every weight, in place of LoRA layers")
	flags.IntVar(&o.Rank, "rank", 0, "the rank of the LoRA layers (default 16)")
	flags.Float64Var(&o.Alpha, "alpha", 0, "their results are scaled by this over the rank (default 32)")
	flags.StringSliceVar(&o.Targets, "targets", nil, "the `NAMES` of the projections to adapt, as in q_proj,v_proj (default all in the blocks)")
	flags.StringVar(&o.Quantize, "quantize", "", "hold the frozen weights in this `TYPE`: "+aboutTypes())
	flags.StringVar(&o.Precision, "precision", "", "the factors of the products: bf16 or f32 (default bf16)")
	flags.IntVar(&o.PassTokens, "pass-tokens", 0, "the most tokens to pack into one pass, which bounds the memory (default 512)")
	flags.BoolVar(&o.NoPacking, "no-packing", false, "give each example a pass of its own")
	flags.BoolVar(&o.Recompute, "recompute", false, "compute each block again for its gradient, to save memory")

	flags.IntVar(&o.Context, "context", 0, "cut examples, and divide plain text, at this many tokens (default the model's limit, and 512 for text)")
	flags.Float64Var(&o.validation, "validation", 0, "the `SHARE` of the examples to hold out (default 0.05, and at most 200 examples)")
	flags.StringVar(&o.Format, "format", "", "that of the data: jsonl, text or csv (default by its name)")
	flags.StringVar(&o.TextColumn, "text-column", "", "the `NAME` of the column of texts (default text)")
	flags.StringVar(&o.LabelColumn, "label-column", "", "the `NAME` of the column of labels (default label)")
	flags.StringVar(&o.templatePath, "chat-template", "", "a Jinja `FILE` to use, and to save, in place of the model's own template")
	flags.StringVar(&o.Revision, "revision", "", "the branch, tag or commit of a model on the Hub (default main)")

	flags.IntVar(&o.SaveEvery, "save-every", 0, "also save after every `N` steps")
	flags.DurationVar(&o.SaveInterval, "save-interval", 10*time.Minute, "also save after this long without a save; 0 for never")
	flags.BoolVar(&o.json, "json", false, "print the results as one line of JSON")
	flags.DurationVar(&o.timeout, "timeout", comm.DefaultTimeout, "under mpirun, how long a rank waits for the others")
}

// complete turns the flags into options. It refuses a zero that the library would take for no value.
func (o *finetuneOptions) complete(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case slices.Contains([]string{"validation", "save-every", "json", "device"}, flag.Name):
		case value == "0":
			err = fmt.Errorf("--%s must be positive, got 0", flag.Name)
		case value == "" || value == "[]":
			err = fmt.Errorf("--%s needs a value, and got an empty one", flag.Name)
		case value == "false" && o.Resume != "":
			err = fmt.Errorf("--%s=false cannot change a run that is resumed: leave the flag out", flag.Name)
		}
	})
	switch {
	case err != nil:
		return err
	case o.Resume == "" && (o.Model == "" || o.Data == "" || o.Out == ""):
		return errors.New("name a model with --model, its examples with --data, and the folder to write with --out")
	case o.SaveInterval < 0:
		return fmt.Errorf("--save-interval must not be negative, got %v", o.SaveInterval)
	}
	if flags.Changed("validation") {
		o.Validation = &o.validation
	}
	o.Out, o.SaveInterval = cmp.Or(o.Out, o.Resume), cmp.Or(o.SaveInterval, -1)
	o.ChatTemplate, err = chatTemplateIn(o.templatePath)
	return err
}
