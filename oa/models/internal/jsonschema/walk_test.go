package jsonschema_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/jsonschema"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

var (
	tokenizerFile = flag.String("tokenizer", "", "a tokenizer.json to walk with, in place of the small vocabulary")
	walks         = flag.Int("walks", 25, "how many texts to draw for each schema")
	walksFile     = flag.String("record", "", "a file for the schemas and texts, for another validator to check")
)

// vocabulary has its end token last.
type vocabulary struct {
	*grammar.Vocabulary
	texts   []string
	closers []int32 // the tokens that a walk favours, so that it ends
}

func newVocabulary() vocabulary {
	var v vocabulary
	if *tokenizerFile != "" {
		t := enginetest.Must(tokenizer.Load(*tokenizerFile))
		for id := range int32(t.VocabSize()) {
			v.texts = append(v.texts, string(t.Bytes(id, false)))
		}
		for _, text := range []string{"\n", `"`, `\`} { // an encoder's vocabulary may lack them
			if !slices.Contains(v.texts, text) {
				v.texts = append(v.texts, text)
			}
		}
	} else {
		for b := range 256 {
			v.texts = append(v.texts, string([]byte{byte(b)}))
		}
		v.texts = append(v.texts, strings.Split(`{"|":|": "|","|"}|"]|]}|}}|},{|[]|""|a"|.",|abc|12|00|99|0.|5,|e-|null|true,|\u|\u00|\ud83d|d8|\"|\\"|é|é"|😀|α|`+
			"\xf0\x9f|\x98\x80|\xa9\"|\n  |,\n| \"|\":\"a", "|")...)
	}
	for id, text := range v.texts {
		if len(text) < 4 && strings.ContainsAny(text, `"]}`) {
			v.closers = append(v.closers, int32(id))
		}
	}
	v.texts = append(v.texts, "")
	v.closers = append(v.closers, v.end())
	v.Vocabulary = grammar.NewVocabulary(v.texts, []int32{v.end()}, nil)
	return v
}

func (v vocabulary) end() int32 { return int32(len(v.texts) - 1) }

// draw picks an allowed token.
func (v vocabulary) draw(allowed []uint64, random *rand.Rand, hurry float64) int32 {
	if random.Float64() < hurry {
		for _, i := range random.Perm(len(v.closers)) {
			if id := v.closers[i]; allowed[id/64]>>(id%64)&1 != 0 {
				return id
			}
		}
	}
	count := 0
	for _, word := range allowed {
		count += bits.OnesCount64(word)
	}
	i, n := 0, random.IntN(count)
	for ; n >= bits.OnesCount64(allowed[i]); i++ {
		n -= bits.OnesCount64(allowed[i])
	}
	word := allowed[i]
	for range n {
		word &= word - 1
	}
	return int32(64*i + bits.TrailingZeros64(word))
}

// walk draws a whole text, or reports that it was too long.
func (v vocabulary) walk(t testing.TB, p *grammar.Parser, random *rand.Rand) (text string, finished bool) {
	m, hurry := enginetest.Must(p.Start()), random.Float64()/2
	for step := range 3000 {
		allowed, err := m.Allowed()
		if err != nil {
			t.Fatalf("after %q: %v", text, err)
		}
		id := v.draw(allowed, random, hurry+float64(step)/1500)
		if text += v.texts[id]; m.Advance(id) != nil {
			t.Fatalf("%q was allowed, and then refused", text)
		}
		if id == v.end() {
			return text, true
		}
	}
	return text, false
}

func (v vocabulary) parser(t testing.TB, schema string) *grammar.Parser {
	t.Helper()
	rule, err := jsonschema.Compile([]byte(schema), false)
	if err != nil {
		t.Fatal(err)
	}
	return grammar.NewParser(rule, v.Vocabulary)
}

func has(p *grammar.Parser, text string) bool {
	m := enginetest.Must(p.Start())
	return m.AdvanceBytes(text) == nil && m.Complete()
}

func allSchemas() map[string]string {
	schemas := map[string]string{}
	for name, e := range examples {
		schemas[name] = e.schema
	}
	for line := range strings.Lines(string(enginetest.Must(os.ReadFile("testdata/emitted.jsonl")))) {
		var emitted struct {
			Name   string
			Schema json.RawMessage
		}
		enginetest.Must(0, json.Unmarshal([]byte(line), &emitted))
		schemas[emitted.Name] = string(emitted.Schema)
	}
	return schemas
}

type ecmaRegexp struct{ *regexp2.Regexp }

func (r ecmaRegexp) MatchString(text string) bool { return enginetest.Must(r.Regexp.MatchString(text)) }

type independent struct {
	*validator.Schema
	source string
}

func independentValidator(schema string) independent {
	c := validator.NewCompiler()
	c.AssertFormat()
	c.AssertContent()
	c.UseRegexpEngine(func(source string) (validator.Regexp, error) {
		r, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
		return ecmaRegexp{r}, err
	})
	enginetest.Must(0, c.AddResource("mem:///schema", enginetest.Must(validator.UnmarshalJSON(strings.NewReader(schema)))))
	return independent{enginetest.Must(c.Compile("mem:///schema")), schema}
}

func expectValid(t *testing.T, s independent, text string) {
	t.Helper()
	value, err := validator.UnmarshalJSON(strings.NewReader(text))
	if err = cmp.Or(err, s.Validate(value)); err != nil || !utf8.ValidString(text) {
		t.Fatalf("%q is not valid under %s: %v", text, s.source, err)
	}
}

func TestEveryWalkEndsInAValidText(t *testing.T) {
	v, schemas := newVocabulary(), allSchemas()
	var record []byte
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		t.Run(name, func(t *testing.T) {
			p, s, random, unfinished := v.parser(t, schemas[name]), independentValidator(schemas[name]), rand.New(rand.NewPCG(1, 2)), 0
			for range *walks {
				text, finished := v.walk(t, p, random)
				if !finished {
					unfinished++
					continue
				}
				expectValid(t, s, text)
				record = fmt.Appendf(record, "%s\n", enginetest.Must(json.Marshal([]string{name, schemas[name], text})))
			}
			if unfinished > *walks/5 {
				t.Errorf("%d of %d texts did not end", unfinished, *walks)
			}
		})
	}
	if *walksFile != "" {
		enginetest.Must(0, os.WriteFile(*walksFile, record, 0o600))
	}
}

func TestWhichTextsAGrammarHas(t *testing.T) {
	v := newVocabulary()
	for name, e := range examples {
		p := v.parser(t, e.schema)
		for _, text := range e.has {
			if expectValid(t, independentValidator(e.schema), text); !has(p, text) {
				t.Errorf("%s lacks %s", name, text)
			}
		}
		for _, text := range e.hasNone {
			if has(p, text) {
				t.Errorf("%s has %s", name, text)
			}
		}
	}
}

// The masks come from tables and caches. Reading each token's bytes uses none of those.
func TestMasksHaveExactlyTheTokensThatCanBeRead(t *testing.T) {
	v, random := newVocabulary(), rand.New(rand.NewPCG(3, 4))
	for _, name := range slices.Sorted(maps.Keys(examples)) {
		p := v.parser(t, examples[name].schema)
		for range max(1, *walks/25) {
			m, text := enginetest.Must(p.Start()), ""
			for id, step := int32(0), 0; id != v.end() && step < 25; step++ {
				allowed := enginetest.Must(m.Allowed())
				for other, bytes := range v.texts[:v.end()] {
					readable := bytes != "" && enginetest.Must(p.Start()).AdvanceBytes(text+bytes) == nil
					if readable != (allowed[other/64]>>(other%64)&1 != 0) {
						t.Fatalf("%s: after %q, %q is readable: %t, and the mask differs", name, text, bytes, readable)
					}
				}
				id = v.draw(allowed, random, 0.1)
				text += v.texts[id]
				enginetest.Must(0, m.Advance(id))
			}
		}
	}
}
