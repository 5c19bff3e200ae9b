package family

import (
	"cmp"

	"github.com/scoria-ml/scoria/oa/nn"
)

// routing is the settings of a mixture of experts.
type routing struct {
	Experts      int `json:"num_experts" check:"optional"`
	LocalExperts int `json:"num_local_experts" check:"optional"` // another spelling
	Chosen       int `json:"num_experts_per_tok" check:"positive"`

	usualExperts int
}

func (r *routing) count(b *Builder) int {
	b.Require(r.Experts == 0 || r.LocalExperts == 0 || r.Experts == r.LocalExperts,
		"num_experts %d and num_local_experts %d disagree", r.Experts, r.LocalExperts)
	count := cmp.Or(r.Experts, r.LocalExperts, r.usualExperts)
	b.Require(r.Chosen <= count, "num_experts_per_tok %d is more than the %d experts", r.Chosen, count)
	return count
}

func (r *routing) mixture(b *Builder, c *llama, inner int, normalise bool) *nn.Mixture {
	count := r.count(b)
	l := &nn.Mixture{
		Router: b.Linear(c.Width, count, false), Experts: b.Experts(count, c.Width, inner, false),
		TopK: r.Chosen, Normalise: normalise,
	}
	l.Experts.Gating = b.Gating("hidden_act", c.Activation)
	return l
}
