package jinja

import "unicode/utf8"

// Value is one of Python's: nil, a bool, an int, a float64, a [Text], a [List] or a [*Dict].
type Value any

// List is Python's list.
type List []Value

type (
	tuple     []Value
	generator []Value // what filters such as map give: it has no length, and is true even if empty
	hugeInt   string  // from JSON; it can only be written
	undefined string  // the name that was sought
	namespace struct{ Dict }
	function  func(*run, arguments) Value
)

// Dict keeps its keys in the order of their insertion. The zero value is empty.
type Dict struct {
	keys, values []Value
	places       map[any]int
}

// With sets a key that counts as the template's own text, and returns d.
func (d *Dict) With(key string, value Value) *Dict {
	d.set(Own(key), value)
	return d
}

func hashable(key Value) (any, bool) {
	switch k := key.(type) {
	case Text:
		return k.String, true
	case nil, bool, int, float64, hugeInt:
		return k, true
	case undefined:
		return undefined(""), true
	}
	return nil, false
}

func (d *Dict) set(key, value Value) {
	k, ok := hashable(key)
	if !ok {
		fail("a %s cannot be a key", typeName(key))
	}
	if at, present := d.places[k]; present {
		d.values[at] = value
		return
	}
	if d.places == nil {
		d.places = map[any]int{}
	}
	d.places[k], d.keys, d.values = len(d.keys), append(d.keys, key), append(d.values, value)
}

func (r *run) get(d *Dict, key Value) (Value, bool) {
	r.spendOn(key)
	k, ok := hashable(key)
	if at, present := d.places[k]; ok && present {
		return d.values[at], true
	}
	return nil, false
}

func (r *run) pairs(d *Dict) List {
	r.spend(4 * len(d.keys))
	pairs := make(List, len(d.keys))
	for i, key := range d.keys {
		pairs[i] = tuple{key, d.values[i]}
	}
	return pairs
}

// spendOn pays for one pass over a string.
func (r *run) spendOn(v Value) {
	if t, ok := v.(Text); ok {
		r.spendBytes(len(t.String))
	}
}

func typeName(v Value) string {
	switch v := v.(type) {
	case nil:
		return "none"
	case bool:
		return "boolean"
	case int, hugeInt:
		return "integer"
	case float64:
		return "float"
	case Text:
		return "string"
	case List:
		return "list"
	case tuple:
		return "tuple"
	case generator:
		return "generator"
	case *Dict:
		return "mapping"
	case undefined:
		return "missing value (" + string(v) + " is undefined)"
	case function:
		return "function"
	}
	return "namespace"
}

func truth(v Value) bool {
	switch v := v.(type) {
	case nil, undefined:
		return false
	case Text:
		return v.String != ""
	case *Dict:
		return len(v.keys) > 0
	}
	if items, ok := sequence(v); ok {
		return len(items) > 0
	}
	n, isNumber := number(v)
	return !isNumber || n != 0
}

func integer(v Value) (int, bool) {
	if v == true {
		return 1, true
	}
	n, ok := v.(int)
	return n, ok || v == false
}

func number(v Value) (float64, bool) {
	if n, ok := integer(v); ok {
		return float64(n), true
	}
	f, ok := v.(float64)
	return f, ok
}

func sequence(v Value) ([]Value, bool) {
	if t, ok := v.(tuple); ok {
		return t, true
	}
	l, ok := v.(List)
	return l, ok
}

// items returns what a loop goes over, which must not be changed.
func (r *run) items(v Value) (items []Value) {
	switch v := v.(type) {
	case undefined:
	case generator:
		items = v
	case *Dict:
		items = v.keys
	case Text:
		r.spend(4 * len(v.String))
		for at := 0; at < len(v.String); {
			_, size := utf8.DecodeRuneInString(v.String[at:])
			items, at = append(items, v.Slice(at, at+size)), at+size
		}
	default:
		var ok bool
		if items, ok = sequence(v); !ok {
			fail("a %s cannot be iterated", typeName(v))
		}
	}
	r.spend(len(items))
	return items
}

func (r *run) length(v Value) int {
	switch v := v.(type) {
	case undefined:
		return 0
	case Text:
		r.spendBytes(len(v.String))
		return utf8.RuneCountInString(v.String)
	case *Dict:
		return len(v.keys)
	}
	items, ok := sequence(v)
	if !ok {
		fail("a %s has no length", typeName(v))
	}
	return len(items)
}

func isNumber(v Value) bool {
	_, ok := number(v)
	return ok
}

func is[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

func as[T any](v Value) T {
	t, ok := v.(T)
	if !ok {
		fail("expected a %s, got a %s", typeName(t), typeName(v))
	}
	return t
}
