package ggufmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/gguf"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// No head has as many pairs of features, and a damaged file must not cost memory.
const maxPairs = 1 << 15

// Of the file's advice on sampling, only this holds however tokens are drawn.
const penaltyKey = "general.sampling.penalty_repeat"

// File presents a GGUF file as a checkpoint of transformers. It is a [checkpoint.Source].
type File struct {
	Config    checkpoint.Config
	Tokenizer *tokenizer.Tokenizer
	Layout    checkpoint.Layout
	Files     map[string][]byte // those of sentence-transformers, for a model that gives vectors

	file   *gguf.File
	arch   *architecture
	stored map[string]gguf.Info // by the names of transformers
}

// Open reads the settings and the tokenizer, and no weights. The caller closes the File.
func Open(path string) (*File, error) {
	file, err := gguf.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the model
	}
	f := &File{Files: map[string][]byte{}, file: file, stored: map[string]gguf.Info{}}
	if err := f.read(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

func (f *File) read() error {
	metadata := f.file.Metadata()
	name, named := metadata["general.architecture"].(string)
	if !named {
		return errors.New("the metadata lacks general.architecture")
	}
	var err error
	if f.arch, err = architectureNamed(name); err != nil {
		return err
	}
	if name == distilBert.name && !f.file.Has(tokenTypes) {
		f.arch = distilBert
	}
	if kind, stated := metadata["general.type"]; stated && kind != "model" {
		return unsupported("general.type", kind)
	}
	vocabulary, err := readVocabulary(metadata)
	if err != nil {
		return err
	}
	factors, err := f.readFactors()
	if err != nil {
		return err
	}
	tensors := tensorSet{f.file.Has, func(name string) []int { return f.info(name).Shape }, factors}
	c, pooling, err := configOf(f.arch, metadata, tensors, len(vocabulary.Tokens))
	if err == nil && pooling != "" {
		err = f.describeModules(pooling)
	}
	if err != nil {
		return err
	}
	if err := f.rename(factors, c.size("num_hidden_layers")); err != nil {
		return err
	}
	if f.Tokenizer, err = tokenizer.FromGGUF(vocabulary); errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%w tokenizer: %w", oa.ErrUnsupported, err)
	} else if err != nil {
		return err
	}
	// An empty list, unlike null, replaces the family's default.
	c["bos_token_id"], c["eos_token_id"] = []int32{}, append([]int32{}, f.Tokenizer.EndIDs()...)
	if id, has := f.Tokenizer.BeginID(); has {
		c["bos_token_id"] = id
	}
	if value, stated := metadata[penaltyKey]; stated {
		penalty, _ := value.(float32)
		if c["repetition_penalty"] = penalty; !(penalty > 0 && penalty <= math.MaxFloat32) {
			return fmt.Errorf("%s must be a positive float32", penaltyKey)
		}
	}
	f.Config, err = json.Marshal(c)
	return err
}

func (f *File) readFactors() (map[string][]float32, error) {
	factors := map[string][]float32{}
	for _, name := range []string{ropeFactors, shortFactors, longFactors} {
		info, absent := f.file.Info(name)
		if absent != nil || !f.arch.ropeFactors {
			continue
		}
		if len(info.Shape) != 1 || info.Shape[0] > maxPairs {
			return nil, fmt.Errorf("tensor %q has the %w: it is %v, and not one number for each pair of a head", name, oa.ErrShape, info.Shape)
		}
		var err error
		if factors[name], err = f.rows(info)(0, 1); err != nil {
			return nil, err
		}
	}
	return factors, nil
}

func (f *File) rename(factors map[string][]float32, layers int) error {
	f.Layout = checkpoint.Layout{RotatesPairs: f.arch.rotatesPairs, Converted: true}
	for _, stored := range f.file.Names() {
		if factors[stored] != nil || f.isModule(stored) {
			continue
		}
		_, number := generic(stored)
		if layer, _ := strconv.Atoi(number); layer >= layers {
			return fmt.Errorf("tensor %q lies beyond the %d layers of %s.block_count", stored, layers, f.arch.name)
		}
		name := f.arch.names.fromGGUF(stored)
		if name == "" || strings.Contains(stored, "#") {
			return fmt.Errorf("tensor %q is %w in the architecture %s", stored, oa.ErrUnsupported, f.arch.name)
		}
		info := f.info(stored)
		if f.stored[name] = info; info.Format != gguf.F32 {
			f.Layout.Cache = oa.F16
		}
	}
	return nil
}

// Paths returns those of the file's parts.
func (f *File) Paths() []string { return f.file.Paths() }

// Names lists the tensors as transformers names them.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.stored)) }

// isVector reports whether a tensor is added or multiplied element by element, which no quantised matrix can be, or is
// as small.
func isVector(t gguf.Info) bool {
	return len(t.Shape) < 2 || strings.HasSuffix(t.Name, ".bias") || mayBeOneRow(t.Name)
}

// Info returns what Load's result would have.
func (f *File) Info(name string) (oa.DType, []int, error) {
	t, present := f.stored[name]
	switch {
	case !present:
		return 0, nil, fmt.Errorf("the weights lack tensor %q", name)
	case t.Format == gguf.F16 && !isVector(t):
		return oa.F16, t.Shape, nil
	}
	return oa.F32, t.Shape, nil
}

// Load maps a matrix, and copies a vector.
func (f *File) Load(e *oa.Engine, name string) (*oa.Matrix, error) {
	t := f.stored[name]
	if !isVector(t) {
		return f.file.Load(e, t.Name)
	}
	values, err := f.rows(t)(0, rowCount(t.Shape))
	if err != nil {
		return nil, err
	}
	return oa.FromF32On(e, t.Shape, values)
}

func (f *File) rows(t gguf.Info) rowReader {
	return func(first, count int) ([]float32, error) {
		data, err := f.file.Data(t.Name)
		if err != nil {
			return nil, err
		}
		format, length := quant.Format(t.Format), t.Shape[len(t.Shape)-1]
		values, blocks := make([]float32, count*length), make([]byte, format.Bytes(count*length))
		if _, err := data.ReadAt(blocks, int64(format.Bytes(first*length))); err != nil && len(blocks) > 0 {
			return nil, fmt.Errorf("reading tensor %q: %w", t.Name, err)
		}
		return values, quant.Decode(format, values, blocks)
	}
}

// Close closes the file. Its tensors outlive it.
func (f *File) Close() error { return f.file.Close() }

var (
	quoted     = regexp.MustCompile(`"[\w.]+"`)
	configName = regexp.MustCompile(`\bconfig\.json`)
)

// InOwnTerms rewords an error about the checkpoint that the file stands for, so that it names the file's tensors.
func (f *File) InOwnTerms(err error) error {
	text := quoted.ReplaceAllStringFunc(err.Error(), func(name string) string {
		if stored := f.arch.names.toGGUF(strings.Trim(name, `"`)); stored != "" {
			return strconv.Quote(strings.Replace(stored, joinedExperts, "ffn_gate_exps", 1))
		}
		return name
	})
	return reworded{err, configName.ReplaceAllString(text, "the metadata")}
}

type reworded struct {
	error
	text string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.error }
