package models

import (
	"context"
	"errors"
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
	"github.com/scoria-ml/scoria/oa/nn"
)

// LoadEncoder loads an encoder, such as a BERT, or a language model that sentence-transformers saved as one. The
// model_type in its config.json must be one that package family has registered. The name is as for [LoadDecoder].
//
// Pooling, Dense modules, normalisation, prompts and the limit on tokens follow the model's sentence-transformers files.
// Without a modules.json, a text's vector is the mean of its tokens' last hidden states.
func LoadEncoder(ctx context.Context, e *oa.Engine, model string, opts ...Option) (*Encoder, error) {
	return loadAs(ctx, "models.LoadEncoder", e, model, opts, func(s *source) (*Encoder, error) {
		pipeline, err := s.expect(embeds)
		if err != nil {
			return nil, err
		}
		return s.encoderOf(pipeline)
	})
}

func (s *source) encoderOf(pipeline *sentence.Pipeline) (*Encoder, error) {
	b, err := s.loadBackbone(pipeline, embeds)
	if err != nil {
		return nil, err
	}
	m := &Encoder{backbone: b}
	m.setPrompt(pipeline.DefaultPrompt)
	if m.summarised = m.network.Summary != nil && !pipeline.Embeds; m.summarised {
		pipeline.PoolLast()
	}
	for _, step := range pipeline.Steps {
		layer, bound, err := s.loadStep(step)
		if m.steps, m.stepWeights = append(m.steps, layer), append(m.stepWeights, bound); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", step.Path, err), m.Close())
		}
	}
	if _, err := m.dimensions(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: the modules do not fit together: %w", sentence.ModulesFile, err), m.Close())
	}
	return m, nil
}

// loadStep returns no Bound for a step without weights.
func (s *source) loadStep(step sentence.Step) (nn.Layer, *checkpoint.Bound, error) {
	layer, blueprint := step.Build()
	if blueprint == nil {
		return layer, nil, nil
	}
	tensors, err := s.pipelineFiles().moduleWeights(s.ctx, step.Path)
	if err != nil {
		return layer, nil, err
	}
	defer tensors.Close()
	bound, err := blueprint.Bind(s.engine, layer, tensors, checkpoint.Layout{})
	if err != nil {
		return layer, nil, err
	}
	return layer, bound, bound.Fill(s.ctx, s.engine, bound)
}

// dimensions pools one hidden state, if a step has weights and so may change the width.
func (m *Encoder) dimensions() (count int, err error) {
	if len(m.steps.State()) == 0 {
		return m.pipeline.Dimensions(m.network.Width()), nil
	}
	err = packed.Inference(func() error {
		vector := m.pipeline.Pool(oa.Chain(oa.Zeros(m.Engine(), []int{1, 1, m.network.Width()})), 0, m.steps)
		count = vector.Size(1)
		return vector.Err()
	})
	return max(count, 0), err
}
