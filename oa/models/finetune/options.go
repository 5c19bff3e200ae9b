package finetune

import (
	"time"

	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/tenzr/mpi"
)

// Options describe a run. A new one needs Model, Data and Out, and any other field that is zero has its default.
type Options struct {
	// Model is named as for models.LoadDecoder. Revision is its branch, tag or commit on the Hub.
	Model, Revision string
	// Data is the file to learn from.
	Data string
	// Out is the folder for the result and the checkpoint. It may hold no other model or run.
	Out string
	// Resume is the Out of a run to go on with, and the default of Out. Fields that are zero are then that run's. Only Steps,
	// Epochs, Rate, PassTokens and Recompute may differ from it, and Model and Data where the same ones have moved.
	Resume string

	// Format is "jsonl", "text" or "csv". By default the file's name tells, or else its first line.
	Format string
	// TextColumn and LabelColumn name a classifier's columns or keys, where those are not text and label.
	TextColumn, LabelColumn string
	// ChatTemplate is Jinja source to use, and to save, in place of the model's own.
	ChatTemplate string
	// Context is the most tokens that are read of an example. The rest is cut, with a warning, but a plain text is divided.
	// By default a text's pieces have 512 tokens, and a conversation that the model cannot read whole is an error.
	Context int
	// Validation is the share of the examples that is held out, in [0, 1). The default is 5%, and at most 200 examples.
	Validation *float64

	// Full trains every weight, in F32, in place of LoRA layers.
	Full bool
	// Rank is that of the LoRA layers, by default 16. Their results are scaled by Alpha/Rank, and Alpha is 32 by default.
	Rank  int
	Alpha float64
	// Targets are the ends of the names of the projections to adapt, such as "q_proj". The default is all those in the blocks.
	Targets []string
	// Quantize holds the frozen weights in one of models.QuantizationTypes.
	Quantize string
	// Precision is that of the products' factors: "bf16", the default, or "f32". What is trained stays in F32.
	Precision string

	// Steps is how many the run has in all. Epochs sets that by passes over the data instead, and is 3 by default.
	Steps  int
	Epochs float64
	// Rate is the peak learning rate. By default it follows from the model's width, and is 0.001 for LoRA at a width of 576.
	Rate float64
	// A step learns from Accumulate batches, by default 1, of Batch examples, by default 8. Each token that is learned
	// counts alike, so only their product matters to the result.
	Batch, Accumulate int
	// PassTokens, by default 512, is how many tokens of a batch's examples are packed into one pass of the model, which
	// bounds the memory. A longer example has a pass to itself, as every example does with NoPacking.
	PassTokens int
	NoPacking  bool
	// Recompute keeps only each block's input for the gradient, and so trades time for memory.
	Recompute bool
	// Seed, by default 1, decides the new weights, the held-out examples and the order of the rest.
	Seed uint64

	// The run is saved at its end, after every SaveEvery steps, and once SaveInterval has passed without a save. That is
	// ten minutes by default, and never if negative.
	SaveEvery    int
	SaveInterval time.Duration

	// World, if not nil, divides each step's examples among its ranks, which all call Run alike. Rank 0 writes the files.
	World *mpi.World

	// Progress is called before the first step and after each one, and Warn with what does not stop the run. Downloading
	// and Waiting are as in hub.WithProgress and hub.WithWaiting. Each may be nil.
	Progress    func(Status)
	Warn        func(error)
	Downloading func(hub.Progress)
	Waiting     func(cause error, wait time.Duration)
}

// Status says how far a run has come, counting its steps before a checkpoint.
type Status struct {
	Step, Steps int
	// Saved is the step that the folder holds, or 0.
	Saved int
	// Losses has one for each step, in nats for a token or for a label. It must not be changed.
	Losses []float32
	// Validations are made before the first step, after each tenth of the run but at least 10 steps, and at the end.
	Validations []Validation
	// TokensPerSecond is over the steps of this call, without padding.
	TokensPerSecond float64

	// Examples are trained on, and HeldOut are not. Parameters is how many numbers are trained.
	Examples, HeldOut, Parameters int
	// Labels are a classifier's, by id.
	Labels []string
}

// Validation is how the model does on the held-out examples after some steps.
type Validation struct {
	Step     int
	Loss     float64
	Accuracy float64 // of a classifier
}
