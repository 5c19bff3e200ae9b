package models

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/ggufmodel"
	"github.com/scoria-ml/scoria/oa/models/internal/peft"
)

// QuantizationTypes lists the types that [Quantize] and [WithQuantization] take, from the largest to the smallest. Each
// gives a tensor the format that llama.cpp's type of that name does.
func QuantizationTypes() []string { return ggufmodel.MixNames() }

// QuantizeOptions say what file to write.
type QuantizeOptions struct {
	// Type is one of [QuantizationTypes], in either case.
	Type string
	// Path is that of the file.
	Path string
	// Progress, if not nil, is told the bytes of weights that are written, and their total.
	Progress func(done, total int64)
}

// Quantize writes a language model, named as for [LoadDecoder], as a GGUF file that llama.cpp runs too. It works on all
// cores, and holds at most one tensor in memory. An adapter is merged into the weights, which needs the whole model there.
//
// The file is replaced atomically, and may not be one of the model's own. A model with a setting that GGUF cannot
// express is [oa.ErrUnsupported].
func Quantize(ctx context.Context, model string, options QuantizeOptions, opts ...Option) error {
	if err := quantize(ctx, model, options, opts); err != nil {
		return fmt.Errorf("models.Quantize: %s: %w", model, err)
	}
	return nil
}

func quantize(ctx context.Context, model string, o QuantizeOptions, opts []Option) error {
	if o.Type == "" || o.Path == "" {
		return fmt.Errorf("%w: the options need a Type and a Path", oa.ErrArgument)
	}
	e, err := oa.NewEngine(oa.WithDevice("cpu"))
	if err != nil {
		return err
	}
	defer e.Close()
	return withSource(ctx, e, model, append(slices.Clip(opts), WithQuantization(o.Type), WithoutGenerationRules()), func(s *source) error {
		if err := s.checkNotInput(o.Path); err != nil {
			return err
		}
		return s.writeGGUF(filepath.Base(model), o)
	})
}

func (s *source) writeGGUF(name string, o QuantizeOptions) error {
	description, blueprint, err := describeDecoder(s.config)
	if err != nil {
		return err
	}
	words, err := s.files.tokenizer(s.ctx)
	if err != nil {
		return err
	}
	rules, err := s.generationRules(description, blueprint.Config, words)
	if err != nil {
		return err
	}
	var advice struct {
		Penalty float32 `json:"repetition_penalty"`
	}
	if err := s.decodeOptional("generation_config.json", &advice); err != nil {
		return err
	}
	bound, err := s.bind(description.Model, blueprint)
	if err != nil {
		return err
	}
	defer bound.Close()
	quantiser, err := s.quantiser(description, bound)
	if err != nil {
		return err
	}
	defer quantiser.Close()
	if s.adapter != nil {
		if quantiser.Changed, err = s.adaptedTensors(); err != nil {
			return err
		}
	}
	text := ggufmodel.Text{Name: name, Tokenizer: words, Template: s.chatTemplate, Begin: rules.Begin, End: rules.End, Penalty: advice.Penalty}
	return quantiser.Write(o.Path, text, o.Progress)
}

func (s *source) quantiser(d causal.Description, bound *checkpoint.Bound) (*ggufmodel.Quantiser, error) {
	file, _ := s.files.(ggufFile)
	return ggufmodel.NewQuantiser(s.ctx, s.mix, d, bound, file.File)
}

// checkNotInput refuses a path that is one of the model's files, under whatever name.
func (s *source) checkNotInput(path string) error {
	target, absent := os.Stat(path)
	if absent != nil {
		return nil
	}
	var inputs []string
	switch files := s.files.(type) {
	case ggufFile:
		inputs = files.Paths()
	case *folder:
		config, err := files.model.File(s.ctx, "config.json")
		if err != nil {
			return err
		}
		inputs = modelFilesBeside(config)
	}
	if s.adapter != nil {
		if config, err := s.adapter.files.File(s.ctx, peft.ConfigFile); err == nil {
			inputs = append(inputs, modelFilesBeside(config)...)
		}
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, target) {
			return fmt.Errorf("%w: %s is one of the model's own files", oa.ErrArgument, path)
		}
	}
	return nil
}

func modelFilesBeside(config string) (paths []string) {
	beside, _ := os.ReadDir(filepath.Dir(config)) // loading has read from the folder
	for _, entry := range beside {
		if slices.Contains([]string{".safetensors", ".json", ".jinja", ".model", ".txt"}, filepath.Ext(entry.Name())) {
			paths = append(paths, filepath.Join(filepath.Dir(config), entry.Name()))
		}
	}
	return paths
}
