package tenzr

import (
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/internal/transform"
)

// ScanOptions are the settings of [Scan].
type ScanOptions struct {
	// Length is the number of steps if there are no xs. With xs it must be 0 or their length.
	Length int
	// Reverse goes from the last slice to the first. Each y still lies at the place of its x.
	Reverse bool
}

// Scan is a loop with a carry, as jax.lax.scan is. Each step gives f the carry and the next slice along the first axis of
// each of xs. f returns a carry of the same shapes and dtypes, and outputs. Scan returns the last carry, and each output
// stacked along a new first axis.
//
// It calls f once, by the rules of [Vmap], and replays one plan of it for each step, without waiting for the device. The
// gradient keeps each step's carry and computes the rest again. It reaches the arrays that f closes over too. A random op
// with seed 0 draws anew on each step.
func Scan(f func(carry, x []*Array) (next, y []*Array), init, xs []*Array, o ScanOptions) (carry, ys []*Array, err error) {
	const name = "tenzr.Scan"
	if f == nil {
		return nil, nil, errorOfNil(name)
	}
	last, outputs, err := transform.Scan(name, func(carry, x []*tensor.Tensor) (_, _ []*tensor.Tensor) {
		next, y := f(arraysOf(carry), arraysOf(x))
		return tensorsOf(next), tensorsOf(y)
	}, tensorsOf(init), tensorsOf(xs), o.Length, o.Reverse)
	return arraysOf(last), arraysOf(outputs), err
}

// While replaces the carry with what body makes of it for as long as cond, a Bool scalar, holds, and returns the last.
// Both functions follow the rules of [Scan]'s. Under [Vmap] it goes on until every example has ended.
//
// The host reads the condition before each turn, also inside [Jit], and so waits for the device. Nothing else leaves the
// device. The context of a plan's Run can stop the loop.
//
// Unlike JAX's, it has a gradient, which runs the loop again and keeps each turn's carry. A second derivative is
// ErrUnsupported.
func While(cond func(carry ...*Array) *Array, body func(carry ...*Array) []*Array, init ...*Array) ([]*Array, error) {
	const name = "tenzr.While"
	if cond == nil || body == nil {
		return nil, errorOfNil(name)
	}
	results, err := transform.While(name,
		func(carry []*tensor.Tensor) *tensor.Tensor { return cond(arraysOf(carry)...).tensor() },
		func(carry []*tensor.Tensor) []*tensor.Tensor { return tensorsOf(body(arraysOf(carry)...)) },
		tensorsOf(init))
	return arraysOf(results), err
}

// Cond returns what onTrue makes of the operands if the scalar pred is not zero, and otherwise what onFalse does. It
// calls both once, by the rules of [Vmap], and they must return the same shapes and dtypes.
//
// Only the branch that is taken is computed, also in the gradient. For that the host reads pred, also inside [Jit], and so
// waits for the device. If pred differs between the examples of a Vmap, both are computed and nothing is read, but a NaN
// in the branch that an example does not take reaches no result and no gradient.
func Cond(pred *Array, onTrue, onFalse func(operands ...*Array) []*Array, operands ...*Array) ([]*Array, error) {
	const name = "tenzr.Cond"
	if onTrue == nil || onFalse == nil {
		return nil, errorOfNil(name)
	}
	results, err := transform.Cond(name, pred.tensor(), listing(onTrue), listing(onFalse), tensorsOf(operands))
	return arraysOf(results), err
}

// Switch is [Cond] with any number of branches. The index is an integer scalar, and is clamped to name one.
func Switch(index *Array, branches []func(operands ...*Array) []*Array, operands ...*Array) ([]*Array, error) {
	const name = "tenzr.Switch"
	functions := make([]tensor.Function, len(branches))
	for i, branch := range branches {
		if functions[i] = listing(branch); branch == nil {
			return nil, errorOfNil(name)
		}
	}
	results, err := transform.Switch(name, index.tensor(), functions, tensorsOf(operands))
	return arraysOf(results), err
}
