package models

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

const (
	usualPerplexityContext = 512
	leastPerplexityContext = 3 // a first half, and a token to predict another from
)

// PerplexityOptions say how a text is measured.
type PerplexityOptions struct {
	// Context is the number of tokens in a chunk. Zero is 512, or the model's context if that is less.
	Context int
	// Progress, if not nil, is called after each chunk.
	Progress func(done, chunks int)
}

// Perplexity is how surprised a model is by a text.
type Perplexity struct {
	// Value is e to the mean cross-entropy, so lower is better. Error is its standard error, as a sample of such texts.
	Value, Error float64
	// Tokens is how many were scored.
	Tokens int
}

// Perplexity measures a text as llama.cpp's llama-perplexity does, so that their figures can be compared. The text is
// cut into chunks, and a remainder is left out unless it is all there is. Each chunk is read alone, and its second half
// is scored. Where the tokenizer starts a text with a special token, that replaces the first of each chunk.
func (m *Decoder) Perplexity(ctx context.Context, text string, options PerplexityOptions) (Perplexity, error) {
	p, err := m.perplexity(ctx, text, options)
	if err != nil {
		return Perplexity{}, fmt.Errorf("models.Decoder.Perplexity: %w", err)
	}
	return p, nil
}

func (m *Decoder) perplexity(ctx context.Context, text string, o PerplexityOptions) (p Perplexity, err error) {
	if err := checkCall(ctx, m.loaded()); err != nil {
		return p, err
	}
	length := cmp.Or(o.Context, min(usualPerplexityContext, m.ContextLength()))
	if length < leastPerplexityContext || length > m.ContextLength() {
		return p, fmt.Errorf("%w: the context must be from %d to the model's %d, got %d", oa.ErrArgument, leastPerplexityContext, m.ContextLength(), length)
	}
	ids := m.tokenizer.Encode(text)
	if length = min(length, len(ids)); length < leastPerplexityContext {
		return p, fmt.Errorf("%w: the text has %d tokens, and needs at least %d", oa.ErrArgument, len(ids), leastPerplexityContext)
	}
	if err := checkIDs(ids, len(ids), m.VocabSize()); err != nil {
		return p, err
	}
	begin, hasBegin := m.tokenizer.BeginID()
	begins := hasBegin && slices.Index(m.tokenizer.Encode(""), begin) == 0
	var sum, squares float64
	for i, chunks := 0, len(ids)/length; i < chunks; i++ {
		chunk := ids[i*length:][:length]
		if begins {
			chunk[0] = begin
		}
		scores, err := m.scoreFrom(ctx, chunk, length/2+1, 0)
		if err != nil {
			return p, err
		}
		for _, s := range scores {
			loss := -float64(s.LogProb)
			sum, squares = sum+loss, squares+loss*loss
		}
		if p.Tokens += len(scores); o.Progress != nil {
			o.Progress(i+1, chunks)
		}
	}
	mean := sum / float64(p.Tokens)
	p.Value = math.Exp(mean)
	p.Error = p.Value * math.Sqrt(max(squares/float64(p.Tokens)-mean*mean, 0)/float64(max(p.Tokens-1, 1)))
	return p, nil
}
