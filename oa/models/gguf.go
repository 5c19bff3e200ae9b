package models

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/ggufmodel"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// ggufFile is the container of llama.cpp.
type ggufFile struct{ *ggufmodel.File }

func (f ggufFile) read(_ context.Context, name string) ([]byte, error) {
	if name == "config.json" {
		return f.Config, nil
	}
	if f.Files[name] == nil {
		return nil, fmt.Errorf("a GGUF file has no %s: %w", name, fs.ErrNotExist)
	}
	return f.Files[name], nil
}

func (f ggufFile) tokenizer(context.Context) (*tokenizer.Tokenizer, error) { return f.Tokenizer, nil }

func (f ggufFile) weights(context.Context) (checkpoint.Source, checkpoint.Layout, error) {
	return f.File, f.Layout, nil
}

func (f ggufFile) moduleWeights(_ context.Context, folder string) (checkpoint.Source, error) {
	return f.Module(folder)
}

// parseName tells a GGUF file from a folder or Hub name, which may end in a colon and the tag of a file in it.
func parseName(model string) (name, tag string, isFile bool) {
	if info, err := os.Stat(model); err == nil {
		return model, "", !info.IsDir()
	}
	if colon := strings.LastIndex(model, ":"); colon > 0 {
		return model[:colon], model[colon+1:], false
	}
	return model, "", strings.HasSuffix(strings.ToLower(model), ".gguf")
}

func hasGGUF(ctx context.Context, files *hub.Model) bool {
	names, _ := files.Files(ctx) // the caller has an error that says more
	return len(ggufmodel.Listed(names)) > 0
}

func (s *source) useGGUF(path string, use func(*source) error) error {
	file, err := ggufmodel.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() // its tensors outlive it
	if err := s.open(ggufFile{file}); err != nil {
		return err
	}
	if err := use(s); err != nil {
		return file.InOwnTerms(err)
	}
	return nil
}
