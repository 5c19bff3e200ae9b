package train

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// maxValidationWindows keeps validation short on a large text.
const maxValidationWindows = 2048

// Validation is how a model does on the held-out text.
type Validation struct {
	Loss float64     // nats a byte
	Load [][]float64 // for each layer, each expert's share of the routes
}

// Validate scores the held-out text in windows that follow each other, or that are spread evenly if it is long.
func (t *Trainer) Validate(ctx context.Context) (Validation, error) {
	v, err := t.evaluate(ctx, t.text.held, maxValidationWindows)
	if err != nil {
		return v, err
	}
	return v, checkLoss(v.Loss, len(t.losses))
}

func (t *Trainer) evaluate(ctx context.Context, text []byte, mostWindows int) (Validation, error) {
	c := t.config
	available := (len(text) - 1) / c.Context
	starts := make([]int, min(available, mostWindows))
	for i := range starts {
		starts[i] = i * available / len(starts) * c.Context
	}
	v := Validation{Load: make([][]float64, c.Layers)}
	for layer := range v.Load {
		v.Load[layer] = make([]float64, c.Experts)
	}
	// The training plan keeps its arena meanwhile, so large batches here would set the run's peak memory.
	const batchTokens = 256
	batches := slices.Collect(slices.Chunk(starts, min(c.Batch, max(batchTokens/c.Context, 1))))
	for round := range slices.Chunk(batches, t.team.Size()) {
		if err := ctx.Err(); err != nil {
			return v, err
		}
		// A rank without a batch repeats one at no weight, since the others may need its experts.
		batch, weight := round[0], 0.0
		if rank := t.team.rank(); rank < len(round) {
			batch, weight = round[rank], 1/float64(len(starts))
		}
		if err := inference(func() error { return t.score(&v, text, batch, weight) }); err != nil {
			return v, err
		}
	}
	loss := []float64{v.Loss}
	for _, values := range append([][]float64{loss}, v.Load...) {
		if err := t.team.group().Add("validating", values); err != nil {
			return v, err
		}
	}
	v.Loss = loss[0]
	return v, nil
}

// score adds the part of one batch, in which each window has that weight.
func (t *Trainer) score(v *Validation, text []byte, starts []int, weight float64) error {
	windows, err := t.windows(text, starts)
	if err != nil {
		return err
	}
	loss, routings := t.loss(windows, 0)
	mean, err := loss.Item()
	if err != nil {
		return err
	}
	v.Loss += mean * float64(len(starts)) * weight
	for layer, routing := range routings {
		counts, err := oa.Read[uint32](routing.Counts)
		if err != nil {
			return err
		}
		for expert, count := range counts {
			v.Load[layer][expert] += float64(count) * weight / float64(t.config.Context*t.config.TopK)
		}
	}
	return nil
}
