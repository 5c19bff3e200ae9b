package checkpoint

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
)

// Settings is a JSON object from one of a model's files.
type Settings struct {
	File   string // as errors name it
	Values map[string]json.RawMessage
}

// ParseSettings reads a file's text.
func ParseSettings(file string, text []byte) (Settings, error) {
	s := Settings{File: file}
	err := pyjson.Decode(file, text, &s.Values)
	return s, err
}

// Has reports whether the key has a value other than null.
func (s Settings) Has(key string) bool {
	return s.Values[key] != nil && string(s.Values[key]) != "null"
}

// Within returns the object under a key, which is empty if there is none.
func (s Settings) Within(key string) (Settings, error) {
	inner := Settings{File: s.File + ": " + key}
	if !s.Has(key) {
		return inner, nil
	}
	err := pyjson.Decode(inner.File, s.Values[key], &inner.Values)
	return inner, err
}

// Read fills the fields of a struct, and of those that it embeds, by their json tags. As in Python, keys match exactly,
// an absent one leaves the default, and null is not absent: it gives zero. A number tagged check:"positive" must be that,
// and one tagged check:"optional" may be zero too. A field keeps its default if its value is refused.
func (s Settings) Read(into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("%w: settings are read into a pointer to a struct, got %T", oa.ErrArgument, into)
	}
	return s.readFields(target.Elem())
}

func (s Settings) readFields(target reflect.Value) error {
	for field, value := range target.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && value.Kind() == reflect.Struct {
			if err := s.readFields(value); err != nil {
				return err
			}
		}
		if key == "" || key == "-" || !field.IsExported() {
			continue
		}
		read := value
		if text, present := s.Values[key]; present {
			read = reflect.New(field.Type).Elem()
			if err := pyjson.Decode(s.File+": "+key, text, read.Addr().Interface()); err != nil {
				return err
			}
		}
		if err := s.checkNumber(key, field.Tag.Get("check"), read); err != nil {
			return err
		}
		value.Set(read)
	}
	return nil
}

func (s Settings) checkNumber(key, rule string, v reflect.Value) error {
	switch {
	case rule == "" || rule == "optional" && v.IsZero():
	case v.CanInt() && (v.Int() < 1 || v.Int() > maxSize):
		return fmt.Errorf("%s: %s must be from 1 to %d, got %d", s.File, key, maxSize, v.Int())
	case v.CanFloat() && !(v.Float() > 0 && v.Float() < 1e38):
		return fmt.Errorf("%s: %s must be positive and finite, got %v", s.File, key, v.Float())
	}
	return nil
}

// Unsupported is the error for a key whose value would change the answers, and is not implemented.
func (s Settings) Unsupported(key string) error {
	value, _ := json.Marshal(s.Values[key]) // it was parsed
	return fmt.Errorf("%s: %s %.200s is %w", s.File, key, value, oa.ErrUnsupported)
}

// Allow refuses the key unless it is absent, null or one of those values, which are compact JSON.
func (s Settings) Allow(key string, harmless ...string) error {
	if !s.Has(key) {
		return nil
	}
	value, _ := json.Marshal(s.Values[key]) // it was parsed
	for _, allowed := range harmless {
		if string(value) == allowed {
			return nil
		}
	}
	return s.Unsupported(key)
}
