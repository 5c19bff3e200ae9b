package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scoria-ml/scoria/oa"
)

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
	decoder := &decoder{Decoder: json.NewDecoder(bytes.NewReader(schema))}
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

type decoder struct {
	*json.Decoder
	values int
}

func (v *value) decode(decoder *decoder, depth int) error {
	if decoder.values++; decoder.values > mostValues {
		return fmt.Errorf("%w: the schema has more than %d values, which is the limit", oa.ErrArgument, mostValues)
	}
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

func (v *value) decodeItems(decoder *decoder, depth int) error {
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
