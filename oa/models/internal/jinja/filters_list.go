package jinja

import (
	"slices"
	"strconv"
	"strings"
)

// listFilter applies the filters that go over items.
func (r *run) listFilter(name string, v Value, a arguments) Value {
	switch name {
	case "list":
		return List(r.items(v))
	case "first":
		return itemAt(r.items(v), 0)
	case "last":
		items := r.items(v)
		return itemAt(items, len(items)-1)
	case "reverse":
		if is[Text](v) {
			return r.slice(v, []Value{nil, nil, -1})
		}
		return generator(as[List](r.slice(List(r.items(v)), []Value{nil, nil, -1})))
	case "items":
		if is[undefined](v) {
			return generator{}
		}
		return generator(r.pairs(as[*Dict](v)))
	case "join":
		given := a.take("d?", "attribute?")
		return r.join(each(r.items(v), r.path(given[1])), or(given[0], Text{}))
	case "sum":
		given := a.take("attribute?", "start?")
		total := or[Value](given[1], 0)
		for _, item := range each(r.items(v), r.path(given[0])) {
			total = r.operate("+", total, item)
		}
		return total
	case "map":
		return generator(each(r.itemsIfAny(v), r.mapping(a)))
	case "select", "reject", "selectattr", "rejectattr":
		return generator(keep(r.itemsIfAny(v), r.selection(name, a)))
	case "sort":
		given := a.take("reverse?", "case_sensitive?", "attribute?")
		return r.sorted(r.items(v), r.sortKey(given[1], given[2]), truth(given[0]))
	case "dictsort":
		given := a.take("case_sensitive?", "by?", "reverse?")
		by := map[string]int{"key": 0, "value": 1}[or(given[1], Own("key")).String]
		return r.sorted(r.pairs(as[*Dict](v)), r.sortKey(given[0], by), truth(given[2]))
	case "min", "max":
		given := a.take("case_sensitive?", "attribute?")
		return itemAt(r.sorted(r.items(v), r.sortKey(given[0], given[1]), name == "max"), 0)
	case "unique":
		given := a.take("case_sensitive?", "attribute?")
		key, seen := r.sortKey(given[0], given[1]), &Dict{}
		return generator(keep(r.items(v), func(item Value) bool {
			before := len(seen.keys)
			r.set(seen, key(item), nil)
			return len(seen.keys) > before
		}))
	}
	fail("the filter %.40q is unknown", name)
	return nil
}

// itemsIfAny takes any false value, such as none, for an empty list.
func (r *run) itemsIfAny(v Value) []Value {
	if !truth(v) {
		return nil
	}
	return r.items(v)
}

func each(items []Value, change func(Value) Value) []Value {
	changed := make([]Value, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

// path follows an attribute such as "function.name" or 0. For nil it gives the item itself.
func (r *run) path(attribute Value) func(Value) Value {
	var keys []Value
	if text, ok := attribute.(Text); ok {
		keys = each(r.split(text, Own("."), -1, false), func(key Value) Value {
			if index, err := strconv.Atoi(as[Text](key).String); err == nil {
				return index
			}
			return key
		})
	} else if attribute != nil {
		keys = []Value{attribute}
	}
	return func(v Value) Value {
		r.spend(1 + len(keys))
		for _, key := range keys {
			v = r.item(v, key)
		}
		return v
	}
}

func (r *run) mapping(a arguments) func(Value) Value {
	if len(a.listed) > 0 {
		name, rest := a.shift()
		return func(v Value) Value { return r.filter(as[Text](name).String, v, rest) }
	}
	given := a.take("attribute", "default?")
	follow := r.path(given[0])
	return func(v Value) Value {
		if v = follow(v); is[undefined](v) && given[1] != nil {
			return given[1]
		}
		return v
	}
}

func (r *run) selection(filter string, a arguments) func(Value) bool {
	var attribute Value
	if strings.HasSuffix(filter, "attr") {
		attribute, a = a.shift()
	}
	follow, wanted := r.path(attribute), strings.HasPrefix(filter, "select")
	if len(a.listed) == 0 {
		return func(v Value) bool { return truth(follow(v)) == wanted }
	}
	test, a := a.shift()
	return func(v Value) bool { return r.test(as[Text](test).String, follow(v), a) == wanted }
}

func (r *run) sortKey(caseSensitive, attribute Value) func(Value) Value {
	follow := r.path(attribute)
	return func(v Value) Value {
		if v = follow(v); is[Text](v) && !truth(caseSensitive) {
			return r.callMethod(as[Text](v), "lower", arguments{})
		}
		return v
	}
}

func (r *run) sorted(items []Value, key func(Value) Value, reverse bool) List {
	r.spend(4 * len(items))
	keyed := each(items, func(v Value) Value { return tuple{key(v), v} })
	slices.SortStableFunc(keyed, func(a, b Value) int {
		if r.spend(4); reverse {
			a, b = b, a
		}
		return r.compare(as[tuple](a)[0], as[tuple](b)[0])
	})
	return each(keyed, func(pair Value) Value { return as[tuple](pair)[1] })
}
