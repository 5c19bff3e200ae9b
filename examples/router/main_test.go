package main

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/gonum"
)

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

func TestTheLayerIsAWeightedSumOfItsChosenExperts(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		e.SetRNGSeed(1)
		l, x := must(newCosineMoE(e, 8, 16, 4, 2)), must(oa.Zeros(e, []int{20, 8})).PhiloxNormal(0, 1, 1)
		gates := l.route(x)
		gates = gates.MaskedFill(gates.Lt(gates.Sort(1, true).Narrow(1, 1, 2)), 0)
		everyExpert := x.MatMul(l.up.Permute(0, 2, 1)).GELU().MatMul(l.down.Permute(0, 2, 1))
		want := everyExpert.Mul(gates.Div(gates.Sum(1)).Permute(1, 0).Unsqueeze(-1)).Sum(0).Squeeze(0)
		if got := l.Forward(x); !mat.EqualApprox(must(gonum.ToDense(got)), must(gonum.ToDense(want)), 1e-5) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestTrainingLowersTheLossAndMovesTheRouter(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		e.SetRNGSeed(1)
		l := must(newCosineMoE(e, 8, 16, 4, 2))
		losses := must(must(train(t.Context(), l, must(oa.Zeros(e, []int{64, 8})), 60)).ReadF32())
		if first, last := losses[0], slices.Max(losses[55:]); !(last < first/2) {
			t.Errorf("the loss went from %v to %v", first, last)
		}
		if must(l.keys.GradMatrix().Norm(oa.AllAxes).Item()) == 0 {
			t.Error("no gradient reached the router")
		}
	})
}
