package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	// Weight decay holds a weight that AdamW pushes one way for ever to about 100.
	largestWeight = 1e3
	// A model whose loss has risen by more nats a byte than this has lost much of what it knew.
	toleratedRise = 0.5
	// The bytes of the training text on which a Guard scores the model.
	probeTokens = 2048
	// A run ends once so many steps in a row have twice the loss of a blind guess.
	hopelessSteps = 20
	hopelessLoss  = 2 * 8 * math.Ln2
)

var (
	// ErrDiverged says that the model is ruined.
	ErrDiverged = errors.New("training diverged")
	// ErrWorse is the kind of ErrDiverged from which more steps may recover.
	ErrWorse = fmt.Errorf("%w", ErrDiverged)
)

func checkLoss(loss float64, step int) error {
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return fmt.Errorf("%w: the loss is %v at step %d", ErrDiverged, loss, step)
	}
	return nil
}

// checkRecent looks at many steps, since one odd batch may have any loss.
func checkRecent(losses []float32) error {
	if n := len(losses); n >= hopelessSteps && slices.Min(losses[n-hopelessSteps:]) > hopelessLoss {
		return fmt.Errorf("%w: the loss is %.4g at step %d, and has long been far worse than a guess", ErrDiverged, losses[n-1], n)
	}
	return nil
}

// Guard tells whether a trainer's state is fit to replace a checkpoint. A step's loss cannot: it comes before the step's
// update, and each batch has its own. Every rank of a team makes the same calls, and gets the same verdict.
type Guard struct {
	trainer *Trainer
	best    float64 // the lowest loss of a state that it has passed
}

// NewGuard takes the trainer's present state as good.
func NewGuard(t *Trainer) (*Guard, error) {
	loss, err := t.probe()
	if math.IsNaN(loss) {
		loss = math.Inf(1)
	}
	return &Guard{t, loss}, err
}

// Check returns ErrDiverged if the weights or the optimiser's state are out of range, or the loss is far above the best.
func (g *Guard) Check() error {
	t := g.trainer
	spoiled, err := t.isSpoiled()
	if err == nil {
		spoiled, err = t.team.Any(spoiled)
	}
	if err != nil {
		return err
	}
	// The loss may not show it: a norm that overflows gives zeros, and so the loss of a blind guess.
	if spoiled {
		return fmt.Errorf("%w: the weights or their gradients have blown up by step %d", ErrDiverged, len(t.losses))
	}
	loss, err := t.probe()
	if err != nil {
		return err
	}
	if err := checkLoss(loss, len(t.losses)); err != nil {
		return err
	}
	if loss > g.best+toleratedRise {
		return fmt.Errorf("%w: the loss has risen from %.4g to %.4g by step %d", ErrWorse, g.best, loss, len(t.losses))
	}
	g.best = min(g.best, loss)
	return nil
}

// probe scores the same windows of the training text each time. Held-out text would take overfitting for divergence.
func (t *Trainer) probe() (float64, error) {
	v, err := t.evaluate(context.Background(), t.text.train, max(probeTokens/t.config.Context, 1))
	return v.Loss, err
}

func (t *Trainer) isSpoiled() (bool, error) {
	for _, part := range []struct {
		state tensors
		limit float64
	}{{t.parameters, largestWeight}, {t.optimizer.State(), math.MaxFloat32}} {
		for _, m := range part.state {
			values, err := m.ReadF32()
			if err != nil || slices.ContainsFunc(values, func(v float32) bool { return !(math.Abs(float64(v)) <= part.limit) }) {
				return true, err
			}
		}
	}
	return false, nil
}
