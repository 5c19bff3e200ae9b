package causal

import (
	"cmp"
	"context"
	"fmt"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// layer is what one attention layer stores for each token.
type layer struct {
	heads, width int
	window       int // how many tokens it sees; 0 is all
}

func layerOf(k *oa.Matrix, options oa.AttentionOptions, context int) layer {
	if options.Window >= context {
		options.Window = 0
	}
	return layer{heads: k.Size(2), width: k.Size(3), window: options.Window}
}

// surveyor is an nn.Cache that only notes the layers.
type surveyor struct {
	context int
	layers  []layer
}

func (s *surveyor) Attend(q, k, v *oa.Matrix, options oa.AttentionOptions) *oa.Matrix {
	if !options.Causal || options.Mask != nil || options.Bias != nil {
		return oa.Chain(nil, fmt.Errorf("in a decoder, attention that is not causal, or has a mask or a bias, is %w", oa.ErrUnsupported))
	}
	s.layers = append(s.layers, layerOf(k, options, s.context))
	return q.Attention(k, v, options)
}

// cache is the nn.Cache of one pass over one text.
//
// A layer's store is [2*heads, capacity, width], with the keys' heads and then the values', so that attention reads a
// head's past as one stretch of memory. Position p lies in slot p % capacity. Only the store of a layer with a window
// ever wraps around, and it has room for the window and a whole piece.
type cache struct {
	context int
	layers  []layer
	stores  []*oa.Matrix
	// Outside a shared plan: the length of the text once the piece is in it, and what stops the pass.
	length int
	ctx    context.Context

	sights map[layer]sight
	next   int
}

// sight is where a piece goes in the stores of one kind of layer, and what it then sees.
type sight struct {
	rows *oa.Matrix // I32 [time*heads]
	mask *oa.Matrix // Bool [time, capacity], or nil if the text lies in order in the first slots
}

func (c *cache) prepare(positions *oa.Matrix) {
	c.sights = map[layer]sight{}
	for i, l := range c.layers {
		if _, made := c.sights[l]; !made {
			c.sights[l] = c.sightOf(l, c.stores[i].Size(1), positions.Unsqueeze(1))
		}
	}
}

func (c *cache) sightOf(l layer, capacity int, positions *oa.Matrix) (s sight) {
	count := func(n int) *oa.Matrix { return oa.Chain(oa.Arange(positions.Engine(), oa.I32, n)) }
	slots, size := positions, float64(capacity)
	if l.window > 0 {
		slots = positions.Sub(positions.DivScalar(size).Scale(size))
	}
	s.rows = slots.Add(count(l.heads).Scale(size)).Flatten()
	switch {
	case c.length > 0 && c.length <= capacity:
	case l.window == 0:
		s.mask = count(capacity).Le(positions)
	default:
		age := slots.Sub(count(capacity))
		age = age.Lt(age.FullLike(0)).Where(age.AddScalar(size), age)
		s.mask = age.Le(positions.ClampMax(float64(l.window - 1)))
	}
	return s
}

func (c *cache) Attend(q, k, v *oa.Matrix, options oa.AttentionOptions) *oa.Matrix {
	if c.ctx != nil && c.ctx.Err() != nil {
		return oa.Chain(nil, c.ctx.Err())
	}
	if c.next == len(c.layers) || c.layers[c.next] != layerOf(k, options, c.context) {
		return oa.Chain(nil, cmp.Or(k.Err(), errChanged))
	}
	l, store := c.layers[c.next], c.stores[c.next]
	c.next++
	s := c.sights[l]
	keys, values := store.Narrow(0, 0, l.heads), store.Narrow(0, l.heads, 2*l.heads)
	if err := cmp.Or(write(keys, s.rows, k), write(values, s.rows, v)); err != nil {
		return oa.Chain(nil, err)
	}
	seen := c.length
	if s.mask != nil {
		seen, options.Mask, options.Causal, options.Window = store.Size(1), s.mask, false, 0
	}
	past := func(m *oa.Matrix) *oa.Matrix { return m.Narrow(1, 0, seen).Permute(1, 0, 2).Unsqueeze(0) }
	return q.Attention(past(keys), past(values), options)
}

// write stores x [1, time, heads, width].
func write(store, rows, x *oa.Matrix) error {
	if x.DType() != store.DType() {
		x = x.Cast(store.DType())
	}
	width := store.Size(2)
	target, source := store.View(store.Size(0)*store.Size(1), width), x.Reshape(rows.Size(0), width)
	// The rows are known to be in range, which spares a kernel.
	return tensor.Mutate("oa.Matrix.SetRows", abi.OpSetRows, tensor.Args{}, (*tensor.Tensor)(target), (*tensor.Tensor)(rows), (*tensor.Tensor)(source))
}
