package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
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
	fault  *apiError
}

func parseParameters(body []byte) (*parameters, error) {
	// The JSON decoder would put U+FFFD in silently, and the model would read another text than was meant.
	if !utf8.Valid(body) {
		return nil, refuse(http.StatusBadRequest, "invalid_json", "the body is not UTF-8")
	}
	p := &parameters{}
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
		p.fail(invalid(name, " must be %s, got %.40s", rule, raw))
	}
	return value
}

// neutral accepts a parameter that is not implemented, at the one value that asks for nothing. Clients often send it.
func (p *parameters) neutral(name string, nothing any) {
	var value any
	if raw := p.take(name); raw != nil && (json.Unmarshal(raw, &value) != nil || !reflect.DeepEqual(value, nothing)) {
		spelled, _ := json.Marshal(nothing) // a literal
		p.fail(refuse(http.StatusBadRequest, "unsupported_parameter", "%s is supported only as %s, got %.40s", name, spelled, raw).about(name))
	}
}

// finish refuses a parameter that was not taken before any other fault, because a misspelt name explains a missing one.
func (p *parameters) finish() error {
	maps.DeleteFunc(p.fields, func(name string, _ json.RawMessage) bool { return p.isNull(name) })
	if len(p.fields) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(p.fields)))
		return refuse(http.StatusBadRequest, "unsupported_parameter", "the parameter %.100q is not supported", name).about(name)
	}
	if p.fault != nil {
		return p.fault
	}
	return nil
}
