package tensor

import (
	"reflect"
	"slices"
	"unsafe"
)

// Guard notes the value at p, if the goroutine is tracing, so that the trace is replayed only while that stays the same.
func Guard[T any](p *T) {
	if recording := current().trace; recording != nil && p != nil {
		recording.guards.guard(reflect.ValueOf(p).Elem())
		Announce(Guarded{p})
	}
}

// GuardPointee is [Guard] for a pointer of any type. It ignores any other value.
func GuardPointee(p any) {
	if recording, v := current().trace, reflect.ValueOf(p); recording != nil && v.Kind() == reflect.Pointer && !v.IsNil() {
		recording.guards.guard(v.Elem())
	}
}

// guards are what a trace relied on. They never change after it, so any number of runs may check them.
type guards struct {
	values     []reflect.Value // as they were given to Guard
	spans      []span
	maps       []guardedMap
	tensors    []guardedTensor
	inputs     []guardedInput
	conditions []func() bool
	seen       map[place]bool
}

// span is a piece of memory, and a copy of it that the collector can see into.
type span struct {
	now, then unsafe.Pointer
	bytes     uintptr
	refers    bool // it holds pointers
}

type guardedMap struct{ now, then reflect.Value }

// place names a run of values.
type place struct {
	at    unsafe.Pointer
	of    reflect.Type
	count int
}

func (s span) holds() bool {
	return unsafe.String((*byte)(s.now), s.bytes) == unsafe.String((*byte)(s.then), s.bytes)
}

func (m guardedMap) holds() bool {
	if m.now.Len() != m.then.Len() {
		return false
	}
	for entry := m.then.MapRange(); entry.Next(); {
		if now := m.now.MapIndex(entry.Key()); !now.IsValid() || !sameBits(now, entry.Value()) {
			return false
		}
	}
	return true
}

func sameBits(a, b reflect.Value) bool {
	return span{now: copyOf(a).Addr().UnsafePointer(), then: copyOf(b).Addr().UnsafePointer(), bytes: a.Type().Size()}.holds()
}

func copyOf(v reflect.Value) reflect.Value {
	made := reflect.New(v.Type()).Elem()
	made.Set(v)
	return made
}

// hold reports whether everything is as it was, for a run on those inputs.
func (g *guards) hold(inputs []*Tensor) bool {
	for _, t := range g.tensors {
		if !t.holds() {
			return false
		}
	}
	for _, in := range g.inputs {
		if inputs[in.place].hasAccumulator() != in.found {
			return false
		}
	}
	return g.valuesHold(false) && !slices.ContainsFunc(g.conditions, func(holds func() bool) bool { return !holds() })
}

func (g *guards) valuesHold(onlyReferences bool) bool {
	for _, s := range g.spans {
		if (s.refers || !onlyReferences) && !s.holds() {
			return false
		}
	}
	return !slices.ContainsFunc(g.maps, func(m guardedMap) bool { return !m.holds() })
}

func (g *guards) anyClosed() bool { return slices.ContainsFunc(g.tensors, guardedTensor.isClosed) }

// replaced reports whether something that the trace referred to has given way to another. Its program would keep the
// old one alive, and is unlikely to be of use again.
func (g *guards) replaced() bool {
	return !g.valuesHold(true) || slices.ContainsFunc(g.tensors, guardedTensor.spent)
}

func (g *guards) join(other *guards) {
	g.values, g.spans, g.maps = append(g.values, other.values...), append(g.spans, other.spans...), append(g.maps, other.maps...)
	g.tensors, g.inputs = append(g.tensors, other.tensors...), append(g.inputs, other.inputs...)
	g.conditions = append(g.conditions, other.conditions...)
}

func (g *guards) guard(v reflect.Value) {
	if !g.seen[place{v.Addr().UnsafePointer(), v.Type(), 1}] {
		g.values = append(g.values, v)
		g.note(v)
	}
}

func (g *guards) isNew(p place) bool {
	if g.seen[p] {
		return false
	}
	if g.seen == nil {
		g.seen = map[place]bool{}
	}
	g.seen[p] = true
	return true
}

// note takes an addressable value.
func (g *guards) note(v reflect.Value) {
	if at := v.Addr().UnsafePointer(); g.isNew(place{at, v.Type(), 1}) {
		g.walk(v.Type(), at, copyOf(v).Addr().UnsafePointer())
	}
}

func (g *guards) walk(of reflect.Type, now, then unsafe.Pointer) {
	switch kind := of.Kind(); {
	case of.Size() == 0 || of.PkgPath() == "sync": // a lock's state is no part of a value
	case kind <= reflect.Complex128:
		g.add(span{now, then, of.Size(), false})
	case kind == reflect.Struct:
		for i := range of.NumField() {
			if field := of.Field(i); field.Type.Size() > 0 {
				g.walk(field.Type, unsafe.Add(now, field.Offset), unsafe.Add(then, field.Offset))
			}
		}
	case kind == reflect.Array:
		g.walkEach(of.Elem(), of.Len(), now, then)
	default:
		g.add(span{now, then, of.Size(), true})
		g.noteContents(reflect.NewAt(of, then).Elem())
	}
}

func (g *guards) walkEach(of reflect.Type, count int, now, then unsafe.Pointer) {
	if of.Kind() <= reflect.Complex128 {
		g.add(span{now, then, uintptr(count) * of.Size(), false})
		return
	}
	for i := range uintptr(count) {
		g.walk(of, unsafe.Add(now, i*of.Size()), unsafe.Add(then, i*of.Size()))
	}
}

// noteContents notes the elements of a slice or a map.
func (g *guards) noteContents(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		if v.Len() > 0 && g.isNew(place{v.UnsafePointer(), v.Type().Elem(), v.Len()}) {
			then := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			reflect.Copy(then, v)
			g.walkEach(v.Type().Elem(), v.Len(), v.UnsafePointer(), then.UnsafePointer())
		}
	case reflect.Map:
		if !v.IsNil() && g.isNew(place{v.UnsafePointer(), v.Type(), -1}) {
			then := reflect.MakeMap(v.Type())
			for entry := v.MapRange(); entry.Next(); {
				then.SetMapIndex(entry.Key(), entry.Value())
				g.note(copyOf(entry.Value()))
			}
			g.maps = append(g.maps, guardedMap{v, then})
		}
	default:
	}
}

func (g *guards) add(s span) { g.spans = append(g.spans, s) }
