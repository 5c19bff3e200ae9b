package jinja

import "slices"

// attribute is subject.name, which prefers a method to an item.
func (r *run) attribute(subject, name Value) Value {
	if found := r.member(subject, as[Text](name).String); found != nil {
		return found
	}
	return r.item(subject, name)
}

// item is subject[key], which prefers an item to a method.
func (r *run) item(subject, key Value) Value {
	index, isIndex := integer(key)
	switch s := subject.(type) {
	case undefined:
		fail("%s is undefined", string(s))
	case *Dict:
		if v, present := r.get(s, key); present {
			return v
		}
	case *namespace:
		if v, present := r.get(&s.Dict, key); present {
			return v
		}
	case Text:
		if isIndex {
			return r.character(s, index)
		}
	}
	if items, ok := sequence(subject); ok && isIndex {
		return itemAt(items, fromEnd(index, len(items)))
	}
	name, isName := key.(Text)
	if found := r.member(subject, name.String); found != nil {
		return found
	}
	if !isName || len(name.Quoted) > 0 {
		return undefined("the item")
	}
	return undefined(name.String)
}

func fromEnd(index, length int) int {
	if index < 0 {
		return index + length
	}
	return index
}

func (r *run) character(t Text, index int) Value {
	length := r.length(t)
	if index = fromEnd(index, length); index < 0 || index >= length {
		return undefined("the item")
	}
	return t.Slice(byteOffset(t.String, index), byteOffset(t.String, index+1))
}

func byteOffset(s string, characters int) int {
	for at := range s {
		if characters--; characters < 0 {
			return at
		}
	}
	return len(s)
}

// slice is subject[start:end:step].
func (r *run) slice(subject Value, bounds []Value) Value {
	items, isSequence := sequence(subject)
	text, isText := subject.(Text)
	if !isSequence && !isText {
		fail("a %s cannot be sliced", typeName(subject))
	}
	length, step := r.length(subject), or(bounds[2], 1)
	if step == 0 {
		fail("the step of a slice is zero")
	}
	step = max(-length-1, min(step, length+1))
	low, high := min(0, max(step, -1)), length+min(0, max(step, -1))
	ends := [2]int{low, high}
	if step < 0 {
		ends = [2]int{high, low}
	}
	for i := range ends {
		if bounds[i] != nil {
			ends[i] = max(low, min(fromEnd(as[int](bounds[i]), length), high))
		}
	}
	if isText && step == 1 {
		return text.Slice(byteOffset(text.String, ends[0]), byteOffset(text.String, max(ends[0], ends[1])))
	}
	if isText {
		items = r.items(text)
	}
	var picked []Value
	if step == 1 {
		picked = slices.Clip(items[ends[0]:max(ends[0], ends[1])])
	} else {
		for i := ends[0]; (ends[1]-i)*step > 0; i += step {
			picked = append(picked, items[i])
		}
		r.spend(len(picked))
	}
	if isText {
		return r.join(picked, Text{})
	}
	return like(subject, picked)
}

// like makes a list or a tuple, whichever the model is.
func like(model Value, items []Value) Value {
	if is[tuple](model) {
		return tuple(items)
	}
	return List(items)
}

func (r *run) set(d *Dict, key, value Value) {
	r.spend(8)
	r.spendOn(key)
	d.set(key, value)
}

// member returns a bound method, a field of a loop, or nil. No method changes its value.
func (r *run) member(subject Value, name string) Value {
	switch s := subject.(type) {
	case *loop:
		return s.attribute(name)
	case Text:
		if method := stringMethods[name]; method != nil {
			return function(func(r *run, a arguments) Value {
				r.spendBytes(len(s.String))
				return method(r, s, a)
			})
		}
	case *Dict:
		if method := dictMethods[name]; method != nil {
			return function(func(r *run, a arguments) Value { return method(r, s, a) })
		}
	case List, tuple:
		if name == "index" || name == "count" {
			return function(func(r *run, a arguments) Value { return r.search(r.items(s), a.take("value")[0], name == "count") })
		}
	}
	return nil
}

func (r *run) search(items []Value, wanted Value, count bool) int {
	matches := func(v Value) bool { return r.equal(v, wanted) }
	if count {
		return len(keep(items, matches))
	}
	at := slices.IndexFunc(items, matches)
	if at < 0 {
		fail("the value is not in the list")
	}
	return at
}

var dictMethods = map[string]func(*run, *Dict, arguments) Value{
	"items":  func(r *run, d *Dict, _ arguments) Value { return r.pairs(d) },
	"keys":   func(_ *run, d *Dict, _ arguments) Value { return List(d.keys) },
	"values": func(_ *run, d *Dict, _ arguments) Value { return List(d.values) },
	"copy":   func(_ *run, d *Dict, _ arguments) Value { return d },
	"get": func(r *run, d *Dict, a arguments) Value {
		given := a.take("key", "default?")
		if v, present := r.get(d, given[0]); present {
			return v
		}
		return given[1]
	},
}
