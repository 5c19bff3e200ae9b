package models

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/scoria-ml/scoria/internal/textfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/safetensors"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

const maxSettingsBytes = 64 << 20

var errNilContext = fmt.Errorf("%w: the context is nil", oa.ErrArgument)

// source is a model's files while they are being loaded. Settings are read before weights, so that a model that will
// be refused costs no large download.
type source struct {
	ctx    context.Context
	engine *oa.Engine
	files  *hub.Model
	config checkpoint.Config
}

func openSource(ctx context.Context, e *oa.Engine, model string, opts []Option) (*source, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	if err := e.Sync(ctx); err != nil { // a nil or closed engine
		return nil, err
	}
	files, err := hub.Open(model, settingsOf(opts).hub...)
	if err != nil {
		return nil, err
	}
	s := &source{ctx: ctx, engine: e, files: files}
	s.config, err = s.read("config.json")
	return s, err
}

// read returns a settings file in UTF-8, however an editor has saved it.
func (s *source) read(name string) ([]byte, error) {
	path, err := s.files.File(s.ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text bytes.Buffer
	limited := &io.LimitedReader{R: file, N: maxSettingsBytes}
	for line, err := range textfile.Lines(limited) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		text.WriteString(line + "\n")
	}
	if limited.N == 0 {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, maxSettingsBytes)
	}
	return text.Bytes(), nil
}

func (s *source) decode(name string, settings any) error {
	text, err := s.read(name)
	if err != nil {
		return err
	}
	return checkpoint.Decode(name, text, settings)
}

// decodeOptional leaves the settings as they are if the model has no such file.
func (s *source) decodeOptional(name string, settings any) error {
	if err := s.decode(name, settings); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// parts is what encoders and decoders both own.
type parts struct {
	tokenizer *tokenizer.Tokenizer
	weights   *checkpoint.Weights
}

// load reads the tokenizer, and has build take the tensors that it needs.
func (s *source) load(build func(*checkpoint.Weights)) (parts, error) {
	path, err := s.files.File(s.ctx, "tokenizer.json")
	if err != nil {
		return parts{}, err
	}
	var p parts
	if p.tokenizer, err = tokenizer.Load(path); errors.Is(err, errors.ErrUnsupported) {
		return parts{}, fmt.Errorf("%w tokenizer: %w", oa.ErrUnsupported, err)
	} else if err != nil {
		return parts{}, err
	}
	if path, err = s.files.Weights(s.ctx); err != nil {
		return parts{}, err
	}
	file, err := safetensors.Open(path)
	if err != nil {
		return parts{}, err
	}
	defer file.Close()
	p.weights = checkpoint.NewWeights(s.ctx, s.engine, file)
	if build(p.weights); p.weights.Err() != nil {
		p.weights.Close()
	}
	return p, p.weights.Err()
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
