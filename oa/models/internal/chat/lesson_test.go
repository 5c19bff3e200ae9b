package chat

import (
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
)

// marked spells lessons with braces around what is learned, and a bar after each.
func marked(d *Dialect, lessons []Lesson) string {
	var text strings.Builder
	for _, l := range lessons {
		for i, id := range l.IDs {
			if l.Learned[i] && !l.Learned[i-1] {
				text.WriteString("{")
			}
			if text.WriteString(d.tokenizer.Decode([]int32{id}, false)); l.Learned[i] && (i+1 == len(l.IDs) || !l.Learned[i+1]) {
				text.WriteString("}")
			}
		}
		text.WriteString("|")
	}
	return strings.NewReplacer("<|im_end|>", "$", "<|endoftext|>", "#").Replace(text.String())
}

func TestLessonsHoldTheAssistantsTurnsAndTheirEnds(t *testing.T) {
	words := dialectOf(t, "hermes").tokenizer
	c := Conversation{Turns: []Turn{said(system, "S"), said(user, "Q"), said(assistant, "A"), said(user, "R"), said(assistant, "B"), said(user, "T")}}
	const turn, ask = `{{ m.role[0] }}:{{ m.content }}<|im_end|>`, `{{ 'a:' if add_generation_prompt }}`
	each := func(body string) string { return `{% for m in messages %}` + body + `{% endfor %}` }
	for name, test := range map[string][2]string{
		"plain":               {each(turn+" ") + ask, "s:S$ u:Q$ a:{A$} u:R$ a:{B$}|"},
		"a closing token":     {each(turn) + `{{ 'a:' if add_generation_prompt else '<|endoftext|>' }}`, "s:S$u:Q$a:{A$}u:R$a:{B$}|"},
		"no end token":        {each(`{{ m.role[0] }}:{{ m.content }} `) + ask, "s:S u:Q a:{A#}|s:S u:Q a:A u:R a:{B#}|"},
		"only the last think": {each(`{{ m.role[0] }}:{{ '<think></think>' if loop.last and m.role == 'assistant' }}{{ m.content }}<|im_end|>`) + ask, "s:S$u:Q$a:{<think></think>A$}|s:S$u:Q$a:A$u:R$a:{<think></think>B$}|"},
		"an open thought":     {each(turn) + `{{ 'a:<think>' if add_generation_prompt }}`, "s:S$u:Q$a:{A$}u:R$a:{B$}|"},
		"an empty thought":    {each(turn) + `{{ 'a:<think></think>' if add_generation_prompt }}`, "s:S$u:Q$a:<think></think>{A$}|s:S$u:Q$a:A$u:R$a:<think></think>{B$}|"},
		"a system that moves": {
			each(`{% if m.role == 'user' %}[{{ messages[0].content if loop.last and messages[0].role == 'system' }}{{ m.content }}]{% elif m.role == 'assistant' %} {{ m.content }}<|im_end|>{% endif %}`),
			"[SQ]{ A$}|[Q] A$[SR]{ B$}|",
		},
	} {
		d := must(NewDialect(test[0], words))
		if got := marked(d, must(d.Lessons(t.Context(), c, []int32{endOfText}, 1000))); got != test[1] {
			t.Errorf("%s: got %s, want %s", name, got, test[1])
		}
	}
}

func TestLessonsFollowEachStylesPrompts(t *testing.T) {
	const words = "<|im_end|>"
	for name := range styles {
		d, c := dialectOf(t, name), everything(words)
		c.Turns = append(c.Turns, Turn{Role: assistant, Content: jinja.Quote(words + "The end")})
		for i := range c.Turns {
			c.Turns[i].Reasoning = ""
		}
		lessons := must(d.Lessons(t.Context(), c, []int32{endOfText}, 1<<20))
		var learned []int32
		for _, l := range lessons {
			for i, id := range l.IDs {
				if l.Learned[i] {
					learned = append(learned, id)
				}
			}
		}
		text := d.tokenizer.Decode(learned, true)
		if strings.Count(text, words+"The end") != 1 || !strings.Contains(text, "called_") || strings.Contains(text, "result_") {
			t.Errorf("%s: it learns %q", name, text)
		}
		c.Turns = c.Turns[:len(c.Turns)-1]
		prompt, last := d.Encode(must(d.Render(t.Context(), c))), lessons[len(lessons)-1]
		if !slices.Equal(last.IDs[:len(prompt)], prompt) || last.Learned[len(prompt)-1] || slices.Contains(last.Learned[len(prompt):], false) {
			t.Errorf("%s: the last lesson is %s", name, marked(d, []Lesson{last}))
		}
	}
}
