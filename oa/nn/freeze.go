package nn

import (
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Freeze stops the training of the matrices that the patterns name, or of all if there is no pattern. A pattern names a
// matrix or a module, and * in it stands for any text: "model.layers.0" and "*.q_proj" are two. One that names nothing
// is an error.
func Freeze(m Module, patterns ...string) error {
	chosen, err := matching("nn.Freeze", m, patterns)
	for _, matrix := range chosen {
		if err == nil && matrix.RequiresGrad() {
			err = matrix.SetRequiresGrad(false)
		}
	}
	return err
}

// Unfreeze makes parameters of the float matrices that the patterns of [Freeze] name, except buffers such as running
// statistics. A small step would be lost in a 16-bit or quantised matrix, so an F32 copy takes the place of one, wherever
// in m it is used.
func Unfreeze(m Module, patterns ...string) error {
	const call = "nn.Unfreeze"
	chosen, err := matching(call, m, patterns)
	if err != nil {
		return err
	}
	places := map[*oa.Matrix]part{}
	for p := range allParts(m) {
		if matrix, is := p.value.(*oa.Matrix); is {
			places[matrix] = p
		}
	}
	trained := map[*oa.Matrix]*oa.Matrix{}
	for name, matrix := range chosen {
		switch {
		case matrix.Err() != nil:
			return matrix.Err()
		case trained[matrix] != nil || places[matrix].buffer || !isFloat(matrix):
		case !isNarrow(matrix) && matrix.Format() == oa.Unquantized:
			trained[matrix] = matrix
		case places[matrix].set == nil:
			return tensor.Errorf(oa.ErrDType, call, "%q must become F32, and is not in a tagged field that can change", name)
		default:
			if trained[matrix], err = wideCopy(matrix); err != nil {
				return err
			}
		}
	}
	for _, matrix := range trained {
		if err := matrix.SetRequiresGrad(true); err != nil {
			return err
		}
	}
	ReplaceMatrices(m, trained)
	return nil
}

func wideCopy(m *oa.Matrix) (wide *oa.Matrix, err error) {
	err = oa.NoGrad(func() error {
		if wide, err = oa.Zeros(m.Engine(), m.Shape()); err != nil {
			return err
		}
		return wide.CopyFrom(m)
	})
	return wide.Keep(), err
}

func isNarrow(m *oa.Matrix) bool { return m.DType() == oa.F16 || m.DType() == oa.BF16 }

// ReplaceMatrices puts with[old] in each of the model's tagged fields that holds the matrix old.
func ReplaceMatrices(m Module, with map[*oa.Matrix]*oa.Matrix) {
	for p := range allParts(m) {
		old, is := p.value.(*oa.Matrix)
		if next, listed := with[old]; is && listed && p.set != nil && p.slot == reflect.TypeOf(old) {
			p.set(reflect.ValueOf(next))
		}
	}
}

func matching(call string, m Module, patterns []string) (map[string]*oa.Matrix, error) {
	state := stateOf(m)
	if len(patterns) == 0 {
		return state, nil
	}
	chosen := map[string]*oa.Matrix{}
	for _, pattern := range patterns {
		names := slices.DeleteFunc(slices.Collect(maps.Keys(state)), func(name string) bool {
			whole, _ := path.Match(pattern, name) // a malformed pattern names nothing
			inside, _ := path.Match(pattern+".*", name)
			return !whole && !inside
		})
		if len(names) == 0 {
			return nil, tensor.Errorf(oa.ErrArgument, call, "%q names no matrix", pattern)
		}
		for _, name := range names {
			chosen[name] = state[name]
		}
	}
	return chosen, nil
}
