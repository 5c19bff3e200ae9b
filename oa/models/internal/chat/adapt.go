package chat

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
)

const aboutTools = `You have these tools:
{% for tool in tools %}
{{ tool.function | tojson }}
{% endfor %}

To use a tool, reply with a call in this form. Its result will follow in <tool_response>.
<tool_call>
{"name": "name_of_the_tool", "arguments": {"argument": "value"}}
</tool_call>`

// adapt rewrites what the template would drop or refuse into what it shows, so that the model reads all of it.
func (d *Dialect) adapt(ctx context.Context, c Conversation) (Conversation, error) {
	c.Turns = slices.Clone(c.Turns)
	for i := range c.Turns {
		d.adaptTurn(&c.Turns[i])
	}
	if !d.shows.tools && len(c.Tools) > 0 {
		if !c.Uncalled {
			about, err := describe(ctx, c.Tools)
			if err != nil {
				return c, err
			}
			if !instructs(c.Turns[0]) {
				c.Turns = slices.Insert(c.Turns, 0, Turn{Role: system})
			}
			c.Turns[0].Content = paragraphs(c.Turns[0].Content, about)
		}
		c.Tools = nil
	}
	if d.shows.calls && !d.shows.severalCalls {
		c.Turns = oneCallAtATime(c.Turns)
	}
	c.Turns = d.fold(c.Turns)
	return c, nil
}

func describe(ctx context.Context, tools []Tool) (jinja.Text, error) {
	template, err := jinja.Parse(aboutTools)
	if err != nil {
		return jinja.Text{}, err
	}
	return template.Render(ctx, map[string]jinja.Value{"tools": toolValues(tools, false)}, time.Time{})
}

func instructs(t Turn) bool { return t.Role == system || t.Role == developer }

func paragraphs(texts ...jinja.Text) jinja.Text {
	var parts []jinja.Text
	for _, text := range texts {
		if text.String != "" {
			parts = append(parts, jinja.Own("\n\n"), text)
		}
	}
	return jinja.Join(parts[min(1, len(parts)):]...)
}

func (d *Dialect) adaptTurn(t *Turn) {
	if t.Role == developer && !d.shows.developer {
		t.Role = system
	}
	if !d.shows.anyID {
		t.Calls = slices.Clone(t.Calls)
		for i := range t.Calls {
			t.Calls[i].ID = nineCharacters(t.Calls[i].ID)
		}
		if t.Role == tool {
			t.CallID = nineCharacters(t.CallID)
		}
	}
	switch {
	case len(t.Calls) == 0:
	case !d.shows.calls && !d.style.channels:
		t.Content, t.Calls = paragraphs(t.Content, d.style.write(t.Calls)), nil
	case d.style.channels && t.Reasoning != "": // it takes either, and writes both as reasoning
		t.Content, t.Reasoning = paragraphs(jinja.Quote(t.Reasoning), t.Content), ""
	}
}

func nineCharacters(id string) string {
	if len(id) == 9 {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])[:9]
}

// write spells calls as the model would have.
func (s *style) write(calls []Call) jinja.Text {
	gap := "\n"
	if s.listStart != "" {
		gap = " "
	}
	before, after, _ := strings.Cut(s.heads[0], "NAME")
	parts := []jinja.Text{jinja.Own(s.openers[0] + strings.Trim(gap, " ") + s.listStart)}
	for i, call := range calls {
		if i > 0 {
			parts = append(parts, jinja.Own(s.separator+gap))
		}
		parts = append(parts, jinja.Own(before), jinja.Quote(call.Name), jinja.Own(after+" "), jinja.Quote(call.JSON), jinja.Own(s.tail))
	}
	return jinja.Join(append(parts, jinja.Own(s.listEnd))...)
}

// oneCallAtATime gives each call a turn of its own, followed by its results.
func oneCallAtATime(turns []Turn) (split []Turn) {
	for i := 0; i < len(turns); i++ {
		turn := turns[i]
		if len(turn.Calls) < 2 {
			split = append(split, turn)
			continue
		}
		places, results := map[string]int{}, make([][]Turn, len(turn.Calls))
		for place, call := range turn.Calls {
			places[call.ID] = place
		}
		for n := 0; i+1 < len(turns) && turns[i+1].Role == tool; i, n = i+1, n+1 {
			place, known := places[turns[i+1].CallID]
			if !known || len(places) < len(results) { // the ids do not tell, so the order does
				place = min(n, len(results)-1)
			}
			results[place] = append(results[place], turns[i+1])
		}
		for place, call := range turn.Calls {
			turn.Calls = []Call{call}
			split, turn = append(append(split, turn), results[place]...), Turn{Role: assistant, Unlearned: turn.Unlearned}
		}
	}
	return split
}

// fold joins the first instructions if the template takes only one, and gives the user the words of any role that it
// lacks. Those join their neighbours, since many templates want the user and the assistant to alternate.
func (d *Dialect) fold(turns []Turn) (folded []Turn) {
	var contents [][]jinja.Text
	leading, lastMoved := true, false
	takesFirst := d.shows.system && (d.shows.systemToTheEnd || turns[len(turns)-1].Role == user)
	for _, t := range turns {
		leading = leading && instructs(t)
		moved := instructs(t) && !d.shows.lateSystem && (!leading || !takesFirst)
		if t.Role == tool && !d.shows.results {
			t.Content, moved = jinja.Join(jinja.Own("<tool_response>\n"), t.Content, jinja.Own("\n</tool_response>")), true
		}
		if moved {
			t = Turn{Role: user, Content: t.Content}
		}
		last := len(folded) - 1
		if last >= 0 && (leading && !d.shows.lateSystem || (moved || lastMoved) && t.Role == user && folded[last].Role == user) {
			contents[last] = append(contents[last], t.Content)
		} else {
			folded, contents = append(folded, t), append(contents, []jinja.Text{t.Content})
		}
		lastMoved = moved
	}
	for i := range folded {
		folded[i].Content = paragraphs(contents[i]...)
	}
	return folded
}
