// Package packed runs an encoder over texts that lie end to end in one row, without padding.
package packed

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Description is what a family makes of config.json. It has the fields of family.Encoder.
type Description struct {
	Model      nn.SequenceLayer
	Vocabulary int
	Context    int

	Name               string
	Classifier, Tagger func(labels int) nn.Layer
	Summary            func(ids []int32) int
}

// Families are the kinds of encoder.
var Families checkpoint.Registry[Description]

// Network runs a model as it is at each call, whatever has been trained or replaced in it. It is safe for concurrent use.
type Network struct {
	Description
	BatchTokens int // the best size of a batch

	engine *oa.Engine
	survey *oa.Plan
	width  atomic.Int64
	whole  *oa.Plan // of a large batch on the CPU back end; nil on others
	tails  tails    // of a full batch on those
}

// New takes a model that has its weights, and checks that it runs.
func New(ctx context.Context, e *oa.Engine, d Description) (*Network, error) {
	n := &Network{Description: d, engine: e, BatchTokens: batching.ShapeOf(e).Tokens}
	n.survey = oa.Capture(n.traceSurvey)
	if e.Device().Spec() == "cpu" {
		n.whole = oa.Capture(n.traceWhole)
	}
	if err := n.measure(ctx); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Engine returns the engine that holds the weights.
func (n *Network) Engine() *oa.Engine { return n.engine }

// Close frees the plans.
func (n *Network) Close() {
	_, _ = n.survey.Close(), n.whole.Close()
	n.tails.close()
}

// Width returns that of the hidden states, or the last that they had if the model no longer runs.
func (n *Network) Width() int {
	_ = n.measure(context.Background()) // Encode reports the error
	return int(n.width.Load())
}

// measure replays a plan, so it costs little until the model changes.
func (n *Network) measure(ctx context.Context) error {
	return Inference(func() error {
		results, err := n.survey.Run(ctx)
		if err == nil {
			n.width.Store(int64(results[0].Size(0)))
		}
		return err
	})
}

// traceSurvey returns a vector as long as a hidden state. Nothing uses what the model computes, so the plan drops that.
func (n *Network) traceSurvey(...*oa.Matrix) ([]*oa.Matrix, error) {
	n.guard()
	zero := oa.Chain(oa.FullOf(n.engine, oa.I32, []int{1, 1}, 0))
	hidden := n.Model.Forward(zero, nn.Pass{Positions: zero})
	if err := checkHidden(hidden, zero); err != nil {
		return nil, err
	}
	result, err := oa.Zeros(n.engine, []int{hidden.Size(2)})
	return []*oa.Matrix{result}, err
}

// guard makes a trace depend on every module, even one that does not guard itself.
func (n *Network) guard() {
	tensor.GuardPointee(n.Model)
	for _, module := range nn.Modules(n.Model) {
		tensor.GuardPointee(module)
	}
}

func checkHidden(hidden, tokens *oa.Matrix) error {
	if err := hidden.Err(); err != nil {
		return err
	}
	if hidden.Rank() != 3 || !slices.Equal(hidden.Shape()[:2], tokens.Shape()) || hidden.Size(2) < 1 {
		return fmt.Errorf("the model's hidden states have the %w: they are %v for tokens %v", oa.ErrShape, hidden.Shape(), tokens.Shape())
	}
	return nil
}

// Inference runs f without gradients, and frees all that it made.
func Inference(f func() error) error {
	_, err := oa.Scope(func() ([]*oa.Matrix, error) { return nil, oa.NoGrad(f) })
	return err
}

// Text is what a model reads at once: a text, or a pair.
type Text struct {
	IDs   []int32
	Types []int32 // as many, or nil for zeros
}

// Pool makes rows [texts, dimensions] of the hidden states [texts, length, width] of texts of one length. A tagger's
// makes a row for each token, [texts*length, dimensions].
type Pool func(hidden *oa.Matrix) *oa.Matrix

// EncodePadded is Encode for training: it pads the texts and masks the padding, and gradients flow through it.
func (n *Network) EncodePadded(texts []Text, pool Pool) (*oa.Matrix, error) {
	longest := 0
	for _, text := range texts {
		longest = max(longest, len(text.IDs))
	}
	ids, types, visible := make([]int32, len(texts)*longest), make([]int32, len(texts)*longest), make([]bool, len(texts)*longest)
	for i, text := range texts {
		copy(types[i*longest:], text.Types)
		for j, id := range text.IDs {
			ids[i*longest+j], visible[i*longest+j] = id, true
		}
	}
	tokens := oa.Chain(oa.FromSlice(n.engine, []int{len(texts), longest}, ids))
	hidden := n.Model.Forward(tokens, nn.Pass{
		Positions: oa.Chain(oa.Arange(n.engine, oa.I32, longest)).Unsqueeze(0),
		Types:     oa.Chain(oa.FromSlice(n.engine, []int{len(texts), longest}, types)),
		Mask:      oa.Chain(oa.FromSlice(n.engine, []int{len(texts), 1, 1, longest}, visible)),
	})
	if err := checkHidden(hidden, tokens); err != nil {
		return nil, err
	}
	pooled := make([]*oa.Matrix, len(texts))
	for i, text := range texts {
		pooled[i] = pool(hidden.Narrow(0, i, i+1).Narrow(1, 0, len(text.IDs)))
	}
	return oa.Concat(pooled, 0)
}
