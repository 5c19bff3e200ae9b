package nn

import (
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// MoE is a dropless mixture of SwiGLU experts. Each token goes to the experts with the highest router probability plus
// bias, and their outputs are weighed by the probabilities alone, scaled to sum to one. With TopK 1 that weight is 1,
// and the router learns as if it were the probability. Routing stays on the device, so one plan serves every routing.
type MoE struct {
	Router *oa.Matrix `nn:"router"`      // [experts, width]
	Bias   *oa.Matrix `nn:"bias,buffer"` // [experts]; moved by Balance, not by gradients
	Up     *oa.Matrix `nn:"up"`          // [experts, 2*hidden, width]: the gate's rows, then the value's
	Down   *oa.Matrix `nn:"down"`        // [experts, width, hidden]
	TopK   int        // experts for each token
}

// Routing says where one call of Forward sent its tokens.
type Routing struct {
	Experts *oa.Matrix // I32 [tokens, TopK]
	Counts  *oa.Matrix // U32 [experts]
}

// NewMoE returns a layer that sends each token to topK of its experts.
func NewMoE(e *oa.Engine, width, hidden, experts, topK int, opts ...Option) (*MoE, error) {
	b := newBuilder("nn.NewMoE", e, opts)
	b.require(topK >= 1 && topK <= experts, "cannot choose %d of %d experts", topK, experts)
	return finish(b, &MoE{
		Router: b.random(experts, width),
		Bias:   b.buffer(0, experts),
		Up:     b.random(experts, 2*hidden, width),
		Down:   b.random(experts, width, hidden),
		TopK:   topK,
	})
}

// Forward maps [..., width] to the same shape. After an error, the routing's matrices carry it too.
func (l *MoE) Forward(x *oa.Matrix) (*oa.Matrix, Routing) {
	return l.ForwardWith(x, func(rows *oa.Matrix, plan oa.ExpertPlan) *oa.Matrix { return l.Experts(rows, plan.Offsets) })
}

// Experts runs expert e on rows offsets[e] to offsets[e+1]-1 of [routes, width].
func (l *MoE) Experts(rows, offsets *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	return rows.GroupedMatMulNT(l.Up, offsets).SwiGLU().GroupedMatMulNT(l.Down, offsets)
}

// ForwardWith is Forward with other experts, such as ones on other machines, and does not use Up or Down. The function
// maps the rows [routes, width], which the plan has packed by expert, to the same shape.
func (l *MoE) ForwardWith(x *oa.Matrix, experts func(rows *oa.Matrix, plan oa.ExpertPlan) *oa.Matrix) (*oa.Matrix, Routing) {
	l = guarded(l)
	fail := func(carrier *oa.Matrix) (*oa.Matrix, Routing) { return carrier, Routing{carrier, carrier} }
	if experts == nil {
		return fail(failed(tensor.Errorf(oa.ErrArgument, "nn.MoE.ForwardWith", "the function is nil")))
	}
	width := l.Router.Size(1)
	if x.Size(-1) != width || x.IsEmpty() {
		return fail(wrongShape("nn.MoE", x, "[..., %d] and not empty", width))
	}
	tokens := x.Reshape(x.NumElements()/width, width)
	probabilities := tokens.MatMulNT(l.Router).Softmax(-1)
	chosen, err := oa.TopK(probabilities.Detach().Add(l.Bias), l.TopK, -1)
	if err != nil {
		return fail(failed(err))
	}
	plan, err := oa.MoEExpertPlan(chosen.Indices, l.Router.Size(0))
	if err != nil {
		return fail(failed(err))
	}
	gates := learnable(probabilities.MoERouteWeights(chosen.Indices), chosen.Indices, func() *oa.Matrix { return probabilities })
	mixed := experts(tokens.MoEGather(plan), plan).MoECombine(gates, plan)
	return mixed.Reshape(x.Shape()...), Routing{chosen.Indices, plan.Counts}
}

// learnable returns weights that sum to one for each token. A lone expert's is 1 whatever the router says, so it takes the
// gradient of its probability instead, straight through.
func learnable(weights, experts *oa.Matrix, probabilities func() *oa.Matrix) *oa.Matrix {
	if experts.Size(1) != 1 || !weights.RequiresGrad() {
		return weights
	}
	chosen := probabilities().GatherLastDim(experts)
	return weights.Detach().Add(chosen.Sub(chosen.Detach()))
}

// Balance raises by gamma the bias of each expert that got less than an even share of the routing, and lowers that of
// each one that got more. Call it once for each training step.
func (l *MoE) Balance(routing Routing, gamma float32) error {
	l = guarded(l)
	return oa.MoERoutingBiasUpdate(routing.Experts.TopKMask(l.Router.Size(0)), l.Bias, l.TopK, gamma)
}

// State returns "router", "bias", "up" and "down".
func (l *MoE) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return map[string]*oa.Matrix{"router": l.Router, "bias": l.Bias, "up": l.Up, "down": l.Down}
}
