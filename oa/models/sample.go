package models

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/generation"
)

// ErrNotFinite is the error of a model whose logits or embeddings hold a NaN or an infinity.
var ErrNotFinite = errors.New("not finite: the model's weights are damaged, or its values overflow")

var errLogits = fmt.Errorf("the logits are %w", ErrNotFinite)

func notFinite(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }

// sampler draws the tokens of one text. It stays outside the network's plans, so that requests with any options share them.
type sampler struct {
	GenerateOptions
	rules   *generation.Text
	step    int
	offsets []float32 // added to the logits; nil without a bias or a penalty
	drawn   map[int32]bool

	constraint constraint // nil without a format
	listed     []int32    // room for its masks
}

func (m *Decoder) newSampler(o GenerateOptions, prompt int) (s *sampler, err error) {
	s = &sampler{GenerateOptions: o}
	biases, vocabulary := *cmp.Or(o.LogitBias, &LogitBias{}), m.VocabSize()
	if len(biases) > 0 || o.FrequencyPenalty != 0 || o.PresencePenalty != 0 {
		s.offsets, s.drawn = make([]float32, vocabulary), map[int32]bool{}
	}
	for id, bias := range biases {
		if id < 0 || int(id) >= vocabulary || notFinite(bias) {
			return nil, fmt.Errorf("%w: LogitBias must map ids below %d to finite numbers, got %v for %d", oa.ErrArgument, vocabulary, bias, id)
		}
		s.offsets[id] = bias
	}
	if o.Format != nil {
		if s.constraint, err = m.constraintFor(o.Format); err != nil {
			return nil, err
		}
	}
	s.rules, err = m.generation.Start(prompt, o.Temperature > 0, o.IgnoreEnd, float64(o.RepetitionPenalty))
	return s, err
}

// Pick returns the next id, or -1 if the logits are not finite.
func (s *sampler) Pick(logits *oa.Matrix, text []int32) *oa.Matrix {
	e := logits.Engine()
	// The model's own -Inf becomes NaN, which no mask's does. The rules then write in this copy.
	logits = logits.Add(logits.Scale(0))
	if err := s.rules.Adjust(logits, text); err != nil {
		return oa.Chain(nil, err)
	}
	if s.offsets != nil {
		logits = logits.Add(oa.Chain(oa.FromF32On(e, logits.Shape(), s.offsets)))
	}
	if s.constraint != nil {
		logits = s.mask(logits)
	}
	seed := oa.Chain(oa.FromSlice(e, []int{2}, []uint64{s.Seed, uint64(s.step)}))
	// With min-p as a third real, the op also answers -1 where it must.
	args := tensor.Reals(float64(s.Temperature), float64(cmp.Or(s.TopP, 1)), float64(s.MinP)).And(s.TopK)
	id, err := tensor.Apply("oa.SampleLogitsAt", abi.OpSampleLogits, args, (*tensor.Tensor)(logits), (*tensor.Tensor)(seed))
	return oa.Chain((*oa.Matrix)(id), err)
}

// accept notes what was picked, and scores it by the model's own logits, before any rule.
func (s *sampler) accept(id int32, logits *oa.Matrix) (*Score, error) {
	if id < 0 {
		return nil, errLogits
	}
	if s.constraint != nil {
		if err := s.constraint.Advance(id); err != nil {
			return nil, err
		}
	}
	if s.step++; s.offsets != nil {
		if s.offsets[id] -= s.FrequencyPenalty; !s.drawn[id] {
			s.offsets[id] -= s.PresencePenalty
		}
		s.drawn[id] = true
	}
	if !s.Scores {
		return nil, nil
	}
	scores, err := score(logits, []int32{id}, s.Alternatives)
	if err != nil {
		return nil, err
	}
	return &scores[0], nil
}
