package models

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
)

// Format is a form that generated text must have. It is safe for concurrent use, with any model.
type Format struct {
	schema      []byte
	rule, whole *grammar.Rule
	key         string
}

var errNoFormats = fmt.Errorf("%w: formats are not implemented yet", oa.ErrUnsupported)

// JSONObject is the format of any JSON object.
func JSONObject() *Format { return formatOf(grammar.Literal("{}"), "") }

// JSONSchema returns the format of the JSON values that a schema accepts.
func JSONSchema([]byte) (*Format, error) { return nil, errNoFormats }

// FormatFor returns the format of the JSON that unmarshals into a T.
func FormatFor[T any]() (*Format, error) { return nil, errNoFormats }

// Schema returns the format's JSON Schema.
func (f *Format) Schema() json.RawMessage { return slices.Clone(f.schema) }

// argumentsFormat is JSONSchema for a tool's parameters, which are an object.
func argumentsFormat([]byte) (*Format, error) { return nil, errNoFormats }

// formatOf wraps a rule. Formats with the same key, unless it is empty, must have the same rule.
func formatOf(rule *grammar.Rule, key string) *Format {
	return &Format{rule: rule, whole: rule, key: key}
}

// constraint follows one text.
type constraint interface {
	// Allowed has a bit for each token that may come next. It is shared, and must not be changed.
	Allowed() ([]uint64, error)
	Advance(id int32) error
}

type formatState struct{}

func (m *Decoder) constraintFor(*Format) (constraint, error) { return nil, errNoFormats }
