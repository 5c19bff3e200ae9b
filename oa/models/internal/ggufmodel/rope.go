package ggufmodel

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

const usualRopeBase = 1e4

// These tensors divide the rotary frequencies: always, in a short text, and in a long one.
const (
	ropeFactors  = "rope_freqs.weight"
	shortFactors = "rope_factors_short.weight"
	longFactors  = "rope_factors_long.weight"
)

// yarnGain is what YaRN multiplies the turned features by.
func yarnGain(stretch float64) float64 { return 1 + 0.1*math.Log(max(stretch, 1)) }

func (k *keys) ropeBase() float64 { return k.positive("rope.freq_base", usualRopeBase) }

// rope states every kind of scaling but YaRN as LongRoPE, of which the others are special cases.
func (k *keys) rope(c config) {
	headWidth := c.size("head_dim")
	turning := k.size("rope.dimension_count", headWidth)
	if k.name == "phi3" && turning < headWidth {
		c["partial_rotary_factor"] = (float64(turning) + 0.5) / float64(headWidth) // the product is rounded down
	} else {
		k.allow("rope.dimension_count", float64(headWidth))
	}
	k.value("rope.scaling.finetuned")
	stretch := cmp.Or(k.number("rope.scaling.factor", k.number("rope.scale_linear", 0)), 1)
	original := cmp.Or(k.optionalSize("rope.scaling.original_context_length"), c.size("max_position_embeddings"))
	gain := k.positive("rope.scaling.attn_factor", 1)
	scaling := config{"rope_type": "default"}
	c["rope_theta"], c["original_max_position_embeddings"], c["rope_scaling"] = k.ropeBase(), original, scaling
	if gain != 1 && (k.name == "gemma3" || k.encodes) { // its layers with a window would need the gain too
		k.refuse("rope.scaling.attn_factor")
	}

	switch k.value("rope.scaling.type") {
	case nil, "linear", "longrope":
	case "none":
		stretch = 1
	case "yarn":
		if len(k.tensors.factors) > 0 {
			k.refuse("rope.scaling.type")
		}
		k.allow("rope.scaling.yarn_ext_factor", 1)
		c["rope_scaling"] = config{
			"rope_type": "yarn", "factor": stretch, "original_max_position_embeddings": original,
			"attention_factor": gain * k.positive("rope.scaling.yarn_attn_factor", yarnGain(stretch)),
			"beta_fast":        k.positive("rope.scaling.yarn_beta_fast", 32), "beta_slow": k.positive("rope.scaling.yarn_beta_slow", 1),
			"truncate": k.number("rope.scaling.yarn_truncate", 1) != 0,
		}
		return
	default:
		k.refuse("rope.scaling.type")
	}
	if len(k.tensors.factors) > 0 || gain != 1 {
		scaling["rope_type"], scaling["attention_factor"] = "longrope", gain
		scaling["short_factor"], scaling["long_factor"] = k.divisors(shortFactors, turning/2, stretch), k.divisors(longFactors, turning/2, stretch)
	} else if stretch != 1 {
		scaling["rope_type"], scaling["factor"] = "linear", stretch
	}
}

func (k *keys) divisors(name string, pairs int, stretch float64) []float64 {
	if k.tensors.factors[ropeFactors] != nil {
		name = ropeFactors
	}
	factors, divisors := k.tensors.factors[name], make([]float64, min(pairs, maxPairs))
	if factors == nil {
		factors = slices.Repeat([]float32{1}, len(divisors))
	}
	if len(factors) != pairs || slices.ContainsFunc(factors, func(f float32) bool { return !(f > 0 && f <= math.MaxFloat32) }) {
		k.fail("tensor %q must be %d positive numbers, one for each pair of features that turns", name, pairs)
		return nil
	}
	for i, factor := range factors {
		divisors[i] = stretch * float64(factor)
	}
	return divisors
}

// The default rope_theta of the families in which it is not the usual one.
var otherRopeBases = map[string]float64{"mixtral": 1e6, "gemma3_text": 1e6, "gemma3": 1e6, "gpt_oss": 150000}

// ropeSettings has the keys of config.json that GGUF stores as they are. The rest is taken from the frequencies.
type ropeSettings struct {
	Type      string  `json:"rope_type"`
	OldType   string  `json:"type"`
	Base      float64 `json:"rope_theta"`
	LocalBase float64 `json:"rope_local_base_freq"`
	Factor    float64 `json:"factor"`
	Original  int     `json:"original_max_position_embeddings"`
	Positions int     `json:"max_position_embeddings"`
	Fast      float64 `json:"beta_fast"`
	Slow      float64 `json:"beta_slow"`
	Truncate  bool    `json:"truncate"`
}

// ropeSettingsOf reads settings that the family has checked, in their old or their new places.
func ropeSettingsOf(c checkpoint.Settings) ropeSettings {
	r, local := ropeSettings{Truncate: true}, ropeSettings{}
	parameters, _ := c.Within("rope_parameters")
	full, _ := parameters.Within("full_attention")
	sliding, _ := parameters.Within("sliding_attention")
	scaling, _ := c.Within("rope_scaling")
	for _, place := range []checkpoint.Settings{c, parameters, full, scaling} {
		_ = place.Read(&r)
	}
	_ = sliding.Read(&local)
	r.Type, r.LocalBase = cmp.Or(r.Type, r.OldType), cmp.Or(local.Base, r.LocalBase, usualRopeBase)
	return r
}

// rope adds the keys and tensors that give the rotary's frequencies.
func (x *export) rope(rotary *nn.Rotary) {
	r := ropeSettingsOf(x.config)
	r.Base, r.Original = cmp.Or(r.Base, otherRopeBases[x.modelType], usualRopeBase), cmp.Or(r.Original, r.Positions, x.Context)
	x.set("rope.dimension_count", 2*len(rotary.Frequencies))
	x.set("rope.freq_base", r.Base)
	if x.name == "gemma3" {
		x.set("rope.freq_base_swa", r.LocalBase)
	}
	divisors := func(name string, frequencies []float32) {
		plain, err := nn.NewRotary(2*len(frequencies), r.Base)
		if err == nil && x.ropeFactors {
			for i, frequency := range frequencies {
				plain.Frequencies[i] /= frequency
			}
			x.factors[name] = plain.Frequencies
		}
	}
	gain := cmp.Or(rotary.Scale, 1)
	switch {
	case len(rotary.LongFrequencies) > 0:
		x.set("rope.scaling.type", "longrope")
		x.set("rope.scaling.original_context_length", rotary.ShortLength)
		divisors(shortFactors, rotary.Frequencies)
		divisors(longFactors, rotary.LongFrequencies)
	case r.Type == "llama3":
		divisors(ropeFactors, rotary.Frequencies)
	case r.Type == "linear":
		x.set("rope.scaling.type", r.Type)
		x.set("rope.scaling.factor", r.Factor)
	case r.Type == "yarn":
		stretch := cmp.Or(r.Factor, float64(x.Context)/float64(r.Original))
		gain /= yarnGain(stretch)
		x.set("rope.scaling.type", r.Type)
		x.set("rope.scaling.factor", stretch)
		x.set("rope.scaling.original_context_length", r.Original)
		x.set("rope.scaling.yarn_beta_fast", r.Fast)
		x.set("rope.scaling.yarn_beta_slow", r.Slow)
		x.metadata[x.name+".rope.scaling.yarn_truncate"] = r.Truncate
	}
	if float32(gain) != 1 {
		x.set("rope.scaling.attn_factor", gain)
	}
}
