package jsonschema_test

import (
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
)

const (
	orderSchema = `{"type":"object","additionalProperties":false,"required":["id","customer","status","items","note"],"properties":{
		"id":{"type":"string","format":"uuid"},"placed":{"type":"string","format":"date-time"},
		"customer":{"type":"object","required":["name","email"],"properties":{"name":{"type":"string","minLength":1,"maxLength":60},
			"email":{"type":"string","format":"email"},"city":{"type":"string","pattern":"^[A-Za-z ]+(<n>)?$","maxLength":40}}},
		"status":{"enum":["open","paid","shipped"]},
		"items":{"type":"array","minItems":1,"maxItems":20,"items":{"type":"object","required":["sku","title","count","price"],"properties":{
			"sku":{"type":"string","pattern":"^[A-Z]{3}-\\d{4}(<n>)?$"},"title":{"type":"string"},
			"count":{"type":"integer","minimum":1,"maximum":99},"price":{"type":"number","exclusiveMinimum":0}}}},
		"note":{"anyOf":[{"type":"string","maxLength":200},{"type":"null"}]}}}`
	order = `{
  "id": "3f2b8c1e-9d4a-4e7b-8a15-6c0d2e9f7b31",
  "placed": "2025-03-14T09:26:53Z",
  "customer": {"name": "Zoë Example", "email": "zoe@example.com", "city": "San Francisco"},
  "status": "paid",
  "items": [
    {"sku": "BAS-1042", "title": "Polished basalt bookend, large", "count": 2, "price": 34.5},
    {"sku": "PUM-0007", "title": "Natural pumice stone with a cotton cord", "count": 12, "price": 3.99}
  ],
  "note": "Please leave the parcel with the neighbour at number 12 if nobody answers the door, and do not bend it."
}`
	// Each token leads to a state that has not been met.
	sentenceSchema = `{"type":"string","pattern":"^[A-Z][a-z ,]{10,200}\\.(<n>)?$"}`
	sentence       = `"Please leave the parcel with the neighbour across the road if nobody answers the door, and do not bend it."`
)

// split takes the longest token each time.
func (v vocabulary) split(b *testing.B, text string) (ids []int32) {
	for text != "" {
		longest := v.end()
		for id, bytes := range v.texts {
			if len(bytes) > len(v.texts[longest]) && strings.HasPrefix(text, bytes) {
				longest = int32(id)
			}
		}
		if longest == v.end() {
			b.Fatalf("no token starts %.20q", text)
		}
		ids, text = append(ids, longest), text[len(v.texts[longest]):]
	}
	return append(ids, v.end())
}

// BenchmarkMask follows one answer, and wants -tokenizer. A new schema has patterns of its own, and its time includes compiling.
func BenchmarkMask(b *testing.B) {
	v, variant := newVocabulary(), 0
	for _, c := range []struct {
		name, schema, text string
		isNew              bool
	}{
		{"order/new", orderSchema, order, true}, {"order/known", orderSchema, order, false},
		{"object/new", `{"type":"object"}`, order, true}, {"object/known", `{"type":"object"}`, order, false},
		{"sentence/new", sentenceSchema, sentence, true}, {"sentence/known", sentenceSchema, sentence, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, ids := v.parser(b, c.schema), v.split(b, c.text)
			for b.Loop() {
				if variant++; c.isNew {
					p = v.parser(b, strings.ReplaceAll(c.schema, "<n>", string(rune(0x4e00+variant%20000))))
				}
				m := enginetest.Must(p.Start())
				for _, id := range ids {
					enginetest.Must(m.Allowed())
					enginetest.Must(0, m.Advance(id))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/1e3/float64(b.N*len(ids)), "µs/token")
		})
	}
}
