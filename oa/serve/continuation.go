package serve

import (
	"context"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/internal/stoptext"
	"github.com/scoria-ml/scoria/oa/models"
)

// continuation is one candidate for a prompt, with the part of it that the client has not had yet.
type continuation struct {
	request *completionRequest
	prompt  []int32
	drawn   int
	logProb float64 // of all that was drawn

	text   []byte
	reason *string
	scores []placedScore
	// In characters from the prompt's start: the end of the text so far, and of what is certain to precede a stop string.
	end, certain int
}

func newContinuation(r *completionRequest, prompt input, echoed []placedScore) *continuation {
	c := &continuation{request: r, prompt: prompt.ids, end: utf8.RuneCountInString(prompt.text)}
	if c.certain = c.end; r.echo {
		c.text, c.scores = []byte(prompt.text), echoed[:len(echoed):len(echoed)]
	}
	return c
}

// draw calls grown whenever there is more text, and at the end.
func (c *continuation) draw(ctx context.Context, prompt *sharedPrompt, candidate int, grown func()) error {
	model, options := c.request.model, c.request.sampling
	if options.MaxTokens == 0 { // which the library takes for no limit
		c.finish("length", false)
		grown()
		return nil
	}
	options.Seed = c.request.seedFor(candidate)
	stopper := stoptext.New(c.request.stops)
	for token, err := range admitted(ctx, model, prompt, candidate, model.GenerateFromIDs(ctx, c.prompt, options)) {
		if err != nil {
			return err
		}
		c.record(token)
		if model.Tokenizer().IsSpecial(token.ID) {
			spelling, _ := model.Tokenizer().Token(token.ID)
			token.Text += stopper.Mark(spelling)
		}
		text, stopped := stopper.Next(token.Text, token.Stop != "")
		c.text, c.certain = append(c.text, text...), c.certain+utf8.RuneCountInString(text)
		switch {
		case stopped || token.Stop == models.StopEnd:
			c.finish("stop", stopped)
		case token.Stop != "":
			c.finish("length", false)
		case text == "":
			continue
		}
		if grown(); stopped {
			break
		}
	}
	return nil
}

func (c *continuation) record(token models.Token) {
	if c.drawn++; token.Score != nil {
		c.logProb += float64(token.Score.LogProb)
		c.scores = append(c.scores, placedScore{token.ID, token.Score, c.end, false})
	}
	c.end += utf8.RuneCountInString(token.Text)
}

func (c *continuation) finish(reason string, atStopString bool) {
	if c.reason = &reason; !atStopString {
		c.certain = c.end + 1 // the last tokens may have no text
	}
}

func (c *continuation) meanLogProb() float64 { return c.logProb / float64(max(c.drawn, 1)) }

// take returns what is new since the last call. The scores of a stop string's tokens are left out with its text.
func (c *continuation) take(index int) choice {
	piece := choice{Index: index, Text: string(c.text), FinishReason: c.reason}
	ready := 0
	for ready < len(c.scores) && (c.scores[ready].echoed || c.scores[ready].offset < c.certain) {
		ready++
	}
	if c.request.logprobs {
		piece.Logprobs = newLogprobs(c.request.model.Tokenizer(), c.scores[:ready])
	}
	c.text, c.scores = c.text[:0], c.scores[ready:]
	return piece
}
