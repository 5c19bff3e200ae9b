package finetune

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/internal/ranks"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/trainable"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
)

const clipLimit = 1

// trainer is one rank's model and optimiser. Every rank makes the same calls on it, each for its share of the examples.
type trainer struct {
	config     config
	engine     *oa.Engine
	group      ranks.Group
	model      *trainable.Model
	parameters map[string]*oa.Matrix // with one name for each
	optimizer  *optim.AdamW

	learning, update *oa.Plan
}

// captureRows is oa.Capture for rows of many sizes, whose traces share the memory of one pass.
func captureRows(f func(...*oa.Matrix) ([]*oa.Matrix, error)) *oa.Plan {
	plan := oa.Capture(f)
	(*tensor.Plan)(plan).ShareMemory()
	return plan
}

func newTrainer(e *oa.Engine, group ranks.Group, model *trainable.Model, c config) (t *trainer, err error) {
	t = &trainer{config: c, engine: e, group: group, model: model, parameters: map[string]*oa.Matrix{}}
	all, seen := nn.Parameters(model.Whole), map[*oa.Matrix]bool{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !seen[all[name]] {
			t.parameters[name], seen[all[name]] = all[name], true
		}
	}
	t.optimizer, err = optim.NewAdamW(t.parameters, optim.AdamWConfig{Beta1: 0.9, Beta2: 0.99, Epsilon: 1e-8})
	t.learning, t.update = captureRows(t.traceLearning), oa.Capture(t.traceUpdate)
	for _, p := range t.parameters { // with accumulators from the start, the first pass needs no trace of its own
		err = cmp.Or(err, scoped(func() error { return p.AccumulateGrad(oa.Chain(oa.Zeros(e, p.Shape()))) }))
	}
	return t, cmp.Or(err, t.optimizer.ZeroGrad())
}

func (t *trainer) close() {
	_, _ = t.update.Close(), t.learning.Close()
	for _, m := range t.optimizer.State() {
		_ = m.Close()
	}
}

func scoped(f func() error) error {
	_, err := oa.Scope(func() ([]*oa.Matrix, error) { return nil, f() })
	return err
}

// pass runs the model at the run's precision, and frees what that made.
func (t *trainer) pass(f func() error) error {
	factors := oa.F32
	if t.config.Precision == "bf16" {
		factors = oa.BF16
	}
	return oa.MixedPrecision(factors, func() error { return scoped(f) })
}

// rowsOf returns this rank's passes.
func (t *trainer) rowsOf(examples []example) (rows [][]example) {
	first, end := t.group.ShareOf(t.group.Rank(), len(examples))
	size := t.config.Batch
	if t.config.NoPacking {
		size = 1
	}
	for batch := range slices.Chunk(examples[first:end], size) {
		rows = append(rows, pack(batch, t.config.PassTokens)...)
	}
	return rows
}

// step learns from the examples, and returns their mean loss. It cannot be cancelled, since a step cut short would leave
// only some of the weights updated.
func (t *trainer) step(examples []example, rate float64) (float64, error) {
	_, learned := count(examples)
	rows, weight := t.rowsOf(examples), 1/float64(learned)
	if len(rows) == 0 { // at no weight, so that this rank has gradients to add to the others'
		rows, weight = [][]example{examples[:1]}, 0
	}
	loss := []float64{0}
	for _, row := range rows {
		err := t.pass(func() error {
			sum, err := t.learn(row, weight)
			loss[0] += weight * sum
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	if err := cmp.Or(t.group.Add("adding up the loss", loss), t.optimizer.SetRate(rate)); err != nil {
		return 0, err
	}
	_, err := t.update.Run(context.Background())
	return loss[0], err
}

// learn adds the gradient of a row's loss, at that weight, and returns the loss.
func (t *trainer) learn(examples []example, weight float64) (float64, error) {
	if t.model.Head != nil { // its pooling depends on where each text lies, which no plan could follow
		loss, _ := t.labelLoss(examples)
		if err := loss.Scale(weight).Backward(); err != nil {
			return 0, err
		}
		return loss.Item()
	}
	row, targets := lay(t.engine, examples), layTargets(t.engine, examples)
	return first(t.learning.Run(context.Background(), row, targets, oa.Chain(oa.Full(t.engine, []int{1}, weight))))
}

func first(results []*oa.Matrix, err error) (float64, error) {
	if err != nil {
		return 0, err
	}
	return results[0].Item()
}

func (t *trainer) traceLearning(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	loss := t.languageLoss(in[0], in[1])
	return []*oa.Matrix{loss.Detach()}, loss.Mul(in[2]).Backward()
}

func (t *trainer) traceUpdate(...*oa.Matrix) ([]*oa.Matrix, error) {
	if t.group.Size() > 1 {
		var gradients []*oa.Matrix
		for _, name := range slices.Sorted(maps.Keys(t.parameters)) {
			gradients = append(gradients, t.parameters[name].GradMatrix())
		}
		if err := oa.NoGrad(func() error { return t.group.AddMatrices(gradients) }); err != nil {
			return nil, err
		}
	}
	_, err := optim.ClipGradNorm(t.parameters, clipLimit)
	return nil, cmp.Or(err, t.optimizer.Step(), t.optimizer.ZeroGrad())
}

// evaluate scores the examples. It asks between batches whether to go on, and reports whether it has finished.
func (t *trainer) evaluate(examples []example, goOn func() (bool, error)) (v Validation, finished bool, _ error) {
	scoring := captureRows(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		loss := t.languageLoss(in[0], in[1])
		return []*oa.Matrix{loss}, loss.Err()
	})
	defer scoring.Close()
	sums := []float64{0, 0}
	for batch := range slices.Chunk(examples, t.config.Batch*t.group.Size()) {
		if on, err := goOn(); err != nil || !on {
			return v, false, err
		}
		for _, row := range t.rowsOf(batch) {
			if err := oa.NoGrad(func() error { return t.pass(func() error { return t.score(scoring, row, sums) }) }); err != nil {
				return v, false, err
			}
		}
	}
	_, learned := count(examples)
	err := t.group.Add("validating", sums)
	// As F32, which is how a checkpoint holds them.
	return Validation{Loss: float64(float32(sums[0] / float64(learned))), Accuracy: float64(float32(sums[1] / float64(learned)))}, true, err
}

// score adds a row's loss and its count of right labels to the sums.
func (t *trainer) score(scoring *oa.Plan, examples []example, sums []float64) error {
	if t.model.Head == nil {
		loss, err := first(scoring.Run(context.Background(), lay(t.engine, examples), layTargets(t.engine, examples)))
		sums[0] += loss
		return err
	}
	loss, right := t.labelLoss(examples)
	for i, m := range []*oa.Matrix{loss, right} {
		value, err := m.Item()
		if sums[i] += value; err != nil {
			return err
		}
	}
	return nil
}
