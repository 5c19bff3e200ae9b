package tensor

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Custom is a primitive that gives values a gradient of its own. It takes a function's inputs, then its results, then what
// the gradient needs, and returns the results. The gradient of a result that nothing used is nil.
type Custom struct {
	Inputs, Results int
	Gradient        GradientFunc
	// The results were made from detached inputs, so any gradient that they still require would be lost.
	sealed bool
}

// Outlines returns those of the results.
func (c Custom) Outlines(_ string, all []*Tensor) ([]Outline, error) {
	return OutlinesOf(all[c.Inputs : c.Inputs+c.Results]), nil
}

// Apply returns the results under a new node.
func (c Custom) Apply(name string, all []*Tensor) ([]*Tensor, error) {
	results := all[c.Inputs : c.Inputs+c.Results]
	if c.sealed && slices.ContainsFunc(results, (*Tensor).RequiresGrad) {
		return nil, Errorf(abi.ErrArgument, name, "the function closes over a tensor that requires grad: make that an input")
	}
	results, err := Each(name, results, (*Tensor).Detach)
	if err != nil || c.Results == 0 {
		return nil, err
	}
	function := gradientFunction{HostStep: HostStep{Name: name, Results: OutlinesOf(results), Gradient: c.Gradient}, portable: true}
	return results, function.attach(all[:c.Inputs], all[c.Inputs+c.Results:], results)
}

// WithGradient returns the results, with that gradient with respect to the inputs. It must not close over tensors.
func WithGradient(name string, inputs, results, saved []*Tensor, gradient GradientFunc) ([]*Tensor, error) {
	return Invoke(name, Custom{len(inputs), len(results), gradient, false}, slices.Concat(inputs, results, saved)...)
}

// ForwardFunc returns a function's results, and the values that its gradient needs.
type ForwardFunc func(inputs []*Tensor) (results, saved []*Tensor, err error)

// CallCustom calls a function whose gradient is given. It frees all that the function makes and does not return or save.
func CallCustom(name string, forward ForwardFunc, backward GradientFunc, inputs []*Tensor) ([]*Tensor, error) {
	return Scope(func() ([]*Tensor, error) {
		plain, err := Each(name, inputs, (*Tensor).Detach)
		if err != nil {
			return nil, err
		}
		var count int
		var made, sources []*Tensor
		both := func(given []*Tensor) ([]*Tensor, error) {
			results, saved, err := forward(given)
			count = len(results)
			return slices.Concat(results, saved), err
		}
		// A gradient that is differentiated in turn needs to know how the saved values came from the inputs.
		var recording Recording
		if Differentiating() {
			recording, made, err = Record(name, plain, both)
			sources = slices.Concat(inputs, recording.Captured)
		} else {
			made, err = both(plain)
		}
		if err := FirstError(name, made, err); err != nil {
			return nil, err
		}
		gradient := customGradient{name, backward, recording.Tape, OutlinesOf(inputs), OutlinesOf(made[:count]), len(made) - count}
		return Invoke(name, Custom{len(inputs), count, gradient.pull, true}, slices.Concat(inputs, made, sources)...)
	})
}

type customGradient struct {
	name            string
	backward        GradientFunc
	forward         *Tape
	inputs, results []Outline
	saved           int
}

func (g customGradient) pull(p Pullback) (_ []*Tensor, err error) {
	sources := p.Saved[g.saved:]
	if p.Saved = p.Saved[:g.saved:g.saved]; p.Recorded && g.forward != nil {
		saving, _ := g.forward.only(g.forward.Results[len(g.results):])
		if p.Saved, err = saving.Replay(g.name, sources); err != nil {
			return nil, err
		}
	}
	if err := p.FillGradients(g.name, g.results); err != nil {
		return nil, err
	}
	gradients, err := g.backward(p)
	if err != nil {
		return nil, err
	}
	if len(gradients) != len(g.inputs) {
		return nil, Errorf(abi.ErrArgument, g.name, "%d gradients came back for %d inputs", len(gradients), len(g.inputs))
	}
	for i, gradient := range gradients {
		if err := g.check(i, gradient, p.Wanted[i]); err != nil {
			return nil, err
		}
	}
	return gradients, nil
}

func (g customGradient) check(i int, gradient *Tensor, wanted bool) error {
	if gradient == nil {
		return nil
	}
	input, kind := g.inputs[i], abi.ErrShape
	if err := gradient.Check(g.name); err != nil || !wanted || gradient.Outline().Equal(input) {
		return err
	}
	if gradient.dtype != input.DType {
		kind = abi.ErrDType
	}
	return Errorf(kind, g.name, "input %d is %v %v, but its gradient is %v %v", i, input.DType, input.Shape, gradient.dtype, gradient.Shape())
}
