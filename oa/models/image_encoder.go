package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/nn"
)

// ImageEncoder turns images into vectors. It is safe for concurrent use.
type ImageEncoder struct {
	model *imageModel
	texts *Encoder
}

// LoadImageEncoder loads a model of images as [LoadImageClassifier] does, and leaves out any head.
//
// A ResNet's vector is the mean of its last channels, and a ViT's is the last state of its class token. A CLIP's is its
// image_embeds, which have a length of one, and its text tower is loaded too.
func LoadImageEncoder(ctx context.Context, e *oa.Engine, model string, opts ...Option) (*ImageEncoder, error) {
	return loadAs(ctx, "models.LoadImageEncoder", e, model, opts, (*source).loadImageEncoder)
}

func (s *source) loadImageEncoder() (m *ImageEncoder, err error) {
	m = &ImageEncoder{}
	if _, err := packed.Families.Find("", s.config); err == nil && s.isImageModel() {
		if s.adapter != nil {
			return nil, fmt.Errorf("an adapter for a model with two towers is %w", oa.ErrUnsupported)
		}
		pipeline, err := s.expect(embeds)
		if err == nil {
			m.texts, err = s.encoderOf(pipeline)
		}
		if err != nil {
			return nil, fmt.Errorf("its text tower: %w", err)
		}
	}
	if m.model, err = s.imageModelOf(0); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *ImageEncoder) orZero() *ImageEncoder { return cmp.Or(m, &ImageEncoder{}) }

// Engine returns the engine that holds the weights.
func (m *ImageEncoder) Engine() *oa.Engine { return m.orZero().model.engineOrNil() }

// Model is [ImageClassifier.Model] for an encoder. Its Forward gives the vectors, before any scaling to a length of one.
func (m *ImageEncoder) Model() nn.Layer { return m.orZero().model.modules() }

// Texts returns the encoder that puts texts into the same space as the images, or nil if the model has none. It is what
// [LoadEncoder] gives for a CLIP, and is closed and saved with m.
func (m *ImageEncoder) Texts() *Encoder { return m.orZero().texts }

// Dimensions returns the length of every vector.
func (m *ImageEncoder) Dimensions() int {
	if !m.orZero().model.loaded() {
		return 0
	}
	width, _ := m.model.width(context.Background()) // Embed reports the error
	return width
}

// Pixels is [ImageClassifier.Pixels] for an encoder.
func (m *ImageEncoder) Pixels(ctx context.Context, sources []ImageSource) (*oa.Matrix, error) {
	return m.orZero().model.pixels(ctx, "models.ImageEncoder.Pixels", sources)
}

// Save is [Decoder.Save] for a folder that [LoadImageEncoder] and transformers open.
func (m *ImageEncoder) Save(ctx context.Context, path string) error {
	return m.orZero().model.save(ctx, "models.ImageEncoder.Save", path, m.Texts())
}

// Close is [Encoder.Close] for an encoder of images.
func (m *ImageEncoder) Close() error { return cmp.Or(m.orZero().model.close(), m.Texts().Close()) }

// Embed returns an embedding for each image, as [ImageClassifier.Classify] does an answer. They count no tokens.
func (m *ImageEncoder) Embed(ctx context.Context, sources []ImageSource) ([]Embedding, error) {
	rows, err := m.orZero().model.rows(ctx, sources)
	if err != nil {
		return nil, fmt.Errorf("models.ImageEncoder.Embed: %w", err)
	}
	embeddings := make([]Embedding, len(rows))
	for i, row := range rows {
		if embeddings[i].Vector = row; !m.model.network.Normalized {
			continue
		}
		length := lengthOf(row)
		for j := range row {
			row[j] = float32(float64(row[j]) / length)
		}
	}
	return embeddings, nil
}

func dot(a, b []float32) (sum float64) {
	for i, x := range a {
		sum += float64(x) * float64(b[i])
	}
	return sum
}

// lengthOf is never zero.
func lengthOf(vector []float32) float64 { return max(math.Sqrt(dot(vector, vector)), 1e-12) }

// ZeroShot returns a classifier that chooses among any labels, by how near an image is to a text about each. In the
// template, {} stands for the label; the empty one is transformers' "This is a photo of {}." The model must be a CLIP.
// The texts are read once, now. The two share one model, so closing either closes both.
func (m *ImageEncoder) ZeroShot(ctx context.Context, labels []string, template string) (*ImageClassifier, error) {
	logitsOf, err := m.orZero().zeroShot(ctx, labels, cmp.Or(template, "This is a photo of {}."))
	if err != nil {
		return nil, fmt.Errorf("models.ImageEncoder.ZeroShot: %w", err)
	}
	return &ImageClassifier{model: m.model, labels: slices.Clone(labels), scoring: softmaxOf, logitsOf: logitsOf, texts: m.texts}, nil
}

func (m *ImageEncoder) zeroShot(ctx context.Context, labels []string, template string) (func([]float32) []float32, error) {
	if err := checkCall(ctx, m.model.loaded()); err != nil {
		return nil, err
	}
	logScale := m.Model().State()["logit_scale"]
	switch {
	case m.texts == nil || logScale == nil:
		return nil, fmt.Errorf("choosing among labels without a text tower and a logit_scale is %w", oa.ErrUnsupported)
	case len(labels) == 0 || !strings.Contains(template, "{}"):
		return nil, fmt.Errorf("%w: it needs a label, and a template with {} in it", oa.ErrArgument)
	}
	texts := make([]string, len(labels))
	for i, label := range labels {
		texts[i] = strings.ReplaceAll(template, "{}", label)
	}
	captions, err := m.texts.Embed(ctx, texts)
	if err != nil {
		return nil, err
	}
	scale, err := logScale.Item()
	if scale = math.Exp(scale); err == nil && notFinite(float32(scale)) {
		err = fmt.Errorf("logit_scale is %w", ErrNotFinite)
	}
	return func(vector []float32) (logits []float32) {
		length := lengthOf(vector)
		for _, caption := range captions {
			if len(caption.Vector) == len(vector) { // or a tower was changed, which Classify reports
				logits = append(logits, float32(scale*dot(vector, caption.Vector)/length))
			}
		}
		return logits
	}, err
}
