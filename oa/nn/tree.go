package nn

import (
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Names gives one module's parts other names than their tags do, as a checkpoint may need. Its keys are the names of
// fields. It takes effect as any exported field of the module.
type Names map[string]string

// TaggedState returns the state of a struct whose exported fields are tagged with their names, and makes its State
// method one line:
//
//	type adapter struct {
//		Body nn.Layer   `nn:"body"`
//		Gain *oa.Matrix `nn:"gain"`
//		Mean *oa.Matrix `nn:"mean,buffer"` // never trained
//	}
//
//	func (a *adapter) State() map[string]*oa.Matrix { return nn.TaggedState(a) }
//
// A field holds a matrix, a module or a slice of either, and is left out while it is nil. An empty name, like
// embedding, puts a module's parts among the struct's own. [Modules], [Replace] and [Unfreeze] follow the same tags.
func TaggedState(m any) map[string]*oa.Matrix {
	state := map[string]*oa.Matrix{}
	for _, p := range partsOf(m) {
		switch value := p.value.(type) {
		case *oa.Matrix:
			state[p.name] = value
		case Module:
			tensor.Announce(value)
			for name, matrix := range value.State() {
				state[joinNames(p.name, name)] = matrix
			}
		}
	}
	return state
}

// Modules yields the modules inside m with their full names, such as "model.layers.0.mlp", each before its own parts.
// It looks into a [Group], a [Sequential] and a struct with the tags of [TaggedState].
func Modules(m Module) iter.Seq2[string, Module] {
	return func(yield func(string, Module) bool) {
		for p := range allParts(m) {
			if module, is := p.value.(Module); is && !p.inline && !yield(p.name, module) {
				return
			}
		}
	}
}

// Find returns the module that [Modules] calls by that name, or nil.
func Find(m Module, name string) Module {
	for found, module := range Modules(m) {
		if found == name {
			return module
		}
	}
	return nil
}

// Replace puts another module, which may wrap the old one, in the place of that name. Plans that use the model trace
// again. As with any change to a layer's fields, nothing may be running the model meanwhile.
func Replace(m Module, name string, with Module) error {
	const call = "nn.Replace"
	if isNil(reflect.ValueOf(with)) {
		return tensor.Errorf(oa.ErrArgument, call, "the module for %q is nil", name)
	}
	for p := range allParts(m) {
		if _, is := p.value.(Module); !is || p.inline || p.name != name {
			continue
		}
		switch {
		case p.set == nil:
			return tensor.Errorf(oa.ErrArgument, call, "%q is in a struct that is not held by a pointer", name)
		case !reflect.TypeOf(with).AssignableTo(p.slot):
			return tensor.Errorf(oa.ErrArgument, call, "%q must be a %v, got %T", name, p.slot, with)
		case holds(with, p.holder):
			return tensor.Errorf(oa.ErrArgument, call, "the module for %q would contain itself", name)
		}
		p.set(reflect.ValueOf(with))
		return nil
	}
	return tensor.Errorf(oa.ErrArgument, call, "there is no module %q", name)
}

// holds reports whether inner, a struct's pointer, a slice or a map, is m or lies inside it.
func holds(m Module, inner any) bool {
	want := reflect.ValueOf(inner)
	is := func(v any) bool {
		got := reflect.ValueOf(v)
		return want.Kind() != reflect.Struct && got.Type() == want.Type() && got.Pointer() == want.Pointer()
	}
	for p := range allParts(m) {
		if is(p.value) {
			return true
		}
	}
	return is(m)
}

// part is a place in a module that holds a matrix or another module.
type part struct {
	name           string
	value, holder  any
	inline, buffer bool
	slot           reflect.Type
	set            func(reflect.Value) // nil if the place cannot change
}

// allParts yields parts at every depth, under their full names.
func allParts(m any) iter.Seq[part] {
	var walk func(prefix string, m any, yield func(part) bool) bool
	walk = func(prefix string, m any, yield func(part) bool) bool {
		for _, p := range partsOf(m) {
			p.name = joinNames(prefix, p.name)
			if _, is := p.value.(Module); !yield(p) || is && !walk(p.name, p.value, yield) {
				return false
			}
		}
		return true
	}
	return func(yield func(part) bool) { walk("", m, yield) }
}

func partsOf(m any) (parts []part) {
	var add func(p part, v reflect.Value)
	addEach := func(p part, list reflect.Value) {
		for i := range list.Len() {
			add(part{name: joinNames(p.name, strconv.Itoa(i)), buffer: p.buffer}, list.Index(i))
		}
	}
	add = func(p part, v reflect.Value) {
		if isNil(v) {
			return
		}
		switch p.value, p.holder, p.slot = v.Interface(), m, v.Type(); p.value.(type) {
		case Module, *oa.Matrix:
			if v.CanSet() {
				p.set = v.Set
			}
			parts = append(parts, p)
		default:
			if v.Kind() == reflect.Slice {
				addEach(p, v)
			}
		}
	}
	switch v := reflect.Indirect(reflect.ValueOf(m)); v.Kind() {
	case reflect.Struct:
		for p, field := range taggedFields(v) {
			add(p, field)
		}
	case reflect.Slice:
		addEach(part{}, v)
	case reflect.Map:
		if v.Type().Key().Kind() != reflect.String {
			break
		}
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			add(part{name: key.String(), set: func(to reflect.Value) { v.SetMapIndex(key, to) }}, v.MapIndex(key))
		}
	default:
	}
	return parts
}

func taggedFields(v reflect.Value) iter.Seq2[part, reflect.Value] {
	var names Names
	for field, value := range v.Fields() {
		if field.IsExported() && field.Type == reflect.TypeFor[Names]() {
			names = value.Interface().(Names)
		}
	}
	return func(yield func(part, reflect.Value) bool) {
		for field, value := range v.Fields() {
			tag, tagged := field.Tag.Lookup("nn")
			name, option, _ := strings.Cut(tag, ",")
			if other, renamed := names[field.Name]; renamed {
				name = other
			}
			if field.IsExported() && (tagged || field.Anonymous) && !yield(part{name: name, inline: name == "", buffer: option == "buffer"}, value) {
				return
			}
		}
	}
}

func isNil(v reflect.Value) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func joinNames(prefix, name string) string {
	if prefix == "" || name == "" {
		return prefix + name
	}
	return prefix + "." + name
}
