package models

import (
	"cmp"
	"context"
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Decoder continues texts. It is safe for concurrent use: each call has a KV cache of its own.
type Decoder struct {
	parts
	special specialTokens
	network *causal.Network
}

type specialTokens struct {
	Begin checkpoint.OneOrMany[int32] `json:"bos_token_id"`
	End   checkpoint.OneOrMany[int32] `json:"eos_token_id"`
}

// LoadDecoder loads a language model from a folder or by its Hub name. Its config.json must have the model_type gpt2,
// llama, mistral, mixtral, qwen2, qwen3 or qwen3_moe.
func LoadDecoder(ctx context.Context, e *oa.Engine, model string, opts ...Option) (*Decoder, error) {
	m, err := loadDecoder(ctx, e, model, opts)
	if err != nil {
		return nil, fmt.Errorf("models.LoadDecoder: %s: %w", model, err)
	}
	return m, nil
}

func loadDecoder(ctx context.Context, e *oa.Engine, model string, opts []Option) (*Decoder, error) {
	s, err := openSource(ctx, e, model, opts)
	if err != nil {
		return nil, err
	}
	config, err := causal.Parse(s.config)
	if err != nil {
		return nil, err
	}
	m := &Decoder{}
	if err := cmp.Or(s.config.Decode(&m.special), s.decodeOptional("generation_config.json", &m.special)); err != nil {
		return nil, err
	}
	m.parts, err = s.load(func(w *checkpoint.Weights) { m.network = causal.Load(config, w) })
	return m, err
}

func (m *Decoder) loaded() bool { return m != nil && m.network != nil }

// Engine returns the engine that holds the weights.
func (m *Decoder) Engine() *oa.Engine {
	if !m.loaded() {
		return nil
	}
	return m.weights.Engine()
}

// Tokenizer returns the model's tokenizer.
func (m *Decoder) Tokenizer() *tokenizer.Tokenizer {
	if !m.loaded() {
		return nil
	}
	return m.tokenizer
}

// ContextLength returns the most tokens that the model can read: those of a prompt and its continuation together.
func (m *Decoder) ContextLength() int {
	if !m.loaded() {
		return 0
	}
	return m.network.Context
}

// VocabSize returns how many token ids the model reads and draws. Those that its tokenizer lacks have no text.
func (m *Decoder) VocabSize() int {
	if !m.loaded() {
		return 0
	}
	return m.network.Vocabulary
}

// Close frees the weights. Calls in progress and later ones fail with [oa.ErrClosed]. Closing again does nothing.
func (m *Decoder) Close() error {
	if m.loaded() {
		m.network.Close()
		m.weights.Close()
	}
	return nil
}

// Logits returns F32 [len(ids), vocabulary], whose row i scores each token as the one after ids[i].
func (m *Decoder) Logits(ctx context.Context, ids []int32) (*oa.Matrix, error) {
	logits, err := layer.Scoped(func() (*oa.Matrix, error) {
		if err := checkCall(ctx, m.loaded()); err != nil {
			return nil, err
		}
		if err := m.checkPrompt(ids); err != nil {
			return nil, err
		}
		sequence := m.network.NewSequence()
		defer sequence.Close()
		return sequence.Prefill(ctx, ids, len(ids))
	})
	if err != nil {
		return nil, fmt.Errorf("models.Decoder.Logits: %w", err)
	}
	return logits, nil
}

func (m *Decoder) checkPrompt(ids []int32) error {
	if err := checkIDs(ids, m.network.Context, m.network.Vocabulary); err != nil {
		return fmt.Errorf("the prompt: %w", err)
	}
	return nil
}
