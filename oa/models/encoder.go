package models

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/bert"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Encoder turns texts into vectors. It is safe for concurrent use.
type Encoder struct {
	parts
	sentenceSettings
	network *bert.Network
}

// Embedding is the vector of one text.
type Embedding struct {
	Vector  []float32
	Tokens  int // how many the model read, its special tokens included
	Dropped int // how many were cut from the end of a text that is over [Encoder.MaxTokens]
}

// LoadEncoder loads a BERT from a folder or by its Hub name. Pooling, normalisation and the limit on tokens follow the
// model's sentence-transformers files. Without those, a text's vector is the mean of its tokens' last hidden states.
func LoadEncoder(ctx context.Context, e *oa.Engine, model string, opts ...Option) (m *Encoder, err error) {
	err = withSource(ctx, e, model, opts, func(s *source) (err error) {
		m, err = s.loadEncoder()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("models.LoadEncoder: %s: %w", model, err)
	}
	return m, nil
}

func (s *source) loadEncoder() (*Encoder, error) {
	config, err := bert.Parse(s.config)
	if err != nil {
		return nil, err
	}
	if s.adapter != nil {
		return nil, fmt.Errorf("adapter_config.json: an adapter on an encoder is %w", oa.ErrUnsupported)
	}
	if s.mix != nil {
		return nil, fmt.Errorf("quantising an encoder is %w", oa.ErrUnsupported)
	}
	m := &Encoder{}
	if m.sentenceSettings, err = s.sentenceSettings(config.Positions); err != nil {
		return nil, err
	}
	m.parts, err = s.load(func(w *checkpoint.Weights) { m.network = config.Load(w) })
	return m, err
}

func (m *Encoder) loaded() bool { return m != nil && m.network != nil }

// Engine returns the engine that holds the weights.
func (m *Encoder) Engine() *oa.Engine {
	if !m.loaded() {
		return nil
	}
	return m.weights.Engine()
}

// Tokenizer returns the model's tokenizer.
func (m *Encoder) Tokenizer() *tokenizer.Tokenizer {
	if !m.loaded() {
		return nil
	}
	return m.tokenizer
}

// Dimensions returns the length of every vector.
func (m *Encoder) Dimensions() int {
	if !m.loaded() {
		return 0
	}
	return len(m.modes) * m.network.Width
}

// VocabSize returns how many token ids the model reads, which may be more than its tokenizer has.
func (m *Encoder) VocabSize() int {
	if !m.loaded() {
		return 0
	}
	return m.network.Vocabulary
}

// MaxTokens returns how many tokens of a text are read, the special tokens included.
func (m *Encoder) MaxTokens() int {
	if !m.loaded() {
		return 0
	}
	return m.maxTokens
}

// Close frees the weights. Calls in progress and later ones fail with [oa.ErrClosed]. Closing again does nothing.
func (m *Encoder) Close() error {
	if m.loaded() {
		m.network.Close()
		m.weights.Close()
	}
	return nil
}

// Tokenize returns the ids that [Encoder.Embed] reads for a text, special tokens included, and how many it drops.
func (m *Encoder) Tokenize(text string) (ids []int32, dropped int) {
	if !m.loaded() {
		return nil, 0
	}
	if m.lowerCase {
		text = strings.ToLower(text)
	}
	return m.tokenizer.EncodeTruncated(text, m.maxTokens)
}

// Embed returns an embedding for each text, in order. It batches them by length itself, so one call with many texts is
// faster than many calls; a text's vector does not depend on the others, but for rounding.
func (m *Encoder) Embed(ctx context.Context, texts []string) ([]Embedding, error) {
	embeddings, err := m.embed(ctx, len(texts), func(i int) ([]int32, int) { return m.Tokenize(texts[i]) })
	if err != nil {
		return nil, fmt.Errorf("models.Encoder.Embed: %w", err)
	}
	return embeddings, nil
}

// EmbedIDs is [Encoder.Embed] for texts that are token ids already. It adds no special token and drops nothing: a text
// that the model has too few positions for is refused.
func (m *Encoder) EmbedIDs(ctx context.Context, texts [][]int32) ([]Embedding, error) {
	embeddings, err := m.embed(ctx, len(texts), func(i int) ([]int32, int) { return texts[i], 0 })
	if err != nil {
		return nil, fmt.Errorf("models.Encoder.EmbedIDs: %w", err)
	}
	return embeddings, nil
}

func (m *Encoder) embed(ctx context.Context, count int, text func(i int) (ids []int32, dropped int)) ([]Embedding, error) {
	if err := checkCall(ctx, m.loaded()); err != nil {
		return nil, err
	}
	embeddings, all := make([]Embedding, count), make([]tokenized, count)
	if err := inParallel(ctx, m.Engine().Threads(), count, func(_ context.Context, i int) error {
		ids, dropped := text(i)
		if err := checkIDs(ids, m.network.Positions, m.network.Vocabulary); err != nil {
			return fmt.Errorf("text %d: %w", i, err)
		}
		embeddings[i], all[i] = Embedding{Tokens: len(ids), Dropped: dropped}, tokenized{ids, &embeddings[i]}
		return nil
	}); err != nil {
		return nil, err
	}
	batches := pack(all, m.network.BatchTokens)
	return embeddings, inParallel(ctx, batching.ShapeOf(m.Engine()).Workers, len(batches), func(ctx context.Context, i int) error {
		return m.embedBatch(ctx, batches[i])
	})
}

func (m *Encoder) embedBatch(ctx context.Context, batch []tokenized) error {
	texts := make([][]int32, len(batch))
	for i, text := range batch {
		texts[i] = text.ids
	}
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		pooled, err := m.network.Encode(ctx, texts, m.pool)
		if err != nil {
			return nil, err
		}
		values, err := pooled.ReadF32()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(values, notFinite) {
			return nil, fmt.Errorf("an embedding is %w", ErrNotFinite)
		}
		for i, vector := range slices.Collect(slices.Chunk(values, m.Dimensions())) {
			batch[i].result.Vector = vector
		}
		return nil, nil
	})
	return err
}
