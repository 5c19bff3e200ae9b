package nn_test

import (
	"math"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func TestALoneExpertsRouterLearns(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		layer, x := must(nn.NewMoE(e, 1, 1, 2, 1)), must(oa.Full(e, []int{1, 1}, 3))
		check(t, oa.NoGrad(func() error { return layer.Router.CopyFrom(must(oa.FromF32On(e, []int{2}, []float32{0.5, 0}))) }))
		y, _ := layer.ForwardWith(x, func(rows *oa.Matrix, _ oa.ExpertPlan) *oa.Matrix { return rows.Scale(2) })
		if got := must(y.Item()); got != 6 {
			t.Errorf("the output is %v, where the expert gave 6", got)
		}
		check(t, y.Backward())
		p := 1 / (1 + math.Exp(-1.5))
		expectClose(t, "the router's gradient", layer.Router.GradMatrix(), []float64{18 * p * (1 - p), -18 * p * (1 - p)})

		mixture := nn.Mixture{
			Router: &nn.Linear{Weight: layer.Router}, Experts: &nn.Experts{GateUp: layer.Up, Down: layer.Down}, TopK: 1, Normalise: true,
		}
		check(t, layer.Router.ZeroGrad())
		y = mixture.Forward(x)
		check(t, y.Div(y.Detach()).Backward())
		expectClose(t, "a Mixture's", layer.Router.GradMatrix(), []float64{3 * p * (1 - p), -3 * p * (1 - p)})
	})
}
