package packed

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Where a batch's layout decides the kernels, a whole model cannot be one plan. But a block's tail, all from attention's
// last projection on, takes each token by itself. Blocks of one form share a plan of the tail, with their weights as
// its inputs, so that one arena serves them all. Any other block runs as it is.
type tails struct {
	mutex  sync.Mutex
	plans  map[form]*oa.Plan
	closed bool
}

// form is what a tail has besides its weights.
type form struct {
	activation int
	epsilons   [2]float64
}

// These close over nothing, so their code identifies them.
var activations = []nn.Func{(*oa.Matrix).GELU, (*oa.Matrix).GELUTanh, (*oa.Matrix).ReLU, (*oa.Matrix).SiLU}

// fuse returns a model that gives the same answers, for one call.
func (t *tails) fuse(ctx context.Context, model nn.SequenceLayer) nn.SequenceLayer {
	own, is := model.(*nn.Transformer)
	if !is || own == nil {
		return model
	}
	fused := *own
	fused.Blocks = slices.Clone(own.Blocks)
	for i, layer := range own.Blocks {
		block, _ := layer.(*nn.PostNormBlock)
		if f, weights, plain := takeApart(block); plain {
			head := *block.Attention.(*nn.Attention)
			head.Out = nn.Scale(1) // it is in the tail
			fused.Blocks[i] = fusedBlock{&head, ctx, t.planOf(f), weights}
		}
	}
	return &fused
}

func (t *tails) planOf(f form) *oa.Plan {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.plans == nil {
		t.plans = map[form]*oa.Plan{}
	}
	if t.plans[f] == nil {
		if t.plans[f] = oa.Capture(f.tail); t.closed {
			_ = t.plans[f].Close()
		}
	}
	return t.plans[f]
}

func (t *tails) close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.closed = true
	for _, plan := range t.plans {
		_ = plan.Close()
	}
}

// takeApart reports whether a block is one that [form.tail] puts together again.
func takeApart(block *nn.PostNormBlock) (f form, weights []*oa.Matrix, plain bool) {
	if block == nil || block.AfterAttention != nil || block.AfterFeedForward != nil {
		return f, nil, false
	}
	attention, _ := block.Attention.(*nn.Attention)
	first, _ := block.AttentionNorm.(*nn.LayerNorm)
	mlp, _ := block.FeedForward.(*nn.MLP)
	last, _ := block.FeedForwardNorm.(*nn.LayerNorm)
	if attention == nil || first == nil || mlp == nil || last == nil {
		return f, nil, false
	}
	out, _ := attention.Out.(*nn.Linear)
	up, _ := mlp.Up.(*nn.Linear)
	activation, _ := mlp.Activation.(nn.Func)
	down, _ := mlp.Down.(*nn.Linear)
	if out == nil || up == nil || down == nil {
		return f, nil, false
	}
	f.epsilons = [2]float64{first.Epsilon, last.Epsilon}
	f.activation = slices.IndexFunc(activations, func(known nn.Func) bool {
		return reflect.ValueOf(known).Pointer() == reflect.ValueOf(activation).Pointer()
	})
	weights = []*oa.Matrix{
		first.Weight, first.Bias, up.Weight, up.Bias, down.Weight, down.Bias, last.Weight, last.Bias, out.Weight, out.Bias,
	}
	return f, weights, f.activation >= 0 && !slices.Contains(weights, nil)
}

// tail takes a block's input, attention's joined heads, and the weights.
func (f form) tail(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	x, attended, w := in[0], in[1], in[2:]
	block := nn.PostNormBlock{
		Attention:     given{attended.Linear(w[8], w[9])},
		AttentionNorm: &nn.LayerNorm{Weight: w[0], Bias: w[1], Epsilon: f.epsilons[0]},
		FeedForward: &nn.MLP{
			Up: &nn.Linear{Weight: w[2], Bias: w[3]}, Activation: activations[f.activation], Down: &nn.Linear{Weight: w[4], Bias: w[5]},
		},
		FeedForwardNorm: &nn.LayerNorm{Weight: w[6], Bias: w[7], Epsilon: f.epsilons[1]},
	}
	x = block.Forward(x, nn.Pass{})
	return []*oa.Matrix{x}, x.Err()
}

// given stands for a layer that has run already.
type given struct{ result *oa.Matrix }

func (g given) Forward(*oa.Matrix, nn.Pass) *oa.Matrix { return g.result }
func (given) State() map[string]*oa.Matrix             { return nil }

type fusedBlock struct {
	*nn.Attention
	ctx     context.Context
	tail    *oa.Plan
	weights []*oa.Matrix
}

func (b fusedBlock) Forward(x *oa.Matrix, pass nn.Pass) *oa.Matrix {
	results, err := b.tail.Run(b.ctx, append([]*oa.Matrix{x, b.Attention.Forward(x, pass)}, b.weights...)...)
	if err != nil {
		return oa.Chain(nil, err)
	}
	return results[0]
}
