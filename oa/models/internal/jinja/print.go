package jinja

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// str is Python's str.
func (r *run) str(v Value) Text {
	switch v := v.(type) {
	case Text:
		return v
	case undefined:
		return Text{}
	}
	b := r.builder()
	b.repr(v)
	return b.text()
}

func (b *builder) repr(v Value) {
	b.run.enter()
	defer b.run.leave()
	switch v := v.(type) {
	case nil:
		b.own("None")
	case bool:
		b.own(map[bool]string{false: "False", true: "True"}[v])
	case int, hugeInt:
		b.own(fmt.Sprint(v))
	case float64:
		b.own(formatFloat(v))
	case undefined:
		b.own("Undefined")
	case Text:
		b.run.spend(len(v.String) / 2)
		b.write(v.derive(reprString(v.String)))
	case List:
		b.enclose("[", len(v), "]", func(i int) { b.repr(v[i]) })
	case tuple:
		b.enclose("(", len(v), map[bool]string{false: ")", true: ",)"}[len(v) == 1], func(i int) { b.repr(v[i]) })
	case *Dict:
		b.enclose("{", len(v.keys), "}", func(i int) {
			b.repr(v.keys[i])
			b.own(": ")
			b.repr(v.values[i])
		})
	default: // Python would write its address
		b.own("<" + typeName(v) + ">")
	}
}

func (b *builder) enclose(opener string, n int, closer string, item func(int)) {
	b.own(opener)
	for i := range n {
		if i > 0 {
			b.own(", ")
		}
		item(i)
	}
	b.own(closer)
}

func formatFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 0) || math.IsNaN(f):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))
	case size >= 1e16 || size < 1e-4 && f != 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func reprString(s string) string {
	quote := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		quote = '"'
	}
	out := []byte{byte(quote)}
	for _, c := range s {
		switch at := strings.IndexRune("\n\r\t", c); {
		case c == quote || c == '\\':
			out = append(out, '\\', byte(c))
		case at >= 0:
			out = append(out, '\\', "nrt"[at])
		case unicode.IsPrint(c):
			out = append(out, string(c)...)
		case c <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, c)
		case c <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = fmt.Appendf(out, `\U%08x`, c)
		}
	}
	return string(append(out, byte(quote)))
}

var (
	percentField = regexp.MustCompile(`%(?:\((\w+)\))?([-+ 0]{0,4}\d{0,3}(?:\.\d{1,2})?)(.?)`)
	braceField   = regexp.MustCompile(`\{\{|\}\}|\{([^{}]*)\}`)
)

// substitute replaces each match of a pattern, given its groups.
func (r *run) substitute(t Text, pattern *regexp.Regexp, field func(groups []string) Text) Text {
	r.spend(2 * len(t.String))
	b, done := r.builder(), 0
	for {
		match := pattern.FindStringIndex(t.String[done:])
		if match == nil {
			b.write(t.Slice(done, len(t.String)))
			return b.text()
		}
		r.spend(16)
		b.write(t.Slice(done, done+match[0]))
		b.write(field(pattern.FindStringSubmatch(t.String[done+match[0] : done+match[1]])))
		done += match[1]
	}
}

// percent is format % values.
func (r *run) percent(format Text, values Value) Text {
	a := arguments{listed: []Value{values}}
	if several, ok := values.(tuple); ok {
		a.listed = several
	}
	return r.substitute(format, percentField, func(field []string) Text {
		var v Value
		switch {
		case field[3] == "%":
			return format.derive("%")
		case field[1] != "":
			v = r.item(values, Own(field[1]))
		default:
			v, a = a.shift()
		}
		switch n, isNumber := number(v); {
		case field[0] == "%s":
			return r.str(v)
		case field[3] == "s":
			return Quote(fmt.Sprintf("%"+field[2]+"s", r.str(v).String))
		case isNumber && (field[3] == "d" || field[3] == "x"):
			return Quote(fmt.Sprintf("%"+field[2]+field[3], exactly(n)))
		case isNumber && field[3] == "f":
			return Quote(fmt.Sprintf("%"+field[2]+"f", n))
		}
		fail("cannot format a %s by %.20q", typeName(v), field[0])
		return Text{}
	})
}

// format is str.format, without conversions or specifications.
func (r *run) format(format Text, a arguments) Value {
	named, next := r.dict(arguments{named: a.named, names: a.names}), 0
	return r.substitute(format, braceField, func(field []string) Text {
		index, err := strconv.Atoi(field[1])
		switch v, present := r.get(named, Own(field[1])); {
		case field[0] == "{{" || field[0] == "}}":
			return format.derive(field[0][:1])
		case present:
			return r.str(v)
		case field[1] == "":
			index, err = next, nil
			next++
		}
		if err != nil || index < 0 || index >= len(a.listed) {
			fail("cannot format the field %.20q", field[0])
		}
		return r.str(a.listed[index])
	})
}
