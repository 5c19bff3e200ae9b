package models

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/safetensors"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// folder is the container that transformers saves, on disk or on the Hub.
type folder struct {
	model *hub.Model
	words *hub.Model // which has the tokenizer: the model, or its adapter
}

func openContainer(name string, opts []hub.Option) (container, error) {
	model, err := hub.Open(name, opts...)
	return &folder{model, model}, err
}

func (f *folder) read(ctx context.Context, name string) ([]byte, error) {
	path, err := f.model.File(ctx, name)
	if err != nil {
		return nil, err
	}
	return pyjson.ReadFile(path)
}

func (f *folder) tokenizer(ctx context.Context) (*tokenizer.Tokenizer, error) {
	return f.tokenizerWith(ctx, tokenizer.Options{})
}

func (f *folder) tokenizerWith(ctx context.Context, options tokenizer.Options) (*tokenizer.Tokenizer, error) {
	t, err := tokenizer.LoadModel(ctx, f.words, options)
	if errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("%w tokenizer: %w", oa.ErrUnsupported, err)
	}
	return t, err
}

func (f *folder) weights(ctx context.Context) (checkpoint.Source, checkpoint.Layout, error) {
	path, err := f.model.Weights(ctx)
	if err != nil {
		return nil, checkpoint.Layout{}, err
	}
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, checkpoint.Layout{}, err
	}
	source, layout := checkpoint.UnpackExperts(file)
	return source, layout, nil
}

func (f *folder) moduleWeights(ctx context.Context, folder string) (checkpoint.Source, error) {
	file, err := f.model.File(ctx, path.Join(folder, "model.safetensors"))
	if err != nil {
		return nil, err
	}
	return safetensors.Open(file)
}
