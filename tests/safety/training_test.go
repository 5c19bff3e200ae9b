package safety

import (
	"context"
	"errors"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/optim"
)

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

// trainer trains a small network.
type trainer struct {
	tokens    *oa.Matrix
	weights   map[string]*oa.Matrix
	optimiser *optim.AdamW
	plan      *oa.Plan // nil for eager steps
	full      bool
}

// recipe is a kind of training step.
type recipe struct {
	captured bool
	// Attention, dropout and a mixture of experts, for which a software driver compiles shaders for seconds.
	full bool
}

// newTrainer starts from the same weights and seed every time.
func newTrainer(e *oa.Engine, r recipe) *trainer {
	e.SetRNGSeed(1)
	tr := &trainer{
		tokens:  must(oa.FromSlice(e, []int{8}, []int32{3, 1, 4, 1, 5, 2, 6, 5})),
		weights: map[string]*oa.Matrix{},
		full:    r.full,
	}
	for name, shape := range map[string][]int{"embedding": {7, 8}, "router": {3, 8}, "experts": {3, 7, 8}} {
		zeros := must(oa.Zeros(e, shape))
		tr.weights[name] = zeros.PhiloxNormal(0, 1, uint64(len(name)))
		if err := errors.Join(zeros.Close(), tr.weights[name].SetRequiresGrad(true)); err != nil {
			panic(err)
		}
	}
	tr.optimiser = must(optim.NewAdamW(tr.weights, optim.DefaultAdamW()))
	if r.captured {
		tr.plan = oa.Capture(tr.update)
	}
	return tr
}

func (tr *trainer) loss(tokens *oa.Matrix) *oa.Matrix {
	if !tr.full {
		return tr.weights["embedding"].Mul(tr.weights["embedding"]).Sum(-1)
	}
	x := tr.weights["embedding"].Gather(tokens).Dropout(0.25, 0).Reshape(1, 8, 1, 8)
	x = x.Attention(x, x, oa.AttentionOptions{Causal: true}).Reshape(8, 8)
	chosen, err := oa.TopK(x.MatMulNT(tr.weights["router"]).Softmax(-1), 2, -1)
	if err != nil {
		return oa.Chain(nil, err)
	}
	routes, err := oa.MoEExpertPlan(chosen.Indices, 3)
	if err != nil {
		return oa.Chain(nil, err)
	}
	packed := x.MoEGather(routes).GroupedMatMulNT(tr.weights["experts"], routes.Offsets)
	return packed.MoECombine(chosen.Values, routes).CrossEntropy(tokens)
}

func (tr *trainer) update(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	loss := tr.loss(in[0])
	for _, stage := range []func() error{tr.optimiser.ZeroGrad, loss.Backward, tr.optimiser.Step} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return []*oa.Matrix{loss}, nil
}

// step trains once, and returns the loss plus a digest of the new weights.
func (tr *trainer) step() (digest float64, err error) {
	_, err = oa.Scope(func() (results []*oa.Matrix, err error) {
		if tr.plan != nil {
			results, err = tr.plan.Run(context.Background(), tr.tokens)
		} else {
			results, err = tr.update(tr.tokens)
		}
		if err == nil {
			digest, err = results[0].Add(tr.weights["embedding"].Sum(-1)).Item()
		}
		return nil, err
	})
	return digest, err
}

// close frees all that the trainer holds, without help from the collector.
func (tr *trainer) close() {
	_, _ = tr.plan.Close(), tr.tokens.Close()
	for _, group := range []map[string]*oa.Matrix{tr.weights, tr.optimiser.State()} {
		for _, m := range group {
			_ = m.Close()
		}
	}
}

// eachRecipe tests eager and captured steps, on one engine for each back end. Vulkan gets the full network only if asked.
func eachRecipe(t *testing.T, fullOnVulkan bool, opts []oa.Option, test func(t *testing.T, e *oa.Engine, r recipe)) {
	eachDevice(t, func(t *testing.T, device string) {
		e, full := enginetest.Open(t, device, opts...), fullOnVulkan || device == "cpu"
		t.Run("eager", func(t *testing.T) { test(t, e, recipe{false, full}) })
		t.Run("captured", func(t *testing.T) { test(t, e, recipe{true, full}) })
	})
}
