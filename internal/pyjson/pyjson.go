// Package pyjson reads settings files in every form in which Python writes JSON.
//
// A whole number may be spelled as a float, such as 4096.0 or 1e+5. Infinity reads as the largest float64. NaN reads as
// the string "NaN": it is an error in a number that is used, and harmless in any other. A null leaves a field that is no
// pointer, list or map at its default.
package pyjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/scoria-ml/scoria/internal/textfile"
)

const maxFileBytes = 64 << 20

// ReadFile returns a settings file in UTF-8, however an editor has saved it.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text []byte
	limited := &io.LimitedReader{R: file, N: maxFileBytes}
	for line, err := range textfile.Lines(limited) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
		}
		text = append(append(text, line...), '\n')
	}
	if limited.N == 0 {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", filepath.Base(path), maxFileBytes)
	}
	return text, nil
}

// Decode fills in the fields that a file has, and leaves the others as they are. Its errors name the file and the key.
// What a [json.RawMessage] receives is standard JSON.
func Decode(file string, text []byte, settings any) error {
	err := json.Unmarshal(standard(text), settings)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: %s cannot be a JSON %s", file, cmp.Or(mistyped.Field, "its content"), mistyped.Value)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", file, err)
	}
	return nil
}

// transformers 5 wraps a float that JSON lacks in an object.
var wrappedFloat = regexp.MustCompile(`\{\s*"__float__"\s*:\s*"(NaN|-?Infinity)"\s*\}`)

// standard respells the numbers for package json, and leaves all else for it to judge.
func standard(text []byte) []byte {
	text = wrappedFloat.ReplaceAll(text, []byte("$1"))
	respelled := make([]byte, 0, len(text))
	for len(text) > 0 {
		length := bytes.IndexAny(text, "\"{}[],: \t\r\n")
		switch {
		case length < 0:
			return append(respelled, respell(string(text))...)
		case length > 0:
			respelled = append(respelled, respell(string(text[:length]))...)
		case text[0] == '"':
			length = stringLength(text)
			respelled = append(respelled, text[:length]...)
		default:
			respelled, length = append(respelled, text[0]), 1
		}
		text = text[length:]
	}
	return respelled
}

// stringLength returns the length, with its quotes, of the JSON string that the text starts with.
func stringLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(text)
}

func respell(literal string) string {
	if literal == "NaN" {
		return `"NaN"`
	}
	if _, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return literal
	}
	value, err := strconv.ParseFloat(literal, 64)
	switch {
	case math.IsInf(value, 0):
		return strconv.FormatFloat(math.Copysign(math.MaxFloat64, value), 'g', -1, 64)
	case err == nil && value == math.Trunc(value) && math.Abs(value) < math.MaxInt64:
		return strconv.FormatInt(int64(value), 10)
	}
	return literal
}
