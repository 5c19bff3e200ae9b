// Package causal has the decoders: transformers in which a token sees only those before it. Each architecture loads its
// own layers into one kind of Network.
package causal

import (
	"context"
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
)

// Config is the checked settings of some architecture.
type Config interface {
	load(w *checkpoint.Weights) *Network
}

// Parse checks the settings, which needs no weights.
func Parse(text checkpoint.Config) (Config, error) {
	modelType, err := text.ModelType("decoders", append([]string{"gpt2"}, slices.Sorted(maps.Keys(llamaFamily))...)...)
	if err != nil {
		return nil, err
	}
	if modelType == "gpt2" {
		return parseGPT2(text)
	}
	return parseLlama(text, llamaFamily[modelType])
}

// Network is a loaded decoder. It is safe for concurrent use.
type Network struct {
	Vocabulary int
	Context    int // the most tokens that it can see at once

	engine                     *oa.Engine
	heads, keyHeads, headWidth int
	words                      *oa.Matrix
	places                     *oa.Matrix // learned positions, or nil
	frequencies                *oa.Matrix // of rotary positions, or nil
	blocks                     []block
	norm, head                 layer.Func
	step                       *oa.Plan
}

type block struct {
	attentionNorm, qkv, out layer.Func
	queryNorm, keyNorm      layer.Func // over each head, or nil
	feedForwardNorm         layer.Func
	feedForward             func(x *oa.Matrix) (*oa.Matrix, error)
}

// Load builds the network. The weights' Err tells whether that worked.
func Load(c Config, w *checkpoint.Weights) *Network {
	n := c.load(w)
	n.engine = w.Engine()
	n.step = oa.Capture(n.traceStep)
	return n
}

// Close frees the plan. The weights have their own Close.
func (n *Network) Close() { _ = n.step.Close() }

// loadEnds loads the token embeddings and the head, which are one tensor if they are tied.
func (n *Network) loadEnds(w *checkpoint.Weights, words string, width int, tied bool) {
	const head = "lm_head.weight"
	if tied {
		n.words = w.Matrix(w.Either(words, head), n.Vocabulary, width)
		n.head = layer.Affine(n.words, nil)
		return
	}
	n.words = w.Matrix(words, n.Vocabulary, width)
	n.head = layer.Affine(w.Matrix(head, n.Vocabulary, width), nil)
}

// traceStep maps a token [1], its position [1] and the cache to the next token's logits. The position is data, and
// masks the cache's unused tail, so one trace serves every step and every sequence with a cache of that size.
func (n *Network) traceStep(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	token, position, past := in[0], in[1], cache(in[2:])
	slots, err := multiples(n.engine, 0, past.capacity(), 1)
	if err != nil {
		return nil, err
	}
	filled := position.Sub(slots).AddScalar(1).Cast(oa.F32).ClampMin(0).Cast(oa.Bool)
	x, err := n.forward(context.Background(), token, position, past, past.capacity(), oa.AttentionOptions{Mask: filled})
	return []*oa.Matrix{n.logits(x)}, err
}

func (n *Network) logits(hidden *oa.Matrix) *oa.Matrix { return n.head(n.norm(hidden)) }

// forward adds tokens to the cache, and returns their last hidden states. They attend to its first slots.
func (n *Network) forward(
	ctx context.Context, tokens, positions *oa.Matrix, past cache, slots int, sight oa.AttentionOptions,
) (*oa.Matrix, error) {
	count := tokens.Size(0)
	x := layer.Lookup(n.words, tokens)
	if n.places != nil {
		x = x.Add(layer.Lookup(n.places, positions))
	}
	rotate := rotation(n.frequencies, positions)
	rows, err := past.rowsAt(positions)
	if err != nil {
		return nil, err
	}
	return layer.Stack(ctx, x, len(n.blocks), func(i int, x *oa.Matrix) (*oa.Matrix, error) {
		b := n.blocks[i]
		heads := b.qkv(b.attentionNorm(x)).View(count, n.heads+2*n.keyHeads, n.headWidth)
		q, k := n.queriesAndKeys(b, heads, rotate)
		if err := past.write(i, rows, k, heads.Narrow(1, n.heads+n.keyHeads, heads.Size(1))); err != nil {
			return nil, err
		}
		keys, values := past.read(i, slots)
		x = b.out(q.Unsqueeze(0).Attention(keys, values, sight).Reshape(count, n.heads*n.headWidth)).Add(x)
		y, err := b.feedForward(b.feedForwardNorm(x))
		return y.Add(x), err
	})
}

func (n *Network) queriesAndKeys(b block, heads *oa.Matrix, rotate layer.Func) (q, k *oa.Matrix) {
	split := func(x *oa.Matrix) (q, k *oa.Matrix) {
		return x.Narrow(1, 0, n.heads), x.Narrow(1, n.heads, n.heads+n.keyHeads)
	}
	if b.queryNorm == nil {
		return split(rotate(heads.Narrow(1, 0, n.heads+n.keyHeads)))
	}
	q, k = split(heads)
	return rotate(b.queryNorm(q)), rotate(b.keyNorm(k))
}

// multiples returns first*step, (first+1)*step and so on, as I32 [count].
func multiples(e *oa.Engine, first, count, step int) (*oa.Matrix, error) {
	values := make([]int32, count)
	for i := range values {
		values[i] = int32((first + i) * step)
	}
	return oa.FromSlice(e, []int{count}, values)
}
