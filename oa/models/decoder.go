package models

import (
	"context"
	"fmt"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/generation"
	"github.com/scoria-ml/scoria/oa/models/internal/offload"
	"github.com/scoria-ml/scoria/oa/models/internal/schedule"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Decoder continues texts. It is safe for concurrent use: calls share batches, and a KV cache in which a prompt
// finds the beginning that it has in common with an earlier text.
type Decoder struct {
	tokenizer  *tokenizer.Tokenizer
	generation *generation.Rules
	network    *causal.Network // the scheduler's, but for its description
	scheduler  *schedule.Scheduler[Token]
	placement  *offload.Placement // nil on the CPU
	formats    formatState
	templates  chatTemplates

	// What Save needs.
	config   checkpoint.Config
	template string // given in place of the model's own
	files    container
	bound    *checkpoint.Bound
}

func (m *Decoder) loaded() bool { return m != nil && m.network != nil }

// Engine returns the engine that holds the weights.
func (m *Decoder) Engine() *oa.Engine {
	if !m.loaded() {
		return nil
	}
	return m.network.Engine()
}

// Model returns the decoder's own modules, under the checkpoint's names and frozen. Its Forward maps tokens [batch,
// time] to logits [batch, time, vocabulary]. In the families that come with Scoria it is an [*nn.Transformer].
//
// The decoder runs the model as it is at each call, so it follows [nn.Replace], [nn.Unfreeze] and training. No other
// goroutine may use the decoder while the model changes.
func (m *Decoder) Model() nn.SequenceLayer {
	if !m.loaded() {
		return nil
	}
	return m.network.Model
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

// Close frees the model's matrices, with those of any module put into it. Calls in progress and later ones fail with
// [oa.ErrClosed]. Closing again does nothing.
func (m *Decoder) Close() error {
	if !m.loaded() {
		return nil
	}
	m.scheduler.Close()
	closeState(m.network.Model)
	m.placement.Discard()
	return m.bound.Close()
}

func closeState(model nn.Module) {
	for _, matrix := range model.State() {
		_ = matrix.Close()
	}
}

// Logits returns F32 [len(ids), vocabulary], whose row i scores each token as the one after ids[i].
func (m *Decoder) Logits(ctx context.Context, ids []int32) (*oa.Matrix, error) {
	logits, err := tensorfile.Build(func() (*oa.Matrix, error) {
		if err := checkCall(ctx, m.loaded()); err != nil {
			return nil, err
		}
		if err := m.checkPrompt(ids); err != nil {
			return nil, err
		}
		all, err := oa.Zeros(m.Engine(), []int{len(ids), m.VocabSize()})
		if err != nil {
			return nil, err
		}
		done := 0
		return all, m.scheduler.Read(ctx, ids, 0, func(logits *oa.Matrix) error {
			done += logits.Size(0)
			return all.Narrow(0, done-logits.Size(0), done).CopyFrom(logits)
		})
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
	if longest := m.scheduler.Longest(); len(ids) > longest {
		return fmt.Errorf("%w: %w: the prompt has %d tokens, and all of it holds %d", oa.ErrArgument, ErrCacheFull, len(ids), longest)
	}
	return nil
}
