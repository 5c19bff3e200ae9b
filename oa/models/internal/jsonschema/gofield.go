package jsonschema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

// field is one that package json fills.
type field struct {
	reflect.StructField
	name             string
	depth            int
	tagged, optional bool
	quoted           bool // it has the option "string"
	unreachable      bool // behind an embedded pointer that is not exported
}

// Package json ignores a name with other characters.
var jsonName = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+./:;<=>?@\[\]^_{|}~ -]+$`)

// fieldsOf follows package json's rules for embedded structs: of fields with one name the shallowest wins, then one with a
// tag, and otherwise none.
func fieldsOf(t reflect.Type, where string) (fields []field, err error) {
	all := appendFields(nil, []reflect.Type{t}, false)
	for i, f := range all {
		beaten := func(o field) bool {
			return o.name == f.name && (o.depth < f.depth || o.depth == f.depth && (o.tagged || !f.tagged))
		}
		switch {
		case slices.ContainsFunc(all[:i], beaten) || slices.ContainsFunc(all[i+1:], beaten):
		case f.unreachable:
			return nil, unwritable(where+"."+f.Name, "package json cannot set an embedded pointer that is not exported")
		case f.quoted:
			return nil, unwritable(where+"."+f.Name, `the option "string" of a json tag has no schema`)
		default:
			fields = append(fields, f)
		}
	}
	return fields, nil
}

// appendFields adds those of the last of some structs, each of which embeds the next.
func appendFields(all []field, structs []reflect.Type, unreachable bool) []field {
	for f := range structs[len(structs)-1].Fields() {
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		embedsStruct := f.Anonymous && inner.Kind() == reflect.Struct
		if f.Tag.Get("json") == "-" || !f.IsExported() && !embedsStruct {
			continue
		}
		options := strings.Split(f.Tag.Get("json"), ",")
		name, options := options[0], options[1:]
		tagged, hidden := jsonName.MatchString(name), unreachable || !f.IsExported() && inner != f.Type
		if embedsStruct && !tagged {
			if !slices.Contains(structs, inner) {
				all = appendFields(all, append(structs, inner), hidden)
			}
			continue
		}
		if !tagged {
			name = f.Name
		}
		all = append(all, field{StructField: f, name: name, depth: len(structs), tagged: tagged, unreachable: hidden,
			optional: slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"), quoted: slices.Contains(options, "string")})
	}
	return all
}

// tags are those of a field that are keywords. The part of its type that one applies to takes it.
type tags map[string]string

var tagNames = []string{
	"enum", "pattern", "format", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
}

func tagsOf(f field, where string) (tags, error) {
	if _, found := f.Tag.Lookup("jsonschema"); found {
		return nil, unwritable(where, `the tag jsonschema is not read: give each keyword a tag of its own, as in enum:"a,b"`)
	}
	all := tags{}
	for i, name := range tagNames {
		value, found := f.Tag.Lookup(name)
		if !found {
			continue
		}
		if all[name] = value; i > slices.Index(tagNames, "format") && !json.Valid([]byte(value)) {
			return nil, fmt.Errorf("%w: %s: the tag %s is %q, which is no value of JSON", oa.ErrArgument, where, name, value)
		}
	}
	return all, nil
}

// take moves those tags into a schema.
func (t tags) take(schema keywords, names ...string) keywords {
	for _, name := range names {
		if value, found := t[name]; found {
			if name == "pattern" || name == "format" {
				value = quoted(value)
			}
			schema = schema.with(name, value)
			delete(t, name)
		}
	}
	return schema
}

// enum takes that tag's values, which commas part.
func (t tags) enum() (values []string) {
	if list, found := t["enum"]; found {
		for value := range strings.SplitSeq(list, ",") {
			values = append(values, strings.TrimSpace(value))
		}
		delete(t, "enum")
	}
	return values
}

func (t tags) ofString(schema keywords) keywords {
	if values := t.enum(); values != nil {
		for i, value := range values {
			values[i] = quoted(value)
		}
		schema = schema.with("enum", "["+strings.Join(values, ",")+"]")
	}
	return t.take(schema, "minLength", "maxLength", "pattern", "format")
}

func (t tags) ofNumber(schema keywords, of reflect.Type, where string) (keywords, error) {
	values := t.enum()
	mustFit := slices.Clone(values)
	for _, name := range []string{"minimum", "maximum"} { // they replace the type's own
		if value, found := t[name]; found {
			mustFit = append(mustFit, value)
		}
	}
	for _, value := range mustFit {
		if json.Unmarshal([]byte(value), reflect.New(of).Interface()) != nil {
			return nil, fmt.Errorf("%w: %s: a tag has %q, which is no %v", oa.ErrArgument, where, value, of)
		}
	}
	if values != nil {
		schema = append(schema[:1], [2]string{"enum", "[" + strings.Join(values, ",") + "]"})
	}
	return t.take(schema, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), nil
}
