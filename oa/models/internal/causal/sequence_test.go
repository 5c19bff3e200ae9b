package causal

import (
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

const vocabulary, width = 32, 8

// newModel has a block for each window.
func newModel(e *oa.Engine, rotary *nn.Rotary, windows ...int) *nn.Transformer {
	e.SetRNGSeed(1)
	large := nn.WithNormalWeights(0.4)
	linear := func(out int) nn.Layer { return enginetest.Must(nn.NewLinear(e, width, out, large)) }
	model := &nn.Transformer{Embedding: enginetest.Must(nn.NewEmbedding(e, vocabulary, width, large)), Head: linear(vocabulary)}
	for _, window := range windows {
		attention := &nn.Attention{QKV: linear(2 * width), Out: linear(width), Rotary: rotary, Heads: 2, KeyHeads: 1, Window: window}
		model.Blocks = append(model.Blocks, &nn.Block{Attention: attention, FeedForward: nn.Tanh()})
	}
	return model
}

func text(length int) []int32 {
	ids := make([]int32, length)
	for i := range ids {
		ids[i] = int32(i * i % 29)
	}
	return ids
}

// compare appends pieces of those lengths, and checks each one's logits against a pass without a cache over the text
// so far. The tests of package models compare such a pass with transformers.
func compare(t *testing.T, n *Network, pieces ...int) *Sequence {
	t.Helper()
	s, end := n.NewSequence(), 0
	for _, length := range pieces {
		end += length
		ids, last := text(end), min(length, 11)
		got := enginetest.Must(s.Append(t.Context(), ids[end-length:], last))
		whole := n.Model.Forward(enginetest.Must(oa.FromSlice(n.engine, []int{1, end}, ids)), nn.Pass{})
		if d := enginetest.Must(got.Sub(whole.Narrow(1, end-last, end)).Abs().Max(-1).Item()); !(d <= 1e-4) {
			t.Errorf("the logits before position %d differ by %g", end, d)
		}
	}
	return s
}

func newNetwork(t *testing.T, e *oa.Engine, model *nn.Transformer) *Network {
	n := enginetest.Must(New(t.Context(), e, Description{Model: model, Vocabulary: vocabulary, Context: 300}, oa.F32))
	n.chunk = 8
	return n
}

func TestPiecesMatchTheWholeText(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		n := newNetwork(t, e, newModel(e, enginetest.Must(nn.NewRotary(4, 100)), 5, 0, 126, 1))
		s := compare(t, n, 3, 1, 7, 1, 1, 1, 8, 20, 85, 1, 1, 1, 30)
		for i, want := range []int{5 + n.chunk, 256, 126 + n.chunk, 1 + n.chunk} {
			if got := s.stores[i].Size(1); got != want {
				t.Errorf("layer %d has room for %d tokens, want %d", i, got, want)
			}
		}
	})
}

func TestATextIsReadAgainWhenItBecomesLong(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		rotary := &nn.Rotary{Frequencies: []float32{1, 0.3}, LongFrequencies: []float32{0.4, 0.1}, ShortLength: 20}
		n := newNetwork(t, e, newModel(e, rotary, 5, 0))
		compare(t, n, 19, 1, 1, 1)
		compare(t, n, 30, 1)
	})
}

func TestANetworkFollowsItsModel(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	model := newModel(e, enginetest.Must(nn.NewRotary(4, 100)), 5, 0)
	n := newNetwork(t, e, model)
	first := nn.Find(model, "model.layers.0.self_attn").(*nn.Attention)
	for _, change := range []func(){
		func() {},
		func() { first.Window = 2 },
		func() { first.Window = 5 },
		func() { first.Out = nn.Scale(2) },
		func() { model.Blocks = model.Blocks[1:] },
	} {
		change()
		compare(t, n, 8, 1, 8, 1)
	}
}

func TestStepsAreTracedOncePerCapacity(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	model, passes := newModel(e, enginetest.Must(nn.NewRotary(4, 100)), 0), 0
	model.Norm = nn.Func(func(x *oa.Matrix) *oa.Matrix { passes++; return x })
	n := newNetwork(t, e, model)
	passes = 0
	for range 2 {
		s := n.NewSequence()
		for _, id := range text(leastCapacity + 3) {
			enginetest.Must(s.Append(t.Context(), []int32{id}, 1))
		}
	}
	if passes != 2 {
		t.Errorf("traced %d times for two sizes of cache", passes)
	}
}
