package bench

import (
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/cmd/internal/train"
)

// After these the weights are far enough from noise for the validation loss to tell two models apart.
const headStartSteps = 10

// training is one step of `scoria train` with its defaults. Its inputs are the model's state, sorted by name, and its
// answer is the validation loss, in which dropout plays no part.
func training(summary string, eager bool, precision train.Precision) Workload {
	return Workload{Summary: summary, prepare: func(in *Instance) step {
		trainer, err := train.NewDefault(in.engine, precision)
		if in.err = err; err != nil {
			return nil
		}
		trainer.Eager = eager
		for i := 0; i < headStartSteps && in.err == nil; i++ {
			_, in.err = trainer.Step()
		}
		state := trainer.State()
		for _, name := range slices.Sorted(maps.Keys(state)) {
			in.input(state[name])
		}
		in.answer = func() ([]float32, error) {
			validation, err := trainer.Validate(in.ctx)
			return []float32{float32(validation.Loss)}, err
		}
		return func() (result, error) {
			_, err := trainer.Step()
			return nil, err
		}
	}}
}
