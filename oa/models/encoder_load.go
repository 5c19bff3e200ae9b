package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
)

// LoadEncoder loads an encoder, such as a BERT, from a folder or by its Hub name. The model_type in its config.json must
// be one that package family has registered. An adapter is found as [LoadDecoder] finds it.
//
// Pooling, normalisation, prompts and the limit on tokens follow the model's sentence-transformers files. Without a
// modules.json, a text's vector is the mean of its tokens' last hidden states.
func LoadEncoder(ctx context.Context, e *oa.Engine, model string, opts ...Option) (m *Encoder, err error) {
	err = withSource(ctx, e, model, opts, func(s *source) (err error) {
		m, err = s.loadEncoder()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("models.LoadEncoder: %s: %w", model, err)
	}
	return m, nil
}

func (s *source) loadEncoder() (*Encoder, error) {
	if _, err := packed.Families.Find("encoders", s.config); err != nil {
		return nil, err
	}
	files, isFolder := s.files.(*folder)
	if !isFolder {
		return nil, fmt.Errorf("an encoder in a GGUF file is %w", oa.ErrUnsupported)
	}
	pipeline, err := s.readPipeline(files)
	if err != nil {
		return nil, err
	}
	d, blueprint, err := describeEncoder(pipeline)
	if err != nil {
		if !slices.Equal(pipeline.Config, s.config) {
			err = fmt.Errorf("with config_args or config_kwargs applied: %w", err)
		}
		return nil, err
	}
	m := &Encoder{pipeline: pipeline, files: files}
	if m.tokenizer, err = files.tokenizerWith(s.ctx, pipeline.Tokenizer); err != nil {
		return nil, err
	}
	m.maxTokens = min(cmp.Or(pipeline.MaxTokens, m.tokenizer.MaxLength(), d.Context), d.Context)
	m.setPrompt(pipeline.DefaultPrompt)
	if m.bound, err = s.bind(d.Model, blueprint); err != nil {
		return nil, err
	}
	if err = s.fillEncoder(m.bound); err == nil {
		m.network, err = packed.New(s.ctx, s.engine, d)
	}
	if err != nil {
		closeState(d.Model)
		return nil, errors.Join(err, m.bound.Close())
	}
	return m, nil
}

// readPipeline reads the files of an adapter that was named alone, if it was saved with a pipeline or a tokenizer.
func (s *source) readPipeline(files *folder) (*sentence.Pipeline, error) {
	own := &folder{model: files.words}
	if s.adapter != nil && s.adapterName == "" {
		if _, err := s.adapter.files.File(s.ctx, sentence.ModulesFile); !errors.Is(err, fs.ErrNotExist) {
			own.model = s.adapter.files
		}
	}
	return sentence.Read(s.config, func(name string) ([]byte, error) { return own.read(s.ctx, name) })
}

// describeEncoder builds the modules, without their weights.
func describeEncoder(p *sentence.Pipeline) (packed.Description, *checkpoint.Blueprint, error) {
	d, blueprint, err := packed.Families.Build("encoders", p.Config)
	if err != nil {
		return d, nil, err
	}
	if d.Model == nil || d.Vocabulary < 1 || d.Context < 1 {
		return d, nil, errEmptyFamily
	}
	// A list of modules says what the model is for, whatever class it once had. Binding still refuses a head's tensors.
	if p.Files[sentence.ModulesFile] == nil {
		err = refuseTaskHead(blueprint.Config)
	}
	return d, blueprint, cmp.Or(err, checkAnyModel(blueprint.Config))
}
