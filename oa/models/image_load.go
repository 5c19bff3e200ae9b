package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/vision"
	"github.com/scoria-ml/scoria/oa/nn"
)

// The first holds the settings under "image_processor", and wins if it has them.
const processorFile, preprocessorFile = "processor_config.json", "preprocessor_config.json"

// imageModel is what the models that read images share.
type imageModel struct {
	engine    *oa.Engine
	network   *vision.Network
	processor *vision.Processor
	decoding  chan struct{} // has an element for each image that is being decoded, whatever call it is for

	// What Save needs.
	config checkpoint.Config
	labels int
	files  *folder
	bound  *checkpoint.Bound
}

func (m *imageModel) loaded() bool { return m != nil }

func (s *source) isImageModel() bool {
	_, err := vision.Families.Find("", s.config)
	return err == nil
}

func (s *source) hasImageHead() bool {
	var saved struct {
		Classes []string `json:"architectures"`
	}
	_ = s.config.Decode(&saved) // a model without a readable class has no head
	return slices.ContainsFunc(saved.Classes, func(class string) bool { return strings.HasSuffix(class, "ForImageClassification") })
}

func (s *source) loadImageModel() (Model, error) {
	if s.hasImageHead() {
		return s.loadImageClassifier()
	}
	return s.loadImageEncoder()
}

// describeImageModel builds the modules, without their weights.
func describeImageModel(config checkpoint.Config, labels int) (d vision.Description, blueprint *checkpoint.Blueprint, err error) {
	family, blueprint, err := vision.Families.Build("models of images", config)
	if err != nil {
		return d, nil, err
	}
	if d = family(labels); blueprint.Err == nil && d.Model == nil {
		return d, nil, fmt.Errorf("%w: the family gave no Model", oa.ErrArgument)
	}
	return d, blueprint, cmp.Or(blueprint.Err, checkAnyModel(blueprint.Config))
}

func (s *source) imageModelOf(labels int) (*imageModel, error) {
	d, blueprint, err := describeImageModel(s.config, labels)
	if err != nil {
		return nil, err
	}
	files, isFolder := s.files.(*folder)
	if !isFolder {
		return nil, fmt.Errorf("a model of images in a GGUF file is %w", oa.ErrUnsupported)
	}
	m := &imageModel{
		engine: s.engine, network: &vision.Network{Description: d}, decoding: make(chan struct{}, s.engine.Threads()),
		config: s.config, labels: labels, files: files,
	}
	if m.processor, err = s.readProcessor(d); err != nil {
		return nil, err
	}
	if m.bound, err = s.bind(d.Model, blueprint); err != nil {
		return nil, err
	}
	// As transformers leaves a model, so that only nn.Train makes its batch norms learn.
	if err = cmp.Or(s.fillEncoder(m.bound), nn.Eval(d.Model)); err == nil {
		_, err = m.width(s.ctx)
	}
	if err != nil {
		return nil, errors.Join(err, m.close())
	}
	return m, nil
}

func (s *source) readProcessor(d vision.Description) (*vision.Processor, error) {
	read := func(name string) (checkpoint.Settings, error) {
		text, err := s.files.read(s.ctx, name)
		if err != nil {
			return checkpoint.Settings{}, err
		}
		return checkpoint.ParseSettings(name, text)
	}
	settings, err := read(processorFile)
	if settings.Has("image_processor") {
		settings, err = settings.Within("image_processor")
	} else if err == nil || errors.Is(err, fs.ErrNotExist) {
		settings, err = read(preprocessorFile)
	}
	if err != nil {
		return nil, fmt.Errorf("its image processor: %w", err)
	}
	p, err := vision.ReadProcessor(settings, d.Processor)
	if err == nil && d.Size != (image.Point{}) && p.Size() != (image.Point{}) && p.Size() != d.Size {
		err = fmt.Errorf("%s gives images of %d by %d pixels, and the model of config.json reads %d by %d",
			settings.File, p.Size().X, p.Size().Y, d.Size.X, d.Size.Y)
	}
	return p, err
}

// width returns the length of the model's rows. It costs a trace, and no run.
func (m *imageModel) width(ctx context.Context) (width int, err error) {
	err = packed.Inference(func() (err error) {
		width, err = m.network.Width(ctx, m.engine, cmp.Or(m.network.Size, m.processor.Size(), image.Pt(224, 224)))
		return err
	})
	return width, err
}

func (m *imageModel) engineOrNil() *oa.Engine {
	if !m.loaded() {
		return nil
	}
	return m.engine
}

func (m *imageModel) modules() nn.Layer {
	if !m.loaded() {
		return nil
	}
	return m.network.Model
}

func (m *imageModel) close() error {
	if !m.loaded() {
		return nil
	}
	m.network.Close()
	closeState(m.network.Model)
	return m.bound.Close()
}

// save takes the other tower of the checkpoint, or nil.
func (m *imageModel) save(ctx context.Context, call, path string, texts *Encoder) error {
	err := checkCall(ctx, m.loaded())
	if err == nil {
		err = packed.Inference(func() error { return m.write(ctx, path, texts) })
	}
	if err != nil {
		return fmt.Errorf("%s: %s: %w", call, path, err)
	}
	return nil
}

func (m *imageModel) write(ctx context.Context, path string, texts *Encoder) error {
	built, _, err := describeImageModel(m.config, m.labels)
	if err != nil {
		return err
	}
	stored, err := m.bound.Stored(m.engine, built.Model)
	if err != nil {
		return err
	}
	if texts != nil {
		tower, err := describeLayout(texts.pipeline.Config, embeds)
		if err != nil {
			return err
		}
		other, err := texts.bound.Stored(m.engine, tower.whole)
		if err != nil {
			return err
		}
		maps.DeleteFunc(other.Tensors, func(name string, _ *oa.Matrix) bool { return texts.bound.Skips(name) })
		maps.Copy(stored.Tensors, other.Tensors)
		stored.Widened = stored.Widened || other.Widened
	}
	files := map[string][]byte{}
	for _, name := range []string{processorFile, preprocessorFile} {
		if files[name], err = contents(ctx, m.files.model, name); err != nil {
			return err
		}
	}
	return m.files.saveAs(ctx, path, m.config, stored, files)
}
