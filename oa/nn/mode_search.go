package nn

import (
	"reflect"
	"unsafe"
)

// modeSearch finds the Modes that a value holds. It enters only types that can lead to one, so it does not read the
// unrelated things, such as a connection or a data set, that a model may refer to.
type modeSearch struct {
	found  []*Mode
	copied bool // one lies in an interface or a map, where it has no address
	seen   map[visited]bool
	leads  map[reflect.Type]bool
}

type visited struct {
	at     unsafe.Pointer
	of     reflect.Type
	length int
}

var modeType = reflect.TypeFor[Mode]()

func (s *modeSearch) visit(v reflect.Value) {
	if !v.IsValid() || !s.mayHold(v.Type()) || !s.isNew(v) {
		return
	}
	switch kind := v.Kind(); {
	case v.Type() == modeType && v.CanAddr():
		s.found = append(s.found, (*Mode)(v.Addr().UnsafePointer()))
	case v.Type() == modeType:
		s.copied = true
	case kind == reflect.Pointer || kind == reflect.Interface:
		s.visit(v.Elem())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			s.visit(v.Field(i))
		}
	case kind == reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			s.visit(entry.Value())
		}
	default:
		for i := range v.Len() {
			s.visit(v.Index(i))
		}
	}
}

func (s *modeSearch) isNew(v reflect.Value) bool {
	place := visited{of: v.Type()}
	switch v.Kind() {
	case reflect.Pointer, reflect.Map:
		place.at = v.UnsafePointer()
	case reflect.Slice:
		place.at, place.length = v.UnsafePointer(), v.Len()
	default:
		return true
	}
	was := s.seen[place]
	s.seen[place] = true
	return !was
}

func (s *modeSearch) mayHold(t reflect.Type) bool {
	leads, known := s.leads[t]
	if !known {
		leads = leadsToMode(t, map[reflect.Type]bool{})
		s.leads[t] = leads
	}
	return leads
}

func leadsToMode(t reflect.Type, tried map[reflect.Type]bool) bool {
	if t == modeType || tried[t] {
		return t == modeType
	}
	tried[t] = true
	switch t.Kind() {
	case reflect.Interface:
		_, isModule := t.MethodByName("State")
		_, isLayer := t.MethodByName("Forward")
		return isModule || isLayer
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return leadsToMode(t.Elem(), tried)
	case reflect.Struct:
		for i := range t.NumField() {
			if leadsToMode(t.Field(i).Type, tried) {
				return true
			}
		}
	default:
	}
	return false
}
