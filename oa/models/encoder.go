package models

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/bert"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

// Encoder turns texts into vectors. It is safe for concurrent use.
type Encoder struct {
	parts
	sentenceSettings
	network *bert.Network
	engine  *oa.Engine
}

// Embedding is the vector of one text.
type Embedding struct {
	Vector  []float32
	Tokens  int // how many the model read, its special tokens included
	Dropped int // how many were cut from the end of a text that is over [Encoder.MaxTokens]
}

// LoadEncoder loads a BERT from a folder or by its Hub name. Pooling, normalisation and the limit on tokens follow the
// model's sentence-transformers files. Without those, a text's vector is the mean of its tokens' last hidden states.
func LoadEncoder(ctx context.Context, e *oa.Engine, model string, opts ...hub.Option) (*Encoder, error) {
	m, err := loadEncoder(ctx, e, model, opts)
	if err != nil {
		return nil, fmt.Errorf("models.LoadEncoder: %s: %w", model, err)
	}
	return m, nil
}

func loadEncoder(ctx context.Context, e *oa.Engine, model string, opts []hub.Option) (*Encoder, error) {
	s, err := openSource(ctx, e, model, opts)
	if err != nil {
		return nil, err
	}
	config, err := bert.Parse(s.config)
	if err != nil {
		return nil, err
	}
	m := &Encoder{engine: e}
	if m.sentenceSettings, err = s.sentenceSettings(config.Positions); err != nil {
		return nil, err
	}
	m.parts, err = s.load(func(w *checkpoint.Weights) { m.network = config.Load(w) })
	return m, err
}

func (m *Encoder) loaded() bool { return m != nil && m.network != nil }

// Dimensions returns the length of every vector.
func (m *Encoder) Dimensions() int {
	if !m.loaded() {
		return 0
	}
	return len(m.modes) * m.network.Width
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

// Embed returns an embedding for each text, in order. It batches them by length itself, so one call with many texts is
// faster than many calls; a text's vector does not depend on the others, but for rounding.
func (m *Encoder) Embed(ctx context.Context, texts []string) ([]Embedding, error) {
	embeddings, err := m.embed(ctx, texts)
	if err != nil {
		return nil, fmt.Errorf("models.Encoder.Embed: %w", err)
	}
	return embeddings, nil
}

func (m *Encoder) embed(ctx context.Context, texts []string) ([]Embedding, error) {
	if err := checkCall(ctx, m.loaded()); err != nil {
		return nil, err
	}
	embeddings, all := make([]Embedding, len(texts)), make([]tokenized, len(texts))
	workers := m.engine.Threads()
	if err := inParallel(ctx, workers, len(texts), func(_ context.Context, i int) error {
		ids, dropped, err := m.tokenize(texts[i])
		if err != nil {
			return fmt.Errorf("text %d: %w", i, err)
		}
		embeddings[i], all[i] = Embedding{Tokens: len(ids), Dropped: dropped}, tokenized{ids, &embeddings[i]}
		return nil
	}); err != nil {
		return nil, err
	}
	// A CPU's threads do better with a batch each than by sharing every kernel. They still share those of a lone batch.
	if m.engine.Device().IsGPU() {
		workers = 1
	}
	batches := pack(all, m.network.BatchTokens)
	return embeddings, inParallel(ctx, workers, len(batches), func(ctx context.Context, i int) error {
		return m.embedBatch(ctx, batches[i])
	})
}

func (m *Encoder) tokenize(text string) (ids []int32, dropped int, err error) {
	if m.lowerCase {
		text = strings.ToLower(text)
	}
	ids, dropped = m.tokenizer.EncodeTruncated(text, m.maxTokens)
	if len(ids) == 0 || len(ids) > m.network.Positions {
		return nil, 0, fmt.Errorf("%w: it has %d tokens, and the model needs 1 to %d", oa.ErrArgument, len(ids), m.network.Positions)
	}
	return ids, dropped, checkIDs(ids, m.network.Vocabulary)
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
		for i, vector := range slices.Collect(slices.Chunk(values, m.Dimensions())) {
			batch[i].result.Vector = vector
		}
		return nil, nil
	})
	return err
}
