package tenzr

import (
	"context"

	"github.com/scoria-ml/scoria/internal/tensor"
)

// Plan is a function that [Jit] has prepared for replay. Many goroutines may run one at once.
type Plan tensor.Plan

// Jit returns a plan that calls f once for each set of argument shapes and dtypes, fuses the kernels that f asked for,
// and from then on replays them without calling f.
//
// The rules are those of [github.com/scoria-ml/scoria/oa.Capture]. Go values and arrays that f closes over are fixed
// when it is traced, so whatever changes between runs must be an argument. Reading values inside f is an error.
// A plan that is run inside [Grad] or another plan calls f there, as if there were no plan.
func Jit(f func(args ...*Array) ([]*Array, error)) *Plan {
	return (*Plan)(tensor.NewPlan(overTensors(f)))
}

func overTensors(f func(args ...*Array) ([]*Array, error)) tensor.Function {
	if f == nil {
		return nil
	}
	return func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		results, err := f(arraysOf(args)...)
		return tensorsOf(results), err
	}
}

// Run returns the function's results for these arguments. An error that a result would carry is returned instead.
// The results keep the gradient path of arguments that have one. Cancelling the context stops the run between kernels.
func (p *Plan) Run(ctx context.Context, args ...*Array) ([]*Array, error) {
	results, err := (*tensor.Plan)(p).Run(ctx, "tenzr.Plan.Run", tensorsOf(args))
	return arraysOf(results), err
}

// Close frees the plan's memory, after the runs that are in progress. Results of earlier runs stay valid.
func (p *Plan) Close() error {
	(*tensor.Plan)(p).Close()
	return nil
}
