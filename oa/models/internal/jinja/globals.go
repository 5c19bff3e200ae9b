package jinja

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var globals map[string]function

func init() { // the functions refer back to the table
	globals = map[string]function{
		"range":     numberRange,
		"dict":      func(r *run, a arguments) Value { return r.dict(a) },
		"namespace": func(r *run, a arguments) Value { return &namespace{*r.dict(a)} },
		"raise_exception": func(r *run, a arguments) Value {
			fail("%w", Refusal(fmt.Sprintf("%.500s", r.str(a.take("message")[0]).String)))
			return nil
		},
		"strftime_now": func(r *run, a arguments) Value {
			format := as[Text](a.take("format")[0])
			return r.substitute(format, timeField, func(field []string) Text { return format.derive(timePart(r.now, field)) })
		},
	}
}

func (r *run) dict(a arguments) *Dict {
	d := &Dict{}
	for _, source := range a.listed {
		if other, ok := source.(*Dict); ok {
			source = r.pairs(other)
		}
		for _, pair := range r.items(source) {
			r.set(d, r.item(pair, 0), r.item(pair, 1))
		}
	}
	for i, name := range a.names {
		r.set(d, Quote(name), a.named[i]) // ** may have brought it
	}
	return d
}

func numberRange(r *run, a arguments) Value {
	given := a.take("start", "stop?", "step?")
	if given[1] == nil {
		given[0], given[1] = 0, given[0]
	}
	start, stop, step := as[int](given[0]), as[int](given[1]), or(given[2], 1)
	count := -as[int](arithmetic("//", arithmetic("-", start, stop), step))
	if count > maxRange {
		fail("a range is %w of %d items", ErrLimit, maxRange)
	}
	numbers := make(List, max(0, count))
	r.spend(len(numbers))
	for i := range numbers {
		numbers[i] = start + i*step
	}
	return numbers
}

var (
	timeField   = regexp.MustCompile(`%(-?)(.)`)
	timeLayouts = map[string]string{
		"a": "Mon", "A": "Monday", "b": "Jan", "h": "Jan", "B": "January", "d": "02", "e": "_2", "j": "002", "m": "01",
		"y": "06", "Y": "2006", "H": "15", "I": "03", "M": "04", "S": "05", "p": "PM", "c": time.ANSIC, "D": "01/02/06",
		"x": "01/02/06", "F": time.DateOnly, "T": time.TimeOnly, "X": time.TimeOnly, "R": "15:04", "%": "%", "n": "\n",
		"t": "\t", "z": "", "Z": "", // Python's time is naive
	}
)

func timePart(now time.Time, field []string) string {
	layout, known := timeLayouts[field[2]]
	if !known {
		fail("strftime_now does not know %q", field[0])
	}
	part := now.Format(layout)
	if field[1] == "-" && part != "" {
		return strings.TrimLeft(part[:len(part)-1], "0 ") + part[len(part)-1:]
	}
	return part
}
