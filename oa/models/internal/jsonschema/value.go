package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

// Package json would read half a surrogate pair as U+FFFD, which is another string than a validator sees.
var stringEscape = regexp.MustCompile(`\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|u[dD][89a-fA-F]..|.)`)

// Plain returns a schema file as UTF-8 without a byte order mark.
func Plain(schema []byte) ([]byte, error) {
	if len(schema) > MostBytes {
		return nil, fmt.Errorf("%w: the schema has %d bytes, and the limit is %d", oa.ErrArgument, len(schema), MostBytes)
	}
	schema, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), schema)
	if err != nil || !utf8.Valid(schema) {
		return nil, fmt.Errorf("%w: the schema is not UTF-8", oa.ErrArgument)
	}
	return schema, nil
}

func parse(schema []byte) (*value, error) {
	for _, escape := range stringEscape.FindAll(schema, -1) {
		if len(escape) == len(`\ud800`) && escape[1] == 'u' {
			return nil, fmt.Errorf("%w: the schema has %s, which is half a surrogate pair", oa.ErrArgument, escape)
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(schema))
	decoder.UseNumber()
	root := &value{}
	err := root.decode(decoder, 0)
	if err == nil && len(bytes.TrimSpace(schema[decoder.InputOffset():])) > 0 {
		err = errors.New("more follows its end")
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && !errors.Is(err, oa.ErrArgument) {
		err = fmt.Errorf("%w: the schema is not JSON, at byte %d: %w", oa.ErrArgument, decoder.InputOffset(), err)
	}
	return root, err
}

func (v *value) decode(decoder *json.Decoder, depth int) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	switch token := token.(type) {
	case string:
		v.kind, v.text = text, token
	case bool:
		v.kind, v.text = boolean, strconv.FormatBool(token)
	case json.Number:
		return v.setNumber(token.String())
	case json.Delim:
		if depth == MostDepth {
			return fmt.Errorf("%w: the schema is nested more than %d deep, which is the limit", oa.ErrArgument, MostDepth)
		}
		if v.kind = array; token == '{' {
			v.kind, v.members = object, map[string]*value{}
		}
		return v.decodeItems(decoder, depth+1)
	default:
		v.kind, v.text = null, "null"
	}
	return nil
}

func (v *value) decodeItems(decoder *json.Decoder, depth int) error {
	for decoder.More() {
		item := &value{parent: v, name: strconv.Itoa(len(v.items))}
		if v.kind == object {
			name, err := decoder.Token()
			if err != nil {
				return err
			}
			if item.name, _ = name.(string); v.members[item.name] != nil {
				return invalid(item, "is there twice")
			}
			v.members[item.name] = item
		}
		if err := item.decode(decoder, depth); err != nil {
			return err
		}
		v.items = append(v.items, item)
	}
	_, err := decoder.Token()
	return err
}

// A number is held exactly, so 1e999999999 would fill the memory.
const mostDigits = 400

func (v *value) setNumber(written string) error {
	_, exponent, _ := strings.Cut(strings.ToLower(written), "e")
	if power, _ := strconv.Atoi(exponent); len(written) > mostDigits || power > mostDigits || power < -mostDigits {
		return invalid(v, "has more than %d digits", mostDigits)
	}
	v.number, _ = new(big.Rat).SetString(written)
	if v.kind, v.text = fraction, written; v.number.IsInt() {
		v.kind = integer
	}
	return nil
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
