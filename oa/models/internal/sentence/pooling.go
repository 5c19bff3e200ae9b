package sentence

import (
	"cmp"
	"fmt"
	"math"
	"path"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Pooling turns a text's hidden states into its vector.
type Pooling struct {
	SkipsPrompt bool

	modes []string // their results lie side by side
	kept  int      // dimensions
}

// poolers reduce hidden states [texts, length, width], which start at that position, to [texts, 1, width].
var poolers = map[string]func(x *oa.Matrix, first int) *oa.Matrix{
	"cls":       func(x *oa.Matrix, _ int) *oa.Matrix { return x.Narrow(1, 0, 1) },
	"max":       func(x *oa.Matrix, _ int) *oa.Matrix { return x.Max(1) },
	"mean":      func(x *oa.Matrix, _ int) *oa.Matrix { return x.Mean(1) },
	"lasttoken": func(x *oa.Matrix, _ int) *oa.Matrix { return x.Narrow(1, x.Size(1)-1, x.Size(1)) },
	"mean_sqrt_len_tokens": func(x *oa.Matrix, _ int) *oa.Matrix {
		return x.Sum(1).DivScalar(math.Sqrt(float64(x.Size(1))))
	},
	"weightedmean": func(x *oa.Matrix, first int) *oa.Matrix {
		weights := oa.Chain(oa.Arange(x.Engine(), oa.F32, x.Size(1))).AddScalar(float64(first+1)).Reshape(1, x.Size(1), 1)
		return x.Mul(weights).Sum(1).Div(weights.Sum(1))
	},
}

// oldFlags name the modes in older files, in the order of their results.
var oldFlags = []struct{ flag, mode string }{
	{"cls_token", "cls"}, {"max_tokens", "max"}, {"mean_tokens", "mean"}, {"mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
	{"weightedmean_tokens", "weightedmean"}, {"lasttoken", "lasttoken"},
}

// Dimensions returns the length of a vector, for hidden states of that width, if no step changes it.
func (p Pooling) Dimensions(width int) int { return min(len(p.modes)*width, p.kept) }

// Pool maps hidden states [texts, length, width] to [texts, dimensions], through the steps. It leaves out those before the first.
func (p Pooling) Pool(hidden *oa.Matrix, first int, steps nn.Sequential) *oa.Matrix {
	if first > 0 {
		hidden = hidden.Narrow(1, first, hidden.Size(1))
	}
	pooled := make([]*oa.Matrix, len(p.modes))
	for i, mode := range p.modes {
		pooled[i] = poolers[mode](hidden, first).Squeeze(1)
	}
	x := steps.Forward(oa.Chain(oa.Concat(pooled, 1)))
	return x.Narrow(1, 0, min(x.Size(1), p.kept))
}

func (p *Pipeline) readPooling(folder string) error {
	name := path.Join(folder, "config.json")
	s, err := p.required(name)
	c := struct {
		Modes  pyjson.OneOrMany[string] `json:"pooling_mode"`
		Prompt pyjson.Flag              `json:"include_prompt"`
	}{Prompt: true}
	if err := cmp.Or(err, s.Read(&c)); err != nil {
		return err
	}
	for _, old := range oldFlags {
		var on pyjson.Flag
		if key := "pooling_mode_" + old.flag; s.Has(key) && !s.Has("pooling_mode") {
			err = cmp.Or(err, pyjson.Decode(name+": "+key, s.Values[key], &on))
		}
		if on {
			c.Modes = append(c.Modes, old.mode)
		}
	}
	for _, mode := range c.Modes {
		if poolers[mode] == nil {
			return fmt.Errorf("%s: pooling_mode %q is %w", name, mode, oa.ErrUnsupported)
		}
	}
	if p.SkipsPrompt = !bool(c.Prompt); len(c.Modes) > 0 {
		p.modes = c.Modes
	}
	return err
}
