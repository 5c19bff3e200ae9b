package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/ggufmodel"
	"github.com/scoria-ml/scoria/oa/models/internal/peft"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// adapter is a PEFT adapter whose settings have been checked.
type adapter struct {
	*peft.Config
	files *hub.Model
}

// adapterIn returns nil if the files have none.
func adapterIn(ctx context.Context, files container) (*adapter, error) {
	f, isFolder := files.(*folder)
	if !isFolder {
		return nil, nil
	}
	text, err := f.read(ctx, peft.ConfigFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	config, err := peft.Parse(text)
	return &adapter{config, f.model}, err
}

// findAdapter looks among the model's files, and where an option says. If the files are an adapter alone, it turns to
// the model that they name.
func (s *source) findAdapter() (err error) {
	if s.adapter, err = adapterIn(s.ctx, s.files); err != nil {
		return err
	}
	if s.adapter != nil {
		if _, err = s.files.read(s.ctx, "config.json"); errors.Is(err, fs.ErrNotExist) {
			err = s.openBase()
		}
	}
	if err != nil || s.adapterName == "" {
		return err
	}
	if s.adapter != nil {
		return fmt.Errorf("the model has an %s already, and a second adapter is %w", peft.ConfigFile, oa.ErrUnsupported)
	}
	files, err := openContainer(s.adapterName, s.hubAt("main"))
	if err == nil {
		s.adapter, err = adapterIn(s.ctx, files)
	}
	if err == nil && s.adapter == nil {
		return fmt.Errorf("%s has no %s: %w", s.adapterName, peft.ConfigFile, fs.ErrNotExist)
	}
	return err
}

// hubAt returns the Hub's options for another repository than the one that the caller's revision is of.
func (s *source) hubAt(revision string) []hub.Option {
	return append(slices.Clip(s.hub), hub.WithRevision(cmp.Or(revision, "main")))
}

func (s *source) openBase() (err error) {
	if s.adapter.Base == "" {
		return fmt.Errorf("%s has no base_model_name_or_path, and there is no config.json beside it", peft.ConfigFile)
	}
	if err = s.openBaseFiles(); err != nil {
		return fmt.Errorf("%s: base_model_name_or_path: %w", peft.ConfigFile, err)
	}
	if second, err := adapterIn(s.ctx, s.files); err != nil {
		return err
	} else if second != nil {
		return fmt.Errorf("%s: the base model %s has an adapter of its own, and a second is %w", peft.ConfigFile, s.adapter.Base, oa.ErrUnsupported)
	}
	_, err = s.adapter.files.File(s.ctx, "tokenizer.json")
	if base, isFolder := s.files.(*folder); isFolder && err == nil {
		base.words = s.adapter.files
	}
	if errors.Is(err, fs.ErrNotExist) {
		return s.adoptTemplate()
	}
	return err
}

// openBaseFiles takes any name that a Load function does.
func (s *source) openBaseFiles() error {
	name, tag, isFile := parseName(s.adapter.Base)
	if !isFile {
		files, err := hub.Open(name, s.hubAt(s.adapter.Revision)...)
		if s.files = (&folder{files, files}); err != nil {
			return err
		}
		if tag == "" {
			if _, err := files.File(s.ctx, "config.json"); !errors.Is(err, fs.ErrNotExist) || !hasGGUF(s.ctx, files) {
				return nil // reading it meets any failure again
			}
		}
		if name, err = ggufmodel.Fetch(s.ctx, files, tag); err != nil {
			return err
		}
	}
	file, err := ggufmodel.Open(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.files, s.baseFile = ggufFile{file}, file
	return nil
}

// adoptTemplate takes the chat template of an adapter that has no tokenizer, since it was trained with that one.
func (s *source) adoptTemplate() error {
	template, err := (&folder{model: s.adapter.files}).read(s.ctx, templateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	s.chatTemplate = cmp.Or(s.chatTemplate, string(template))
	return err
}

func (a *adapter) apply(ctx context.Context, bound *checkpoint.Bound) error {
	path, err := a.files.File(ctx, peft.WeightsFile)
	if err != nil {
		return err
	}
	file, err := safetensors.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := a.Apply(bound, file); err != nil {
		return fmt.Errorf("%s: %w", peft.WeightsFile, err)
	}
	return nil
}
