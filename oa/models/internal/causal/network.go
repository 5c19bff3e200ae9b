// Package causal runs a language model over pieces of many texts at once, with a cache of keys and values in pages.
//
// A token's logits have the same bits whatever is read beside it, wherever its text was cut, and whether or not the pages
// before it came from another text.
package causal

import (
	"context"
	"errors"
	"slices"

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

// Limits bound a network's cache.
type Limits struct {
	DType oa.DType
	// Bytes is the budget. Zero is 2 GiB, or more if one whole context needs it.
	Bytes int64
	// Texts is how many are read at once, and Piece the most tokens of one text in a pass.
	Texts, Piece int
}

// Network runs a model, and holds its cache. Only its description and engine may be used concurrently.
type Network struct {
	Description
	Limits
	engine   *oa.Engine
	surveyor surveyor
	survey

	pools   []*pool // one for each window that the layers have
	stores  []store // one for each layer
	longest int     // the most tokens of a text
	passes  passes
}

// New takes a model that has its weights, and checks that it runs.
func New(ctx context.Context, e *oa.Engine, d Description, limits Limits) (*Network, error) {
	n := &Network{Description: d, Limits: limits, engine: e}
	err := n.Refresh(ctx, func() {})
	return n, err
}

// Engine returns the engine that holds the weights.
func (n *Network) Engine() *oa.Engine { return n.engine }

// Longest returns the most tokens that one text may have: the context, unless the budget is too small for that.
func (n *Network) Longest() int { return n.longest }

// Refresh follows whatever has been trained or replaced in the model. If there is any, it calls release, which must
// release every sequence, and then forgets the cache.
func (n *Network) Refresh(ctx context.Context, release func()) error {
	found, err := n.surveyor.look(ctx, n)
	if err != nil || found.stamp == n.stamp {
		return err
	}
	release()
	alike := n.stamp != stamp{} && slices.Equal(found.layers, n.layers)
	if n.survey = found; !alike {
		n.Empty()
	}
	for _, p := range n.pools {
		p.forget()
	}
	return nil
}

// Empty frees the cache and the plans. No sequence may hold a page.
func (n *Network) Empty() {
	n.DropPlans()
	for _, s := range n.stores {
		s.close()
	}
	n.layOut()
}

// DropPlans frees the plans' working memory.
func (n *Network) DropPlans() { n.passes.drop() }

// Close frees all but the weights.
func (n *Network) Close() {
	n.Empty()
	_ = n.surveyor.plan.Close()
}

var errChanged = errors.New("the model's attention layers changed in the middle of a text")

// inference runs a plan without gradients. A step serves many callers, so the precision of none of them applies.
func inference(ctx context.Context, plan *oa.Plan, in ...*oa.Matrix) (results []*oa.Matrix, err error) {
	err = oa.NoGrad(func() error {
		return oa.MixedPrecision(oa.F32, func() error {
			results, err = plan.Run(ctx, in...)
			return err
		})
	})
	return results, err
}
