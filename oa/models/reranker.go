package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Reranker orders documents by how well they answer a query, with a cross-encoder, which reads the two together. It is
// safe for concurrent use.
type Reranker struct {
	classifier *Classifier
	activation nn.Layer
}

// Ranked is a reranker's answer for one document.
type Ranked struct {
	Index int // of the document or the pair
	// Logit is the model's own output, by which documents are ordered.
	Logit float32
	// Relevance is its sigmoid. It lies between 0 and 1 for any model, as the clients of Cohere and Jina expect.
	Relevance float32
	// Score is what CrossEncoder.predict gives: the logit under the activation that the model's files name, or else Relevance.
	Score float32
	// Tokens and Dropped are those of the pair, as in a [Classification].
	Tokens, Dropped int
}

// LoadReranker is [LoadClassifier], and then [Classifier.Reranker].
func LoadReranker(ctx context.Context, e *oa.Engine, model string, opts ...Option) (*Reranker, error) {
	return loadAs(ctx, "models.LoadReranker", e, model, opts, func(s *source) (*Reranker, error) {
		pipeline, err := s.expect(classifies)
		if err != nil {
			return nil, err
		}
		classifier, err := s.classifierOf(pipeline)
		if err != nil {
			return nil, err
		}
		m, err := classifier.reranker()
		if err != nil {
			return nil, errors.Join(err, classifier.Close())
		}
		return m, nil
	})
}

// Reranker returns the model as a cross-encoder, if it has one label. The two share one model, so closing either closes
// both.
func (m *Classifier) Reranker() (*Reranker, error) {
	reranker, err := m.reranker()
	if err != nil {
		return nil, fmt.Errorf("models.Classifier.Reranker: %w", err)
	}
	return reranker, nil
}

func (m *Classifier) reranker() (*Reranker, error) {
	if err := checkCall(context.Background(), m.core().network != nil); err != nil {
		return nil, err
	}
	if len(m.labels) != 1 {
		return nil, fmt.Errorf("the model has %d labels, and reranking by more than one is %w", len(m.labels), oa.ErrUnsupported)
	}
	activation, err := m.pipeline.ScoreActivation()
	return &Reranker{m, activation}, err
}

// Classifier returns the model as a classifier, whose Model and Save serve for both.
func (m *Reranker) Classifier() *Classifier {
	if m == nil {
		return nil
	}
	return m.classifier
}

// Engine returns the engine that holds the weights.
func (m *Reranker) Engine() *oa.Engine { return m.Classifier().Engine() }

// Tokenizer returns the model's tokenizer.
func (m *Reranker) Tokenizer() *tokenizer.Tokenizer { return m.Classifier().Tokenizer() }

// MaxTokens returns how many tokens of a query and a document together are read, the special tokens included.
func (m *Reranker) MaxTokens() int { return m.Classifier().MaxTokens() }

// Close is [Encoder.Close] for a reranker.
func (m *Reranker) Close() error { return m.Classifier().Close() }

// Rerank returns an answer for each document, best first, and of equal ones the earlier first. A pair that is too long is
// cut as [tokenizer.Tokenizer.EncodePair] says.
func (m *Reranker) Rerank(ctx context.Context, query string, documents []string) ([]Ranked, error) {
	pairs := make([]Pair, len(documents))
	for i, document := range documents {
		pairs[i] = Pair{query, document}
	}
	ranked, err := m.score(ctx, pairs)
	if err != nil {
		return nil, fmt.Errorf("models.Reranker.Rerank: %w", err)
	}
	slices.SortStableFunc(ranked, func(a, b Ranked) int { return cmp.Compare(b.Logit, a.Logit) })
	return ranked, nil
}

// Score returns an answer for each pair of a query and a document, in order.
func (m *Reranker) Score(ctx context.Context, pairs []Pair) ([]Ranked, error) {
	ranked, err := m.score(ctx, pairs)
	if err != nil {
		return nil, fmt.Errorf("models.Reranker.Score: %w", err)
	}
	return ranked, nil
}

func (m *Reranker) score(ctx context.Context, pairs []Pair) ([]Ranked, error) {
	c := m.Classifier()
	if err := checkCall(ctx, c != nil); err != nil {
		return nil, err
	}
	head := c.checkedHead(2)
	both := func(hidden *oa.Matrix) *oa.Matrix {
		logits := head(hidden)
		return oa.Chain(oa.Concat([]*oa.Matrix{logits, m.activation.Forward(logits)}, 1))
	}
	answers, err := c.logits(ctx, both, len(pairs), c.encodePairs(c.pipeline.Prompts[c.pipeline.DefaultPrompt], pairs))
	if err != nil {
		return nil, err
	}
	ranked := make([]Ranked, len(answers))
	for i, a := range answers {
		ranked[i] = Ranked{Index: i, Logit: a.Logits[0], Relevance: sigmoid(a.Logits[0]), Score: a.Logits[1], Tokens: a.Tokens, Dropped: a.Dropped}
	}
	return ranked, nil
}
