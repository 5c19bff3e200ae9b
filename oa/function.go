package oa

import (
	"cmp"

	"github.com/scoria-ml/scoria/internal/tensor"
)

// Function is a function with a gradient of your own, like torch.autograd.Function. Both halves are ordinary code over
// ops, so a plan traces and fuses them with their surroundings.
type Function struct {
	// Name appears in error messages.
	Name string
	// Forward returns the outputs, and any matrices that Backward needs: inputs, outputs or values in between. It gets
	// the inputs detached, and what else it makes is freed. It may close over matrices that do not require grad.
	Forward func(in ...*Matrix) (out, saved []*Matrix, err error)
	// Backward returns a gradient for each input, of that input's shape and dtype. Nil is zero. It must not write into
	// what it is given. Inside tenzr.Grad it can be differentiated in turn.
	Backward func(p Pullback) ([]*Matrix, error)
}

// Pullback is what the Backward of a [Function] is given.
type Pullback struct {
	// Gradients has one for each output. It is zeros for an output that nothing used, and nil for one that is no float.
	Gradients []*Matrix
	// Saved is what Forward saved.
	Saved []*Matrix
	// Wanted says which inputs need a gradient.
	Wanted []bool
}

// Apply calls the function, and returns its outputs.
func (f Function) Apply(in ...*Matrix) ([]*Matrix, error) {
	name := cmp.Or(f.Name, "oa.Function")
	if f.Forward == nil || f.Backward == nil {
		return nil, tensor.Errorf(ErrArgument, name, "Forward or Backward is nil")
	}
	forward := func(inputs []*tensor.Tensor) (_, _ []*tensor.Tensor, _ error) {
		out, saved, err := f.Forward(matrices(inputs)...)
		return cores(out), cores(saved), err
	}
	backward := func(p tensor.Pullback) ([]*tensor.Tensor, error) {
		gradients, err := f.Backward(Pullback{matrices(p.Gradients), matrices(p.Saved), p.Wanted})
		return cores(gradients), err
	}
	results, err := tensor.CallCustom(name, forward, backward, cores(in))
	return matrices(results), err
}

// Recompute returns what f does, but keeps none of the values inside f for the gradient, which computes them again. It
// trades time for memory, like torch.utils.checkpoint. What f makes and does not return is freed, as by [Scope].
//
// It calls f only once, notes the ops that f calls on this goroutine, and later repeats those, with the same random draws.
// So writes in place, such as to a batch norm's statistics, happen once. Gradients reach all that f closes over.
func Recompute(f func(in ...*Matrix) ([]*Matrix, error), in ...*Matrix) ([]*Matrix, error) {
	const name = "oa.Recompute"
	if f == nil {
		return nil, tensor.Errorf(ErrArgument, name, "the function is nil")
	}
	results, err := tensor.Recompute(name, func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		results, err := f(matrices(inputs)...)
		return cores(results), err
	}, cores(in))
	return matrices(results), err
}
