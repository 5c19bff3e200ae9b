package jsonschema

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

// types is a set of JSON's types. The numbers are in two parts.
type types uint8

const (
	null types = 1 << iota
	boolean
	integer
	fraction
	text
	array
	object

	number  = integer | fraction
	anyType = object<<1 - 1
)

// value is JSON, with its members in their order and its numbers exact.
type value struct {
	kind    types
	text    string // a string, or how a number, a Boolean or null is written
	number  *big.Rat
	items   []*value // of an array or an object
	members map[string]*value

	parent *value
	name   string // in the parent
}

// path returns the value's JSON Pointer, for a message.
func (v *value) path() string {
	if v.parent == nil {
		return "#"
	}
	return v.parent.path() + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(fmt.Sprintf("%.64s", v.name))
}

// identity is the same for values that a schema takes as equal.
func (v *value) identity() string { return string(v.appendIdentity(nil)) }

func (v *value) appendIdentity(to []byte) []byte {
	switch to = append(to, byte(v.kind)); v.kind {
	case integer, fraction:
		to = append(to, v.number.RatString()...)
	case array:
		for _, item := range v.items {
			to = item.appendIdentity(to)
		}
	case object:
		for _, member := range slices.SortedFunc(slices.Values(v.items), func(a, b *value) int { return strings.Compare(a.name, b.name) }) {
			to = member.appendIdentity(strconv.AppendQuote(to, member.name))
		}
	default:
		to = strconv.AppendQuote(to, v.text)
	}
	return append(to, ';')
}

// quoted returns a string as JSON.
func quoted(s string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // every string has an encoding
	return strings.TrimSuffix(out.String(), "\n")
}

// invalid is the error of a part that breaks JSON Schema's rules.
func invalid(v *value, format string, arguments ...any) error {
	return fmt.Errorf("%w: %s %s", oa.ErrArgument, v.place(), fmt.Sprintf(format, arguments...))
}

// unsupported is the error of a keyword that cannot be enforced.
func unsupported(v *value, format string, arguments ...any) error {
	return fmt.Errorf("%w: %s %s", oa.ErrUnsupported, v.place(), fmt.Sprintf(format, arguments...))
}

func (v *value) place() string {
	if v.parent == nil || v.parent.kind == array {
		return "the schema at " + v.path()
	}
	return fmt.Sprintf("the schema's %.64q at %s", v.name, v.parent.path())
}
