package train

import (
	"cmp"
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// A team's step is two plans, because the first writes the gradients of spread experts where no plan sees it.

// ownGradients takes this rank's windows, and returns its parts of the batch's loss and of each expert's count of routes,
// [layers, experts]. Summed over the ranks, these and the gradients are those of the whole batch.
func (t *Trainer) ownGradients(windows ...*oa.Matrix) ([]*oa.Matrix, error) {
	for _, name := range t.parameterNames(false) {
		if err := t.parameters[name].ZeroGrad(); err != nil {
			return nil, err
		}
	}
	first, end := t.team.share(t.config.Batch)
	mean, routings := t.loss(windows[0], t.config.Dropout)
	loss := mean.Scale(float64(end-first) / float64(t.config.Batch))
	rows := make([]*oa.Matrix, len(routings))
	for layer, routing := range routings {
		rows[layer] = routing.Counts.Cast(oa.I64).Scale(float64(min(end-first, 1))).Unsqueeze(0)
	}
	counts, err := oa.Concat(rows, 0)
	return []*oa.Matrix{loss.Detach(), counts}, cmp.Or(err, loss.Backward())
}

// jointUpdate takes the results of ownGradients, updates the model as a lone process would, and returns the loss.
func (t *Trainer) jointUpdate(own ...*oa.Matrix) (results []*oa.Matrix, _ error) {
	err := oa.NoGrad(func() error {
		copied, spread := t.gradients(false), t.gradients(true)
		var squares []*oa.Matrix
		for _, b := range t.blocks {
			if b.shard != nil {
				squares = append(squares, b.shard.squares())
			}
		}
		loss, counts := own[0].Clone(), own[1].Clone()
		if err := t.team.group().AddMatrices(slices.Concat([]*oa.Matrix{counts, loss}, squares, copied)); err != nil {
			return err
		}
		results = []*oa.Matrix{loss}
		if err := t.balance(counts); err != nil {
			return err
		}
		// As optim.ClipGradNorm, with a norm that includes the experts of other ranks.
		for _, gradient := range copied {
			squares = append(squares, squaredNorm(gradient))
		}
		joined, err := oa.Concat(squares, 0)
		if err != nil {
			return err
		}
		scale := joined.Sum(oa.AllAxes).Sqrt().AddScalar(1e-6).Reciprocal().Scale(clipLimit).ClampMax(1)
		for _, gradient := range slices.Concat(copied, spread) {
			if err := gradient.MulInPlace(scale); err != nil {
				return err
			}
		}
		return t.optimizer.Step()
	})
	return results, err
}

// parameterNames lists the parameters that are spread over the ranks, or those that are not, in one order on all ranks.
func (t *Trainer) parameterNames(spread bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.parameters)), func(name string) bool { return t.team.spreads(name) != spread })
}

func (t *Trainer) gradients(spread bool) (gradients []*oa.Matrix) {
	for _, name := range t.parameterNames(spread) {
		gradients = append(gradients, t.parameters[name].GradMatrix())
	}
	return gradients
}

func squaredNorm(m *oa.Matrix) *oa.Matrix { return m.Mul(m).Sum(oa.AllAxes) }

// balance is nn.MoE.Balance for the counts of the whole batch. It compares integers, so that an even share is exactly even.
func (t *Trainer) balance(counts *oa.Matrix) error {
	c := t.config
	excess := counts.Scale(float64(c.Experts)).SubScalar(float64(c.Tokens() * c.TopK))
	moves := excess.Cast(oa.F32).ClampMin(-1).ClampMax(1).Scale(-balanceGamma)
	for layer, b := range t.blocks {
		if err := b.moe.Bias.AddInPlace(moves.Narrow(0, layer, layer+1).Squeeze(0)); err != nil {
			return err
		}
	}
	return nil
}
