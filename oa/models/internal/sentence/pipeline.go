// Package sentence reads the files of sentence-transformers, which say what is done before and after a network.
package sentence

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// ModulesFile lists a model's steps. Without it no other file of sentence-transformers counts.
const ModulesFile = "modules.json"

// Pipeline is what a model's files say. Each key that could change a vector is here, or was refused.
type Pipeline struct {
	// Embeds and Scores say that the files are those of a SentenceTransformer, or of a CrossEncoder.
	Embeds, Scores bool

	Pooling
	Steps         []Step
	Config        checkpoint.Config // with any overrides
	Tokenizer     tokenizer.Options
	MaxTokens     int // zero leaves the limit to the tokenizer
	Prompts       map[string]string
	DefaultPrompt string // a key of Prompts, or empty

	// Files has the text of each file that was asked for, and nil for an absent one.
	Files map[string][]byte
	read  func(name string) ([]byte, error)
	model checkpoint.Settings
}

// Read takes the network's settings, and a function whose error for an absent file matches fs.ErrNotExist. A plain
// network gets the mean of its tokens.
func Read(config checkpoint.Config, read func(name string) ([]byte, error)) (*Pipeline, error) {
	p := &Pipeline{
		Pooling: Pooling{modes: []string{"mean"}, kept: math.MaxInt}, Config: config,
		Prompts: map[string]string{"query": "", "document": ""}, Files: map[string][]byte{}, read: read,
	}
	text, err := p.text(ModulesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	} else if err != nil {
		return nil, err
	}
	if err := p.readModel(); err != nil {
		return nil, err
	}
	return p, p.readModules(text)
}

func (p *Pipeline) text(name string) (text []byte, err error) {
	p.Files[name], err = p.read(name)
	return p.Files[name], err
}

func (p *Pipeline) required(name string) (checkpoint.Settings, error) {
	text, err := p.text(name)
	if err != nil {
		return checkpoint.Settings{}, err
	}
	return checkpoint.ParseSettings(name, text)
}

func (p *Pipeline) optional(name string) (checkpoint.Settings, error) {
	s, err := p.required(name)
	if errors.Is(err, fs.ErrNotExist) {
		return checkpoint.Settings{File: name}, nil
	}
	return s, err
}

func (p *Pipeline) readModules(text []byte) error {
	var modules []struct{ Path, Type string }
	if err := pyjson.Decode(ModulesFile, text, &modules); err != nil {
		return err
	}
	readers := make([]func(folder string) error, len(modules))
	for i, module := range modules {
		// Versions differ in the packages between the library's name and the class's.
		if readers[i] = p.readerOf(i, path.Ext(module.Type)); readers[i] == nil || !strings.HasPrefix(module.Type, "sentence_transformers.") {
			return fmt.Errorf("%s: module %d, %q, is %w: the modules must be a Transformer and, except in a CrossEncoder, "+
				"a Pooling and then any of Dense, Normalize and Dropout", ModulesFile, i, module.Type, oa.ErrUnsupported)
		}
	}
	for i, module := range modules {
		if err := readers[i](module.Path); err != nil {
			return err
		}
	}
	return nil
}

// readerOf returns nil if a module of that class cannot have that place.
func (p *Pipeline) readerOf(place int, class string) func(folder string) error {
	switch {
	case place == 0 && class == ".Transformer":
		return p.readTransformer
	case place == 0 || p.Scores:
		return nil
	case place == 1:
		return map[string]func(string) error{".Pooling": p.readPooling}[class]
	}
	return map[string]func(string) error{".Dense": p.readDense, ".Normalize": p.readNormalize, ".Dropout": p.keepDropout}[class]
}

// keepDropout reads the settings only so that they are saved again.
func (p *Pipeline) keepDropout(folder string) error {
	_, err := p.optional(path.Join(folder, "config.json"))
	return err
}

func (p *Pipeline) readModel() error {
	s, err := p.optional("config_sentence_transformers.json")
	var c struct {
		Prompts map[string]string `json:"prompts"`
		Default string            `json:"default_prompt_name"`
		Type    string            `json:"model_type"`
		Kept    *pyjson.Limit     `json:"truncate_dim"`
	}
	if err := cmp.Or(err, s.Allow("model_type", `"SentenceTransformer"`, `"CrossEncoder"`), s.Read(&c)); err != nil {
		return err
	}
	p.Scores, p.Embeds, p.model = c.Type == "CrossEncoder", c.Type != "CrossEncoder", s
	maps.Copy(p.Prompts, c.Prompts)
	if _, known := p.Prompts[c.Default]; !known && c.Default != "" {
		return fmt.Errorf("%s: default_prompt_name %q is none of the prompts %q", s.File, c.Default, slices.Sorted(maps.Keys(p.Prompts)))
	}
	p.DefaultPrompt = c.Default
	return setLimit(&p.kept, c.Kept, s, "truncate_dim")
}

// setLimit leaves the limit alone if no value was given.
func setLimit(limit *int, given *pyjson.Limit, s checkpoint.Settings, key string) error {
	if given == nil {
		return nil
	}
	if *limit = int(*given); *limit < 1 {
		return fmt.Errorf("%s: %s must be positive, got %d", s.File, key, *limit)
	}
	return nil
}
