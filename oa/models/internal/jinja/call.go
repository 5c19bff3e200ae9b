package jinja

import (
	"slices"
	"strings"
)

// callSite is the arguments of a call, not yet evaluated.
type callSite struct {
	listed, named []expression
	names         []string
	star, stars   expression // *items and **mapping, or nil
}

type arguments struct {
	listed, named []Value
	names         []string
}

func (p *parser) arguments() (c callSite) {
	p.expect("(")
	p.commas(")", func() {
		switch {
		case p.accept("*"):
			c.star = p.expression()
		case p.accept("**"):
			c.stars = p.expression()
		case p.peek(1).is("="):
			c.names = append(c.names, p.name())
			p.next()
			c.named = append(c.named, p.expression())
		default:
			c.listed = append(c.listed, p.expression())
		}
	})
	return c
}

func (c callSite) eval(r *run) arguments {
	a := arguments{r.evalAll(c.listed), r.evalAll(c.named), slices.Clip(c.names)}
	if c.star != nil {
		a.listed = append(a.listed, r.items(r.eval(c.star))...)
	}
	if c.stars != nil {
		d := as[*Dict](r.eval(c.stars))
		for i, key := range r.items(d) {
			r.spendOn(key)
			a.names, a.named = append(a.names, as[Text](key).String), append(a.named, d.values[i])
		}
	}
	return a
}

func (c callSite) of(callee expression) expression {
	return func(r *run) Value {
		f := r.eval(callee)
		if l, ok := f.(*loop); ok && l.again != nil {
			f = l.again
		}
		return as[function](f)(r, c.eval(r))
	}
}

// take gives a value to each parameter. One whose name ends in a question mark is nil unless it is given.
func (a arguments) take(parameters ...string) []Value {
	if len(a.listed) > len(parameters) {
		fail("got %d arguments, and takes at most %d", len(a.listed), len(parameters))
	}
	values, used := make([]Value, len(parameters)), 0
	for i, parameter := range parameters {
		name, optional := strings.CutSuffix(parameter, "?")
		switch at := slices.Index(a.names, name); {
		case i < len(a.listed):
			values[i] = a.listed[i]
		case at >= 0:
			values[i] = a.named[at]
			used++
		case !optional:
			fail("the argument %s is missing", name)
		}
	}
	if used < len(a.names) {
		fail("one of the arguments %.40q is unknown or given twice", a.names)
	}
	return values
}

// shift takes the first argument off.
func (a arguments) shift() (Value, arguments) {
	if len(a.listed) == 0 {
		fail("an argument is missing")
	}
	return a.listed[0], arguments{a.listed[1:], a.named, a.names}
}

// given reports whether a parameter has an argument, which may be nil.
func (a arguments) given(place int, name string) bool {
	return place < len(a.listed) || slices.Contains(a.names, name)
}

// or is the value of an optional parameter.
func or[T any](v Value, absent T) T {
	if v == nil {
		return absent
	}
	return as[T](v)
}
