package nn_test

import (
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// The tests of package models compare these layers with transformers.

func largeLinear(e *oa.Engine, in, out int) *nn.Linear {
	return enginetest.Must(nn.NewLinear(e, in, out, nn.WithNormalWeights(0.4)))
}

func expectSame(t *testing.T, what string, got, want *oa.Matrix) {
	t.Helper()
	if d, err := got.Sub(want).Abs().Max(oa.AllAxes).Item(); err != nil || !(d < 1e-4) || got.NumElements() != want.NumElements() {
		t.Errorf("%s: shapes %v and %v differ by %g: %v", what, got.Shape(), want.Shape(), d, err)
	}
}

func TestAPassPacksTextsAndPicksPositions(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		e.SetRNGSeed(1)
		attention := &nn.Attention{QKV: largeLinear(e, 8, 24), Out: largeLinear(e, 8, 8), Heads: 2, Rotary: enginetest.Must(nn.NewRotary(2, 10))}
		block := &nn.Block{Attention: attention, FeedForward: nn.Tanh()}
		model := &nn.Transformer{
			Embedding: enginetest.Must(nn.NewEmbedding(e, 9, 8, nn.WithNormalWeights(1))),
			Positions: enginetest.Must(nn.NewEmbedding(e, 3, 8, nn.WithNormalWeights(1))),
			Blocks:    []nn.SequenceLayer{block, block},
		}
		ints := func(values ...int32) *oa.Matrix { return enginetest.Must(oa.FromSlice(e, []int{len(values)}, values)) }
		tokens, text := ints(1, 2, 3, 6, 5, 4), ints(0, 0, 0, 1, 1, 1)
		apart := model.Forward(tokens.Reshape(2, 3), nn.Pass{}).Reshape(1, 6, 8)

		sameText := text.Unsqueeze(1).Eq(text)
		pass := nn.Pass{Positions: ints(0, 1, 2, 0, 1, 2).Unsqueeze(0), Mask: sameText}
		expectSame(t, "a mask", model.Forward(tokens.Unsqueeze(0), pass), apart)
		pass.Mask, pass.Bias, pass.Wanted = nil, sameText.Cast(oa.F32).Log(), ints(5, 2)
		expectSame(t, "a bias, at two places", model.Forward(tokens.Unsqueeze(0), pass), apart.IndexSelect(pass.Wanted, 1))
	})
}

func TestRotaryPairsNeighbours(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := enginetest.Must(oa.Zeros(e, []int{1, 3, 2, 6})).PhiloxNormal(0, 1, 1)
		halves, neighbours := &nn.Rotary{Frequencies: []float32{1, 0.2}}, &nn.Rotary{Frequencies: []float32{1, 0.2}, Neighbours: true}
		mixed := x.IndexSelect(enginetest.Must(oa.FromSlice(e, []int{6}, []int32{0, 2, 1, 3, 4, 5})), 3)
		expectSame(t, "neighbours", neighbours.Forward(mixed, nn.Pass{}), halves.Forward(x, nn.Pass{}))
	})
}

func TestLoRAStartsAsItsBaseAndMerges(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		base, x := largeLinear(e, 5, 3), enginetest.Must(oa.Zeros(e, []int{4, 5})).PhiloxNormal(0, 1, 1)
		base.Bias = base.Bias.PhiloxNormal(0, 1, 2)
		l := enginetest.Must(nn.NewLoRA(base, 2, 6))
		expectSame(t, "a new LoRA", l.Forward(x), base.Forward(x))
		l.B.Weight = l.B.Weight.PhiloxNormal(0, 1, 3)
		want := base.Forward(x).Add(x.MatMulNT(l.A.Weight).MatMulNT(l.B.Weight).Scale(3))
		expectSame(t, "a trained one", l.Forward(x), want)
		expectSame(t, "merged", enginetest.Must(l.Merged()).Forward(x), want)
	})
}

func TestTheDefaultGatingHasTheGradientsOfItsFormula(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	l := &nn.GatedMLP{Gate: largeLinear(e, 5, 6), Up: largeLinear(e, 5, 6), Down: largeLinear(e, 6, 5)}
	gradient := func() *oa.Matrix {
		x := enginetest.Must(oa.Zeros(e, []int{4, 5})).PhiloxNormal(0, 2, 1)
		enginetest.Must(0, x.SetRequiresGrad(true))
		plan := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) { return nil, l.Forward(x).Sum(oa.AllAxes).Backward() })
		defer plan.Close()
		enginetest.Must(plan.Run(t.Context()))
		return x.GradMatrix()
	}
	got := gradient()
	l.Gating = func(gate, up *oa.Matrix) *oa.Matrix { return gate.SiLU().Mul(up) }
	expectSame(t, "the input's gradient", got, gradient())
}
