package models

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Encoder turns texts into vectors. It is safe for concurrent use.
type Encoder struct {
	backbone
	prompt     string
	unpooled   int  // the tokens at a text's start that pooling leaves out
	summarised bool // a text ends at the token that its family's Summary finds

	steps       nn.Sequential       // after the pooling
	stepWeights []*checkpoint.Bound // of each step, or nil
}

// Embedding is the vector of one text.
type Embedding struct {
	Vector  []float32
	Tokens  int // how many the model read, its special tokens included
	Dropped int // how many were cut from the end of a text that is over [Encoder.MaxTokens]
}

func (m *Encoder) loaded() bool { return m != nil && m.network != nil }

// Engine returns the engine that holds the weights.
func (m *Encoder) Engine() *oa.Engine {
	if !m.loaded() {
		return nil
	}
	return m.network.Engine()
}

// Model returns the encoder's own modules, as [Decoder.Model] does a decoder's, and the encoder follows changes to them
// in the same way. Its Forward maps tokens [batch, time] to the last hidden states [batch, time, width].
func (m *Encoder) Model() nn.SequenceLayer {
	if !m.loaded() {
		return nil
	}
	return m.network.Model
}

// AfterPooling returns the modules that a pooled vector goes through: the model's Dense and Normalize modules, in order.
// They can be trained and replaced as those of [Encoder.Model] can.
func (m *Encoder) AfterPooling() nn.Sequential {
	if !m.loaded() {
		return nil
	}
	return m.steps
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
	count, _ := m.dimensions() // Embed reports the error
	return count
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

// Close frees the model's matrices, with those of any module put into it. Calls in progress and later ones fail with
// [oa.ErrClosed]. Closing again does nothing.
func (m *Encoder) Close() error {
	if !m.loaded() {
		return nil
	}
	closeState(m.steps)
	return m.close()
}

// Prompted returns an encoder that starts each text with the model's prompt of that name, such as "query", in place of
// its default one. The empty name is no prompt. The two share one model, so closing either closes both.
func (m *Encoder) Prompted(name string) (*Encoder, error) {
	if err := checkCall(context.Background(), m.loaded()); err != nil {
		return nil, fmt.Errorf("models.Encoder.Prompted: %w", err)
	}
	if _, known := m.pipeline.Prompts[name]; !known && name != "" {
		return nil, fmt.Errorf("models.Encoder.Prompted: %w: the prompts are %q, got %q",
			oa.ErrArgument, slices.Sorted(maps.Keys(m.pipeline.Prompts)), name)
	}
	prompted := *m
	prompted.setPrompt(name)
	return &prompted, nil
}

func (m *Encoder) setPrompt(name string) {
	if m.prompt, m.unpooled = m.pipeline.Prompts[name], 0; m.prompt == "" || !m.pipeline.SkipsPrompt {
		return
	}
	ids, _ := m.tokenizer.EncodeTruncated(m.prompt, m.maxTokens)
	if m.unpooled = len(ids); len(ids) > 0 && m.tokenizer.IsSpecial(ids[len(ids)-1]) {
		m.unpooled--
	}
}

// Tokenize returns the ids that [Encoder.Embed] reads for a text, with any prompt and the special tokens, and how many it
// drops.
func (m *Encoder) Tokenize(text string) (ids []int32, dropped int) {
	if !m.loaded() {
		return nil, 0
	}
	return m.tokenizer.EncodeTruncated(m.prompt+text, m.maxTokens)
}
