package causal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

// mixture is the settings of the blocks that have experts.
type mixture struct {
	Experts      int   `json:"num_experts"`
	LocalExperts int   `json:"num_local_experts"` // another spelling
	Chosen       int   `json:"num_experts_per_tok"`
	ExpertInner  int   `json:"moe_intermediate_size"`
	Normalised   bool  `json:"norm_topk_prob"`
	Period       int   `json:"decoder_sparse_step"`
	DenseLayers  []int `json:"mlp_only_layers"`

	sparse bool // the architecture has experts at all
}

func (m *mixture) settleMixture(denseInner int) error {
	if !m.sparse {
		return nil
	}
	m.Experts, m.ExpertInner = cmp.Or(m.Experts, m.LocalExperts), cmp.Or(m.ExpertInner, denseInner)
	err := checkpoint.CheckSizes(map[string]int{
		"num_local_experts or num_experts": m.Experts, "num_experts_per_tok": m.Chosen,
		"moe_intermediate_size": m.ExpertInner, "decoder_sparse_step": m.Period,
	})
	if err == nil && m.Chosen > m.Experts {
		return fmt.Errorf("config.json: num_experts_per_tok %d is more than the %d experts", m.Chosen, m.Experts)
	}
	return err
}

func (m *mixture) hasExperts(block int) bool {
	return m.sparse && (block+1)%m.Period == 0 && !slices.Contains(m.DenseLayers, block)
}

// experts is a feed-forward layer that sends each token to a few of its SwiGLU networks.
type experts struct {
	*mixture
	router       *oa.Matrix // [experts, width]
	gateUp, down *oa.Matrix // [experts, 2*inner, width] and [experts, width, inner]
}

// loadExperts reads a tensor for each expert, under Mixtral's names or Qwen's, or the stacks that version 5 of
// transformers can save instead.
func (m *mixture) loadExperts(w *checkpoint.Weights, prefix string, width int) experts {
	if w.Has(prefix + "block_sparse_moe.gate.weight") {
		prefix += "block_sparse_moe."
	} else {
		prefix += "mlp."
	}
	e := experts{mixture: m, router: w.Matrix(prefix+"gate.weight", m.Experts, width)}
	if stack := prefix + "experts.gate_up_proj"; w.Has(stack) {
		e.gateUp = w.Matrix(stack, m.Experts, 2*m.ExpertInner, width)
		e.down = w.Matrix(prefix+"experts.down_proj", m.Experts, width, m.ExpertInner)
		return e
	}
	var gateUp, down []checkpoint.Part
	for i := 0; i < m.Experts && w.Err() == nil; i++ {
		part := func(qwen, mixtral string, shape ...int) checkpoint.Part {
			name := func(kind string) string { return fmt.Sprintf("%sexperts.%d.%s.weight", prefix, i, kind) }
			if w.Has(prefix + "experts.0.w1.weight") {
				return checkpoint.Part{Name: name(mixtral), Shape: shape}
			}
			return checkpoint.Part{Name: name(qwen), Shape: shape}
		}
		gateUp = append(gateUp, part("gate_proj", "w1", m.ExpertInner, width), part("up_proj", "w3", m.ExpertInner, width))
		down = append(down, part("down_proj", "w2", width, m.ExpertInner))
	}
	stack := func(parts []checkpoint.Part, rows, cols int) *oa.Matrix {
		joined := w.Joined(parts...)
		return w.Derive(func() (*oa.Matrix, error) { return joined.View(m.Experts, rows, cols), nil })
	}
	e.gateUp, e.down = stack(gateUp, 2*m.ExpertInner, width), stack(down, width, m.ExpertInner)
	return e
}

func (e experts) forward(x *oa.Matrix) (*oa.Matrix, error) {
	probabilities := x.Linear(e.router, nil).Softmax(-1)
	best, err := oa.TopK(probabilities, e.Chosen, 1)
	if err != nil {
		return nil, err
	}
	gates := best.Values
	if e.Normalised {
		gates = probabilities.MoERouteWeights(best.Indices)
	}
	plan, err := oa.MoEExpertPlan(best.Indices, e.Experts)
	if err != nil {
		return nil, err
	}
	inner := x.MoEGather(plan).GroupedMatMulNT(e.gateUp, plan.Offsets).SwiGLU()
	return oa.MoECombine(inner.GroupedMatMulNT(e.down, plan.Offsets), gates, plan)
}
