package main

import (
	"context"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

const (
	batchSize    = 100
	peakRate     = 4e-3
	beta1, beta2 = 0.9, 0.99
)

// trainer runs Adam, with a learning rate that rises and then falls to zero.
type trainer struct {
	engine      *oa.Engine
	data        set
	plan        *tenzr.Plan
	state       []*tenzr.Array // the weights, the running means of their gradients, and those of the squares
	step, steps int
}

func newTrainer(e *oa.Engine, data set, epochs int) *trainer {
	t := &trainer{engine: e, data: data, state: newWeights(e), steps: epochs * ((data.count()-1)/batchSize + 1)}
	for _, weight := range slices.Repeat(t.state, 2) {
		t.state = append(t.state, tenzr.FullLike(weight, 0))
	}
	t.plan = tenzr.Jit(t.update)
	return t
}

func (t *trainer) close()                  { _ = t.plan.Close() }
func (t *trainer) weights() []*tenzr.Array { return t.state[:len(t.state)/3] }

// update is one step. It takes the images' numbers, the learning rate and the state, and returns the loss and the next
// state.
func (t *trainer) update(args ...*tenzr.Array) ([]*tenzr.Array, error) {
	chosen, rate, state := args[0], args[1], slices.Clone(args[2:])
	n := len(state) / 3
	weights, means, squares := state[:n], state[n:2*n], state[2*n:]
	batch := set{plax.Gather(t.data.images, chosen, 0), plax.Gather(t.data.labels, chosen, 0)}
	if err := batch.labels.Err(); err != nil {
		return nil, err
	}
	loss, gradients := tenzr.ValueAndGrad(func(w ...*tenzr.Array) *tenzr.Array { return crossEntropy(w, batch) })(weights...)
	for i, g := range gradients {
		means[i] = plax.Add(scale(means[i], beta1), scale(g, 1-beta1))
		squares[i] = plax.Add(scale(squares[i], beta2), scale(plax.Mul(g, g), 1-beta2))
		direction := plax.Mul(means[i], plax.Rsqrt(shift(squares[i], 1e-16)))
		weights[i] = plax.Sub(weights[i], plax.Mul(direction, plax.BroadcastInDim(rate, g.Shape(), nil)))
	}
	return append([]*tenzr.Array{loss}, state...), nil
}

// rate includes Adam's correction for means that start at zero.
func (t *trainer) rate() float64 {
	step := float64(t.step + 1)
	progress := step / float64(t.steps+1)
	return peakRate * min(progress/0.1, (1-progress)/0.9) * math.Sqrt(1-math.Pow(beta2, step)) / (1 - math.Pow(beta1, step))
}

// epoch goes through the images once in a random order, and returns the mean loss.
func (t *trainer) epoch(ctx context.Context) (float64, error) {
	count := t.data.count()
	order := plax.Argsort(tenzr.RandomUniform(t.engine, oa.F32, []int{count}, 0, 1, 0), 0, false)
	var losses []*tenzr.Array // they stay on the device, so that no step waits for it
	for start := 0; start < count; start, t.step = start+batchSize, t.step+1 {
		chosen := plax.Slice(order, []int{start}, []int{min(start+batchSize, count)}, nil)
		results, err := t.plan.Run(ctx, append([]*tenzr.Array{chosen, tenzr.Scalar(t.engine, oa.F32, t.rate())}, t.state...)...)
		if err != nil {
			return 0, err
		}
		// The collector would free these too, but memory that is reused at once is still in the cache.
		for _, old := range t.state {
			_ = old.Close()
		}
		losses, t.state = append(losses, results[0]), results[1:]
	}
	return scale(plax.ReduceSum(plax.Stack(losses, 0), nil, false), 1/float64(len(losses))).Item()
}

// evaluate returns the share of the images that the network classifies rightly.
func evaluate(ctx context.Context, weights []*tenzr.Array, data set) (float64, error) {
	plan := tenzr.Jit(func(batch ...*tenzr.Array) ([]*tenzr.Array, error) {
		return []*tenzr.Array{countCorrect(weights, set{batch[0], batch[1]})}, nil
	})
	defer plan.Close()
	correct := tenzr.Scalar(data.labels.Engine(), oa.I32, 0)
	for start := 0; start < data.count(); start += batchSize {
		end := min(start+batchSize, data.count())
		results, err := plan.Run(ctx,
			plax.Slice(data.images, []int{start, 0, 0, 0}, []int{end, 1, side, side}, nil),
			plax.Slice(data.labels, []int{start}, []int{end}, nil))
		if err != nil {
			return 0, err
		}
		correct = plax.Add(correct, results[0])
	}
	total, err := correct.Item()
	return total / float64(data.count()), err
}
