package models

import (
	"context"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
)

// Embed returns an embedding for each text, in order. It batches them by length itself, so one call with many texts is
// faster than many calls; a text's vector does not depend on the others, but for rounding.
func (m *Encoder) Embed(ctx context.Context, texts []string) ([]Embedding, error) {
	embeddings, err := m.embed(ctx, len(texts), func(i int) ([]int32, int) { return m.Tokenize(texts[i]) })
	if err != nil {
		return nil, fmt.Errorf("models.Encoder.Embed: %w", err)
	}
	return embeddings, nil
}

// EmbedIDs is [Encoder.Embed] for texts that are token ids already. They are as [Encoder.Tokenize] gives them: it adds
// no prompt or special token, and drops nothing. A text that the model has too few positions for is refused.
func (m *Encoder) EmbedIDs(ctx context.Context, texts [][]int32) ([]Embedding, error) {
	embeddings, err := m.embed(ctx, len(texts), func(i int) ([]int32, int) { return texts[i], 0 })
	if err != nil {
		return nil, fmt.Errorf("models.Encoder.EmbedIDs: %w", err)
	}
	return embeddings, nil
}

// Forward returns the vectors of [Encoder.Embed] as a matrix [len(texts), dimensions] through which gradients flow, for
// training. The texts are one padded batch. The matrix carries any error.
func (m *Encoder) Forward(texts []string) *oa.Matrix {
	vectors, err := m.forward(texts)
	if err != nil {
		return oa.Chain(nil, fmt.Errorf("models.Encoder.Forward: %w", err))
	}
	return vectors
}

func (m *Encoder) forward(texts []string) (*oa.Matrix, error) {
	if err := checkCall(context.Background(), m.loaded()); err != nil {
		return nil, err
	}
	if len(texts) == 0 {
		return nil, fmt.Errorf("%w: there is no text", oa.ErrArgument)
	}
	ids := make([]packed.Text, len(texts))
	for i, text := range texts {
		ids[i].IDs, _ = m.Tokenize(text)
		if err := m.checkText(ids[i].IDs); err != nil {
			return nil, fmt.Errorf("text %d: %w", i, err)
		}
		ids[i].IDs = m.toSummary(ids[i].IDs)
	}
	return m.network.EncodePadded(ids, m.pool)
}

func (m *Encoder) checkText(ids []int32) error {
	if m.unpooled > 0 && len(ids) <= m.unpooled {
		return fmt.Errorf("%w: it has %d tokens, and pooling leaves out the prompt's %d", oa.ErrArgument, len(ids), m.unpooled)
	}
	return checkIDs(ids, m.network.Context, m.network.Vocabulary)
}

func (m *Encoder) toSummary(ids []int32) []int32 {
	if !m.summarised || len(ids) == 0 {
		return ids
	}
	return ids[:min(max(m.network.Summary(ids), 0)+1, len(ids))]
}

func (m *Encoder) pool(hidden *oa.Matrix) *oa.Matrix {
	return m.pipeline.Pool(hidden, m.unpooled, m.steps)
}

func (m *Encoder) embed(ctx context.Context, count int, text func(i int) (ids []int32, dropped int)) ([]Embedding, error) {
	if err := checkCall(ctx, m.loaded()); err != nil {
		return nil, err
	}
	embeddings := make([]Embedding, count)
	vectors, err := encodeAll(ctx, m.network, m.pool, count, func(i int) (packed.Text, error) {
		ids, dropped := text(i)
		embeddings[i] = Embedding{Tokens: len(ids), Dropped: dropped}
		return packed.Text{IDs: m.toSummary(ids)}, m.checkText(ids)
	})
	for i, vector := range vectors {
		embeddings[i].Vector = vector
	}
	if err != nil {
		return nil, err
	}
	return embeddings, nil
}

// encodeAll returns the values that pool makes of each text. It asks for the texts on all threads, and batches them.
func encodeAll(ctx context.Context, n *packed.Network, pool packed.Pool, count int, text func(i int) (packed.Text, error)) ([][]float32, error) {
	results, all := make([][]float32, count), make([]tokenized, count)
	if err := inParallel(ctx, n.Engine().Threads(), count, func(_ context.Context, i int) error {
		read, err := text(i)
		if err != nil {
			return fmt.Errorf("text %d: %w", i, err)
		}
		all[i] = tokenized{read, &results[i]}
		return nil
	}); err != nil {
		return nil, err
	}
	batches := pack(all, n.BatchTokens)
	return results, inParallel(ctx, batching.ShapeOf(n.Engine()).Workers, len(batches), func(ctx context.Context, i int) error {
		return encodeBatch(ctx, n, pool, batches[i])
	})
}

func encodeBatch(ctx context.Context, n *packed.Network, pool packed.Pool, batch []tokenized) error {
	texts := make([]packed.Text, len(batch))
	for i, text := range batch {
		texts[i] = text.Text
	}
	return packed.Inference(func() error {
		pooled, err := n.Encode(ctx, texts, pool)
		if err != nil {
			return err
		}
		values, err := pooled.ReadF32()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(values, notFinite) {
			return fmt.Errorf("the model's answer is %w", ErrNotFinite)
		}
		width, perToken := pooled.Size(1), pooled.Size(0) > len(batch)
		for _, text := range batch {
			size := width
			if perToken {
				size *= len(text.IDs)
			}
			*text.result, values = values[:size:size], values[size:]
		}
		return nil
	})
}
