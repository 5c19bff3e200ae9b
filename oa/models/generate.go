package models

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/generation"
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
	// Seed fixes the draws: the same seed and options give the same text, whatever else the engine is doing.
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
}

// StopReason says why a continuation ends.
type StopReason string

// The reasons to stop.
const (
	StopEnd       StopReason = "end"        // the model drew its end-of-text token
	StopMaxTokens StopReason = "max_tokens" // [GenerateOptions] allowed no more
	StopContext   StopReason = "context"    // the text outgrew [Decoder.ContextLength]
)

// A refusal says how many tokens a prompt has, unless counting them would take long.
const mostCountedBytes = 64 << 10

// Generate yields the tokens that continue a prompt, each as soon as it is drawn. An error is the last thing yielded.
// Leaving the loop, or the end of ctx, stops the work and frees the KV cache.
//
// The prompt is taken as it is: a chat model's markers, such as <|im_start|>, are the caller's to write. An empty one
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

func (m *Decoder) generate(ctx context.Context, unread []int32, o GenerateOptions, yield func(Token) bool) error {
	if len(unread) == 0 {
		unread = m.generation.Begin
	}
	if err := m.checkPrompt(unread); err != nil {
		return err
	}
	sampler, err := newSampler(o, m.VocabSize())
	if err != nil {
		return err
	}
	if o.Format != nil {
		if sampler.constraint, err = m.constraintFor(o.Format); err != nil {
			return err
		}
	}
	rules, err := m.generation.Start(len(unread), o.Temperature > 0, o.IgnoreEnd)
	if err != nil {
		return err
	}
	sequence := m.network.NewSequence()
	defer sequence.Close()
	text := m.tokenizer.NewStream(true)
	for _, id := range unread { // a token may decode otherwise at the start of a text, without its space
		text.Next(id)
	}
	for drawn, room := 0, m.network.Context-len(unread); ; drawn++ {
		token, err := draw(ctx, sequence, rules, unread, sampler)
		if err != nil {
			return err
		}
		token.Text = text.Next(token.ID)
		switch {
		case !o.IgnoreEnd && slices.Contains(m.generation.End, token.ID):
			token.Stop, token.Text = StopEnd, ""
		case drawn+1 == o.MaxTokens:
			token.Stop = StopMaxTokens
		case drawn == room:
			token.Stop = StopContext
		}
		if token.Stop != "" {
			token.Text += text.Flush()
		}
		if !yield(token) || token.Stop != "" {
			return nil
		}
		unread = []int32{token.ID}
	}
}

// draw appends tokens to the sequence and picks the next.
func draw(ctx context.Context, sequence *causal.Sequence, rules *generation.Text, unread []int32, s *sampler) (token Token, err error) {
	_, err = oa.Scope(func() ([]*oa.Matrix, error) {
		own, err := sequence.Append(ctx, unread, 1)
		logits := own
		if err == nil {
			if s.Scores { // the rules write in place
				logits = own.Clone()
			}
			err = rules.Adjust(logits, sequence.IDs())
		}
		if err != nil {
			return nil, err
		}
		token, err = s.next(own, logits)
		return nil, err
	})
	return token, err
}
