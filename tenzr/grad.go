package tenzr

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Grad returns a function that gives the gradient of f with respect to each of its arguments, in their order.
//
// The arguments must be floats, and the result one float. Let f close over whatever needs no gradient, such as labels.
// An argument that the result does not depend on gets zeros. If anything fails, every gradient carries the error.
//
// The returned function can itself be differentiated, and traced by [Jit]. It frees the arrays that f makes, as
// [Scope] does, so f must [Array.Keep] any that it hands out by other ways than its result.
func Grad(f func(args ...*Array) *Array) func(args ...*Array) []*Array {
	return func(args ...*Array) []*Array {
		value, gradients := differentiate("tenzr.Grad", f, args)
		value.tensor().Close()
		return gradients
	}
}

// ValueAndGrad is like [Grad], but its function also returns the value of f.
func ValueAndGrad(f func(args ...*Array) *Array) func(args ...*Array) (*Array, []*Array) {
	return func(args ...*Array) (*Array, []*Array) { return differentiate("tenzr.ValueAndGrad", f, args) }
}

func differentiate(name string, f func(...*Array) *Array, args []*Array) (*Array, []*Array) {
	results, err := tensor.ValueAndGrad(name, func(watched []*tensor.Tensor) *tensor.Tensor {
		if f == nil {
			return tensor.Chain(nil, tensor.Errorf(abi.ErrArgument, name, "the function is nil"))
		}
		return f(arraysOf(watched)...).tensor()
	}, tensorsOf(args))
	if err != nil {
		failed := chain(nil, err)
		return failed, slices.Repeat([]*Array{failed}, len(args))
	}
	return (*Array)(results[0]), arraysOf(results[1:])
}

// StopGradient returns the values of x, through which no gradient flows.
func StopGradient(x *Array) *Array {
	return chain(tensor.Apply("tenzr.StopGradient", abi.OpDetach, tensor.Args{}, x.tensor()))
}
