package models

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/vision"
	"github.com/scoria-ml/scoria/oa/nn"
)

// ImageClassifier gives labels to images. It is safe for concurrent use.
type ImageClassifier struct {
	model   *imageModel
	labels  []string
	scoring scoring
	// These two only from [ImageEncoder.ZeroShot].
	logitsOf func(vector []float32) []float32
	texts    *Encoder
}

// LoadImageClassifier loads a model whose class ends in ForImageClassification, such as microsoft/resnet-50 or
// google/vit-base-patch16-224, from a folder or by its Hub name. The model_type in its config.json must be one that
// package family has registered. An adapter is found as [LoadDecoder] finds it.
func LoadImageClassifier(ctx context.Context, e *oa.Engine, model string, opts ...Option) (*ImageClassifier, error) {
	return loadAs(ctx, "models.LoadImageClassifier", e, model, opts, (*source).loadImageClassifier)
}

func (s *source) loadImageClassifier() (m *ImageClassifier, err error) {
	if _, err := vision.Families.Find("models of images", s.config); err != nil {
		return nil, err
	}
	if !s.hasImageHead() {
		return nil, checkpoint.OtherKind(fmt.Errorf(
			"config.json has no class that ends in ForImageClassification, so it is an image encoder: using it as a classifier is %w", oa.ErrUnsupported))
	}
	config, err := checkpoint.ParseSettings("config.json", s.config)
	m = &ImageClassifier{}
	if err == nil {
		m.labels, err = readLabels(config)
	}
	if err == nil {
		m.scoring, err = readScoring(config, len(m.labels))
	}
	if err == nil {
		m.model, err = s.imageModelOf(len(m.labels))
	}
	return m, err
}

func (m *ImageClassifier) orZero() *ImageClassifier { return cmp.Or(m, &ImageClassifier{}) }

// Engine returns the engine that holds the weights.
func (m *ImageClassifier) Engine() *oa.Engine { return m.orZero().model.engineOrNil() }

// Model returns the classifier's own modules, as [Decoder.Model] does a decoder's, and the classifier follows changes to
// them in the same way. Its Forward maps [ImageClassifier.Pixels] to logits [batch, labels]. In the families that come with
// Scoria it is an *nn.ConvNet or an *nn.VisionTransformer. Batch norms learn new statistics only after nn.Train.
func (m *ImageClassifier) Model() nn.Layer { return m.orZero().model.modules() }

// Labels returns the names of the classes, by id.
func (m *ImageClassifier) Labels() []string { return slices.Clone(m.orZero().labels) }

// Pixels returns images as the model reads them, in F32 [len(sources), 3, height, width].
func (m *ImageClassifier) Pixels(ctx context.Context, sources []ImageSource) (*oa.Matrix, error) {
	return m.orZero().model.pixels(ctx, "models.ImageClassifier.Pixels", sources)
}

// Save is [Decoder.Save] for a folder that [LoadImageClassifier] and transformers open.
func (m *ImageClassifier) Save(ctx context.Context, path string) error {
	return m.orZero().model.save(ctx, "models.ImageClassifier.Save", path, m.orZero().texts)
}

// Close is [Encoder.Close] for a classifier of images.
func (m *ImageClassifier) Close() error {
	return cmp.Or(m.orZero().model.close(), m.orZero().texts.Close())
}

// Classify returns an answer for each image, in order. It batches them itself, and an image's answer does not depend on
// the others, but for rounding. An image that cannot be read fails the call with an [ImageError].
func (m *ImageClassifier) Classify(ctx context.Context, sources []ImageSource) ([]Classification, error) {
	const call = "models.ImageClassifier.Classify"
	rows, err := m.orZero().model.rows(ctx, sources)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", call, err)
	}
	answers := make([]Classification, len(rows))
	for i, logits := range rows {
		if m.logitsOf != nil {
			logits = m.logitsOf(logits)
		}
		if len(logits) != len(m.labels) {
			return nil, fmt.Errorf("%s: the logits have the %w: there are %d for %d labels", call, oa.ErrShape, len(logits), len(m.labels))
		}
		answers[i] = Classification{Labels: m.scoring.ranked(m.labels, logits), Logits: logits}
	}
	return answers, nil
}
