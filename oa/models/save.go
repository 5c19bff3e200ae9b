package models

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/peft"
	"github.com/scoria-ml/scoria/oa/models/internal/sentence"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

const (
	templateFile     = "chat_template.jinja"
	toolTemplateFile = "additional_chat_templates/tool_use.jinja"
)

var tokenizerFiles = []string{
	"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", templateFile, toolTemplateFile,
}

// Those stand in for a tokenizer.json.
var vocabularyFiles = []string{"vocab.txt", "vocab.json", "merges.txt"}

var errSavingConverted = fmt.Errorf("saving a model that came from GGUF, or with MXFP4 experts, is %w", oa.ErrUnsupported)

// Save writes the model as it now is to a folder that [LoadDecoder] and transformers open, with the settings and the
// tokenizer that it was loaded with. It replaces a model that is there.
//
// No value is rounded: a matrix that was trained is saved in F32. An [nn.LoRA] is merged into its projection. Any other
// change to the modules that config.json would not bring back is refused, and nothing is written; [nn.Save] takes those.
func (m *Decoder) Save(ctx context.Context, path string) error {
	err := checkCall(ctx, m.loaded())
	if err == nil {
		err = packed.Inference(func() error { return m.save(ctx, m.Engine(), path) })
	}
	if err != nil {
		return fmt.Errorf("models.Decoder.Save: %s: %w", path, err)
	}
	return nil
}

func (m *Decoder) save(ctx context.Context, e *oa.Engine, path string) error {
	origin, isFolder := m.files.(*folder)
	if !isFolder || m.bound.Layout.Converted {
		return errSavingConverted
	}
	rules, err := contents(ctx, origin.model, "generation_config.json")
	if err != nil {
		return err
	}
	built, _, err := describeDecoder(m.config)
	if err != nil {
		return err
	}
	stored, err := m.bound.Stored(e, built.Model)
	if err != nil {
		return err
	}
	files := map[string][]byte{"generation_config.json": rules}
	if m.template != "" {
		files[templateFile], files[toolTemplateFile] = []byte(m.template), nil
	}
	return origin.saveAs(ctx, path, m.config, stored, files)
}

// Save is [Decoder.Save] for a folder that [LoadEncoder], transformers and sentence-transformers open.
func (m *Encoder) Save(ctx context.Context, path string) error {
	if m == nil {
		m = &Encoder{}
	}
	return m.save(ctx, "models.Encoder.Save", path, m.storeSteps)
}

// storeSteps returns the tensors of each step that has any, by its folder.
func (m *Encoder) storeSteps() (map[string]map[string]*oa.Matrix, error) {
	all := map[string]map[string]*oa.Matrix{}
	for i, step := range m.pipeline.Steps {
		built, _ := step.Build()
		bound := m.stepWeights[i]
		if bound == nil && checkpoint.SameSettings(m.steps[i], built) {
			continue
		}
		if bound == nil || bound.Model() != nn.Module(m.steps[i]) {
			return nil, fmt.Errorf("%w: module %d after the pooling is not the one that %s describes", oa.ErrArgument, i, sentence.ModulesFile)
		}
		stored, err := bound.Stored(m.Engine(), built)
		if all[step.Path] = stored.Tensors; err != nil {
			return nil, fmt.Errorf("%s: %w", step.Path, err)
		}
	}
	return all, nil
}

// save takes a function, or nil, that gives the weights in other folders.
func (b *backbone) save(ctx context.Context, call, path string, others func() (map[string]map[string]*oa.Matrix, error)) error {
	err := checkCall(ctx, b.network != nil)
	if err == nil {
		err = packed.Inference(func() (err error) {
			var modules map[string]map[string]*oa.Matrix
			if others != nil {
				if modules, err = others(); err != nil {
					return err
				}
			}
			return b.write(ctx, b.engine(), path, modules)
		})
	}
	if err != nil {
		return fmt.Errorf("%s: %s: %w", call, path, err)
	}
	return nil
}

func (b *backbone) write(ctx context.Context, e *oa.Engine, path string, modules map[string]map[string]*oa.Matrix) error {
	origin, isFolder := b.files.(*folder)
	if !isFolder || b.bound.Layout.Converted {
		return errSavingConverted
	}
	built, err := describeLayout(b.pipeline.Config, b.purpose)
	if err != nil {
		return err
	}
	stored, err := b.bound.Stored(e, built.whole)
	if err == nil {
		err = origin.saveAs(ctx, path, b.pipeline.Config, stored, maps.Clone(b.pipeline.Files))
	}
	for folder, tensors := range modules {
		if err == nil {
			err = writeFolder(filepath.Join(path, folder), tensors, nil)
		}
	}
	return err
}

// saveAs writes a model with the folder's tokenizer, and those other files.
func (f *folder) saveAs(ctx context.Context, path string, config []byte, stored checkpoint.Stored, files map[string][]byte) (err error) {
	if _, err := os.Stat(filepath.Join(path, peft.ConfigFile)); err == nil {
		return fmt.Errorf("%w: the folder has an %s, whose adapter would be added to the saved weights", oa.ErrArgument, peft.ConfigFile)
	}
	for _, name := range tokenizerFiles {
		if _, given := files[name]; given && (name == templateFile || name == toolTemplateFile) {
			continue
		}
		if files[name], err = contents(ctx, f.words, name); err != nil {
			return err
		}
	}
	for i := 0; i < len(vocabularyFiles) && files["tokenizer.json"] == nil; i++ {
		if files[vocabularyFiles[i]], err = contents(ctx, f.words, vocabularyFiles[i]); err != nil {
			return err
		}
	}
	files["config.json"] = amended(config, stored)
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
	for name, text := range files {
		if text == nil {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(filepath.Join(path, name)), 0o777); err != nil {
			return err
		}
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
