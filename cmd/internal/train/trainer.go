package train

import (
	"context"
	"math/rand/v2"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
)

// Trainer trains a model on a text, a step at a time. It sets its engine's seed, so it should have the engine to itself.
type Trainer struct {
	*Model
	// Eager runs each op as it is called, where otherwise the whole step is one captured plan.
	Eager bool

	text       *Text
	parameters map[string]*oa.Matrix
	optimizer  *optim.AdamW
	stages     []stage
	losses     []float32
}

// stage is a part of a step, which takes the results of the one before.
type stage struct {
	eager func(...*oa.Matrix) ([]*oa.Matrix, error)
	plan  *oa.Plan
}

func stagesOf(parts ...func(...*oa.Matrix) ([]*oa.Matrix, error)) (stages []stage) {
	for _, part := range parts {
		stages = append(stages, stage{part, oa.Capture(part)})
	}
	return stages
}

// New returns a trainer before its first step.
func New(e *oa.Engine, c Config, text *Text) (*Trainer, error) { return Team{}.New(e, c, text) }

// New returns this rank's trainer, once all ranks have asked for the same one.
func (team Team) New(e *oa.Engine, c Config, text *Text) (*Trainer, error) {
	if err := text.fits(c.Context); err != nil {
		return nil, err
	}
	if err := team.agreeOnJob(c, text); err != nil {
		return nil, err
	}
	model, err := newModel(e, c, team)
	if err != nil {
		return nil, err
	}
	t := &Trainer{Model: model, text: text, parameters: nn.Parameters(model)}
	t.optimizer, err = optim.NewAdamW(t.parameters, optim.AdamWConfig{Beta1: 0.9, Beta2: 0.95, Epsilon: 1e-8, WeightDecay: 0.01})
	if err != nil {
		return nil, err
	}
	t.stages = stagesOf(t.update)
	if team.Size() > 1 {
		t.stages = stagesOf(t.ownGradients, t.jointUpdate)
	}
	return t, nil
}

// NewDefault returns a trainer of the default model on the default text. Closing the engine frees it.
func NewDefault(e *oa.Engine, precision Precision) (*Trainer, error) {
	text, err := ReadText("")
	if err != nil {
		return nil, err
	}
	c := DefaultConfig()
	c.Precision = precision
	return New(e, c, text)
}

// Config returns the run's settings.
func (t *Trainer) Config() Config { return t.config }

// Losses returns the loss of each step so far, including those before a checkpoint.
func (t *Trainer) Losses() []float32 { return t.losses }

// Step trains on one batch and returns its loss, which is all that it reads from the device. It cannot be cancelled,
// since a step cut short would leave only some of the weights updated.
func (t *Trainer) Step() (float32, error) {
	// The batch and the dropout masks follow from the seed and the step, so those two are the whole random state.
	step := len(t.losses)
	random := rand.NewPCG(t.config.Seed, uint64(step))
	t.engine.SetRNGSeed(random.Uint64() ^ uint64(t.team.rank())<<32)
	starts := make([]int, t.config.Batch)
	for i := range starts {
		starts[i] = int(random.Uint64() % uint64(len(t.text.train)-t.config.Context))
	}
	if err := t.optimizer.SetRate(t.config.rateAt(step)); err != nil {
		return 0, err
	}

	var loss float64
	err := scoped(func() error {
		// A rank without a window runs one at no weight, since the others need it in their collectives.
		first, end := t.team.share(len(starts))
		windows, err := t.windows(t.text.train, starts[first:max(end, first+1)])
		if err != nil {
			return err
		}
		return t.config.Precision.apply(func() error {
			results, err := t.run(windows)
			if err == nil {
				loss, err = results[0].Item()
			}
			return err
		})
	})
	if err != nil {
		return 0, err
	}
	if err := checkLoss(loss, step+1); err != nil {
		return 0, err
	}
	t.losses = append(t.losses, float32(loss))
	if err := checkRecent(t.losses); err != nil {
		return 0, err
	}
	if t.team.spreadsExperts() {
		return float32(loss), t.evenOut()
	}
	return float32(loss), nil
}

func (t *Trainer) run(values ...*oa.Matrix) (_ []*oa.Matrix, err error) {
	for _, s := range t.stages {
		if t.Eager {
			values, err = s.eager(values...)
		} else {
			values, err = s.plan.Run(context.Background(), values...)
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// update is the device's part of a lone process's step: from a batch of windows to its loss.
func (t *Trainer) update(windows ...*oa.Matrix) ([]*oa.Matrix, error) {
	if err := t.optimizer.ZeroGrad(); err != nil {
		return nil, err
	}
	loss, routings := t.loss(windows[0], t.config.Dropout)
	if err := loss.Backward(); err != nil {
		return nil, err
	}
	for i, b := range t.blocks {
		if err := b.moe.Balance(routings[i], balanceGamma); err != nil {
			return nil, err
		}
	}
	if _, err := optim.ClipGradNorm(t.parameters, clipLimit); err != nil {
		return nil, err
	}
	return []*oa.Matrix{loss.Detach()}, t.optimizer.Step()
}
