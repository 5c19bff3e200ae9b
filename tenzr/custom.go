package tenzr

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
)

// CustomVJP returns a function with a gradient of your own, as jax.custom_vjp does.
//
// forward returns the results, and the residuals that the gradient needs. backward gets those and a cotangent for each
// result, which is nil for one that is no float. It returns a gradient for each argument, where nil is zero. Both are
// traced by [Jit], batched by [Vmap] and differentiated by an outer [Grad], like any other code.
//
// Whatever needs a gradient, or differs between the examples of a Vmap, must reach forward as an argument and backward
// as a residual. If anything fails, every result carries the error.
func CustomVJP(
	forward func(args ...*Array) (results, residuals []*Array), backward func(residuals, cotangents []*Array) []*Array,
) func(args ...*Array) []*Array {
	const name = "tenzr.CustomVJP"
	pull := func(p tensor.Pullback) ([]*tensor.Tensor, error) {
		return tensorsOf(backward(arraysOf(p.Saved), arraysOf(p.Gradients))), nil
	}
	return func(args ...*Array) []*Array {
		if forward == nil || backward == nil {
			return slices.Repeat([]*Array{chain(nil, errorOfNil(name))}, len(args)+1)
		}
		var residuals []*Array
		primal := func(args ...*Array) (results []*Array) {
			results, residuals = forward(args...)
			return results
		}
		return transformed(name, primal, func(f tensor.Function, args []*tensor.Tensor) ([]*tensor.Tensor, error) {
			return tensor.CallCustom(name, func(inputs []*tensor.Tensor) (_, _ []*tensor.Tensor, _ error) {
				results, err := f(inputs)
				return results, tensorsOf(residuals), err
			}, pull, args)
		})(args...)
	}
}
