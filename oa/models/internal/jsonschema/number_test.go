package jsonschema_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestARangeHasExactlyItsNumbers(t *testing.T) {
	v, random := newVocabulary(), rand.New(rand.NewPCG(7, 8))
	hundredths := func(n int) string { return strconv.FormatFloat(float64(n)/100, 'f', -1, 64) }
	for i := range 60 {
		low := (random.IntN(2400) - 1200) / []int{1, 25, 100}[i%3] * []int{1, 25, 100}[i%3]
		high, exclusive := low+random.IntN(1500), random.IntN(4)
		kind, step, multiple := "number", 1, ""
		switch i % 4 {
		case 1:
			kind, step = "integer", 100
		case 2:
			step = 25 * (1 + random.IntN(12))
			multiple = `,"multipleOf":` + hundredths(step)
		}
		schema := fmt.Sprintf(`{"type":%q,%q:%s,%q:%s%s}`, kind, []string{"minimum", "exclusiveMinimum"}[exclusive&1], hundredths(low),
			[]string{"maximum", "exclusiveMaximum"}[exclusive/2], hundredths(high), multiple)
		within := func(n int) bool { return n >= low+exclusive&1 && n <= high-exclusive/2 && n%step == 0 }
		if compileError(schema) != nil {
			for n := low; n <= high; n++ {
				if within(n) {
					t.Fatalf("%s is refused, and %s meets it", schema, hundredths(n))
				}
			}
			continue
		}
		p := v.parser(t, schema)
		for n := low - 150; n <= high+150; n++ {
			if got := has(p, hundredths(n)); got != within(n) {
				t.Fatalf("%s has %s: %t", schema, hundredths(n), got)
			}
		}
		s := independentValidator(schema)
		for range 10 {
			text, _ := v.walk(t, p, random)
			expectValid(t, s, text)
		}
	}
}
