package jinja

import (
	"cmp"
	"strings"
)

func (r *run) equal(a, b Value) bool {
	r.enter()
	defer r.leave()
	switch a := a.(type) {
	case nil, hugeInt, *namespace:
		return a == b
	case undefined:
		return is[undefined](b)
	case Text:
		other, ok := b.(Text)
		r.spendBytes(min(len(a.String), len(other.String)) / bytesPerStep)
		return ok && a.String == other.String
	case *Dict:
		other, same := b.(*Dict)
		same = same && len(a.keys) == len(other.keys)
		for i := 0; same && i < len(a.keys); i++ {
			v, present := r.get(other, a.keys[i])
			same = present && r.equal(a.values[i], v)
		}
		return same
	case List, tuple:
		left, _ := sequence(a)
		right, same := sequence(b)
		same = same && is[List](a) == is[List](b) && len(left) == len(right)
		for i := 0; same && i < len(left); i++ {
			same = r.equal(left[i], right[i])
		}
		return same
	}
	return isNumber(a) && isNumber(b) && r.compare(a, b) == 0
}

func (r *run) compare(a, b Value) int {
	r.enter()
	defer r.leave()
	left, _ := sequence(a)
	right, _ := sequence(b)
	switch {
	case is[int](a) && is[int](b):
		return cmp.Compare(as[int](a), as[int](b))
	case isNumber(a) && isNumber(b):
		x, _ := number(a)
		y, _ := number(b)
		return cmp.Compare(x, y)
	case is[Text](a) && is[Text](b):
		r.spendOn(a)
		return strings.Compare(as[Text](a).String, as[Text](b).String)
	case is[List](a) && is[List](b), is[tuple](a) && is[tuple](b):
		for i := range min(len(left), len(right)) {
			if !r.equal(left[i], right[i]) {
				return r.compare(left[i], right[i])
			}
		}
	default:
		fail("a %s and a %s have no order", typeName(a), typeName(b))
	}
	return cmp.Compare(len(left), len(right))
}
