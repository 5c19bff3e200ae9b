package jsonschema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/oa"
)

// keywords is a JSON object that keeps its order. Its values are JSON.
type keywords [][2]string

func (k keywords) String() string {
	members := make([]string, len(k))
	for i, member := range k {
		members[i] = quoted(member[0]) + ":" + member[1]
	}
	return "{" + strings.Join(members, ",") + "}"
}

// with sets a keyword.
func (k keywords) with(name, value string) keywords {
	return append(slices.DeleteFunc(k, func(member [2]string) bool { return member[0] == name }), [2]string{name, value})
}

func ofType(name string) keywords { return keywords{{"type", quoted(name)}} }

// describer is a type that has a schema of its own.
type describer interface{ JSONSchema() []byte }

// describing is the state of [OfType].
type describing struct {
	references  map[reflect.Type]string
	definitions keywords
	entered     []reflect.Type
}

// OfType returns a schema whose values package json unmarshals into the type.
func OfType(t reflect.Type) ([]byte, error) {
	d := &describing{references: map[reflect.Type]string{t: "#"}}
	schema, err := d.inPlace(t, nil, t.String())
	if err != nil {
		return nil, err
	}
	if len(d.definitions) > 0 {
		schema = schema.with("$defs", d.definitions.String())
	}
	return []byte(schema.String()), nil
}

func unwritable(where, format string, arguments ...any) error {
	return fmt.Errorf("%w: %s: %s", oa.ErrUnsupported, where, fmt.Sprintf(format, arguments...))
}

// describe refers to a named struct and to a type within itself, and spells out any other. It takes the tags that apply.
func (d *describing) describe(t reflect.Type, tags tags, where string) (keywords, error) {
	if t.Name() == "" || !slices.Contains(d.entered, t) && (t.Kind() != reflect.Struct || readsItself(t)) {
		return d.inPlace(t, tags, where)
	}
	if d.references[t] == "" {
		name, _, _ := strings.Cut(t.Name(), "[")
		for slices.ContainsFunc(d.definitions, func(member [2]string) bool { return member[0] == name }) {
			name += "_"
		}
		at := len(d.definitions)
		d.references[t], d.definitions = "#/$defs/"+name, append(d.definitions, [2]string{name})
		definition, err := d.inPlace(t, nil, t.String())
		if err != nil {
			return nil, err
		}
		d.definitions[at][1] = definition.String()
	}
	return keywords{{"$ref", quoted(d.references[t])}}, nil
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func readsItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

func (d *describing) inPlace(t reflect.Type, tags tags, where string) (keywords, error) {
	d.entered = append(d.entered, t)
	defer func() { d.entered = d.entered[:len(d.entered)-1] }()
	switch {
	case implements[describer](t):
		return ownSchema(t, where)
	case t == reflect.TypeFor[time.Time]():
		return ofType("string").with("format", `"date-time"`), nil
	case t == reflect.TypeFor[json.RawMessage](), t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return keywords{}, nil
	case t == reflect.TypeFor[json.Number]():
		return tags.ofNumber(ofType("number"), t, where)
	case readsItself(t):
		return nil, unwritable(where, "%v has its own way to unmarshal, so it needs a method JSONSchema() []byte", t)
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return ofType("boolean"), nil
	case t.Kind() == reflect.String:
		return tags.ofString(ofType("string")), nil
	case t.Kind() == reflect.Float64:
		return tags.ofNumber(ofType("number"), t, where)
	case t.Kind() == reflect.Float32:
		return tags.ofNumber(ranged("number", "-3.4e38", "3.4e38"), t, where)
	case zero.CanInt():
		most := int64(math.MaxInt64) >> (64 - t.Bits())
		return tags.ofNumber(ranged("integer", strconv.FormatInt(-most-1, 10), strconv.FormatInt(most, 10)), t, where)
	case zero.CanUint():
		return tags.ofNumber(ranged("integer", "0", strconv.FormatUint(math.MaxUint64>>(64-t.Bits()), 10)), t, where)
	case t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return ofType("string").with("contentEncoding", `"base64"`), nil
	case t.Kind() == reflect.Struct:
		return d.ofStruct(t, where)
	case slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, t.Kind()):
		return d.ofContainer(t, tags, where)
	}
	return nil, unwritable(where, "JSON does not unmarshal into %v", t)
}

func ranged(name, least, most string) keywords {
	return ofType(name).with("minimum", least).with("maximum", most)
}

func ownSchema(t reflect.Type, where string) (keywords, error) {
	own := reflect.New(t).Interface().(describer).JSONSchema()
	if !json.Valid(own) {
		return nil, fmt.Errorf("%w: %s: the JSONSchema of %v is not JSON", oa.ErrArgument, where, t)
	}
	if strings.Contains(string(own), `"$ref"`) {
		return nil, unwritable(where, "the JSONSchema of %v has a $ref, which would point into the schema around it", t)
	}
	return keywords{{"allOf", "[" + string(own) + "]"}}, nil
}

func (d *describing) ofContainer(t reflect.Type, tags tags, where string) (schema keywords, err error) {
	switch t.Kind() {
	case reflect.Slice:
		schema = tags.take(ofType("array"), "minItems", "maxItems", "uniqueItems")
	case reflect.Array:
		schema = ofType("array").with("minItems", strconv.Itoa(t.Len())).with("maxItems", strconv.Itoa(t.Len()))
	case reflect.Map:
		if schema, err = mapOf(t.Key(), where); err != nil {
			return nil, err
		}
	}
	element, err := d.describe(t.Elem(), tags, where)
	switch t.Kind() {
	case reflect.Pointer:
		return keywords{{"anyOf", "[" + element.String() + "," + ofType("null").String() + "]"}}, err
	case reflect.Map:
		return schema.with("additionalProperties", element.String()), err
	}
	return schema.with("items", element.String()), err
}

func mapOf(key reflect.Type, where string) (keywords, error) {
	names := keywords{}
	var err error
	switch zero := reflect.Zero(key); {
	case implements[describer](key) && (key.Kind() == reflect.String || implements[encoding.TextUnmarshaler](key)):
		names, err = ownSchema(key, where)
	case readsItself(key):
		err = unwritable(where, "the key %v has its own way to unmarshal, so it needs a method JSONSchema() []byte", key)
	case key.Kind() == reflect.String:
		return ofType("object"), nil
	case zero.CanInt(), zero.CanUint():
		digits := len(strconv.FormatInt(math.MaxInt64>>(64-key.Bits()), 10)) - 1 // so many always fit
		sign := ""
		if zero.CanInt() {
			sign = "-?"
		}
		names = names.with("pattern", quoted(fmt.Sprintf(`^(0|%s[1-9]\d{0,%d})$`, sign, digits-1)))
	default:
		err = unwritable(where, "JSON does not unmarshal into a map whose keys are %v", key)
	}
	return ofType("object").with("propertyNames", names.String()), err
}

func (d *describing) ofStruct(t reflect.Type, where string) (keywords, error) {
	fields, err := fieldsOf(t, where)
	if err != nil {
		return nil, err
	}
	properties, required := keywords{}, []string{}
	for _, f := range fields {
		where := where + "." + f.Name
		tags, err := tagsOf(f, where)
		if err != nil {
			return nil, err
		}
		property, err := d.describe(f.Type, tags, where)
		if err != nil {
			return nil, err
		}
		if description, found := f.Tag.Lookup("description"); found {
			property = append(keywords{{"description", quoted(description)}}, property...)
		}
		for _, name := range tagNames {
			if _, left := tags[name]; left {
				return nil, fmt.Errorf("%w: %s: the tag %s does not apply to %v", oa.ErrArgument, where, name, f.Type)
			}
		}
		if properties = append(properties, [2]string{f.name, property.String()}); !f.optional {
			required = append(required, quoted(f.name))
		}
	}
	return ofType("object").with("properties", properties.String()).
		with("required", "["+strings.Join(required, ",")+"]").with("additionalProperties", "false"), nil
}
