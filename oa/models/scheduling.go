package models

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/schedule"
	"github.com/scoria-ml/scoria/oa/nn"
)

// ErrCacheFull refuses a prompt that is too long for the whole of [WithCacheBytes]. Any other waits for room.
var ErrCacheFull = causal.ErrFull

const usualGenerations, mostGenerations = 32, 4096

// WithMaxGenerations bounds the texts in a decoder's batch. More calls wait in their order. Zero is 32.
func WithMaxGenerations(n int) Option { return func(s *settings) { s.generations = n } }

// WithCacheBytes bounds a decoder's KV cache, which takes memory only as it needs it, and keeps finished texts for later
// prompts until it is full. Zero is 2 GiB, or one whole context if that is more; the cache then grows past 2,048 tokens only
// for texts in progress.
func WithCacheBytes(bytes int64) Option { return func(s *settings) { s.cacheBytes = bytes } }

// WithDraft lets a smaller model with the same tokens guess ahead, which changes a decoder's speed and never its texts. The
// draft stays the caller's, to close after the decoder. Its guessing has a KV cache of its own, under the same bound.
func WithDraft(draft *Decoder) Option { return func(s *settings) { s.draft = draft } }

func (s *settings) checkScheduling() error {
	switch {
	case s.cache != nil && !slices.Contains([]oa.DType{oa.F32, oa.F16, oa.BF16}, *s.cache):
		return fmt.Errorf("%w: the cache must be F32, F16 or BF16, got %v", oa.ErrArgument, *s.cache)
	case s.cacheBytes < 0:
		return fmt.Errorf("%w: the cache's bytes must be at least 0, got %d", oa.ErrArgument, s.cacheBytes)
	case s.generations < 0 || s.generations > mostGenerations:
		return fmt.Errorf("%w: the most generations must be from 0 to %d, got %d", oa.ErrArgument, mostGenerations, s.generations)
	case s.draft != nil && !s.draft.loaded():
		return fmt.Errorf("%w: the draft model was never loaded", oa.ErrArgument)
	}
	return nil
}

func (s *source) startScheduler(m *Decoder, d causal.Description) (err error) {
	own := cmp.Or(m.bound.Layout.Cache, oa.F32)
	limits := causal.Limits{DType: *cmp.Or(s.cache, &own), Bytes: s.cacheBytes, Texts: cmp.Or(s.generations, usualGenerations), Piece: schedule.MostRows}
	if m.network, err = causal.New(s.ctx, s.engine, d, limits); err != nil {
		return err
	}
	var draft *schedule.Draft
	if m.network.Longest() == 0 {
		err = fmt.Errorf("%w: a cache of %d bytes has no room for one page of 32 tokens", oa.ErrArgument, s.cacheBytes)
	} else if s.draft != nil {
		draft, err = s.startDraft(m, limits)
	}
	if err != nil {
		m.network.Close()
		return err
	}
	m.scheduler = schedule.New[Token](m.network, draft)
	return nil
}

func (s *source) startDraft(m *Decoder, limits causal.Limits) (*schedule.Draft, error) {
	// Models of one series may differ in the special tokens after the common ones.
	for id := range int32(min(m.VocabSize(), s.draft.VocabSize())) {
		own, known := m.tokenizer.Token(id)
		if other, also := s.draft.tokenizer.Token(id); known && also && own != other && !m.tokenizer.IsSpecial(id) {
			return nil, fmt.Errorf("%w: the draft model must have the same tokens, but its token %d is %q and not %q", oa.ErrArgument, id, other, own)
		}
	}
	limits.DType = s.draft.network.DType
	network, err := causal.New(s.ctx, s.draft.Engine(), s.draft.network.Description, limits)
	if err != nil {
		return nil, fmt.Errorf("the draft model: %w", err)
	}
	return &schedule.Draft{Network: network, Cost: weightBytes(network.Model) / weightBytes(m.network.Model)}, nil
}

func weightBytes(model nn.Module) (bytes float64) {
	for _, matrix := range model.State() {
		bytes += float64(matrix.ByteSize())
	}
	return max(bytes, 1)
}

// DecoderStats is a decoder's load as of its last step, and its totals since it was loaded.
type DecoderStats struct {
	// Running texts are in the batch, of at most MaxGenerations. Waiting ones are queued for a place or for pages.
	Running, Waiting, MaxGenerations int
	// CacheBytes belong to running texts. CachedBytes are kept for later prompts, and give way when needed.
	CacheBytes, CachedBytes, CacheBudget int64
	// ReusedTokens are those of the PromptTokens that were found in the cache.
	PromptTokens, ReusedTokens int64
	// Accepted are those of the Drafted tokens that were guessed right.
	Drafted, Accepted int64
}

// Stats returns the decoder's load. It does not wait for a step.
func (m *Decoder) Stats() DecoderStats {
	if !m.loaded() {
		return DecoderStats{}
	}
	s := m.scheduler.Stats()
	return DecoderStats{s.Running, s.Waiting, m.network.Texts, s.Used, s.Idle, s.Budget, s.Prompted, s.Reused, s.Guessed, s.Accepted}
}

// ReleaseCache frees the KV cache and the working memory, which otherwise stay for later calls. Texts in progress go on
// unchanged, after being read again.
func (m *Decoder) ReleaseCache() {
	if m.loaded() {
		m.scheduler.Empty()
	}
}
