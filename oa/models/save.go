package models

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/peft"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

var tokenizerFiles = []string{
	"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja",
}

// Save writes the model as it now is to a folder that [LoadDecoder] and transformers open, with the settings and the
// tokenizer that it was loaded with. It replaces a model that is there.
//
// No value is rounded: a matrix that was trained is saved in F32. An [nn.LoRA] is merged into its projection. Any other
// change to the modules that config.json would not bring back is refused, and nothing is written; [nn.Save] takes those.
func (m *Decoder) Save(ctx context.Context, path string) error {
	err := checkCall(ctx, m.loaded())
	if err == nil {
		_, err = oa.Scope(func() ([]*oa.Matrix, error) { return nil, oa.NoGrad(func() error { return m.save(ctx, path) }) })
	}
	if err != nil {
		return fmt.Errorf("models.Decoder.Save: %s: %w", path, err)
	}
	return nil
}

func (m *Decoder) save(ctx context.Context, path string) error {
	origin, isFolder := m.files.(*folder)
	if !isFolder || m.bound.Layout.Converted {
		return fmt.Errorf("saving a model that came from GGUF, or with MXFP4 experts, is %w", oa.ErrUnsupported)
	}
	if _, err := os.Stat(filepath.Join(path, peft.ConfigFile)); err == nil {
		return fmt.Errorf("%w: the folder has an %s, whose adapter would be added to the saved weights", oa.ErrArgument, peft.ConfigFile)
	}
	files := map[string][]byte{"config.json": m.config}
	for _, name := range append(slices.Clip(tokenizerFiles), "generation_config.json") {
		from := origin.model
		if slices.Contains(tokenizerFiles, name) {
			from = origin.words
		}
		var err error
		if files[name], err = contents(ctx, from, name); err != nil {
			return err
		}
	}
	built, _, err := describeDecoder(m.config)
	if err != nil {
		return err
	}
	stored, err := m.bound.Stored(m.Engine(), built.Model)
	if err != nil {
		return err
	}
	files["config.json"] = amended(m.config, stored)
	return writeFolder(path, stored.Tensors, files)
}

// contents returns nil for an absent file.
func contents(ctx context.Context, from *hub.Model, name string) ([]byte, error) {
	path, err := from.File(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

var (
	dtypeKey = regexp.MustCompile(`("(?:torch_)?dtype"\s*:\s*)"b?float16"`)
	tiedKey  = regexp.MustCompile(`("tie_word_embeddings"\s*:\s*)true`)
	opening  = regexp.MustCompile(`^\s*\{`)
)

// amended edits the text in place, because transformers tells 1.0 from 1.
func amended(config []byte, stored checkpoint.Stored) []byte {
	if stored.Widened {
		config = dtypeKey.ReplaceAll(config, []byte(`${1}"float32"`))
	}
	switch {
	case stored.Untied && tiedKey.Match(config):
		return tiedKey.ReplaceAll(config, []byte("${1}false"))
	case stored.Untied:
		return opening.ReplaceAll(config, []byte("{\n  \"tie_word_embeddings\": false,"))
	}
	return config
}

// writeFolder removes each of the files that is nil, since another model's would be read with this one.
func writeFolder(path string, tensors map[string]*oa.Matrix, files map[string][]byte) error {
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	if err := safetensors.Save(filepath.Join(path, "model.safetensors"), tensors, map[string]string{"format": "pt"}); err != nil {
		return err
	}
	for name, text := range files {
		var err error
		if text != nil {
			err = tensorfile.WriteFile(filepath.Join(path, name), text)
		} else if err = os.Remove(filepath.Join(path, name)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
