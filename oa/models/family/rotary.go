package family

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// rope is the settings of rotary positions, which version 5 of transformers gathered in rope_parameters.
type rope struct {
	Type     string  `json:"rope_type"`
	OldType  string  `json:"type"`
	Theta    float64 `json:"rope_theta" check:"positive"`
	Share    float64 `json:"partial_rotary_factor" check:"optional"`
	Factor   float64 `json:"factor" check:"optional"`
	Original int     `json:"original_max_position_embeddings" check:"optional"`

	Low  float64 `json:"low_freq_factor" check:"optional"` // Llama 3
	High float64 `json:"high_freq_factor" check:"optional"`

	Scale    *float64 `json:"attention_factor"` // YaRN and LongRoPE
	Fast     float64  `json:"beta_fast" check:"optional"`
	Slow     float64  `json:"beta_slow" check:"optional"`
	MScale   float64  `json:"mscale"`
	MScaleBy float64  `json:"mscale_all_dim"`
	Exact    bool     `json:"-"` // the opposite of truncate

	Short []float32 `json:"short_factor"`
	Long  []float32 `json:"long_factor"`
}

// Rotary returns the rotary embedding that config.json describes, for heads of that width in a model of that many
// positions. Theta is the family's default rope_theta. Layers should share the result.
func (b *Builder) Rotary(headWidth, positions int, theta float64) *nn.Rotary {
	return b.rotary(b.rope(rope{Theta: theta}), headWidth, positions)
}

// rope reads the settings in their old or their new places.
func (b *Builder) rope(defaults rope) rope {
	config := b.blueprint().Config
	outer := struct {
		Theta    float64 `json:"rope_theta" check:"optional"`
		Share    float64 `json:"partial_rotary_factor" check:"optional"`
		Original int     `json:"original_max_position_embeddings" check:"optional"`
	}{Original: defaults.Original}
	b.Settings(&outer)
	inner := b.within(config, "rope_scaling")
	if len(inner.Values) == 0 {
		inner = b.within(config, "rope_parameters")
	}
	r := defaults
	r.Theta, r.Share = cmp.Or(outer.Theta, r.Theta), outer.Share
	r = b.ropeIn(inner, r)
	r.Original = cmp.Or(outer.Original, r.Original) // this one prevails from outside
	return r
}

// ropeByKind returns the rope_parameters of a family that has some for each kind of layer.
func (b *Builder) ropeByKind() checkpoint.Settings {
	byKind := b.within(b.blueprint().Config, "rope_parameters")
	for key := range byKind.Values {
		if key != "full_attention" && key != "sliding_attention" {
			b.Refuse("rope_parameters")
		}
	}
	return byKind
}

func (b *Builder) ropeIn(settings checkpoint.Settings, r rope) rope {
	rounding := struct {
		Truncate bool `json:"truncate"`
	}{!r.Exact}
	b.fail(cmp.Or(settings.Read(&r), settings.Read(&rounding)))
	r.Type, r.Exact = cmp.Or(r.Type, r.OldType, "default"), !rounding.Truncate
	return r
}

func (b *Builder) within(settings checkpoint.Settings, key string) checkpoint.Settings {
	inner, err := settings.Within(key)
	b.fail(err)
	return inner
}

// rotary turns whole heads.
func (b *Builder) rotary(r rope, headWidth, positions int) *nn.Rotary {
	if r.Share != 0 && r.Share != 1 {
		b.fail(checkpoint.Unsupported("partial_rotary_factor", r.Share))
	}
	l, err := nn.NewRotary(headWidth, r.Theta)
	if err != nil {
		b.fail(fmt.Errorf("config.json: head_dim and rope_theta: %w", err))
		return nil
	}
	r.Original = cmp.Or(r.Original, positions)
	stretch := cmp.Or(r.Factor, float64(positions)/float64(r.Original))
	// slow divides by stretch each frequency's share that is not kept.
	slow := func(kept func(i int, frequency float64) float64) {
		for i, frequency := range l.Frequencies {
			share := min(max(kept(i, float64(frequency)), 0), 1)
			l.Frequencies[i] = float32(float64(frequency) * (share + (1-share)/stretch))
		}
	}
	switch r.Type {
	case "default", "dynamic": // the second differs only beyond the model's positions
	case "linear":
		b.Require(r.Factor > 0, "linear RoPE needs a factor")
		slow(func(int, float64) float64 { return 0 })
	case "llama3": // slows the pairs that turned few times in the original context, and leaves those that turned many
		b.Require(r.Factor > 0 && r.Low > 0 && r.High > r.Low, "llama3 RoPE needs a factor, a low_freq_factor and a larger high_freq_factor")
		slow(func(_ int, frequency float64) float64 {
			return (float64(r.Original)*frequency/(2*math.Pi) - r.Low) / (r.High - r.Low)
		})
	case "yarn":
		first, last := r.yarnRamp(headWidth)
		slow(func(i int, _ float64) float64 { return (last - float64(i)) / (last - first) })
		l.Scale = r.yarnScale(stretch)
	case "longrope":
		l.LongFrequencies, l.ShortLength = b.divided(l.Frequencies, "long_factor", r.Long), r.Original
		l.Frequencies = b.divided(l.Frequencies, "short_factor", r.Short)
		l.Scale = math.Sqrt(1 + math.Log(max(stretch, 1))/math.Log(float64(r.Original)))
	default:
		b.fail(fmt.Errorf("config.json: rope_type %q is %w", r.Type, oa.ErrUnsupported))
	}
	if r.Type == "yarn" || r.Type == "longrope" {
		l.Scale = *cmp.Or(r.Scale, &l.Scale)
		b.Require(l.Scale > 0 && l.Scale < 1e6, "the RoPE attention_factor must be positive, got %v", l.Scale)
	}
	b.Require(!slices.ContainsFunc(l.Frequencies, func(f float32) bool { return !(f < 1e20) }), "rope_theta and the RoPE factors give no finite angles")
	return l
}

// yarnRamp returns the pairs between which frequencies go from wholly kept to wholly slowed.
func (r rope) yarnRamp(width int) (first, last float64) {
	pairWith := func(turns float64) float64 {
		return float64(width) * math.Log(float64(r.Original)/(2*math.Pi*turns)) / (2 * math.Log(r.Theta))
	}
	first, last = pairWith(cmp.Or(r.Fast, 32)), pairWith(cmp.Or(r.Slow, 1))
	if !r.Exact {
		first, last = math.Floor(first), math.Ceil(last)
	}
	if first, last = max(first, 0), min(last, float64(width-1)); first == last {
		last += 0.001
	}
	return first, last
}

func (r rope) yarnScale(stretch float64) float64 {
	gain := func(weight float64) float64 { return 1 + 0.1*weight*math.Log(max(stretch, 1)) }
	if r.MScale != 0 && r.MScaleBy != 0 {
		return gain(r.MScale) / gain(r.MScaleBy)
	}
	return gain(1)
}

// context returns the most tokens that a model reads. YaRN is turned on without a change to max_position_embeddings.
func (r rope) context(positions int) int {
	if r.Type != "yarn" {
		return positions
	}
	return max(positions, int(min(r.Factor*float64(r.Original), 1<<24)))
}

func (b *Builder) divided(frequencies []float32, key string, factors []float32) []float32 {
	valid := len(factors) == len(frequencies) && slices.Min(factors) > 0
	b.Require(valid, "%s must be %d positive numbers, got %d numbers", key, len(frequencies), len(factors))
	result := slices.Clone(frequencies)
	for i := 0; valid && i < len(result); i++ {
		result[i] /= factors[i]
	}
	return result
}
