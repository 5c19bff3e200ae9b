package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/internal/pyjson"
)

// parameters are the fields of a request that no one has taken yet. The first fault stays, and finish reports it, so a
// request is read without checks.
type parameters struct {
	fields map[string]json.RawMessage
	prefix string // of an inner object's names, such as "messages[2]."
	*verdict
}

// verdict is shared by a request and the objects in it.
type verdict struct{ fault *apiError }

func parseParameters(body []byte) (*parameters, error) {
	// The JSON decoder would put U+FFFD in silently, and the model would read another text than was meant.
	if !utf8.Valid(body) {
		return nil, refuse(http.StatusBadRequest, "invalid_json", "the body is not UTF-8")
	}
	p := &parameters{verdict: &verdict{}}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &p.fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, refuse(http.StatusBadRequest, "invalid_json", "the body is not JSON: %v, at byte %d", syntax, syntax.Offset)
	} else if err != nil || p.fields == nil {
		return nil, refuse(http.StatusBadRequest, "invalid_json", "the body must be a JSON object")
	}
	return p, nil
}

func (p *parameters) fail(fault *apiError) {
	if p.fault == nil {
		p.fault = fault
	}
}

// reject refuses a field's value. The message starts with its name.
func (p *parameters) reject(name, format string, args ...any) {
	p.fail(invalid(p.prefix+name, format, args...))
}

// unsupported refuses what the API has and this server lacks. The message starts with the field's name.
func (p *parameters) unsupported(name, format string, args ...any) {
	fault := invalid(p.prefix+name, format, args...)
	fault.Code = "unsupported_parameter"
	p.fail(fault)
}

func (p *parameters) has(name string) bool { return p.fields[name] != nil && !p.isNull(name) }

func (p *parameters) require(name string) {
	if !p.has(name) {
		p.fail(refuse(http.StatusBadRequest, "missing_required_parameter", "%s is required", p.prefix+name).about(p.prefix + name))
	}
}

// ignore accepts fields that change no answer.
func (p *parameters) ignore(names ...string) {
	for _, name := range names {
		delete(p.fields, name)
	}
}

// take returns nil for a parameter that is absent or null.
func (p *parameters) take(name string) json.RawMessage {
	defer delete(p.fields, name)
	if p.isNull(name) {
		return nil
	}
	return p.fields[name]
}

func (p *parameters) isNull(name string) bool { return string(p.fields[name]) == "null" }

// decode takes 16.0 for an integer, as JSON Schema does.
func decode(raw json.RawMessage, value any) bool {
	return json.Unmarshal(raw, value) == nil || pyjson.Decode("", raw, value) == nil
}

func between[T cmp.Ordered](least, most T) func(T) bool {
	return func(v T) bool { return v >= least && v <= most }
}

// optional returns a parameter that must be of its type and pass allowed, unless that is nil. The rule says so in words.
func optional[T any](p *parameters, name string, absent T, rule string, allowed func(T) bool) T {
	raw := p.take(name)
	if raw == nil {
		return absent
	}
	var value T
	if !decode(raw, &value) || allowed != nil && !allowed(value) {
		p.reject(name, " must be %s, got %.40s", rule, raw)
	}
	return value
}

func (p *parameters) text(name string) string { return optional(p, name, "", "a string", nil) }

func (p *parameters) requiredText(name string) string {
	p.require(name)
	return p.text(name)
}

func (p *parameters) flag(name string, absent bool) bool {
	return optional(p, name, absent, "true or false", nil)
}

// word returns a parameter that is one of a few strings.
func (p *parameters) word(name, absent string, words ...string) string {
	if !p.has(name) {
		return absent
	}
	return optional(p, name, absent, fmt.Sprintf("one of %q", words), func(word string) bool { return slices.Contains(words, word) })
}

// neutral accepts a parameter that is not implemented, at the one value that asks for nothing. Clients often send it.
func (p *parameters) neutral(name string, nothing any) {
	var value any
	if raw := p.take(name); raw != nil && (json.Unmarshal(raw, &value) != nil || !reflect.DeepEqual(value, nothing)) {
		spelled, _ := json.Marshal(nothing) // a literal
		p.unsupported(name, " is supported only as %s, got %.40s", spelled, raw)
	}
}

// leftOver refuses a field that was not taken, if there is one.
func (p *parameters) leftOver() *apiError {
	maps.DeleteFunc(p.fields, func(name string, _ json.RawMessage) bool { return p.isNull(name) })
	if len(p.fields) == 0 {
		return nil
	}
	name := p.prefix + slices.Min(slices.Collect(maps.Keys(p.fields)))
	return refuse(http.StatusBadRequest, "unsupported_parameter", "the parameter %.100q is not supported", name).about(name)
}

// finish refuses a parameter that was not taken before any other fault, because a misspelt name explains a missing one.
func (p *parameters) finish() error {
	if fault := cmp.Or(p.leftOver(), p.fault); fault != nil {
		return fault
	}
	return nil
}
