package models

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/ggufmodel"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

var errNilContext = fmt.Errorf("%w: the context is nil", oa.ErrArgument)

// container is a model's files in some format, presented as those that transformers saves.
type container interface {
	// read returns a settings file, such as config.json, in UTF-8. The error for an absent one matches fs.ErrNotExist.
	read(ctx context.Context, name string) ([]byte, error)
	tokenizer(ctx context.Context) (*tokenizer.Tokenizer, error)
	// weights returns a source that the caller closes.
	weights(ctx context.Context) (checkpoint.Source, checkpoint.Layout, error)
	// moduleWeights is weights for the module of sentence-transformers that has that folder.
	moduleWeights(ctx context.Context, folder string) (checkpoint.Source, error)
}

// source is a model while it is being loaded. Settings are read before weights, so that a model that will be refused
// costs no large download.
type source struct {
	settings
	ctx        context.Context
	engine     *oa.Engine
	files      container
	config     checkpoint.Config
	adapter    *adapter        // or nil
	baseFile   *ggufmodel.File // that the adapter names, or nil
	labelsOnly bool            // [LoadAnyClassifier] refuses the other kinds
	mix        *ggufmodel.Mix  // nil unless the weights are to be quantised
}

// withSource opens a model and calls use. Only if that succeeds does a newer revision replace the one in the Hub's cache.
func withSource(ctx context.Context, e *oa.Engine, model string, opts []Option, use func(*source) error) error {
	if ctx == nil {
		return errNilContext
	}
	if err := e.Sync(ctx); err != nil { // a nil or closed engine
		return err
	}
	s := &source{settings: settingsOf(opts), ctx: ctx, engine: e}
	defer func() {
		if s.baseFile != nil {
			_ = s.baseFile.Close() // its tensors outlive it
		}
	}()
	if err := s.chooseMix(); err != nil {
		return err
	}
	name, tag, isFile := parseName(model)
	if isFile {
		return s.useGGUF(model, use)
	}
	files, err := hub.Open(name, s.hub...)
	if err != nil {
		return err
	}
	return files.Load(func() error {
		if tag == "" {
			err := s.open(&folder{files, files})
			if err == nil {
				return use(s)
			}
			if !errors.Is(err, fs.ErrNotExist) || s.adapter != nil {
				return err
			}
			if !hasGGUF(ctx, files) {
				return s.explainAbsence(err)
			}
		}
		path, err := ggufmodel.Fetch(ctx, files, tag)
		if err != nil {
			return err
		}
		return s.useGGUF(path, use)
	})
}

func (s *source) open(files container) (err error) {
	s.files = files
	// The first file asked for decides whether the cache may stand in for the Hub, and every cache knows of this one.
	if _, err = files.read(s.ctx, "config.json"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err = s.findAdapter(); err == nil {
		s.config, err = s.files.read(s.ctx, "config.json")
	}
	return err
}

// explainAbsence looks for why there is no config.json: a modules.json may keep the network elsewhere, or have none.
func (s *source) explainAbsence(absent error) error {
	_, err := sentence.Read(nil, func(name string) ([]byte, error) { return s.files.read(s.ctx, name) })
	if errors.Is(err, oa.ErrUnsupported) {
		return err
	}
	return absent
}

// decodeOptional leaves the settings as they are if the model has no such file.
func (s *source) decodeOptional(name string, settings any) error {
	text, err := s.files.read(s.ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return pyjson.Decode(name, text, settings)
}

// checkIDs refuses a text that a model cannot read. Even its own tokenizer may have more tokens than it has.
func checkIDs(ids []int32, positions, vocabulary int) error {
	if len(ids) == 0 || len(ids) > positions {
		return fmt.Errorf("%w: it has %d tokens, and the model reads 1 to %d", oa.ErrArgument, len(ids), positions)
	}
	for _, id := range ids {
		if id < 0 || int(id) >= vocabulary {
			return fmt.Errorf("%w: token id %d is outside the model's vocabulary of %d", oa.ErrArgument, id, vocabulary)
		}
	}
	return nil
}

// checkCall refuses a model that no Load function made, and a context that is nil or has ended.
func checkCall(ctx context.Context, loaded bool) error {
	switch {
	case !loaded:
		return fmt.Errorf("%w: the model is nil or was never loaded", oa.ErrArgument)
	case ctx == nil:
		return errNilContext
	}
	return ctx.Err()
}
