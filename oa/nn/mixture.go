package nn

import "github.com/scoria-ml/scoria/oa"

// Mixture sends each token to the TopK experts that its Router scores highest, and weighs their outputs by the softmax
// of the scores. Routing stays on the device, so one plan serves every routing. [MoE] also balances the load in training.
type Mixture struct {
	Router    Layer    `nn:"gate"` // to a score for each expert
	Experts   *Experts `nn:"experts"`
	TopK      int
	Normalise bool // the softmax is over the chosen experts, not over all
	Names     Names
}

// Forward maps [..., width] to the same shape.
func (l *Mixture) Forward(x *oa.Matrix) *oa.Matrix {
	const call = "nn.Mixture"
	switch l = guarded(l); {
	case l.Router == nil || l.Experts == nil:
		return missing(call, "Router and Experts")
	case x.IsEmpty() || x.Rank() == 0:
		return wrongShape(call, x, "[..., width] and not empty")
	}
	tokens := x.Reshape(x.NumElements()/x.Size(-1), x.Size(-1))
	scores := l.Router.Forward(tokens)
	if !l.Normalise {
		scores = scores.Softmax(-1)
	}
	chosen, err := oa.TopK(scores, l.TopK, -1)
	if err != nil {
		return failed(err)
	}
	if l.Normalise {
		chosen.Values = learnable(chosen.Values.Softmax(-1), chosen.Indices, func() *oa.Matrix { return scores.Softmax(-1) })
	}
	plan, err := oa.MoEExpertPlan(chosen.Indices, scores.Size(1))
	if err != nil {
		return failed(err)
	}
	return l.Experts.Forward(tokens.MoEGather(plan), plan).MoECombine(chosen.Values, plan).Reshape(x.Shape()...)
}

// State returns the matrices of its parts.
func (l *Mixture) State() map[string]*oa.Matrix { return TaggedState(l) }

// Experts is many [GatedMLP] layers whose matrices are stacked. It needs Down, and either GateUp or both Gate and Up.
type Experts struct {
	Gate   *oa.Matrix `nn:"gate_proj"` // [experts, inner, width]
	Up     *oa.Matrix `nn:"up_proj"`
	GateUp *oa.Matrix `nn:"gate_up_proj"` // [experts, 2*inner, width]: the gate's rows, then up's
	Down   *oa.Matrix `nn:"down_proj"`    // [experts, width, inner]

	GateBias   *oa.Matrix `nn:"gate_proj_bias"` // each is [experts, outputs], or nil
	UpBias     *oa.Matrix `nn:"up_proj_bias"`
	GateUpBias *oa.Matrix `nn:"gate_up_proj_bias"`
	DownBias   *oa.Matrix `nn:"down_proj_bias"`

	Gating Gating
	Names  Names
}

// Forward maps rows [routes, width], which the plan has packed by expert, to the same shape.
func (l *Experts) Forward(rows *oa.Matrix, plan oa.ExpertPlan) *oa.Matrix {
	l = guarded(l)
	project := func(x, weights, bias *oa.Matrix) *oa.Matrix {
		y := x.GroupedMatMulNT(weights, plan.Offsets)
		if bias == nil {
			return y
		}
		return bias.Gather(plan.PackedExpert).Add(y) // in this order a plan fuses both into the product
	}
	if l.GateUp != nil {
		return project(l.Gating.together(project(rows, l.GateUp, l.GateUpBias)), l.Down, l.DownBias)
	}
	return project(l.Gating.apart(project(rows, l.Gate, l.GateBias), project(rows, l.Up, l.UpBias)), l.Down, l.DownBias)
}

// State returns the matrices that it has.
func (l *Experts) State() map[string]*oa.Matrix { return TaggedState(l) }
