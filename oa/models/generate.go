package models

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// GenerateOptions say how tokens are drawn, and how many. The zero value takes the likeliest token each time, until the
// model ends the text or its context is full.
type GenerateOptions struct {
	// MaxTokens is the most tokens to draw. Zero is no limit.
	MaxTokens int
	// Temperature divides the logits. Zero takes the likeliest token.
	Temperature float32
	// TopK keeps only that many of the likeliest tokens. Zero keeps all.
	TopK int
	// TopP then keeps the fewest whose share of the probability reaches it. Zero, like 1, keeps all.
	TopP float32
	// MinP then drops those whose probability is under that share of the likeliest one's.
	MinP float32
	// Seed fixes the draws: the same seed and options give the same text, under any load and whatever is in the cache.
	Seed uint64
	// IgnoreEnd goes on past the model's end-of-text token.
	IgnoreEnd bool
	// Format lets only those tokens be drawn that keep the text in that format. The text is whole if it stops with [StopEnd].
	Format *Format

	// LogitBias is added to the logits of those tokens, before the temperature.
	LogitBias *LogitBias
	// FrequencyPenalty is taken from a token's logit for each time that it has been drawn, and PresencePenalty once if it
	// has been drawn at all. The prompt does not count.
	FrequencyPenalty, PresencePenalty float32
	// RepetitionPenalty shrinks by that factor the logit of each token that is in the prompt or has been drawn, as
	// transformers does. 1 is none, and zero is the model's own.
	RepetitionPenalty float32

	// NoSpeculation reads one token a step. Otherwise likely tokens are checked several at a time: those that followed the
	// same words earlier in the text, or those of [WithDraft]'s model. The text is the same either way.
	NoSpeculation bool

	// Scores gives each [Token] a [Score], with that many Alternatives.
	Scores       bool
	Alternatives int
}

// LogitBias maps token ids to what is added to their logits, as in &LogitBias{50256: -100}. [GenerateOptions] points to
// one, and so compares with ==.
type LogitBias map[int32]float32

func (o GenerateOptions) check() error {
	switch {
	case o.MaxTokens < 0:
		return fmt.Errorf("%w: MaxTokens must be at least 0, got %d", oa.ErrArgument, o.MaxTokens)
	case !(o.Temperature >= 0 && o.Temperature <= math.MaxFloat32):
		return fmt.Errorf("%w: Temperature must be finite and at least 0, got %v", oa.ErrArgument, o.Temperature)
	case o.TopK < 0:
		return fmt.Errorf("%w: TopK must be at least 0, got %d", oa.ErrArgument, o.TopK)
	case !(o.TopP >= 0 && o.TopP <= 1):
		return fmt.Errorf("%w: TopP must lie in [0, 1], got %v", oa.ErrArgument, o.TopP)
	case !(o.MinP >= 0 && o.MinP <= 1):
		return fmt.Errorf("%w: MinP must lie in [0, 1], got %v", oa.ErrArgument, o.MinP)
	case o.RepetitionPenalty != 0 && !(o.RepetitionPenalty >= 1e-3 && o.RepetitionPenalty <= 1e3):
		return fmt.Errorf("%w: RepetitionPenalty must be 0 or lie in [0.001, 1000], got %v", oa.ErrArgument, o.RepetitionPenalty)
	case notFinite(o.FrequencyPenalty) || notFinite(o.PresencePenalty):
		return fmt.Errorf("%w: FrequencyPenalty and PresencePenalty must be finite", oa.ErrArgument)
	case o.Format != nil && o.IgnoreEnd:
		return fmt.Errorf("%w: a text with a Format ends, so IgnoreEnd cannot apply", oa.ErrArgument)
	case o.Alternatives < 0 || o.Alternatives > 0 && !o.Scores:
		return fmt.Errorf("%w: Alternatives must be at least 0, and needs Scores, got %d", oa.ErrArgument, o.Alternatives)
	}
	return nil
}

// Token is one step of a continuation.
type Token struct {
	ID int32
	// Text is whole UTF-8 characters. It is empty for a special token, and for one that holds only part of a character.
	Text string
	// Stop is empty but for the last token.
	Stop StopReason
	// Score is nil unless [GenerateOptions] ask for it.
	Score *Score
	// Cached is how many of the prompt's tokens were found in the KV cache, and not read again.
	Cached int
}

// StopReason says why a continuation ends.
type StopReason string

// The reasons to stop.
const (
	StopEnd       StopReason = "end"        // the model drew its end-of-text token
	StopMaxTokens StopReason = "max_tokens" // [GenerateOptions] allowed no more
	StopContext   StopReason = "context"    // the text outgrew [Decoder.ContextLength], or all of [WithCacheBytes]
)

// A refusal says how many tokens a prompt has, unless counting them would take long.
const mostCountedBytes = 64 << 10

// Generate yields the tokens that continue a prompt, each as soon as it is drawn. An error is the last thing yielded.
// Leaving the loop, or the end of ctx, stops the work and frees the text's pages of the KV cache. Concurrent calls share
// batches, and wait in their order when those or the cache are full.
//
// The prompt is taken as it is: [Decoder.Chat] is the call that writes a chat model's markers. An empty one
// stands for the model's begin-of-text token, and one over [Decoder.ContextLength] is refused.
func (m *Decoder) Generate(ctx context.Context, prompt string, options GenerateOptions) iter.Seq2[Token, error] {
	return m.tokens(ctx, "Generate", func() ([]int32, error) {
		if len(prompt) <= mostCountedBytes {
			return m.tokenizer.Encode(prompt), nil
		}
		ids, fits := m.tokenizer.EncodeWithin(prompt, m.ContextLength())
		if !fits {
			return nil, fmt.Errorf("the prompt: %w: it has too many tokens, and the model reads 1 to %d", oa.ErrArgument, m.ContextLength())
		}
		return ids, nil
	}, options)
}

// GenerateFromIDs is [Decoder.Generate] for a prompt that is token ids already. It adds no special token to them.
func (m *Decoder) GenerateFromIDs(ctx context.Context, prompt []int32, options GenerateOptions) iter.Seq2[Token, error] {
	return m.tokens(ctx, "GenerateFromIDs", func() ([]int32, error) { return prompt, nil }, options)
}

func (m *Decoder) tokens(ctx context.Context, method string, prompt func() ([]int32, error), o GenerateOptions) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		var ids []int32
		err := cmp.Or(checkCall(ctx, m.loaded()), o.check())
		if err == nil {
			ids, err = prompt()
		}
		if err == nil {
			err = m.generate(ctx, ids, o, func(t Token) bool { return yield(t, nil) })
		}
		if err != nil {
			yield(Token{}, fmt.Errorf("models.Decoder.%s: %w", method, err))
		}
	}
}

func (m *Decoder) generate(ctx context.Context, prompt []int32, o GenerateOptions, yield func(Token) bool) error {
	if len(prompt) == 0 {
		prompt = m.generation.Begin
	}
	if err := m.checkPrompt(prompt); err != nil {
		return err
	}
	c := &continuation{ends: m.generation.End, room: m.scheduler.Longest() - len(prompt), text: m.tokenizer.NewStream(true)}
	var err error
	if c.sampler, err = m.newSampler(o, len(prompt)); err != nil {
		return err
	}
	for _, id := range prompt { // a token may decode otherwise at the start of a text, without its space
		c.text.Next(id)
	}
	return m.scheduler.Draw(ctx, prompt, c, !o.NoSpeculation, yield)
}

// continuation turns the ids that its sampler picks into tokens.
type continuation struct {
	*sampler
	ends []int32
	room int // in the context, after the prompt
	text *tokenizer.Stream
}

func (c *continuation) Accept(id int32, logits *oa.Matrix, reused int) (token Token, last bool, err error) {
	token = Token{ID: id, Cached: reused}
	if token.Score, err = c.accept(id, logits); err != nil {
		return token, true, err
	}
	token.Text = c.text.Next(id)
	switch {
	case !c.IgnoreEnd && slices.Contains(c.ends, id):
		token.Stop, token.Text = StopEnd, ""
	case c.step == c.MaxTokens:
		token.Stop = StopMaxTokens
	case c.step > c.room:
		token.Stop = StopContext
	default:
		return token, false, nil
	}
	token.Text += c.text.Flush()
	return token, true, nil
}
