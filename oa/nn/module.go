// Package nn holds the layers of a transformer, with dense or mixture-of-experts blocks.
//
// A layer is a struct of F32 matrices and a Forward method. Like oa's chaining methods, Forward returns a matrix that
// carries the first error. Weights are drawn from N(0, 0.02) with the engine's seed sequence, require gradients, and
// outlive any oa.Scope. Losses and layers without state are functions of package oa, such as CrossEntropy and Dropout.
package nn

import (
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Module is anything with state worth saving: a layer, a model or an optimiser.
type Module interface {
	// State returns the module's own matrices by name, not copies. safetensors.Save accepts the map.
	State() map[string]*oa.Matrix
}

// Group is a Module made of others. It names their matrices "key.name".
type Group map[string]Module

// State returns the matrices of every member.
func (g Group) State() map[string]*oa.Matrix {
	state := map[string]*oa.Matrix{}
	for key, member := range g {
		for name, matrix := range stateOf(member) {
			state[key+"."+name] = matrix
		}
	}
	return state
}

func stateOf(m Module) map[string]*oa.Matrix {
	if m == nil {
		return nil
	}
	return m.State()
}

// Parameters returns the part of the module's state that requires gradients.
func Parameters(m Module) map[string]*oa.Matrix {
	parameters := maps.Clone(stateOf(m))
	maps.DeleteFunc(parameters, func(_ string, matrix *oa.Matrix) bool { return !matrix.RequiresGrad() })
	return parameters
}

// Restore copies saved values into the module's state, in place, so plans that use the module stay valid. It ignores
// names that the module lacks, and changes nothing unless each of the module's has a value of its shape and engine.
func Restore(m Module, saved map[string]*oa.Matrix) error {
	const call = "nn.Restore"
	state := stateOf(m)
	names := slices.Sorted(maps.Keys(state))
	for _, name := range names {
		target, source := state[name], saved[name]
		switch {
		case source == nil:
			return tensor.Errorf(oa.ErrArgument, call, "there is no saved value for %q", name)
		case source.Err() != nil:
			return source.Err()
		case target.Err() != nil:
			return target.Err()
		case !slices.Equal(source.Shape(), target.Shape()):
			return tensor.Errorf(oa.ErrShape, call, "%q has shape %v, but its saved value %v", name, target.Shape(), source.Shape())
		case source.Engine() != target.Engine():
			return tensor.Errorf(oa.ErrEngineMismatch, call, "%q and its saved value are on different engines", name)
		}
	}
	return oa.NoGrad(func() error {
		for _, name := range names {
			if err := state[name].CopyFrom(saved[name]); err != nil {
				return err
			}
		}
		return nil
	})
}
