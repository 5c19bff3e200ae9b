package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
)

// Lesson is tokens to train on. Those that the assistant writes are learned.
type Lesson struct {
	IDs     []int32
	Learned []bool
}

// Lessons teaches each of the assistant's turns, up to the token that ends it, after the very prompt that Render gives for
// it. Turns share a lesson as long as the template leaves the earlier ones as they were. Ends are the model's own end
// tokens. It stops at the first lesson of more than limit tokens.
func (d *Dialect) Lessons(ctx context.Context, c Conversation, ends []int32, limit int) (lessons []Lesson, _ error) {
	turns := c.Turns
	if d.shows.calls && !d.shows.severalCalls {
		turns = oneCallAtATime(turns)
	}
	for i, turn := range turns {
		if turn.Role != assistant || turn.Unlearned || i == 0 {
			continue
		}
		c.Turns = turns[:i+1]
		next, err := d.lastLesson(ctx, c, ends)
		if err != nil {
			return nil, err
		}
		if n := len(lessons); n > 0 && commonPrefix(lessons[n-1].IDs, next.IDs) == len(lessons[n-1].IDs) {
			for at, learned := range lessons[n-1].Learned {
				next.Learned[at] = next.Learned[at] || learned
			}
			lessons = lessons[:n-1]
		}
		if lessons = append(lessons, next); len(next.IDs) > limit {
			break
		}
	}
	return lessons, nil
}

func (d *Dialect) lastLesson(ctx context.Context, c Conversation, ends []int32) (Lesson, error) {
	before, turn := c, c.Turns[len(c.Turns)-1]
	before.Turns = c.Turns[:len(c.Turns)-1]
	prompt, err := d.Render(ctx, before)
	if err != nil {
		return Lesson{}, err
	}
	text, err := d.renderWhole(ctx, c)
	if err == nil && !strings.HasPrefix(text.String, prompt.String) {
		text, err = d.afterPrompt(ctx, before, prompt, text)
	}
	switch {
	case err != nil:
		return Lesson{}, err
	case endOfQuoted(text) <= endOfQuoted(prompt):
		return Lesson{}, errors.New("it leaves out what the assistant says")
	case !strings.Contains(text.String, strings.TrimSpace(turn.Reasoning)):
		return Lesson{}, errors.New("it leaves out the assistant's reasoning, so the model cannot learn it: remove that, or give another template")
	}
	ids := d.Encode(text)
	start := max(commonPrefix(ids, d.Encode(prompt)), 1)
	if at := slices.IndexFunc(ids[min(start, len(ids)):], func(id int32) bool { return slices.Contains(d.ends, id) || slices.Contains(ends, id) }); at >= 0 {
		ids = ids[:start+at+1]
	} else { // the model must learn to stop, though the template has no token for it
		ids = d.Encode(text.Slice(0, max(len(strings.TrimRightFunc(text.String, unicode.IsSpace)), endOfQuoted(text))))
		ids = append(ids, ends[:min(len(ends), 1)]...)
	}
	learned := make([]bool, len(ids))
	for i := start; i < len(ids); i++ {
		learned[i] = true
	}
	return Lesson{ids, learned}, nil
}

func (d *Dialect) renderWhole(ctx context.Context, c Conversation) (jinja.Text, error) {
	c, err := d.adapt(ctx, c)
	if err != nil {
		return jinja.Text{}, err
	}
	return d.render(ctx, c, false)
}

// afterPrompt joins the prompt to the reply in the whole text, for a template that writes the earlier turns otherwise
// once a reply follows. The two meet where the last of those turns' words end.
func (d *Dialect) afterPrompt(ctx context.Context, before Conversation, prompt, whole jinja.Text) (jinja.Text, error) {
	const tag = "THE_REPLY_GOES_HERE"
	before.Turns = append(slices.Clip(before.Turns), Turn{Role: assistant, Content: jinja.Own(tag)})
	trial, err := d.renderWhole(ctx, before)
	if err != nil {
		return trial, err
	}
	at := strings.LastIndex(trial.String, tag)
	meet := endOfQuoted(trial.Slice(0, max(at, 0)))
	if at < 0 || !strings.HasPrefix(whole.String, trial.String[:meet]) {
		return trial, fmt.Errorf("it does not show where the assistant's turn %d begins", len(before.Turns))
	}
	kept := endOfQuoted(prompt)
	if t := d.thought; t != nil && !strings.Contains(whole.String[meet:], t.close) {
		// An empty thought that only the prompt has is one that the reply will follow.
		header, thought, _ := strings.Cut(prompt.String[kept:], t.open)
		if strings.TrimSpace(thought) == t.close && strings.HasPrefix(whole.String[meet:], header) {
			kept, meet = len(prompt.String), meet+len(header)
		}
	}
	return jinja.Join(prompt.Slice(0, kept), whole.Slice(meet, len(whole.String))), nil
}

func endOfQuoted(t jinja.Text) int {
	if len(t.Quoted) == 0 {
		return 0
	}
	return t.Quoted[len(t.Quoted)-1][1]
}

func commonPrefix(a, b []int32) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
