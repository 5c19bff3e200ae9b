package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/system"
	"github.com/scoria-ml/scoria/oa"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

type trainOptions struct {
	config                     train.Config
	text, out, resume, profile string
	eager, json                bool
	saveEvery                  int
	timeout, saveInterval      time.Duration
	team                       train.Team
	flags                      *pflag.FlagSet
	openEngine                 func(...oa.Option) (*oa.Engine, error)
}

func trainCommand() *cobra.Command {
	o := trainOptions{config: train.DefaultConfig()}
	command := &cobra.Command{
		Use:   "train",
		Short: "Train a byte-level mixture-of-experts language model on a text",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return o.launch(command.Context()) },
	}
	o.flags = command.Flags()
	o.flags.SortFlags = false
	o.flags.StringVar(&o.text, "text", "", "the `FILE` to learn from (default Newton's Opticks, from the Go installation)")
	o.flags.StringVar(&o.out, "out", "", "save a checkpoint and a plot of the loss in `DIR`, which must hold no other run")
	o.flags.StringVar(&o.resume, "resume", "", "go on from the checkpoint in `DIR`, and save there unless --out is given")
	o.flags.IntVar(&o.saveEvery, "save-every", 0, "also save a checkpoint after every `N` steps")
	o.flags.DurationVar(&o.saveInterval, "save-interval", 10*time.Minute, "also save a checkpoint after this long without one; 0 for never")
	o.openEngine = deviceFlag(command)
	o.flags.BoolVar(&o.json, "json", false, "print the results as one line of JSON")
	o.flags.BoolVar(&o.eager, "eager", false, "run op by op, without capturing the step")
	o.flags.StringVar(&o.profile, "profile", "", "time the kernels of a few steps, and write a Chrome trace to `FILE`")
	o.flags.BoolVar(&o.team.ExpertParallel, "expert-parallel", false, "under mpirun, spread the experts over the ranks")
	o.flags.DurationVar(&o.timeout, "timeout", comm.DefaultTimeout, "under mpirun, how long a rank waits for the others")
	o.flags.AddFlagSet(configFlags(&o.config))
	return command
}

// configFlags returns flags that are bound to the config's fields.
func configFlags(c *train.Config) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.IntVar(&c.Steps, "steps", c.Steps, "training steps in all")
	flags.Uint64Var(&c.Seed, "seed", c.Seed, "decides the first weights, the batches and the dropout")
	flags.IntVar(&c.Batch, "batch", c.Batch, "windows of text in each step")
	flags.IntVar(&c.Context, "context", c.Context, "bytes in each window")
	flags.IntVar(&c.Layers, "layers", c.Layers, "transformer layers")
	flags.IntVar(&c.Width, "width", c.Width, "features of each token")
	flags.IntVar(&c.Heads, "heads", c.Heads, "attention heads")
	flags.IntVar(&c.Experts, "experts", c.Experts, "experts in each layer")
	flags.IntVar(&c.TopK, "top-k", c.TopK, "experts that each token goes to")
	flags.IntVar(&c.Hidden, "hidden", c.Hidden, "hidden size of an expert")
	flags.Float64Var(&c.Dropout, "dropout", c.Dropout, "dropout on each residual branch")
	flags.Float64Var(&c.Rate, "rate", c.Rate, "peak learning rate")
	flags.Var(&c.Precision, "precision", "the factors of a step's products: f32, or bf16, which is faster on recent processors")
	return flags
}

func (o *trainOptions) run(ctx context.Context) error {
	checkpoint, text, err := o.readInputs()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	folder, err := o.claimOut(checkpoint)
	if err != nil {
		return err
	}
	if folder != nil {
		defer folder.Release()
	}
	if err := o.checkProfile(); err != nil {
		return err
	}

	engine, err := o.openEngine()
	if err != nil {
		return err
	}
	defer engine.Close()
	if err := checkMemory(engine, o.team.LeastBytes(o.config)); err != nil {
		return err
	}
	var trainer *train.Trainer
	if checkpoint == nil {
		trainer, err = o.team.New(engine, o.config, text)
	} else {
		trainer, err = o.team.Resume(engine, checkpoint.WithRate(o.config.Rate), o.config.Steps, text)
	}
	if err != nil {
		return err
	}
	trainer.Eager = o.eager

	run := &trainRun{trainOptions: o, engine: engine, trainer: trainer, folder: folder}
	return run.explain(run.complete(ctx))
}

// readInputs checks the flags, and opens the text and the checkpoint to resume, if there is one.
func (o *trainOptions) readInputs() (checkpoint *train.Checkpoint, text *train.Text, err error) {
	for _, name := range []string{"text", "out", "resume", "profile"} {
		if flag := o.flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return nil, nil, fmt.Errorf("--%s needs a path, and got an empty one", name)
		}
	}
	if o.resume != "" {
		if checkpoint, err = train.Open(o.resume); err != nil {
			return nil, nil, err
		}
		if err := o.adopt(checkpoint.Config); err != nil {
			return nil, nil, err
		}
		o.text, o.out = cmp.Or(o.text, checkpoint.Text.Path), cmp.Or(o.out, o.resume)
	}
	switch {
	case o.saveEvery < 0:
		return nil, nil, fmt.Errorf("--save-every must not be negative, got %d", o.saveEvery)
	case o.saveInterval < 0:
		return nil, nil, fmt.Errorf("--save-interval must not be negative, got %v", o.saveInterval)
	case o.saveInterval > 0 && o.flags.Changed("save-interval") && o.out == "":
		return nil, nil, errors.New("--save-interval needs --out")
	case o.saveEvery > 0 && o.out == "":
		return nil, nil, errors.New("--save-every needs --out")
	}
	if err := o.config.Check(); err != nil {
		return nil, nil, err
	}
	text, err = train.ReadText(o.text)
	if err != nil && o.text != "" && !o.flags.Changed("text") {
		err = fmt.Errorf("%w; if the checkpoint's text has moved, name it with --text", err)
	}
	return checkpoint, text, err
}

// adopt takes a checkpoint's settings. Of the flags that were given, only --steps and --rate may differ from them.
func (o *trainOptions) adopt(saved train.Config) (err error) {
	if o.flags.Changed("steps") {
		saved.Steps = o.config.Steps
	}
	if o.flags.Changed("rate") {
		saved.Rate = o.config.Rate
	}
	configFlags(&saved).VisitAll(func(kept *pflag.Flag) {
		if given := o.flags.Lookup(kept.Name); given.Changed && given.Value.String() != kept.Value.String() {
			err = fmt.Errorf("--%s is %s, but the checkpoint in %s has %s: leave the flag out", kept.Name, given.Value, o.resume, kept.Value)
		}
	})
	o.config = saved
	return err
}

// checkMemory refuses sizes that cannot fit, since the kernel would grant the memory and then kill the process.
func checkMemory(engine *oa.Engine, need float64) error {
	if have := float64(system.TotalMemory()); have > 0 && need > have && !engine.Device().IsGPU() {
		return fmt.Errorf("these sizes need more than %.0f GB of memory, and this machine has %.0f GB", need/1e9, have/1e9)
	}
	return nil
}
