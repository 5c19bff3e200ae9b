package models

import (
	"context"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// Score says how likely the model finds a token, before any temperature, bias or penalty.
type Score struct {
	LogProb      float32       // the natural logarithm of its probability
	Alternatives []Alternative // the likeliest tokens in its place, best first, which may include it
}

// Alternative is a token that could have stood in another's place.
type Alternative struct {
	ID      int32
	LogProb float32
}

// Score returns a score for each token but the first, given those before it, with that many alternatives.
func (m *Decoder) Score(ctx context.Context, ids []int32, alternatives int) ([]Score, error) {
	scores, err := m.score(ctx, ids, alternatives)
	if err != nil {
		return nil, fmt.Errorf("models.Decoder.Score: %w", err)
	}
	return scores, nil
}

func (m *Decoder) score(ctx context.Context, ids []int32, alternatives int) ([]Score, error) {
	if err := checkCall(ctx, m.loaded()); err != nil {
		return nil, err
	}
	if alternatives < 0 {
		return nil, fmt.Errorf("%w: alternatives must be at least 0, got %d", oa.ErrArgument, alternatives)
	}
	if err := m.checkPrompt(ids); err != nil {
		return nil, err
	}
	return m.scoreFrom(ctx, ids, 1, alternatives)
}

// scoreFrom scores the tokens from that position on, which is not the first.
func (m *Decoder) scoreFrom(ctx context.Context, ids []int32, from, alternatives int) (all []Score, err error) {
	if from >= len(ids) {
		return nil, nil
	}
	if err := m.scheduler.Read(ctx, ids[:len(ids)-1], from-1, func(logits *oa.Matrix) error {
		scores, err := score(logits, ids[from+len(all):][:logits.Size(0)], alternatives)
		all = append(all, scores...)
		return err
	}); err != nil {
		return nil, err
	}
	return all, nil
}

// score scores one token by each row of logits. It must run in a Scope.
func score(logits *oa.Matrix, ids []int32, alternatives int) ([]Score, error) {
	logProbs := logits.LogSoftmax(1)
	own, err := logProbs.GatherLastDim(oa.Chain(oa.FromSlice(logits.Engine(), []int{len(ids), 1}, ids))).ReadF32()
	if err != nil {
		return nil, err
	}
	if sums, err := logits.Sum(1).ReadF32(); err != nil {
		return nil, err
	} else if slices.ContainsFunc(sums, notFinite) {
		return nil, errLogits
	}
	scores := make([]Score, len(ids))
	for i := range scores {
		scores[i].LogProb = own[i]
	}
	if alternatives == 0 {
		return scores, nil
	}
	top, err := oa.TopK(logProbs, alternatives, 1)
	if err != nil {
		return nil, err
	}
	values, err := top.Values.ReadF32()
	if err != nil {
		return nil, err
	}
	indices, err := oa.Read[int32](top.Indices.Cast(oa.I32))
	for i, id := range indices {
		row := &scores[i/top.Indices.Size(1)]
		row.Alternatives = append(row.Alternatives, Alternative{id, values[i]})
	}
	return scores, err
}
