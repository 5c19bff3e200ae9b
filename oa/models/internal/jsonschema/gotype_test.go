package jsonschema_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models/internal/jsonschema"
)

type address struct{ netip.Addr }

func (address) JSONSchema() []byte { return []byte(`{"type":"string","format":"ipv6"}`) }

type nested []nested

type left struct{ Twice, Tagged, Hidden, Own bool }

type Right struct {
	Twice bool
	Other int8 `json:"Tagged"`
}

type everything struct {
	left
	*Right
	Hidden  uint8
	Skipped chan int `json:"-"`
	Wide    uint64   `json:"wide,omitempty"`
	Least   int64    `maximum:"-9223372036854775800"`
	Single  float32
	Double  *float64
	When    time.Time
	Raw     json.RawMessage
	Any     any
	Bytes   []byte
	Pair    [2]int16
	ByID    map[int8]json.Number
	Host    address
	Nested  nested
	Next    *everything `json:",omitzero"`
}

func TestEveryTextUnmarshalsIntoItsType(t *testing.T) {
	v, random := newVocabulary(), rand.New(rand.NewPCG(9, 10))
	p := v.parser(t, string(enginetest.Must(jsonschema.OfType(reflect.TypeFor[everything]()))))
	for range *walks {
		text, finished := v.walk(t, p, random)
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(new(everything)); err != nil || !finished {
			t.Fatalf("%q: %v", text, err)
		}
	}
}

func TestTagsBecomeKeywords(t *testing.T) {
	type pet struct {
		Legs uint8 `json:"legs" enum:"2, 4"`
	}
	type owner struct {
		Name  string   `json:"name" description:"in full" pattern:"^\\w+$" maxLength:"9"`
		Age   *int8    `json:"age,omitempty" minimum:"0"`
		Moods []string `json:"moods" enum:"glad,sad" maxItems:"2"`
		Pet   pet      `json:"pet"`
	}
	want := `{"type":"object","properties":{"name":{"description":"in full","type":"string","maxLength":9,"pattern":"^\\w+$"},` +
		`"age":{"anyOf":[{"type":"integer","maximum":127,"minimum":0},{"type":"null"}]},` +
		`"moods":{"type":"array","maxItems":2,"items":{"type":"string","enum":["glad","sad"]}},"pet":{"$ref":"#/$defs/pet"}},` +
		`"required":["name","moods","pet"],"additionalProperties":false,` +
		`"$defs":{"pet":{"type":"object","properties":{"legs":{"type":"integer","enum":[2,4]}},"required":["legs"],"additionalProperties":false}}}`
	if got := enginetest.Must(jsonschema.OfType(reflect.TypeFor[owner]())); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestATypeThatMightNotUnmarshalIsRefused(t *testing.T) {
	for cause, value := range map[string]any{
		".A: JSON does not unmarshal into func()": struct{ A func() }{},
		"keys are bool": map[bool]int{},
		"JSONSchema()":  struct{ A []netip.Addr }{},
		"not exported":  struct{ *left }{},
		`option "string"`: struct {
			A int `json:",string"`
		}{},
		"minLength does not apply": struct {
			A int `minLength:"1"`
		}{},
		`"300", which is no uint8`: struct {
			A uint8 `maximum:"300"`
		}{},
		"no value of JSON": struct {
			A []int `maxItems:"few"`
		}{},
		"tag jsonschema": struct {
			A string `jsonschema:"enum=a"`
		}{},
	} {
		if _, err := jsonschema.OfType(reflect.TypeOf(value)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%T: got %v, want %q", value, err, cause)
		}
	}
}
