package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
)

// Model is a loaded model of any kind. A type switch tells which.
type Model interface {
	Engine() *oa.Engine
	Close() error
}

// Load loads a model as what its files say that it is: a [*Decoder], an [*Encoder], a [*Classifier], a [*Tagger], an
// [*ImageClassifier] or an [*ImageEncoder]. A cross-encoder is a Classifier with one label, a language model with a
// modules.json is an Encoder, and a CLIP is an ImageEncoder. The name is as for [LoadDecoder].
func Load(ctx context.Context, e *oa.Engine, model string, opts ...Option) (Model, error) {
	return loadAs(ctx, "models.Load", e, model, opts, (*source).load)
}

// LoadAnyClassifier is [Load] for a model that gives labels, or one that reads images. Any other is refused before its
// weights are downloaded.
func LoadAnyClassifier(ctx context.Context, e *oa.Engine, model string, opts ...Option) (Model, error) {
	return loadAs(ctx, "models.LoadAnyClassifier", e, model, opts, func(s *source) (Model, error) {
		s.labelsOnly = true
		return s.load()
	})
}

func loadAs[M any](ctx context.Context, call string, e *oa.Engine, model string, opts []Option, load func(*source) (M, error)) (m M, err error) {
	err = withSource(ctx, e, model, opts, func(s *source) (err error) {
		m, err = load(s)
		return err
	})
	if err != nil {
		return *new(M), fmt.Errorf("%s: %s: %w", call, model, err)
	}
	return m, nil
}

func (s *source) load() (Model, error) {
	if s.isImageModel() {
		return s.loadImageModel()
	}
	found, pipeline, err := s.identify()
	switch {
	case err != nil:
		return nil, err
	case s.labelsOnly && found != classifies && found != tags:
		return nil, s.otherPurpose(found, "a classifier")
	case found == embeds:
		return s.encoderOf(pipeline)
	case found == classifies:
		return s.classifierOf(pipeline)
	case found == tags:
		return s.taggerOf(pipeline)
	}
	return s.loadDecoder()
}

// purpose is what a model of text is for, as errors name it.
type purpose string

const (
	generates  purpose = "a language model, without a modules.json that says how to pool its hidden states"
	embeds     purpose = "an encoder, without a task's head"
	classifies purpose = "a classifier of texts"
	tags       purpose = "a tagger, which classifies tokens"
)

// identify reads no weights and no tokenizer.
func (s *source) identify() (purpose, *sentence.Pipeline, error) {
	encoders := packed.Families.Names()
	modelType, err := s.config.ModelType("models of text", slices.Concat(encoders, causal.Families.Names())...)
	if err != nil {
		return "", nil, err
	}
	pipeline, err := s.readPipeline()
	if err != nil {
		return "", nil, err
	}
	var saved struct {
		Classes []string `json:"architectures"`
	}
	settings, err := checkpoint.ParseSettings("config.json", pipeline.Config)
	err = cmp.Or(err, settings.Read(&saved))
	isFor := func(task string) bool {
		return slices.ContainsFunc(saved.Classes, func(class string) bool { return strings.HasSuffix(class, "For"+task) })
	}
	switch {
	case pipeline.Embeds: // whatever class it once had; binding still refuses a head's tensors
		return embeds, pipeline, err
	case pipeline.Scores || isFor("SequenceClassification"):
		return classifies, pipeline, err
	case isFor("TokenClassification"):
		return tags, pipeline, err
	case slices.Contains(encoders, modelType):
		return embeds, pipeline, cmp.Or(err, refuseTaskHead(settings))
	}
	return generates, pipeline, err
}

// expect returns the pipeline of a model that has that purpose.
func (s *source) expect(wanted purpose) (*sentence.Pipeline, error) {
	found, pipeline, err := s.identify()
	if err == nil && found != wanted {
		name, _, _ := strings.Cut(string(wanted), ",")
		err = s.otherPurpose(found, name)
	}
	return pipeline, err
}

func (s *source) otherPurpose(found purpose, wanted string) error {
	var c struct {
		Type    string   `json:"model_type"`
		Classes []string `json:"architectures"`
	}
	_ = s.config.Decode(&c) // identify has read both
	return checkpoint.OtherKind(fmt.Errorf("config.json has model_type %q and architectures %q, so it is %s: using it as %s is %w",
		c.Type, c.Classes, found, wanted, oa.ErrUnsupported))
}

// readPipeline reads the files of an adapter that was named alone, if it was saved with a pipeline or a tokenizer.
func (s *source) readPipeline() (*sentence.Pipeline, error) {
	own := s.pipelineFiles()
	return sentence.Read(s.config, func(name string) ([]byte, error) { return own.read(s.ctx, name) })
}

func (s *source) pipelineFiles() container {
	files, isFolder := s.files.(*folder)
	if !isFolder {
		return s.files
	}
	if s.adapter != nil && s.adapterName == "" {
		if _, err := s.adapter.files.File(s.ctx, sentence.ModulesFile); !errors.Is(err, fs.ErrNotExist) {
			return &folder{model: s.adapter.files}
		}
	}
	return &folder{model: files.words}
}
