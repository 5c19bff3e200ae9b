package causal

import (
	"cmp"
	"fmt"
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
)

// rotary is the settings of rotary positions. Version 5 of transformers moved them all into rope_parameters.
type rotary struct {
	Theta      float64        `json:"rope_theta"`
	Share      float64        `json:"partial_rotary_factor"`
	Scaling    *rotaryScaling `json:"rope_scaling"`
	Parameters *rotaryScaling `json:"rope_parameters"`
}

type rotaryScaling struct {
	Type            string  `json:"rope_type"`
	OldType         string  `json:"type"`
	Theta           float64 `json:"rope_theta"`
	Share           float64 `json:"partial_rotary_factor"`
	Factor          float64 `json:"factor"`
	LowFactor       float64 `json:"low_freq_factor"`
	HighFactor      float64 `json:"high_freq_factor"`
	OriginalContext float64 `json:"original_max_position_embeddings"`
}

// settleRotary gathers the settings in Scaling, and checks them.
func (r *rotary) settleRotary(headWidth int) error {
	s := cmp.Or(r.Scaling, r.Parameters, &rotaryScaling{})
	r.Scaling = s
	s.Type, s.Theta, s.Share = cmp.Or(s.Type, s.OldType, "default"), cmp.Or(s.Theta, r.Theta), cmp.Or(s.Share, r.Share, 1)
	theta, factor := checkpoint.CheckPositive("rope_theta", s.Theta), checkpoint.CheckPositive("the RoPE factor", s.Factor)
	switch {
	case headWidth%2 != 0:
		return fmt.Errorf("config.json: head_dim must be even, got %d", headWidth)
	case s.Share != 1:
		return checkpoint.Unsupported("partial_rotary_factor", s.Share)
	case s.Type == "default":
		return theta
	case s.Type == "linear":
		return cmp.Or(theta, factor)
	case s.Type == "llama3":
		return cmp.Or(theta, factor,
			checkpoint.CheckPositive("low_freq_factor", s.LowFactor),
			checkpoint.CheckPositive("high_freq_factor less low_freq_factor", s.HighFactor-s.LowFactor),
			checkpoint.CheckPositive("original_max_position_embeddings", s.OriginalContext))
	}
	return checkpoint.Unsupported("rope_type", s.Type)
}

// frequencies returns the radians by which each pair of a head turns from one position to the next.
func (r *rotary) frequencies(headWidth int) []float32 {
	s := r.Scaling
	all := make([]float32, headWidth/2)
	for i := range all {
		// Rounded where PyTorch rounds, since a far position multiplies the difference.
		frequency := float64(1 / float32(math.Pow(s.Theta, float64(float32(2*i)/float32(headWidth)))))
		switch s.Type {
		case "linear":
			frequency /= s.Factor
		case "llama3": // slows the pairs that turned few times in the original context, and leaves those that turned many
			turns := s.OriginalContext * frequency / (2 * math.Pi)
			kept := min(max((turns-s.LowFactor)/(s.HighFactor-s.LowFactor), 0), 1)
			frequency *= kept + (1-kept)/s.Factor
		}
		all[i] = float32(frequency)
	}
	return all
}

// rotation returns what turns heads [tokens, head, width] to their positions. Without frequencies it does nothing.
func rotation(frequencies, positions *oa.Matrix) layer.Func {
	if frequencies == nil {
		return func(x *oa.Matrix) *oa.Matrix { return x }
	}
	angles := positions.Cast(oa.F32).Unsqueeze(1).Mul(frequencies)
	cos, sin := angles.Cos(), angles.Sin()
	return func(x *oa.Matrix) *oa.Matrix { return x.RoPE(cos, sin) }
}
