package jsonschema_test

// example is a schema with texts that its grammar must have, and valid JSON or not, texts that it must not have.
type example struct {
	schema       string
	has, hasNone []string
}

var examples = map[string]example{
	"anything": {`{}`, []string{`null`, `-1.5e-7`, `"é\u00e9\ud83d\uDE00😀\n\/"`, `[]`, `[ ]`, "{\n  \"a\": [1, {\"\": true}]\n}"},
		[]string{``, `01`, `1.`, `.5`, `1e400`, `"\ud83d"`, `"\ude00"`, "\"\xff\"", "\"\xc0\x80\"", "\"\xed\xa0\x80\"", "\"\xf4\x90\x80\x80\"", "\"\n\"",
			`"\u0041"`, `[1,]`, `{"a"}`, `[  1]`, "[\n\n1]", `1111111111111111111111111`}},
	"optional members": {`{"properties":{"a":{"type":"integer"},"b":{"type":"boolean"},"c":{"type":"null"},"no":false},"required":["b"]}`,
		[]string{`{"b":true}`, `{"a":1,"b":false,"c":null}`}, []string{`{}`, `{"b":true,"a":1}`, `{"b":true,"d":1}`, `{"b":true,"no":1}`, `3`}},
	"other members": {`{"type":"object","properties":{"a":{"const":1},"ab":{"const":2},"é\"":{"const":3}},"additionalProperties":{"type":"null"},"required":["z"]}`,
		[]string{`{"z":null}`, `{"a":1,"z":null,"abc":null,"":null}`}, []string{`{"z":null,"a":null}`, `{"z":null,"\u00e9\"":null}`}},
	"member counts": {`{"properties":{"a":{"const":1},"b":{"const":1},"c":{"const":1}},"minProperties":2,"maxProperties":2,"additionalProperties":{"const":0}}`,
		[]string{`{"a":1,"c":1}`, `{"b":1,"x":0}`}, []string{`{"a":1}`, `{"a":1,"b":1,"c":1}`, `{"x":0,"x":0}`}},
	"patterned members": {`{"properties":{"xa":{"maximum":3}},"patternProperties":{"^x.{0,2}$":{"type":"integer","minimum":2},"y$":{"type":"null"}},"additionalProperties":{"const":true}}`,
		[]string{`{"xa":2,"xb":7,"ay":null,"xabc":true}`}, []string{`{"xa":1}`, `{"xb":true}`, `{"xy":null}`}},
	"counted items": {`{"type":"array","items":{"type":["boolean","null"]},"minItems":2,"maxItems":4}`,
		[]string{`[true,null]`, `[null, null, null, null]`}, []string{`[]`, `[true]`, `[null,null,null,null,null]`}},
	"tuple": {`{"prefixItems":[{"const":"a"},{"type":"integer"}],"items":{"type":"null"},"minItems":1,"maxItems":3}`,
		[]string{`["a"]`, `["a",2,null]`}, []string{`[]`, `["a",null]`, `["a",2,null,null]`}},
	"items that cannot be": {`{"prefixItems":[{"type":"null"},{"minimum":2,"maximum":1}],"type":"array"}`, []string{`[]`, `[null]`}, []string{`[null,`}},
	"set":                  {`{"items":{"enum":["a","b",1,1.0]},"uniqueItems":true,"minItems":2}`, []string{`[1,"a"]`, `["b","a",1]`}, []string{`["a","a"]`, `[1,1.0]`, `[1]`}},
	"enum": {`{"enum":["a","ab","<é>\n",1,12,1.5,null,[1,{"k":[]}],{},"long one"],"maxLength":4,"minimum":1.2}`,
		[]string{`"a"`, `"ab"`, `"<é>\n"`, `12`, `1.5`, `[1, {"k": []}]`, `{}`}, []string{`1`, `"long one"`, `"b"`}},
	"lengths":                          {`{"type":"string","minLength":3,"maxLength":5}`, []string{`"abc"`, `"😀\ud83d\ude00é\n\\"`}, []string{`"😀é"`, `"abcdef"`}},
	"pattern anywhere":                 {`{"pattern":"\\d{2}x","maxLength":6}`, []string{`"12x"`, `"é12xyz"`}, []string{`"1x"`, `"abcd12x"`}},
	"pattern with gaps in its lengths": {`{"pattern":"^(abc|é😀é😀é)+$","minLength":7,"maxLength":9}`, []string{`"abcabcabc"`, `"abcé😀\u00e9\ud83d\ude00é"`}, []string{`"abcabc"`}},
	"pattern as a count":               {`{"pattern":"^[\\p{Greek}\\s]{2,50000}$","maxLength":3}`, []string{`"α\t"`}, []string{`"α"`, `"αβγδ"`}},
	"classes that dialects differ on":  {`{"pattern":"^\\W\\D\\S.[\\s\\S]$"}`, []string{"\"—é☃x\u00a0\""}, []string{`"é----"`, `"-٣---"`}},
	"integers":                         {`{"type":"integer","exclusiveMinimum":-15,"maximum":203.5}`, []string{`-14`, `0`, `203`, `99`}, []string{`-15`, `204`, `1.0`, `-0`, `1e2`}},
	"far integers":                     {`{"type":"integer","minimum":1e30}`, []string{`1000000000000000000000000000001`}, []string{`999999999999999999999999999999`}},
	"fractions":                        {`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`, []string{`0.5`, `0.000001`, `0.9e-5`}, []string{`0`, `0.0`, `1`, `0.99999999999999999`}},
	"negative":                         {`{"type":"number","minimum":-10.25,"maximum":-9.995}`, []string{`-10`, `-10.25`, `-9.995`, `-10.250`}, []string{`-9.99`, `-10.251`, `-10e0`}},
	"tiny":                             {`{"type":"number","exclusiveMinimum":1e-30,"maximum":2e-30}`, []string{`0.0000000000000000000000000000015`}, []string{`0`}},
	"one point":                        {`{"type":"number","minimum":0.1,"maximum":0.1}`, []string{`0.1`, `0.100`}, []string{`0.11`}},
	"multiples": {`{"anyOf":[{"type":"integer","multipleOf":7,"allOf":[{"multipleOf":1.5}],"minimum":-50,"maximum":1000},{"multipleOf":0.25,"exclusiveMinimum":2000,"maximum":2001}]}`,
		[]string{`-42`, `0`, `987`, `2000.25`, `2000.5`, `2001`}, []string{`7`, `1008`, `2000`, `2000.2`}},
	"recursion": {`{"$defs":{"a/b":{"anyOf":[{"type":"null"},{"$ref":"#"}]},"endless":{"type":"array","minItems":1,"items":{"$ref":"#/$defs/endless"}}},
		"properties":{"l":{"$ref":"#/$defs/a~1b"},"e":{"$ref":"#/$defs/endless"}},"required":["l"],"type":"object"}`,
		[]string{`{"l":{"l":{"l":null}}}`}, []string{`{"l":{}}`, `{"l":null,"e":[[]]}`}},
	"options beside keywords": {`{"properties":{"n":{"type":"integer","minimum":0,"maximum":9},"s":{"type":"null"}},"anyOf":[{"required":["s"]},{"required":["n"],"properties":{"n":{"minimum":8}}}]}`,
		[]string{`{"n":1,"s":null}`, `{"n":8}`}, []string{`{}`, `{"n":1}`}},
	"oneOf": {`{"oneOf":[{"enum":[1,2,"a"]},{"enum":[2,3]},{"type":"number","minimum":4,"exclusiveMaximum":5},{"type":"integer","minimum":5,"maximum":6}]}`,
		[]string{`1`, `3`, `4.5`, `5`}, []string{`2`}},
	"ambiguous": {`{"anyOf":[{"type":"null"},{"properties":{"a":{"$ref":"#"},"x":{"const":1}},"required":["a","x"],"type":"object"},
		{"type":"object","additionalProperties":{"$ref":"#"},"maxProperties":1}]}`, []string{`{"a":{"a":{"a":null,"x":1}},"x":1}`}, []string{`{"b":null,"x":1}`}},
	"formats": {`{"prefixItems":[{"format":"date-time"},{"format":"date"},{"format":"ipv6"},{"format":"uri"},{"format":"uri-reference"},{"format":"hostname"},{"format":"email"},{"format":"duration"}]}`,
		[]string{`["2024-02-29T23:59:59.5+05:30","2000-02-29","2001:db8::1","https://example.com:8080/a?b=c#d","../a","a-b.example","a.b+c@example.com","P1Y2MT3H"]`},
		[]string{`["2023-02-29T00:00:00Z"]`, `["2023-01-01T00:00:00Z","1900-02-29"]`}},
}
