// Package optim updates parameters from the gradients that Backward leaves in them.
//
// Parameters are given by name, as nn.Parameters returns them. Nothing here reads from the device, so a whole training
// step can be captured with oa.Capture.
//
// As in PyTorch, a step leaves a parameter and its state alone if it is frozen, or if no gradient has reached it since the
// last ZeroGrad. A write to its accumulator counts as reaching it.
package optim

import (
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// ordered checks the parameters and sorts them by name, so that sums over them have the same bits on every run.
func ordered(call string, parameters map[string]*oa.Matrix) (names []string, leaves []*tensor.Tensor, err error) {
	if len(parameters) == 0 {
		return nil, nil, tensor.Errorf(oa.ErrArgument, call, "there are no parameters")
	}
	seen := map[*oa.Matrix]bool{}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		parameter := parameters[name]
		if err := (*tensor.Tensor)(parameter).Check(call); err != nil {
			return nil, nil, err
		}
		if parameter.DType() < oa.F16 || !parameter.IsLeaf() {
			return nil, nil, tensor.Errorf(oa.ErrArgument, call, "%q is not a leaf of a float type", name)
		}
		// Tied weights have several names, but are one parameter.
		if !seen[parameter] {
			seen[parameter] = true
			names, leaves = append(names, name), append(leaves, (*tensor.Tensor)(parameter))
		}
	}
	return names, leaves, nil
}

// withGradients lends f the accumulators of the leaves that a gradient has reached, with those leaves' places, and records
// none of its ops.
func withGradients(call string, leaves []*tensor.Tensor, f func(places []int, gradients []*tensor.Tensor) error) error {
	var places []int
	var gradients []*tensor.Tensor
	for i, leaf := range leaves {
		if reached, err := leaf.Reached(call); err != nil {
			return err
		} else if !reached {
			continue
		}
		gradient, err := leaf.Do(call, abi.NeedGradient, nil)
		if err != nil {
			return err
		}
		defer gradient.Close()
		places, gradients = append(places, i), append(gradients, gradient)
	}
	return tensor.NoGrad(func() error { return f(places, gradients) })
}

// ClipGradNorm scales the gradients, in place, so that their joint L2 norm is at most the limit. It returns the norm
// from before, as F32 [1].
func ClipGradNorm(parameters map[string]*oa.Matrix, limit float64) (*oa.Matrix, error) {
	const call = "optim.ClipGradNorm"
	_, leaves, err := ordered(call, parameters)
	if err != nil {
		return nil, err
	}
	var norm *tensor.Tensor
	err = withGradients(call, leaves, func(_ []int, gradients []*tensor.Tensor) (err error) {
		norm, err = tensor.ApplyOn(call, leaves[0].Engine(), abi.OpClipGradNorm, tensor.Reals(limit), gradients...)
		return err
	})
	return (*oa.Matrix)(norm), err
}
