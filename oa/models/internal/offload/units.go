package offload

import (
	"cmp"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Kind is a kind of layer that can run on the CPU, because it keeps nothing from one token to the next.
type Kind int

// The first have the strongest claim to the device: attention is many small products, a token reads only a few experts,
// and only one row of the embedding.
const (
	Projections Kind = iota // of attention
	Head
	FeedForward
	Experts
	Embedding
	kinds
)

// A unit is layers that stay or go together.
type unit struct {
	kind    Kind
	places  []*nn.Layer
	tensors []string
}

// unitsOf returns the model's units in the order of their claims. The first holds the tensors that must stay.
func unitsOf(bound *checkpoint.Bound) []unit {
	model := bound.Model()
	state, unclaimed := model.State(), map[*oa.Matrix]string{}
	for _, name := range bound.Names() {
		unclaimed[state[name]] = name
	}
	var units []unit
	add := func(kind Kind, places ...*nn.Layer) {
		u := unit{kind: kind, places: slices.DeleteFunc(places, func(place *nn.Layer) bool { return !movable(kind, *place) })}
		for _, place := range u.places {
			for _, standIn := range (*place).State() {
				if name, found := unclaimed[standIn]; found {
					u.tensors = append(u.tensors, name)
					delete(unclaimed, standIn)
				}
			}
		}
		if slices.Sort(u.tensors); len(u.tensors) > 0 {
			units = append(units, u)
		}
	}
	// Tied ends have one weight between them, and go together.
	if whole, is := model.(*nn.Transformer); is && movable(Embedding, whole.Embedding) && movable(Head, whole.Head) {
		if unclaimed[whole.Embedding.State()["weight"]] == "" || unclaimed[whole.Head.State()["weight"]] == "" {
			add(Head, &whole.Embedding, &whole.Head)
		} else {
			add(Head, &whole.Head)
			add(Embedding, &whole.Embedding)
		}
	}
	for _, module := range nn.Modules(model) {
		switch l := module.(type) {
		case *nn.Attention:
			add(Projections, &l.Q, &l.K, &l.V, &l.QKV, &l.Out)
		case *nn.Block:
			if _, sparse := l.FeedForward.(*nn.Mixture); sparse {
				add(Experts, &l.FeedForward)
			} else {
				add(FeedForward, &l.FeedForward)
			}
		}
	}
	slices.SortStableFunc(units, func(a, b unit) int { return cmp.Compare(a.kind, b.kind) })
	rest := slices.DeleteFunc(bound.Names(), func(name string) bool { return unclaimed[state[name]] == "" })
	return slices.Insert(units, 0, unit{tensors: rest})
}

// movable reports whether the shape of the layer's result is known without running it.
func movable(kind Kind, layer nn.Layer) bool {
	switch layer.(type) {
	case *nn.Linear, *nn.Embedding:
		return true
	case nil:
		return false
	}
	return kind == FeedForward || kind == Experts
}

// workingBytes guesses at the cache of so many tokens, and at what a pass of so many rows needs.
func workingBytes(bound *checkpoint.Bound, needs Needs) (cache, pass int64) {
	width := 0
	for _, module := range nn.Modules(bound.Model()) {
		l, _ := module.(*nn.Attention)
		if l == nil {
			continue
		}
		if out, is := l.Out.(*nn.Linear); is && bound.TensorOf(out.Weight) != nil {
			shape := bound.TensorOf(out.Weight).Shape
			width = shape[0]
			cache += 2 * int64(shape[1]/max(l.Heads, 1)*cmp.Or(l.KeyHeads, l.Heads))
		}
	}
	if cache *= 2 * int64(min(needs.Context, leastCachedTokens)); needs.CacheDType == oa.F32 {
		cache *= 2
	}
	return cache, 4 * int64(min(needs.Context, needs.Rows)) * int64(needs.Vocabulary+16*width)
}
