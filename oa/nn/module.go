package nn

import (
	"maps"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Module is anything with state worth saving: a layer, a model or an optimiser. It will gain no methods.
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
		tensor.Announce(member)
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
