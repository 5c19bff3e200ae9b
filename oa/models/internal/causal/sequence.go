package causal

import (
	"context"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// A long prompt is read in chunks, which bounds the activations and, on Vulkan, the scores.
const chunkTokens = 256

// Sequence is one text in progress. Its methods must run in a Scope, and after an error it is good only for Close.
// The caller keeps it within the network's context.
type Sequence struct {
	network *Network
	past    cache
	length  int
}

// NewSequence starts an empty text.
func (n *Network) NewSequence() *Sequence { return &Sequence{network: n} }

// Close frees the cache.
func (s *Sequence) Close() { s.past.close() }

// Prefill appends tokens, at least one, and returns the logits [last, vocabulary] that follow each of the last few.
// It runs eagerly: a prompt has enough work in each kernel, and seldom the length of another.
func (s *Sequence) Prefill(ctx context.Context, ids []int32, last int) (*oa.Matrix, error) {
	if err := s.reserve(len(ids)); err != nil {
		return nil, err
	}
	firstWanted := s.length + len(ids) - last
	var wanted []*oa.Matrix
	for chunk := range slices.Chunk(ids, chunkTokens) {
		skipped := max(firstWanted-s.length, 0)
		kept, err := oa.Scope(func() ([]*oa.Matrix, error) {
			hidden, err := s.read(ctx, chunk)
			if err != nil || skipped >= len(chunk) {
				return nil, err
			}
			return []*oa.Matrix{hidden.Narrow(0, skipped, len(chunk))}, nil
		})
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, kept...)
	}
	hidden, err := oa.Concat(wanted, 0)
	if err != nil {
		return nil, err
	}
	logits := s.network.logits(hidden)
	return logits, logits.Err()
}

func (s *Sequence) read(ctx context.Context, ids []int32) (*oa.Matrix, error) {
	tokens, err := oa.FromSlice(s.network.engine, []int{len(ids)}, ids)
	if err != nil {
		return nil, err
	}
	positions, err := s.advance(len(ids))
	if err != nil {
		return nil, err
	}
	return s.network.forward(ctx, tokens, positions, s.past, s.length, oa.AttentionOptions{Causal: true})
}

// Step appends one token by replaying the network's plan, and returns the logits [1, vocabulary] that follow it.
func (s *Sequence) Step(ctx context.Context, id int32) (*oa.Matrix, error) {
	if err := s.reserve(1); err != nil {
		return nil, err
	}
	token, err := oa.FromSlice(s.network.engine, []int{1}, []int32{id})
	if err != nil {
		return nil, err
	}
	position, err := s.advance(1)
	if err != nil {
		return nil, err
	}
	results, err := s.network.step.Run(ctx, append([]*oa.Matrix{token, position}, s.past...)...)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// advance returns the positions of the next tokens.
func (s *Sequence) advance(tokens int) (*oa.Matrix, error) {
	s.length += tokens
	return multiples(s.network.engine, s.length-tokens, tokens, 1)
}

func (s *Sequence) reserve(tokens int) error {
	if s.length+tokens <= s.past.capacity() {
		return nil
	}
	larger, err := s.past.grown(s.network, s.length+tokens)
	if err != nil {
		return err
	}
	for _, m := range larger {
		m.Keep()
	}
	s.past = larger
	return nil
}
