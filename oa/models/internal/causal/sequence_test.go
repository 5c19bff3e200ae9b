package causal

import (
	"errors"
	"math/rand/v2"
	"slices"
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

func newNetwork(t *testing.T, e *oa.Engine, model nn.SequenceLayer) *Network {
	d := Description{Model: model, Vocabulary: vocabulary, Context: 600}
	n := enginetest.Must(New(t.Context(), e, d, Limits{DType: oa.F32, Texts: 4, Piece: 512}))
	t.Cleanup(n.Close)
	return n
}

// read returns each piece's wanted logits.
func read(t *testing.T, n *Network, pieces ...*Piece) (all [][]float32) {
	t.Helper()
	for _, p := range pieces {
		if err := p.Reserve(p.Count); err != nil {
			t.Fatal(err)
		}
	}
	logits := enginetest.Must(enginetest.Must(n.Pass(pieces)).ReadF32())
	for _, p := range pieces {
		p.Settle(len(p.IDs()))
		all = append(all, logits[p.Row*n.Vocabulary:][:p.Wanted*n.Vocabulary])
	}
	return all
}

// compare appends pieces of those lengths, and checks each one's logits against a pass without a cache over the text
// so far. The tests of package models compare such a pass with transformers.
func compare(t *testing.T, n *Network, lengths ...int) *Sequence {
	t.Helper()
	s, end := n.NewSequence(nil), 0
	for _, length := range lengths {
		end += length
		ids, last := text(end), min(length, 11)
		s.Append(ids[end-length:]...)
		got := read(t, n, &Piece{Sequence: s, Count: s.Unread(), Wanted: last})[0]
		whole := n.Model.Forward(enginetest.Must(oa.FromSlice(n.engine, []int{1, end}, ids)), nn.Pass{}).Narrow(1, end-last, end)
		if d := enginetest.Must(whole.Sub(enginetest.Must(oa.FromF32On(n.engine, whole.Shape(), got))).Abs().Max(-1).Item()); !(d <= 1e-4) {
			t.Errorf("the logits before position %d differ by %g", end, d)
		}
	}
	return s
}

func TestPiecesMatchTheWholeText(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		n := newNetwork(t, e, newModel(e, enginetest.Must(nn.NewRotary(4, 100)), 5, 0, 126, 1))
		s := compare(t, n, 3, 1, 7, 1, 8, 85, 1, 170, 1, 1)
		for at, want := range []int{1, 9, 5, 1} {
			if held := len(s.tables[at].pages) - s.tables[at].first; held != want {
				t.Errorf("a window of %d holds %d pages, want %d", n.pools[at].window, held, want)
			}
		}
		if s.Release(); n.Usage().Used != 0 {
			t.Errorf("a released text leaves %+v", n.Usage())
		}
	})
}

func TestATextIsReadAgainWhenItBecomesLong(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		rotary := &nn.Rotary{Frequencies: []float32{1, 0.3}, LongFrequencies: []float32{0.4, 0.1}, ShortLength: 40}
		n := newNetwork(t, e, newModel(e, rotary, 5, 0))
		compare(t, n, 39, 1)
		if short, long := n.NewSequence(text(40)).Reuse(39), n.NewSequence(text(41)).Reuse(40); short != 32 || long != 0 {
			t.Errorf("of a short text's page, another reuses %d tokens and a long one %d", short, long)
		}
		compare(t, n, 39, 1, 1, 1)
	})
}

func TestANetworkFollowsItsModel(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	model := newModel(e, enginetest.Must(nn.NewRotary(4, 100)), 5, 0)
	n := newNetwork(t, e, model)
	first := nn.Find(model, "model.layers.0.self_attn").(*nn.Attention)
	out := first.Out
	for i, change := range []func(){
		func() {},
		func() { first.Window = 2 },
		func() { first.Window = 5 },
		func() { first.Out = nn.Scale(2) },
		func() { first.Out = out },
		func() { _ = oa.NoGrad(func() error { return first.QKV.(*nn.Linear).Weight.AddScalarInPlace(0.1) }) },
		func() { model.Blocks = model.Blocks[1:] },
	} {
		change()
		if err := n.Refresh(t.Context(), func() {}); err != nil {
			t.Fatal(err)
		}
		if reused := n.NewSequence(text(40)).Reuse(39); reused != 0 {
			t.Errorf("after change %d, %d tokens were reused", i, reused)
		}
		compare(t, n, 8, 1, 30, 1).Release()
		again := n.NewSequence(text(40))
		if err := n.Refresh(t.Context(), func() {}); err != nil || again.Reuse(39) != 32 {
			t.Errorf("without a change, a page was not reused: %v", err)
		}
		again.Release()
	}
}

func TestStepsAreTracedOncePerSizeOfCache(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	model, passes := newModel(e, enginetest.Must(nn.NewRotary(4, 100)), 0), 0
	model.Norm = nn.Func(func(x *oa.Matrix) *oa.Matrix { passes++; return x })
	n := newNetwork(t, e, model)
	passes = 0
	for range 2 {
		s := n.NewSequence(nil)
		for _, id := range text(leastPages*pageTokens + 3) {
			s.Append(id)
			read(t, n, &Piece{Sequence: s, Count: 1, Wanted: 1})
		}
		s.Release()
		n.pools[0].forget()
	}
	if passes != 2 {
		t.Errorf("traced %d times for two sizes of cache", passes)
	}
}

func TestTheBudgetIsKept(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	const pageBytes = 2 * 4 * pageTokens * 4
	d := Description{Model: newModel(e, enginetest.Must(nn.NewRotary(4, 100)), 0), Vocabulary: vocabulary, Context: 600}
	n := enginetest.Must(New(t.Context(), e, d, Limits{DType: oa.F32, Bytes: 5*pageBytes + 100, Texts: 4, Piece: 512}))
	first, other := compare(t, n, 100), n.NewSequence(make([]int32, 70))
	if err := other.Reserve(70); !errors.Is(err, ErrFull) || n.Longest() != 5*pageTokens {
		t.Fatalf("got %v, and room for %d tokens", err, n.Longest())
	}
	first.Release()
	read(t, n, &Piece{Sequence: other, Count: 70})
	if reused := n.NewSequence(text(100)).Reuse(99); reused != 2*pageTokens {
		t.Errorf("%d tokens of the first text are left, want its first two pages", reused)
	}
}

// wideModel is deep enough for products to be summed in blocks, and has each kind of kernel that a family uses.
func wideModel(e *oa.Engine, convert func(*oa.Matrix) *oa.Matrix) *nn.Transformer {
	const width, inner, heads = 64, 608, 2
	random := func(shape ...int) *oa.Matrix {
		return enginetest.Must(oa.Zeros(e, shape)).PhiloxNormal(0, 0.1, uint64(len(shape)+shape[0]))
	}
	linear := func(out, in int) nn.Layer { return &nn.Linear{Weight: convert(random(out, in))} }
	block := func(window int, feedForward nn.Layer) *nn.Block {
		return &nn.Block{
			AttentionNorm: enginetest.Must(nn.NewRMSNorm(e, width, 1e-5)),
			Attention:     &nn.Attention{QKV: linear(2*width, width), Out: linear(width, width), Heads: heads, KeyHeads: 1, Window: window, SoftCap: 5, Sinks: random(heads)},
			FeedForward:   feedForward,
		}
	}
	experts := &nn.Experts{GateUp: convert(random(6, 64, width)), Down: convert(random(6, width, 32))}
	across := &nn.Linear{Weight: random(inner, width).Permute(1, 0)}
	return &nn.Transformer{Embedding: &nn.Embedding{Weight: random(vocabulary, width)}, Head: linear(vocabulary, width), Blocks: []nn.SequenceLayer{
		block(0, &nn.MLP{Up: linear(inner, width), Activation: nn.GELU(), Down: linear(width, inner)}),
		block(70, &nn.Mixture{Router: &nn.Linear{Weight: random(6, width)}, Experts: experts, TopK: 5}),
		block(0, &nn.MLP{Up: linear(inner, width), Activation: nn.GELU(), Down: across}),
	}}
}

func TestATokensLogitsDependOnItsTextAlone(t *testing.T) {
	forms := map[string]func(*oa.Matrix) *oa.Matrix{
		"F32":  func(m *oa.Matrix) *oa.Matrix { return m },
		"F16":  func(m *oa.Matrix) *oa.Matrix { return m.Cast(oa.F16) },
		"BF16": func(m *oa.Matrix) *oa.Matrix { return m.Cast(oa.BF16) },
	}
	for _, format := range []oa.Format{oa.FormatBF16, oa.FormatQ8_0, oa.FormatQ4_1} {
		forms[format.String()+" blocks"] = func(m *oa.Matrix) *oa.Matrix { return enginetest.Must(oa.Quantize(m, format)) }
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		counts := []int{1, 2, 3, 5, 8, 9, 14, 30, 50, 150, 2, 1, 4, 1}
		for name, convert := range forms {
			if e.Device().Spec() != "cpu" && name != "F32" && name != "Q8_0 blocks" {
				continue
			}
			n, random := newNetwork(t, e, wideModel(e, convert)), rand.New(rand.NewPCG(1, 2))
			ids := text(280)
			whole := n.NewSequence(ids)
			want := read(t, n, &Piece{Sequence: whole, Count: len(ids), Wanted: len(ids)})[0]
			check := func(s *Sequence, count int, beside ...*Piece) {
				wanted := 1 + random.IntN(count)
				got := read(t, n, append(beside, &Piece{Sequence: s, Count: count, Wanted: wanted})...)[len(beside)]
				if !slices.Equal(got, want[(s.Read()-wanted)*vocabulary:s.Read()*vocabulary]) {
					t.Errorf("%s: other bits for %d tokens before position %d, beside %d texts", name, count, s.Read(), len(beside))
				}
			}
			s, other := n.NewSequence(ids), n.NewSequence(make([]int32, 600))
			for i, count := range counts {
				if i%3 == 2 {
					check(s, count, &Piece{Sequence: other, Count: count})
				} else {
					check(s, count)
				}
			}
			if s = n.NewSequence(ids); s.Reuse(279) != 256 {
				t.Fatalf("%s: reused %d tokens", name, s.Read())
			}
			check(s, 1)
		}
	})
}
