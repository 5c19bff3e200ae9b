// Package causal runs a language model over a text piece by piece, with a cache of keys and values.
package causal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Description is what a family makes of config.json. It has the fields of family.Decoder.
type Description struct {
	Model      nn.SequenceLayer
	Vocabulary int
	Context    int
	Begin, End []int32
}

// Families are the kinds of decoder.
var Families checkpoint.Registry[Description]

// A long prompt is read in chunks, which bounds the activations.
const chunkTokens = 512

// Network runs a model as it is at each call, whatever has been trained or replaced in it. It is safe for concurrent use.
type Network struct {
	Description
	engine    *oa.Engine
	cacheType oa.DType
	chunk     int
	survey    *oa.Plan

	longestRoom atomic.Int64 // that a sequence has had

	mutex sync.Mutex
	plans *plans
}

// New takes a model that has its weights, and checks that it runs.
func New(ctx context.Context, e *oa.Engine, d Description, cacheType oa.DType) (*Network, error) {
	n := &Network{Description: d, engine: e, cacheType: cacheType, chunk: chunkTokens}
	n.survey = oa.Capture(n.traceSurvey)
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		_, err := n.needs(ctx)
		return nil, err
	})
	return n, err
}

// Engine returns the engine that holds the weights.
func (n *Network) Engine() *oa.Engine { return n.engine }

// Close frees the plans.
func (n *Network) Close() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if _ = n.survey.Close(); n.plans != nil {
		n.plans.close()
	}
}

// needs is what a model asks of a sequence.
type needs struct {
	*plans
	// A text that grows past one of these lengths is read again, because its earlier positions now turn otherwise.
	turningPoints []int32
}

// needs must run in a Scope. It replays a plan, so it costs little until the model changes.
func (n *Network) needs(ctx context.Context) (found needs, err error) {
	results, err := inference(func() ([]*oa.Matrix, error) { return n.survey.Run(ctx) })
	if err != nil {
		return found, err
	}
	values, err := oa.Read[int32](results[0])
	if err != nil {
		return found, err
	}
	end := 1 + 3*values[0]
	var layers []layer
	for l := range slices.Chunk(values[1:end], 3) {
		layers = append(layers, layer{heads: int(l[0]), width: int(l[1]), window: int(l[2])})
	}
	return needs{n.plansFor(layers), values[end:]}, nil
}

// traceSurvey returns the needs as a constant. Nothing uses what the model computes, so the plan drops all that.
func (n *Network) traceSurvey(...*oa.Matrix) ([]*oa.Matrix, error) {
	n.guard()
	zero, s := oa.Chain(oa.FullOf(n.engine, oa.I32, []int{1, 1}, 0)), &surveyor{context: n.Context}
	logits := n.Model.Forward(zero, nn.Pass{Positions: zero, Cache: s})
	if err := logits.Err(); err != nil {
		return nil, err
	}
	if want := []int{1, 1, n.Vocabulary}; !slices.Equal(logits.Shape(), want) {
		return nil, fmt.Errorf("the model's logits for one token have the %w: they are %v, not %v", oa.ErrShape, logits.Shape(), want)
	}
	values := []int32{int32(len(s.layers))}
	for _, l := range s.layers {
		values = append(values, int32(l.heads), int32(l.width), int32(l.window))
	}
	for _, module := range nn.Modules(n.Model) {
		if r, is := module.(*nn.Rotary); is && len(r.LongFrequencies) > 0 && !slices.Equal(r.Frequencies, r.LongFrequencies) {
			values = append(values, int32(r.ShortLength))
		}
	}
	result, err := oa.FromSlice(n.engine, []int{len(values)}, values)
	return []*oa.Matrix{result}, err
}

// guard has a trace follow changes to the model, since a family's own modules need not guard themselves.
func (n *Network) guard() {
	tensor.GuardPointee(n.Model)
	for _, module := range nn.Modules(n.Model) {
		tensor.GuardPointee(module)
	}
}

var errChanged = errors.New("the model's attention layers changed in the middle of a text")

// read adds a piece to the cache, and returns the logits [wanted, vocabulary] at those of its places, if there are any.
// The piece is I32 [3, time]: the tokens, their positions, and the length of the whole text.
func (n *Network) read(piece, wanted *oa.Matrix, past *cache) ([]*oa.Matrix, error) {
	pass := nn.Pass{Positions: piece.Narrow(0, 1, 2), Length: piece.Narrow(0, 2, 3), Cache: past}
	past.prepare(pass.Positions.Flatten())
	count := wanted.Size(0)
	if count > 0 && count < piece.Size(1) {
		pass.Wanted = wanted
	}
	logits := n.Model.Forward(piece.Narrow(0, 0, 1), pass)
	if count == 0 {
		return nil, logits.Err()
	}
	if logits.Size(1) != count { // the model did not look at Wanted
		logits = logits.IndexSelect(wanted, 1)
	}
	logits = logits.Reshape(count, n.Vocabulary)
	return []*oa.Matrix{logits}, logits.Err()
}

// inference runs f without gradients.
func inference(f func() ([]*oa.Matrix, error)) (results []*oa.Matrix, err error) {
	err = oa.NoGrad(func() error {
		results, err = f()
		return err
	})
	return results, err
}
