package main

import (
	"errors"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// cosineMoE sends each token to the experts whose keys point most nearly its way, whatever its length.
type cosineMoE struct {
	keys     *oa.Matrix // [experts, width]
	up, down *oa.Matrix // [experts, hidden, width] and [experts, width, hidden]
	topK     int
}

func newCosineMoE(e *oa.Engine, width, hidden, experts, topK int) (*cosineMoE, error) {
	var err error
	parameter := func(shape ...int) *oa.Matrix {
		m := oa.Chain(oa.Zeros(e, shape)).PhiloxNormal(0, 0.2, 0)
		err = errors.Join(err, m.SetRequiresGrad(true))
		return m
	}
	l := &cosineMoE{parameter(experts, width), parameter(experts, hidden, width), parameter(experts, width, hidden), topK}
	return l, err
}

// route returns each token's probability of each expert.
func (l *cosineMoE) route(x *oa.Matrix) *oa.Matrix {
	unit := func(m *oa.Matrix) *oa.Matrix { return m.Div(m.Norm(1).ClampMin(1e-12)) }
	return unit(x).MatMulNT(unit(l.keys)).Scale(4).Softmax(-1)
}

// Forward maps [tokens, width] to the same shape. Nothing in it reads from the device, so one plan serves every routing.
func (l *cosineMoE) Forward(x *oa.Matrix) *oa.Matrix {
	probabilities := l.route(x)
	chosen, err := oa.TopK(probabilities, l.topK, -1)
	if err != nil {
		return oa.Chain(nil, err)
	}
	plan, err := oa.MoEExpertPlan(chosen.Indices, l.keys.Size(0))
	if err != nil {
		return oa.Chain(nil, err)
	}
	packed := x.MoEGather(plan) // a row for each pair of token and expert, grouped by expert
	packed = packed.GroupedMatMulNT(l.up, plan.Offsets).GELU().GroupedMatMulNT(l.down, plan.Offsets)
	return packed.MoECombine(probabilities.MoERouteWeights(chosen.Indices), plan)
}

// State lets optimisers and nn.Save find the weights.
func (l *cosineMoE) State() map[string]*oa.Matrix {
	return map[string]*oa.Matrix{"keys": l.keys, "up": l.up, "down": l.down}
}

var _ nn.Layer = (*cosineMoE)(nil)
