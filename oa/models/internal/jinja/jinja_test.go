package jinja

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"time"
)

var answersFile = flag.String("answers", "testdata/answers.json", "what scripts/models/chat.py recorded")

var recordedAt = time.Date(2025, time.March, 4, 15, 6, 7, 0, time.UTC)

func render(ctx context.Context, source string, variables map[string]Value) (Text, error) {
	template, err := Parse(source)
	if err != nil {
		return Text{}, err
	}
	return template.Render(ctx, variables, recordedAt)
}

type answers struct {
	Inputs    []map[string]json.RawMessage
	Templates []struct {
		Name, Source string
		Texts        []*string // for each input; nil for an error
	}
}

func readAnswers(t testing.TB) (a answers, inputs []map[string]Value) {
	text, err := os.ReadFile(*answersFile)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	for _, input := range a.Inputs {
		variables := map[string]Value{}
		for name, text := range input {
			if err == nil {
				variables[name], err = FromJSON(text)
			}
		}
		inputs = append(inputs, variables)
	}
	if err != nil || len(a.Templates) == 0 {
		t.Fatal(len(a.Templates), err)
	}
	return a, inputs
}

func TestRendersAsTransformersDoes(t *testing.T) {
	a, inputs := readAnswers(t)
	for _, template := range a.Templates {
		for i, want := range template.Texts {
			got, err := render(t.Context(), template.Source, inputs[i])
			if (err != nil) != (want == nil) {
				t.Errorf("%s, input %d: got %.80q and the error %v", template.Name, i, got.String, err)
			} else if want != nil && got.String != *want {
				same := 0
				for same < min(len(*want), len(got.String)) && got.String[same] == (*want)[same] {
					same++
				}
				same = max(0, same-20)
				t.Errorf("%s, input %d: got %.100q, want %.100q", template.Name, i, got.String[same:], (*want)[same:])
			}
		}
	}
	t.Logf("%d templates on %d inputs", len(a.Templates), len(inputs))
}

func TestQuotedTextStaysQuoted(t *testing.T) {
	for source, want := range map[string]string{
		`a{{ x }}{{ x }}b`:                                                   "a« <é>  <é> »b",
		`{{ ('[' + x + ']')[1:] | trim }}`:                                   "«<é> »]",
		`{{ x.split('é') | join('+') }}`:                                     "« <»+«> »",
		`{{ x | replace('é', '<t>') }}`:                                      "« <»<t>«> »",
		`{{ '<t>'.replace('t', x) }}`:                                        "<« <é> »>",
		`{{ x | upper }}{{ 'a' | upper }}`:                                   "« <É> »A",
		`{% for c in x.strip() %}{{ c }}-{% endfor %}`:                       "«<»-«é»-«>»-",
		`{{ {'k': x, x: 1} | tojson }}`:                                      `{"k": "« <é> »", "« <é> »": 1}`,
		`{{ [x] }}`:                                                          `[«' <é> '»]`,
		`{{ '<{}>'.format(x) }}{{ '<%s>' % x }}`:                             "<« <é> »><« <é> »>",
		`{{ x.format() }}{{ x % () }}{{ x * 2 }}`:                            "« <é>  <é>  <é>  <é> »",
		`{% macro m(v) %}<{{ v[::-1] }}{% endmacro %}{{ m(x) }}`:             "<« >é< »",
		`{% set s %}<{{ x }}{% endset %}{{ s | indent(1, 1) }}`:              " <« <é> »",
		`{{ strftime_now(x) }}{{ dict(**{x: 1}) | first }}`:                  "« <é>  <é> »",
		`{% macro m() %}{{ kwargs | first }}{% endmacro %}{{ m(**{x: 1}) }}`: "« <é> »",
	} {
		text, err := render(t.Context(), source, map[string]Value{"x": Quote(" <é> ")})
		got := text.String
		for i := len(text.Quoted) - 1; i >= 0; i-- {
			span := text.Quoted[i]
			got = got[:span[0]] + "«" + got[span[0]:span[1]] + "»" + got[span[1]:]
		}
		if got != want || err != nil {
			t.Errorf("%s gives %q and %v, want %q", source, got, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	const often = `{% set n = namespace(v='ab', l=[1]) %}{% for i in range(9999) %}`
	for _, source := range []string{
		`{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}`,
		`{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}`,
		`{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}`,
		often + `{% set n.v = n.v ~ n.v %}{% endfor %}`,
		often + `{% set n.l = n.l + n.l %}{% endfor %}`,
		often + `{% set n.l = [n.l] %}{% endfor %}{{ n.l | tojson }}`,
		often + `{{ 'x' * 1000000 }}{% endfor %}`,
		`{{ 'x' * 99999999999 }}`, `{{ [1] * 99999999999 }}`, `{{ 9 ** 999999 }}`, `{{ [1] | tojson(indent=9999999999) }}`,
		`{{ ` + strings.Repeat("- ", 9999) + `1 }}`, `{{ 1` + strings.Repeat("+1", 9999) + ` }}`, strings.Repeat("{% if 1 %}", 9999),
		strings.Repeat(" ", MaxSourceBytes+1),
	} {
		if _, err := render(t.Context(), source, nil); !errors.Is(err, ErrLimit) {
			t.Errorf("%.90s: %v", source, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := render(ctx, "text", nil); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if _, err := FromJSON([]byte(strings.Repeat("[", 999) + strings.Repeat("]", 999))); !errors.Is(err, ErrLimit) {
		t.Error(err)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for source, want := range map[string]string{
		"\r\n\r\n{{ a.b }}":                  "line 3: a is undefined",
		"{# \n #}{% if 1 %}\n{% endfor %}":   `line 3: the tag "endfor" is unknown or out of place`,
		"\n{{ raise_exception('No ' ~ 1) }}": "line 2: No 1",
	} {
		if _, err := render(t.Context(), source, nil); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", source, err, want)
		}
	}
}

// No template panics, and its quoted ranges are in order and within its text.
func FuzzRender(f *testing.F) {
	a, inputs := readAnswers(f)
	for _, template := range a.Templates {
		f.Add(template.Source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		text, _ := render(t.Context(), source, inputs[0])
		end := -1
		for _, span := range text.Quoted {
			if span[0] <= end || span[1] <= span[0] || span[1] > len(text.String) {
				t.Fatal(text)
			}
			end = span[1]
		}
	})
}
