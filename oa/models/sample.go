package models

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/scoria-ml/scoria/oa"
)

// ErrNotFinite is the error of a model whose logits or embeddings hold a NaN or an infinity.
var ErrNotFinite = errors.New("not finite: the model's weights are damaged, or its values overflow")

var errLogits = fmt.Errorf("the logits are %w", ErrNotFinite)

func notFinite(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }

// sampler draws the tokens of one text. It stays outside the network's plan, so that requests with any options share one
// trace.
type sampler struct {
	GenerateOptions
	step    int
	offsets []float32 // added to the logits; nil without a bias or a penalty
	drawn   map[int32]bool

	constraint constraint // nil without a format
}

func newSampler(o GenerateOptions, vocabulary int) (*sampler, error) {
	s := &sampler{GenerateOptions: o}
	biases := *cmp.Or(o.LogitBias, &LogitBias{})
	if len(biases) > 0 || o.FrequencyPenalty != 0 || o.PresencePenalty != 0 {
		s.offsets, s.drawn = make([]float32, vocabulary), map[int32]bool{}
	}
	for id, bias := range biases {
		if id < 0 || int(id) >= vocabulary || notFinite(bias) {
			return nil, fmt.Errorf("%w: LogitBias must map ids below %d to finite numbers, got %v for %d", oa.ErrArgument, vocabulary, bias, id)
		}
		s.offsets[id] = bias
	}
	return s, nil
}

// next draws from logits [1, vocabulary], and scores by the model's own, before any rule. It must run in a Scope.
func (s *sampler) next(own, logits *oa.Matrix) (token Token, err error) {
	if s.offsets != nil {
		logits = logits.Add(oa.Chain(oa.FromF32On(logits.Engine(), logits.Shape(), s.offsets)))
	}
	if s.constraint != nil {
		allowed, err := s.constraint.Allowed()
		if err != nil {
			return token, err
		}
		bans := make([]float32, logits.Size(1))
		for id := range bans {
			if allowed[id/64]>>(id%64)&1 == 0 {
				bans[id] = float32(math.Inf(-1))
			}
		}
		logits = logits.Add(oa.Chain(oa.FromF32On(logits.Engine(), logits.Shape(), bans)))
	}
	if token.ID, err = s.pick(own, logits); err == nil && s.constraint != nil {
		err = s.constraint.Advance(token.ID)
	}
	if err != nil {
		return token, err
	}
	if s.step++; s.offsets != nil {
		if s.offsets[token.ID] -= s.FrequencyPenalty; !s.drawn[token.ID] {
			s.offsets[token.ID] -= s.PresencePenalty
		}
		s.drawn[token.ID] = true
	}
	if s.Scores {
		scores, err := score(own, []int32{token.ID}, s.Alternatives)
		if err != nil {
			return token, err
		}
		token.Score = &scores[0]
	}
	return token, nil
}

func (s *sampler) pick(own, logits *oa.Matrix) (int32, error) {
	seed, err := oa.FromSlice(logits.Engine(), []int{2}, []uint64{s.Seed, uint64(s.step)})
	if err != nil {
		return 0, err
	}
	id := logits.SampleLogitsAt(s.Temperature, s.TopK, cmp.Or(s.TopP, 1), seed)
	// The sum is finite only if every logit is. It leaves the device with the id, in one read.
	both, err := oa.Concat([]*oa.Matrix{id.Cast(oa.F32).Flatten(), own.Sum(1).Flatten()}, 0)
	if err != nil {
		return 0, err
	}
	values, err := both.ReadF32()
	if err != nil {
		return 0, err
	}
	if notFinite(values[1]) {
		return 0, errLogits
	}
	return int32(values[0]), nil
}
