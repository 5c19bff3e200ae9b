package tensor

import (
	"slices"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// ValueAndGrad calls f, whose result has one element, and returns that result and then its gradient with respect to
// each argument. It touches no accumulator, and nests. Everything else that f made is freed.
func ValueAndGrad(name string, f func(arguments []*Tensor) *Tensor, arguments []*Tensor) ([]*Tensor, error) {
	defer sweepFunctions()
	return Scope(func() ([]*Tensor, error) {
		watched, err := Each(name, arguments, watch)
		if err != nil {
			return nil, err
		}
		var value *Tensor
		within(func(s *state) {
			s.noGrad, s.differentiating = false, true
			value = f(slices.Clone(watched))
		})
		return Invoke(name, Gradient{}, slices.Insert(watched, 0, value)...)
	})
}

// Gradient is the primitive that takes a value of one element and watched tensors, and gives that value and its gradients.
type Gradient struct{}

// Outlines returns those of the inputs.
func (Gradient) Outlines(name string, inputs []*Tensor) ([]Outline, error) {
	switch value := inputs[0]; {
	case !value.Outline().IsFloat():
		return nil, Errorf(abi.ErrDType, name, "the function's result must be a float type, got %v", value.dtype)
	case value.Count() != 1:
		return nil, Errorf(abi.ErrShape, name, "the function's result must have one element, got shape %v", value.Shape())
	}
	return OutlinesOf(inputs), nil
}

// Apply walks the graph.
func (Gradient) Apply(name string, inputs []*Tensor) ([]*Tensor, error) {
	return walk(name, inputs, len(inputs), func(c *abi.Call, handles []abi.Handle, made []abi.Tensor) abi.Status {
		return cgo.PullBack(c, handles[0], handles[1:], made)
	})
}

// PullBack is the primitive that takes values, a weight for each, and watched tensors. It gives the gradients of the sum of
// values[i] * weights[i] with respect to those.
type PullBack struct{ Values int }

// Outlines returns those of the watched tensors.
func (p PullBack) Outlines(_ string, inputs []*Tensor) ([]Outline, error) {
	return OutlinesOf(inputs[2*p.Values:]), nil
}

// Apply walks the graph.
func (p PullBack) Apply(name string, inputs []*Tensor) ([]*Tensor, error) {
	return pullBack(name, inputs, p.Values, true)
}

// InnerGradients is for a GradientFunc that keeps a graph of its own. It returns the gradients of the sum of
// values[i] * weights[i] with respect to the watched tensors, which must be all in that graph that require one.
func InnerGradients(name string, values, weights, watched []*Tensor) ([]*Tensor, error) {
	return pullBack(name, slices.Concat(values, weights, watched), len(values), false)
}

func pullBack(name string, inputs []*Tensor, n int, once bool) ([]*Tensor, error) {
	return walk(name, inputs, len(inputs)-2*n, func(c *abi.Call, handles []abi.Handle, made []abi.Tensor) abi.Status {
		return cgo.InnerPullBack(c, handles[:n], handles[n:2*n], handles[2*n:], Flag(once), made)
	})
}

func walk(name string, inputs []*Tensor, results int, f func(*abi.Call, []abi.Handle, []abi.Tensor) abi.Status) ([]*Tensor, error) {
	var c call
	handles, err := c.begin(name, nil, inputs, nil)
	if err != nil {
		return nil, err
	}
	made := make([]abi.Tensor, results)
	c.run(func() abi.Status { return f(&c.Call, handles, made) })
	if err := c.endWalk(inputs, made); err != nil {
		return nil, err
	}
	gradients := c.adoptAll(made)
	if search := searching(); search != nil {
		err = search.check(name, currentSite(), true, gradients, nil)
	}
	return gradients, err
}
