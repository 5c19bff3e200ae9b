package checkpoint

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Stored is a model's matrices under the names, and in the forms, that its checkpoint had.
type Stored struct {
	Tensors map[string]*oa.Matrix
	Widened bool // one has values that its dtype in the checkpoint could not hold
	Untied  bool // two that the settings tie now differ
}

// Stored must run in a Scope. Built is what the family makes of the settings, from which the model may differ only in
// its values and by LoRA layers.
func (b *Bound) Stored(e *oa.Engine, built nn.Module) (Stored, error) {
	state, err := mergedState(b.model, built)
	if err != nil {
		return Stored{}, err
	}
	s := Stored{Tensors: map[string]*oa.Matrix{}}
	bindings, spare := maps.Clone(b.bindings), maps.Clone(state)
	for t, name := range b.names {
		serving := b.ties[t]
		if serving != nil && state[name] == state[b.names[serving]] {
			delete(spare, name)
			continue
		}
		if s.Untied = s.Untied || t.TiedTo != nil && state[name] != state[b.names[t.TiedTo]]; serving != nil {
			bindings[name] = &binding{Tensor: t, stored: []string{name}, dtype: b.bindings[b.names[serving]].dtype}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bindings)) {
		if state[name] == nil {
			return s, fmt.Errorf("%w: the model no longer has %q", oa.ErrArgument, name)
		}
		if err := s.add(name, state[name], bindings[name]); err != nil {
			return s, err
		}
		delete(spare, name)
	}
	if len(spare) > 0 {
		return s, fmt.Errorf("%w: config.json has no place for %q", oa.ErrArgument, slices.Min(slices.Collect(maps.Keys(spare))))
	}
	return s, b.addSkipped(e, s.Tensors)
}

func (s *Stored) add(name string, m *oa.Matrix, found *binding) error {
	if err := m.Err(); err != nil {
		return err
	}
	if !slices.Equal(m.Shape(), found.Shape) {
		return fmt.Errorf("%q has the %w: it is %v, and config.json implies %v", name, oa.ErrShape, m.Shape(), found.Shape)
	}
	if m = m.Detach(); found.Conversion != nil {
		m = found.Conversion.Save(m)
	}
	if m.DType() != found.dtype && found.dtype != oa.F64 {
		narrow := m.Cast(found.dtype)
		same, err := sameValues(m, narrow)
		if err != nil {
			return err
		}
		if s.Widened = s.Widened || !same; same {
			m = narrow
		} else {
			_ = narrow.Close()
		}
	}
	for i, name := range found.stored {
		if s.Tensors[name] = m; found.stacked {
			s.Tensors[name] = found.piece(m, i)
		}
	}
	return nil
}

// mergedState checks the model against the one that was built.
func mergedState(model, built nn.Module) (map[string]*oa.Matrix, error) {
	state, wanted := model.State(), maps.Collect(nn.Modules(built))
	if !SameSettings(model, built) {
		return nil, fmt.Errorf("%w: the model's own fields are not what config.json describes", oa.ErrArgument)
	}
	merged := "." // the name of the last LoRA, as a prefix
	for name, module := range nn.Modules(model) {
		if strings.HasPrefix(name, merged) {
			continue
		}
		if elsewhere, is := module.(interface{ Placed() nn.Module }); is {
			module = elsewhere.Placed()
		}
		if lora, is := module.(*nn.LoRA); is {
			linear, err := lora.Merged()
			if err != nil {
				return nil, err
			}
			module, merged = linear, name+"."
			maps.DeleteFunc(state, func(name string, _ *oa.Matrix) bool { return strings.HasPrefix(name, merged) })
			maps.Copy(state, nn.Group{name: linear}.State())
		}
		if !SameSettings(module, wanted[name]) {
			return nil, fmt.Errorf("%w: module %q, a %T, is not the one that config.json describes", oa.ErrArgument, name, module)
		}
		delete(wanted, name)
	}
	if len(wanted) > 0 {
		return nil, fmt.Errorf("%w: the model no longer has module %q", oa.ErrArgument, slices.Min(slices.Collect(maps.Keys(wanted))))
	}
	return state, nil
}

// SameSettings compares two modules' types and exported fields, other than their matrices and their parts.
func SameSettings(a, b nn.Module) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	x, y := reflect.Indirect(reflect.ValueOf(a)), reflect.Indirect(reflect.ValueOf(b))
	if x.Kind() != reflect.Struct {
		return x.Kind() == reflect.Slice || x.Kind() == reflect.Map || sameValue(x, y)
	}
	for field, value := range x.Fields() {
		_, tagged := field.Tag.Lookup("nn")
		if field.IsExported() && !tagged && !field.Anonymous && !sameValue(value, y.FieldByIndex(field.Index)) {
			return false
		}
	}
	return true
}

func sameValue(x, y reflect.Value) bool {
	if x.Kind() == reflect.Func { // by their code, which is all that can be compared
		return x.Pointer() == y.Pointer()
	}
	return reflect.DeepEqual(x.Interface(), y.Interface())
}
