package nn

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/internal/migrate"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Restore copies saved values into the module's state, in place, so plans that use the module stay valid. It ignores
// names that the module lacks, and changes nothing unless each of the module's has a value of its shape and engine.
// Tied weights need a value under one of their names, and the same under any others. Floats of another width are converted.
// A quantised matrix cannot change, so its saved value must be the one that it has.
func Restore(m Module, saved map[string]*oa.Matrix) error {
	_, err := oa.Scope(func() ([]*oa.Matrix, error) { return nil, restore("nn.Restore", stateOf(m), saved) })
	return err
}

// restore must run in a Scope.
func restore(call string, state, saved map[string]*oa.Matrix) error {
	names := slices.Sorted(maps.Keys(state))
	sources := map[string]*oa.Matrix{}
	filledFrom := map[string]string{} // by the target's memory
	for _, name := range names {
		source := saved[name]
		if steps, square, counts := migrate.SourcesOfCount(name, migrate.Has(saved)); source == nil && counts {
			source = migrate.Count(saved[steps], saved[square])
		}
		if source == nil {
			continue
		}
		if err := checkFits(call, name, state[name], source); err != nil {
			return err
		}
		if twin, tied := filledFrom[memoryOf(state[name])]; !tied {
			filledFrom[memoryOf(state[name])], sources[name] = name, source
		} else if err := checkTied(call, twin, name, sources[twin], source); err != nil {
			return err
		}
	}
	for _, name := range names {
		if _, filled := filledFrom[memoryOf(state[name])]; !filled {
			return tensor.Errorf(oa.ErrArgument, call, "there is no saved value for %q", name)
		}
	}
	return oa.NoGrad(func() error {
		for _, name := range slices.Sorted(maps.Keys(sources)) {
			if state[name].Format() != oa.Unquantized {
				continue
			}
			if err := state[name].CopyFrom(sources[name]); err != nil {
				return err
			}
		}
		return nil
	})
}

// memoryOf is the same for tied weights, whether they are one matrix or equal views.
func memoryOf(m *oa.Matrix) string {
	details, _ := (*tensor.Tensor)(m).Details()
	return fmt.Sprint(details.Storage, details.ByteOffset, details.Strides, m.Shape())
}

func checkFits(call, name string, target, source *oa.Matrix) error {
	switch {
	case source.Err() != nil || target.Err() != nil:
		return cmp.Or(source.Err(), target.Err())
	case !slices.Equal(source.Shape(), target.Shape()):
		return tensor.Errorf(oa.ErrShape, call, "%q has shape %v, but its saved value %v", name, target.Shape(), source.Shape())
	case isFloat(source) != isFloat(target):
		return tensor.Errorf(oa.ErrDType, call, "%q is %v, but its saved value %v", name, target.DType(), source.DType())
	case source.Engine() != target.Engine():
		return tensor.Errorf(oa.ErrEngineMismatch, call, "%q and its saved value are on different engines", name)
	case target.Format() != oa.Unquantized:
		same, err := sameValues(target, source)
		if err == nil && !same {
			return tensor.Errorf(oa.ErrArgument, call, "%q is quantised, and its saved value differs: Unfreeze it first", name)
		}
		return err
	}
	return nil
}

// checkTied refuses two values for one matrix, of which one would be lost. A trace cannot read them.
func checkTied(call, first, second string, a, b *oa.Matrix) error {
	if memoryOf(a) == memoryOf(b) || tensor.Tracing() {
		return nil
	}
	same, err := sameValues(a, b)
	if err == nil && !same {
		return tensor.Errorf(oa.ErrArgument, call, "%q and %q are tied in the module, but their saved values differ", first, second)
	}
	return err
}

// sameValues compares bits, in a's dtype.
func sameValues(a, b *oa.Matrix) (bool, error) {
	left, err := a.Bytes()
	if err != nil {
		return false, err
	}
	converted := b.Cast(a.DType())
	if converted != b {
		defer converted.Close()
	}
	right, err := converted.Bytes()
	return bytes.Equal(left, right), err
}

func isFloat(m *oa.Matrix) bool { return m.DType() >= oa.F16 }
