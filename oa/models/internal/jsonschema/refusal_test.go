package jsonschema_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/jsonschema"
)

func compileError(schema string) error {
	plain, err := jsonschema.Plain([]byte(schema))
	if err == nil {
		_, err = jsonschema.Compile(plain, false)
	}
	return err
}

// joined fills a format with 0, 1 and so on, and with the number after each.
func joined(count int, format string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = strings.NewReplacer("<i>", fmt.Sprint(i), "<next>", fmt.Sprint(i+1)).Replace(format)
	}
	return strings.Join(parts, ",")
}

func expectRefusals(t *testing.T, kind error, causes map[string]string) {
	t.Helper()
	for schema, cause := range causes {
		if err := compileError(schema); !errors.Is(err, kind) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80s: got %v, want %v with %q", schema, err, kind, cause)
		}
	}
}

func TestWhatCannotBeEnforcedIsRefusedByName(t *testing.T) {
	causes := map[string]string{
		`{"not":{"type":"string"}}`:                           `"not" at #`,
		`{"items":{"format":"iban"}}`:                         `"format" at #/items is "iban"`,
		`{"uniqueItems":true}`:                                `"uniqueItems"`,
		`{"multipleOf":0.1}`:                                  `"multipleOf"`,
		`{"multipleOf":3,"minimum":1e20}`:                     `"multipleOf"`,
		`{"minProperties":2}`:                                 `"minProperties"`,
		`{"minItems":1e9}`:                                    `"minItems"`,
		`{"oneOf":[{"type":"number"},{"type":"integer"}]}`:    `"oneOf"`,
		`{"oneOf":[{"required":["a"]},{"required":["b"]}]}`:   `"oneOf"`,
		`{"$ref":"other.json"}`:                               `"$ref"`,
		`{"items":{"$id":"other","items":{"$ref":"#"}}}`:      `"$id" at #/items`,
		`{"anyOf":[{"pattern":"(a)\\1"}]}`:                    `"pattern" at #/anyOf/0 is refused: a backreference`,
		`{"properties":{"a":{"pattern":"^[ab]*a[ab]{30}$"}}}`: `"pattern" at #/properties/a is refused: its automaton is too large`,
		`{"pattern":"^(a{97})*$","minLength":1000000}`:        `"minLength"`,
		`{"allOf":[` + joined(40, `{"anyOf":[{},{}]}`) + `]}`: "too complex",
		`{"$ref":"#/$defs/0","$defs":{"40":{},` + joined(40, `"<i>":{"anyOf":[{"$ref":"#/$defs/<next>"},{"$ref":"#/$defs/<next>"}]}`) + `}}`: "too complex",
	}
	for _, keyword := range strings.Fields("if then contains dependentRequired dependencies unevaluatedProperties $dynamicRef maxlength") {
		causes[`{"properties":{"a/b":{"`+keyword+`":{}}}}`] = `"` + keyword + `" at #/properties/a~1b`
	}
	expectRefusals(t, oa.ErrUnsupported, causes)
}

func TestAMalformedOrUnsatisfiableSchemaIsRefused(t *testing.T) {
	expectRefusals(t, oa.ErrArgument, map[string]string{
		``: "not JSON", `{"type":`: "not JSON", `{} {}`: "not JSON", `[]`: "must be an object", "\"\xff\"": "UTF-8",
		`{"type":"text"}`: `"type"`, `{"minLength":-1}`: `"minLength"`, `{"required":"a"}`: `"required"`, `{"maximum":"3"}`: `"maximum"`,
		`{"type":"null","type":"string"}`: "twice", `{"const":"\ud800"}`: "surrogate", `{"maximum":1e999999999}`: "digits",
		`{"$ref":"#/$defs/a"}`: "nothing", `{"anyOf":[{"$ref":"#"},{}]}`: "itself",

		`false`: "unsatisfiable", `{"enum":[]}`: "unsatisfiable", `{"type":"string","enum":[1]}`: "unsatisfiable",
		`{"type":"integer","minimum":0.2,"maximum":0.8}`:                                      "unsatisfiable",
		`{"type":"string","pattern":"^(aa)+$","minLength":3,"maxLength":3}`:                   "unsatisfiable",
		`{"type":"array","minItems":3,"maxItems":2}`:                                          "unsatisfiable",
		`{"type":"object","required":["a"],"additionalProperties":false}`:                     "unsatisfiable",
		`{"type":"object","properties":{"a":{"$ref":"#"}},"required":["a"]}`:                  "unsatisfiable",
		`{"properties":{"a":{"type":"string","minLength":2,"maxLength":1}},"required":["a"]}`: "written for #/properties/a",
		strings.Repeat(`{"items":`, 200) + `{}` + strings.Repeat(`}`, 200):                    "128 deep",
		`{"description":"` + strings.Repeat("a", jsonschema.MostBytes) + `"}`:                 "limit",
	})
}

func TestLargeSchemasAreTaken(t *testing.T) {
	v := newVocabulary()
	for schema, text := range map[string]string{
		`{"properties":{` + joined(5000, `"p<i>":{"type":"string"}`) + `}}`:                                                                               `{"p7":"","p4999":""}`,
		`{"enum":[` + joined(10000, `"value <i>"`) + `]}`:                                                                                                 `"value 9999"`,
		`{"type":"array","maxItems":1e6,"items":{"maxLength":1e12}}`:                                                                                      `["a"]`,
		`{"$ref":"#/$defs/0","$defs":{"60":{},` + joined(60, `"<i>":{"properties":{"a":{"$ref":"#/$defs/<next>"},"b":{"$ref":"#/$defs/<next>"}}}`) + `}}`: `{"b":{}}`,
		`{"oneOf":[` + joined(100, `{"type":"object","properties":{"n":{"type":"string"},"k":{"const":<i>}},"required":["n","k"]}`) + `]}`:                `{"n":"","k":99}`,
	} {
		if !has(v.parser(t, schema), text) {
			t.Errorf("%.60s lacks %s", schema, text)
		}
	}
}

// With a stack for each way to read it, this text would have 2^300.
func TestAmbiguityDoesNotMultiplyWithDepth(t *testing.T) {
	m := enginetest.Must(newVocabulary().parser(t, examples["ambiguous"].schema).Start())
	for _, piece := range strings.Fields(strings.Repeat(`{"a": `, 300) + "null " + strings.Repeat(`} ,"x":1} `, 150)) {
		enginetest.Must(m.Allowed())
		enginetest.Must(0, m.AdvanceBytes(piece))
	}
	if !m.Complete() {
		t.Error("the text is not complete")
	}
}

func TestASchemaFileMayHaveAByteOrderMark(t *testing.T) {
	for _, file := range []string{"\xef\xbb\xbf{}\r\n", "\xff\xfe{\x00}\x00"} {
		if err := compileError(file); err != nil {
			t.Errorf("%q: %v", file, err)
		}
	}
}
