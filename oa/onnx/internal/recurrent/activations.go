package recurrent

import (
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

type activation func(x *oa.Matrix) *oa.Matrix

var plainActivations = map[string]activation{
	"relu": (*oa.Matrix).ReLU, "tanh": (*oa.Matrix).Tanh, "sigmoid": (*oa.Matrix).Sigmoid, "softplus": (*oa.Matrix).Softplus,
	"softsign": func(x *oa.Matrix) *oa.Matrix { return x.Div(x.Abs().AddScalar(1)) },
}

// Each takes as many of alpha and beta as it has defaults.
var tunedActivations = map[string]struct {
	defaults []float64
	apply    func(x *oa.Matrix, p []float64) *oa.Matrix
}{
	"affine":     {[]float64{1, 0}, func(x *oa.Matrix, p []float64) *oa.Matrix { return x.Scale(p[0]).AddScalar(p[1]) }},
	"leakyrelu":  {[]float64{0.01}, func(x *oa.Matrix, p []float64) *oa.Matrix { return x.LeakyReLU(p[0]) }},
	"scaledtanh": {[]float64{1, 1}, func(x *oa.Matrix, p []float64) *oa.Matrix { return x.Scale(p[1]).Tanh().Scale(p[0]) }},
	"thresholdedrelu": {[]float64{1}, func(x *oa.Matrix, p []float64) *oa.Matrix {
		return x.MaskedFill(x.Lt(dev.Scalar(x, p[0])), 0)
	}},
	"hardsigmoid": {[]float64{0.2, 0.5}, func(x *oa.Matrix, p []float64) *oa.Matrix {
		return x.Scale(p[0]).AddScalar(p[1]).ClampMin(0).ClampMax(1)
	}},
	"elu": {[]float64{1}, func(x *oa.Matrix, p []float64) *oa.Matrix {
		return x.ReLU().Add(x.ClampMax(0).Exp().SubScalar(1).Scale(p[0]))
	}},
}

// activationsOf returns as many for each direction in turn as there are usual ones.
func activationsOf(n *run.Node, directions int, usual []string) []activation {
	names, want := n.Strings("activations"), directions*len(usual)
	if len(names) == 0 {
		names = slices.Repeat(usual, directions)
	}
	// RNN's own default names two, whatever the direction.
	if len(names) != want && (len(usual) > 1 || len(names) != 2) {
		n.Invalid("it needs %d activations, got %d", want, len(names))
	}
	given := [][]float64{n.Floats("activation_alpha"), n.Floats("activation_beta")}
	functions := make([]activation, want)
	for i, name := range names[:want] {
		if functions[i] = plainActivations[strings.ToLower(name)]; functions[i] != nil {
			continue
		}
		tuned, ok := tunedActivations[strings.ToLower(name)]
		if !ok {
			n.Unsupported("activation %.80q", name)
		}
		parameters := slices.Clone(tuned.defaults)
		for p := range parameters {
			if len(given[p]) > 0 {
				parameters[p], given[p] = given[p][0], given[p][1:]
			}
		}
		functions[i] = func(x *oa.Matrix) *oa.Matrix { return tuned.apply(x, parameters) }
	}
	return functions
}
