package jinja

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// titleWords are what the filter title capitalises. Unlike the method, it keeps "it's" as one word.
var titleWords = regexp.MustCompile(`[^-\s({\[<]+`)

func (r *run) filter(name string, v Value, a arguments) Value {
	r.enter()
	defer r.leave()
	switch name {
	case "length", "count":
		return r.length(v)
	case "tojson":
		return toJSON(r, v, a)
	case "string", "safe":
		return r.str(v)
	case "trim":
		return r.callMethod(r.str(v), "strip", a)
	case "upper", "lower", "capitalize":
		return r.callMethod(r.str(v), name, a)
	case "title":
		return recase(func(s string) string { return titleWords.ReplaceAllStringFunc(s, capitalize) })(r, r.str(v), a)
	case "replace":
		given := a.take("old", "new", "count?")
		return r.callMethod(r.str(v), name, arguments{listed: []Value{r.str(given[0]), r.str(given[1]), given[2]}})
	case "escape", "e":
		return recase(htmlEscapes.Replace)(r, r.str(v), a)
	case "format":
		if len(a.names) > 0 {
			return r.percent(r.str(v), r.dict(a))
		}
		return r.percent(r.str(v), tuple(a.listed))
	case "indent":
		return r.indent(as[Text](v), a.take("width?", "first?", "blank?"))
	case "default", "d":
		given := a.take("default_value?", "boolean?")
		if !is[undefined](v) && (truth(v) || !truth(given[1])) {
			return v
		} else if !a.given(0, "default_value") {
			return Text{}
		}
		return given[0]
	case "int", "float":
		return r.toNumber(v, name == "int", a)
	case "abs":
		if r.compare(v, 0) < 0 {
			return r.operate("-", 0, v)
		}
		return v
	case "round":
		return round(v, a.take("precision?", "method?"))
	}
	return r.listFilter(name, v, a)
}

var htmlEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;")

func (r *run) indent(t Text, given []Value) Text {
	margin, isText := given[0].(Text)
	if !isText {
		margin = r.repeat(Own(" "), or(given[0], 4))
	}
	lines := as[List](splitLines(r, r.concat(t, Own("\n")), arguments{}))
	for i, line := range lines {
		if i == 0 && truth(given[1]) || i > 0 && (truth(line) || truth(given[2])) {
			lines[i] = r.concat(margin, as[Text](line))
		}
	}
	return r.join(lines, Own("\n"))
}

func (r *run) toNumber(v Value, whole bool, a arguments) Value {
	fallback := a.take("default?")[0]
	f, ok := number(v)
	switch t := v.(type) {
	case undefined:
		fail("%s is undefined", string(t))
	case Text:
		r.spend(len(t.String))
		var err error
		f, err = strconv.ParseFloat(strings.TrimFunc(t.String, isSpace), 64)
		ok = err == nil
	}
	switch {
	case !ok && a.given(0, "default"):
		return fallback
	case whole:
		return exactly(math.Trunc(f))
	}
	return f
}

func round(v Value, given []Value) Value {
	digits, method := max(0, min(or(given[0], 0), 20)), or(given[1], Own("common")).String
	if is[int](v) && method == "common" {
		return v
	}
	f, ok := number(v)
	if !ok {
		fail("a %s cannot be rounded", typeName(v))
	}
	switch scale := math.Pow10(digits); method {
	case "ceil":
		return math.Ceil(f*scale) / scale
	case "floor":
		return math.Floor(f*scale) / scale
	}
	f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'f', digits, 64), 64)
	return f
}
