package jinja

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

type stringMethod func(*run, Text, arguments) Value

var stringMethods map[string]stringMethod

func init() { // the methods refer back to the table
	stringMethods = map[string]stringMethod{
		"strip": strip(true, true), "lstrip": strip(true, false), "rstrip": strip(false, true),
		"startswith": hasEnd(strings.HasPrefix), "endswith": hasEnd(strings.HasSuffix),
		"find": find(strings.Index, false), "rfind": find(strings.LastIndex, false),
		"index": find(strings.Index, true), "rindex": find(strings.LastIndex, true),
		"split": split(false), "rsplit": split(true), "splitlines": splitLines,
		"partition": partition(false), "rpartition": partition(true),
		"upper": recase(upper), "lower": recase(lower), "capitalize": recase(capitalize),
		"title":   recase(func(s string) string { return letters.ReplaceAllStringFunc(s, capitalize) }),
		"isspace": consistsOf(isSpace), "isdigit": consistsOf(unicode.IsDigit), "isalpha": consistsOf(unicode.IsLetter),
		"isalnum": consistsOf(func(c rune) bool { return unicode.IsLetter(c) || unicode.IsNumber(c) }),
		"islower": onlyCase(unicode.IsLower, unicode.IsUpper), "isupper": onlyCase(unicode.IsUpper, unicode.IsLower),
		"replace": replace, "format": (*run).format,
		"count": func(_ *run, t Text, a arguments) Value { return strings.Count(t.String, a.string()) },
		"removeprefix": func(_ *run, t Text, a arguments) Value {
			return t.Slice(len(t.String)-len(strings.TrimPrefix(t.String, a.string())), len(t.String))
		},
		"removesuffix": func(_ *run, t Text, a arguments) Value {
			return t.Slice(0, len(strings.TrimSuffix(t.String, a.string())))
		},
		"join": func(r *run, t Text, a arguments) Value { return r.join(r.items(a.take("items")[0]), t) },
	}
}

// string returns the only argument.
func (a arguments) string() string { return as[Text](a.take("text")[0]).String }

func (r *run) callMethod(t Text, name string, a arguments) Value {
	return as[function](r.member(t, name))(r, a)
}

func (r *run) join(items []Value, separator Text) Text {
	b := r.builder()
	for i, item := range items {
		if i > 0 {
			b.write(separator)
		}
		b.write(r.str(item))
	}
	return b.text()
}

func strip(left, right bool) stringMethod {
	return func(r *run, t Text, a arguments) Value {
		drop := isSpace
		if chars := a.take("chars?")[0]; chars != nil {
			drop = func(c rune) bool {
				r.spendOn(chars)
				return strings.ContainsRune(as[Text](chars).String, c)
			}
		}
		start, end := 0, len(t.String)
		if right {
			end = len(strings.TrimRightFunc(t.String, drop))
		}
		if left {
			start = end - len(strings.TrimLeftFunc(t.String[:end], drop))
		}
		return t.Slice(start, end)
	}
}

func hasEnd(has func(string, string) bool) stringMethod {
	return func(r *run, t Text, a arguments) Value {
		given := a.take("text", "start?", "end?")
		choices, several := given[0].(tuple)
		if !several {
			choices = given[:1]
		}
		part := as[Text](r.slice(t, []Value{given[1], given[2], nil})).String
		return slices.ContainsFunc(choices, func(v Value) bool {
			r.spendOn(v)
			return has(part, as[Text](v).String)
		})
	}
}

func find(index func(string, string) int, required bool) stringMethod {
	return func(r *run, t Text, a arguments) Value {
		given := a.take("text", "start?", "end?")
		part := as[Text](r.slice(t, []Value{given[1], given[2], nil})).String
		if at := index(part, as[Text](given[0]).String); at >= 0 {
			return max(0, fromEnd(or(given[1], 0), r.length(t))) + utf8.RuneCountInString(part[:at])
		} else if required {
			fail("the substring was not found")
		}
		return -1
	}
}

// cut finds the first or the last separator, which for nil is a run of space.
func cut(t Text, separator Value, last bool) (before, after Text, found bool) {
	var start, end int
	switch {
	case separator != nil:
		s := as[Text](separator).String
		if s == "" {
			fail("the separator is empty")
		} else if last {
			start = strings.LastIndex(t.String, s)
		} else {
			start = strings.Index(t.String, s)
		}
		end = start + len(s)
	case last:
		start = strings.LastIndexFunc(t.String, isSpace)
	default:
		start = strings.IndexFunc(t.String, isSpace)
	}
	if start < 0 {
		return t, Text{}, false
	}
	if separator == nil {
		start = len(strings.TrimRightFunc(t.String[:start], isSpace))
		end = len(t.String) - len(strings.TrimLeftFunc(t.String[start:], isSpace))
	}
	return t.Slice(0, start), t.Slice(end, len(t.String)), true
}

func (r *run) split(t Text, separator Value, most int, fromRight bool) (parts List) {
	for ; most != 0; most-- {
		r.spend(4 + len(t.Quoted))
		part, rest, found := cut(t, separator, fromRight)
		if !found {
			break
		} else if fromRight {
			part, rest = rest, part
		}
		parts, t = append(parts, part), rest
	}
	if parts = append(parts, t); fromRight {
		slices.Reverse(parts)
	}
	return parts
}

func split(fromRight bool) stringMethod {
	return func(r *run, t Text, a arguments) Value {
		given := a.take("sep?", "maxsplit?")
		if given[0] != nil {
			return r.split(t, given[0], or(given[1], -1), fromRight)
		}
		t = as[Text](strip(!fromRight, fromRight)(r, t, arguments{}))
		return List(keep(r.split(t, nil, or(given[1], -1), fromRight), truth))
	}
}

func partition(fromRight bool) stringMethod {
	return func(_ *run, t Text, a arguments) Value {
		before, after, found := cut(t, Own(a.string()), fromRight)
		if !found && fromRight {
			before, after = after, before
		}
		return tuple{before, t.Slice(len(before.String), len(t.String)-len(after.String)), after}
	}
}

func splitLines(r *run, t Text, a arguments) Value {
	keepEnds, lines := truth(a.take("keepends?")[0]), List{}
	r.spend(len(t.String) / 2)
	for start := 0; start < len(t.String); {
		r.spend(4)
		end, next := len(t.String), len(t.String)
		if at := strings.IndexAny(t.String[start:], "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029"); at >= 0 {
			_, size := utf8.DecodeRuneInString(t.String[start+at:])
			if end, next = start+at, start+at+size; strings.HasPrefix(t.String[end:], "\r\n") {
				next++
			}
		}
		if keepEnds {
			end = next
		}
		lines, start = append(lines, t.Slice(start, end)), next
	}
	return lines
}

func replace(r *run, t Text, a arguments) Value {
	given := a.take("old", "new", "count?")
	with, most := as[Text](given[1]), or(given[2], -1)
	if as[Text](given[0]).String != "" {
		return r.join(r.split(t, given[0], most, false), with)
	}
	if most < 0 {
		most = math.MaxInt32
	}
	parts := slices.Concat([]Value{Text{}}, r.items(t), []Value{Text{}})
	most = min(most, len(parts)-1)
	return r.concat(r.join(parts[:most+1], with), r.join(parts[most+1:], Text{}))
}

var letters = regexp.MustCompile(`[\p{Lu}\p{Ll}\p{Lt}]+`)

func upper(s string) string { return cases.Upper(language.Und).String(s) }
func lower(s string) string { return cases.Lower(language.Und).String(s) }

func capitalize(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return strings.ToTitle(s[:size]) + strings.ToLower(s[size:])
}

func recase(change func(string) string) stringMethod {
	return func(r *run, t Text, a arguments) Value {
		a.take()
		r.spend(8 + 2*len(t.String))
		return t.derive(change(t.String))
	}
}

func consistsOf(class func(rune) bool) stringMethod {
	return func(r *run, t Text, _ arguments) Value {
		r.spend(len(t.String) / 4)
		return t.String != "" && strings.TrimLeftFunc(t.String, class) == ""
	}
}

func onlyCase(wanted, unwanted func(rune) bool) stringMethod {
	return func(r *run, t Text, _ arguments) Value {
		r.spend(len(t.String) / 4)
		return strings.ContainsFunc(t.String, wanted) && !strings.ContainsFunc(t.String, unwanted)
	}
}
