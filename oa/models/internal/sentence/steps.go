package sentence

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Step is a module that follows the pooling.
type Step struct {
	Path string // of its folder
	// Build returns the layer, and for one with weights what they are.
	Build func() (nn.Layer, *checkpoint.Blueprint)
}

// Dense is sentence-transformers' module of that name.
type Dense struct {
	Linear     nn.Layer `nn:"linear"`
	Activation nn.Layer `nn:"activation_function"`
	Residual   nn.Layer `nn:"residual"` // what it makes of the input is added, unless it is nil
}

// Forward maps [texts, in] to [texts, out].
func (l *Dense) Forward(x *oa.Matrix) *oa.Matrix {
	y := nn.Sequential{l.Linear, l.Activation}.Forward(x)
	if l.Residual == nil {
		return y
	}
	return y.Add(l.Residual.Forward(x))
}

// State returns the matrices of its parts.
func (l *Dense) State() map[string]*oa.Matrix { return nn.TaggedState(l) }

var activations = map[string]nn.Layer{
	"Identity": nn.Scale(1), "Tanh": nn.Tanh(), "Sigmoid": nn.Sigmoid(), "ReLU": nn.ReLU(), "GELU": nn.GELU(), "SiLU": nn.SiLU(),
}

// activationIn returns the module of PyTorch that a key names, or nil if there is no such key.
func activationIn(s checkpoint.Settings, key string) (nn.Layer, error) {
	if !s.Has(key) {
		return nil, nil
	}
	var name string
	err := pyjson.Decode(s.File+": "+key, s.Values[key], &name)
	layer := activations[strings.TrimPrefix(path.Ext(name), ".")]
	if layer == nil || !strings.HasPrefix(name, "torch.nn.") {
		return nil, cmp.Or(err, s.Unsupported(key))
	}
	return layer, nil
}

func onVectors(s checkpoint.Settings) error {
	return cmp.Or(s.Allow("module_input_name", `"sentence_embedding"`), s.Allow("module_output_name", `"sentence_embedding"`))
}

var normalise nn.Func = func(x *oa.Matrix) *oa.Matrix { return x.Div(x.Mul(x).Sum(1).ClampMin(1e-24).Sqrt()) }

// PoolLast makes a text's vector the state of its last token, scaled to a length of one.
func (p *Pipeline) PoolLast() {
	p.modes, p.Steps = []string{"lasttoken"}, []Step{{"", func() (nn.Layer, *checkpoint.Blueprint) { return normalise, nil }}}
}

func (p *Pipeline) readNormalize(folder string) error {
	s, err := p.optional(path.Join(folder, "config.json"))
	p.Steps = append(p.Steps, Step{folder, func() (nn.Layer, *checkpoint.Blueprint) { return normalise, nil }})
	return cmp.Or(err, onVectors(s))
}

func (p *Pipeline) readDense(folder string) error {
	if path.Clean(folder) == "." {
		return fmt.Errorf("%s: a Dense module needs a folder of its own", ModulesFile)
	}
	s, err := p.required(path.Join(folder, "config.json"))
	c := struct {
		In       int         `json:"in_features" check:"positive"`
		Out      int         `json:"out_features" check:"positive"`
		Biased   pyjson.Flag `json:"bias"`
		Residual pyjson.Flag `json:"use_residual"`
	}{Biased: true}
	activation, unknown := activationIn(s, "activation_function")
	if activation == nil {
		activation = nn.Tanh()
	}
	if err := cmp.Or(err, s.Read(&c), unknown, onVectors(s)); err != nil {
		return err
	}
	p.Steps = append(p.Steps, Step{folder, func() (nn.Layer, *checkpoint.Blueprint) {
		b := &checkpoint.Blueprint{Config: s}
		matrix := func(shape ...int) *oa.Matrix {
			return b.Add(checkpoint.Tensor{Shape: shape, Wide: len(shape) == 1}).StandIn
		}
		linear := &nn.Linear{Weight: matrix(c.Out, c.In)}
		dense := &Dense{Linear: linear, Activation: activation}
		if c.Biased {
			linear.Bias = matrix(c.Out)
		}
		if c.Residual && c.In == c.Out {
			dense.Residual = nn.Scale(1)
		} else if c.Residual {
			dense.Residual = &nn.Linear{Weight: matrix(c.Out, c.In)}
		}
		return dense, b
	}})
	return nil
}

// ScoreActivation returns what CrossEncoder applies to the logit of a model with one label.
func (p *Pipeline) ScoreActivation() (nn.Layer, error) {
	config, err := checkpoint.ParseSettings("config.json", p.Config)
	newer, inner := config.Within("sentence_transformers")
	if err := cmp.Or(err, inner); err != nil {
		return nil, err
	}
	for _, place := range []struct {
		checkpoint.Settings
		key string
	}{{p.model, "activation_fn"}, {newer, "activation_fn"}, {config, "sbert_ce_default_activation_function"}} {
		if place.Has(place.key) {
			return activationIn(place.Settings, place.key)
		}
	}
	return nn.Sigmoid(), nil
}
