package models

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/peft"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Merge adds a language model's adapter to its weights, and writes the result as [Decoder.Save] does, to a folder that is
// new or empty. The model is named as for [LoadDecoder], usually by its adapter's folder. [Quantize] merges into a GGUF file.
func Merge(ctx context.Context, model, path string, opts ...Option) error {
	if err := merge(ctx, model, path, opts); err != nil {
		return fmt.Errorf("models.Merge: %s: %w", model, err)
	}
	return nil
}

func merge(ctx context.Context, model, path string, opts []Option) error {
	if entries, err := os.ReadDir(path); path == "" || len(entries) > 0 {
		return refuse("the folder to write must be new or empty, got %q", path)
	} else if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	e, err := oa.NewEngine(oa.WithDevice("cpu"))
	if err != nil {
		return err
	}
	defer e.Close()
	return withSource(ctx, e, model, append(slices.Clip(opts), WithoutGenerationRules()), func(s *source) error {
		if s.adapter == nil {
			return refuse("it has no %s, so there is nothing to merge", peft.ConfigFile)
		} else if _, isFolder := s.files.(*folder); !isFolder {
			return fmt.Errorf("%w: merge into a GGUF file with Quantize, or scoria quantize", errSavingConverted)
		}
		m, err := s.loadDecoder()
		if err != nil {
			return err
		}
		defer m.Close()
		return packed.Inference(func() error { return m.save(ctx, e, path) })
	})
}

// adaptedTensors loads the model onto the source's engine, and returns a function for each tensor that its adapter changes.
func (s *source) adaptedTensors() (map[string]func() (*oa.Matrix, error), error) {
	d, blueprint, err := describeDecoder(s.config)
	if err != nil {
		return nil, err
	}
	bound, err := s.bind(d.Model, blueprint)
	if err != nil {
		return nil, err
	}
	if _, isFolder := s.files.(*folder); isFolder { // a GGUF file is opened only once
		defer bound.Close()
	}
	if err := bound.Fill(s.ctx, s.engine, bound); err != nil {
		return nil, err
	}
	before := d.Model.State()
	if err := s.adapter.apply(s.ctx, bound); err != nil {
		return nil, err
	}
	after, changed := d.Model.State(), map[string]func() (*oa.Matrix, error){}
	for name, m := range after {
		if before[name] != nil && m != before[name] {
			changed[name] = func() (*oa.Matrix, error) { return oa.Copy(m) }
		}
	}
	for name, module := range nn.Modules(d.Model) {
		if lora, is := module.(*nn.LoRA); is {
			changed[name+".weight"] = mergedPart(lora, "weight")
			if lora.B.Bias != nil {
				changed[name+".bias"] = mergedPart(lora, "bias")
			}
		}
	}
	places := map[*oa.Matrix]int{}
	for _, m := range before {
		places[m]++
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if places[before[name]] != 1 { // it is new, or one of two that are tied
			return nil, fmt.Errorf("writing an adapter of %q as GGUF is %w: merge it into a folder first", name, oa.ErrUnsupported)
		}
	}
	return changed, nil
}

func mergedPart(lora *nn.LoRA, part string) func() (*oa.Matrix, error) {
	return func() (*oa.Matrix, error) {
		kept, err := oa.Scope(func() ([]*oa.Matrix, error) {
			merged, err := lora.Merged()
			return []*oa.Matrix{merged.State()[part]}, err
		})
		if err != nil {
			return nil, err
		}
		return kept[0], nil
	}
}
