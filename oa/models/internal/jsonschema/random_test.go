package jsonschema_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// Keywords over few names and values, so that they often meet. In each, @ is a schema, & one that is not a $ref, and ? a
// small number.
var randomKeywords = strings.FieldsFunc(`"type":"object"|"type":"object"|"type":"array"|"type":"string"|"type":"integer"|"type":["number","null"]
"enum":["a","ab",?,1.5,null,[?],{"a":?},{"b":"a"}]|"const":?|"const":"a"|"minimum":?|"exclusiveMaximum":?.5|"multipleOf":2|"multipleOf":1.5
"minLength":?|"maxLength":?|"pattern":"a"|"pattern":"^[ab]{?}$"|"pattern":"^(ab)*$"|"minItems":?|"maxItems":?|"items":@|"prefixItems":[@,@]
"uniqueItems":true|"properties":{"a":@,"b":@}|"properties":{"b":@,"ab":@}|"required":["a"]|"required":["b","c"]|"additionalProperties":@
"additionalProperties":false|"patternProperties":{"^a":@,"b$":@}|"propertyNames":&|"minProperties":1|"maxProperties":?
"anyOf":[&,&]|"allOf":[&,&]|"oneOf":[&,&]|"oneOf":[&,&,&]`, func(r rune) bool { return r == '|' || r == '\n' })

func randomSchema(random *rand.Rand, depth int) string {
	members := map[string]bool{}
	var parts []string
	for range 1 + random.IntN(4) {
		keyword := randomKeywords[random.IntN(len(randomKeywords))]
		name, _, _ := strings.Cut(keyword, ":")
		if members[name] || depth == 0 && strings.ContainsAny(keyword, "@&") {
			continue
		}
		members[name] = true
		var part strings.Builder
		for _, r := range keyword {
			switch {
			case r == '?':
				fmt.Fprint(&part, random.IntN(4))
			case r == '@' && random.IntN(8) == 0:
				part.WriteString(`{"$ref":"#"}`)
			case r == '@' || r == '&':
				part.WriteString(randomSchema(random, depth-1))
			default:
				part.WriteRune(r)
			}
		}
		parts = append(parts, part.String())
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestARandomSchemaIsEnforcedOrRefused(t *testing.T) {
	v, random, taken := newVocabulary(), rand.New(rand.NewPCG(11, 12)), 0
	for range 12 * *walks {
		schema := randomSchema(random, 3)
		if compileError(schema) != nil {
			continue
		}
		taken++
		p, s := v.parser(t, schema), independentValidator(schema)
		for range 6 {
			// The validator takes twice as long for each level of some texts.
			if text, finished := v.walk(t, p, random); finished && strings.Count(text, "{")+strings.Count(text, "[") < 12 {
				expectValid(t, s, text)
			}
		}
	}
	if taken < 6**walks {
		t.Errorf("only %d schemas were taken", taken)
	}
}
