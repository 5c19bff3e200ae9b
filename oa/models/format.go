package models

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/jsonschema"
	"github.com/scoria-ml/scoria/oa/models/internal/recent"
)

// Format is a form that generated text must have, for [GenerateOptions]. It is safe for concurrent use, with any model.
type Format struct {
	schema []byte
	rule   *grammar.Rule // the JSON value
	whole  *grammar.Rule // the text
	key    string
}

// JSONObject returns the format of any JSON object.
func JSONObject() *Format { return anyObject() }

var anyObject = sync.OnceValue(func() *Format {
	f, _ := schemaFormat([]byte(`{"type":"object"}`), false) // a test has it
	return f
})

// JSONSchema returns the format of JSON that is valid under a schema. Members come in the order of "properties", and others
// only where "additionalProperties" asks for them. Recent schemas are remembered, so a server may call it for each request.
//
// A keyword that cannot be enforced is refused with [oa.ErrUnsupported], by its name and place. A schema that is malformed,
// that no value meets, or that has over 1 MiB or 128 levels is refused with [oa.ErrArgument]. The manual's page on structured
// output lists the keywords.
func JSONSchema(schema []byte) (*Format, error) {
	f, err := schemaFormat(schema, false)
	if err != nil {
		return nil, fmt.Errorf("models.JSONSchema: %w", err)
	}
	return f, nil
}

// FormatFor returns the format of JSON that unmarshals into a T.
//
// A struct's fields are those that encoding/json fills, in their order. One with omitempty or omitzero may be left out, and a
// pointer may be null. An integer keeps within its type, a [time.Time] is a date-time, and a []byte is base64. A type with a
// method JSONSchema() []byte has that schema, and one that unmarshals itself needs the method.
//
// These tags are the keywords of the same names. On a slice, a map or a pointer, those that are not about items apply to
// the element.
//
//	description
//	enum, with commas between the values
//	minLength, maxLength, pattern, format
//	minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf
//	minItems, maxItems, uniqueItems
func FormatFor[T any]() (*Format, error) {
	f, err := typeFormat(reflect.TypeFor[T]())
	if err != nil {
		return nil, fmt.Errorf("models.FormatFor: %w", err)
	}
	return f, nil
}

// Schema returns the format's JSON Schema. The model sees it only if the prompt has it.
func (f *Format) Schema() json.RawMessage {
	if f == nil {
		return nil
	}
	return slices.Clone(f.schema)
}

func typeFormat(t reflect.Type) (*Format, error) {
	schema, err := jsonschema.OfType(t)
	if err != nil {
		return nil, err
	}
	return schemaFormat(schema, false)
}

// argumentsFormat is JSONSchema for a tool's parameters, which are an object. Without a schema there are none.
func argumentsFormat(parameters []byte) (*Format, error) {
	if parameters = bytes.TrimSpace(parameters); len(parameters) == 0 || string(parameters) == "null" {
		parameters = []byte(`{"type":"object","properties":{}}`)
	}
	return schemaFormat(parameters, true)
}

var schemaFormats = recent.New[string, *Format](16 << 20)

func schemaFormat(schema []byte, onlyObjects bool) (*Format, error) {
	schema, err := jsonschema.Plain(schema)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("schema %x %t", sha256.Sum256(schema), onlyObjects)
	if f, found := schemaFormats.Get(key); found {
		return f, nil
	}
	rule, err := jsonschema.Compile(schema, onlyObjects)
	if err != nil {
		return nil, err
	}
	f := &Format{schema: schema, rule: rule, whole: grammar.Sequence(grammar.Space(), rule), key: key}
	schemaFormats.Put(key, f, rule.Bytes())
	return f, nil
}

// formatOf wraps a rule. Formats with the same key, unless it is empty, must have the same rule.
func formatOf(rule *grammar.Rule, key string) *Format {
	return &Format{rule: rule, whole: rule, key: key}
}
