package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/internal/shards"
)

// Model is the files of one model. Those from the Hub all come from one commit. It is safe for concurrent use.
type Model struct {
	name string
	repo *repo // nil if name is a folder
}

// Progress describes a download. Total is -1 if the server does not tell it.
type Progress struct {
	File        string
	Done, Total int64 // in bytes
}

// Option changes what [Open] does with a Hub name.
type Option func(*settings)

// WithRevision picks a branch, a tag or a full commit hash. The default is "main".
func WithRevision(revision string) Option { return func(s *settings) { s.revision = revision } }

// WithProgress has report called as a download starts and as its bytes arrive, on the goroutine that asked for the file.
func WithProgress(report func(Progress)) Option { return func(s *settings) { s.progress = report } }

// WithWaiting has report called before each pause between two attempts, which under a rate limit may last minutes.
func WithWaiting(report func(cause error, wait time.Duration)) Option {
	return func(s *settings) { s.waiting = report }
}

var hubName = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)

// Open returns the model in the folder of that name if there is one, else the Hub's model of that name, such as
// "openai-community/gpt2". Nothing is fetched until a file is asked for.
func Open(name string, opts ...Option) (*Model, error) {
	info, err := os.Stat(name)
	switch {
	case err == nil && info.IsDir():
		return &Model{name: name}, nil
	case err == nil:
		return nil, fmt.Errorf("hub.Open: %s is a file: name the model's folder", name)
	case !hubName.MatchString(name) || strings.Contains(name, "--") || strings.Contains(name, ".."):
		return nil, fmt.Errorf("hub.Open: %q is neither a Hub name (owner/model) nor a folder: %w", name, errors.Unwrap(err))
	}
	s, err := readSettings(opts)
	if err != nil {
		return nil, fmt.Errorf("hub.Open: %w", err)
	}
	return &Model{name, newRepo(name, s)}, nil
}

// File returns the local path of one of the model's files, such as "config.json" or "1_Pooling/config.json", after
// downloading it if need be. The error matches [fs.ErrNotExist] if the model has no such file, or in offline mode if the
// cache knows of none.
func (m *Model) File(ctx context.Context, name string) (string, error) {
	if err := m.check(ctx); err != nil {
		return "", fmt.Errorf("hub.File: %w", err)
	}
	path, err := m.find(ctx, name)
	if err != nil {
		return "", fmt.Errorf("hub.File: %s: %w", m.name, err)
	}
	m.repo.advance(ctx, false)
	return path, nil
}

func (m *Model) check(ctx context.Context) error {
	switch {
	case m == nil || m.name == "":
		return errors.New("the model is nil, or was not made by Open")
	case ctx == nil:
		return errors.New("the context is nil")
	}
	return nil
}

func (m *Model) find(ctx context.Context, name string) (string, error) {
	if !shards.IsInside(name) {
		return "", fmt.Errorf("%q is not a file inside the model's folder", name)
	}
	if m.repo != nil {
		return m.repo.find(ctx, name)
	}
	path := filepath.Join(m.name, name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", absentError("the folder has no " + name)
	} else if err != nil {
		return "", err
	}
	return path, nil
}

// Weights returns the path to give to package safetensors: that of model.safetensors, or that of
// model.safetensors.index.json once every shard lies beside it.
func (m *Model) Weights(ctx context.Context) (string, error) {
	if err := m.check(ctx); err != nil {
		return "", fmt.Errorf("hub.Weights: %w", err)
	}
	path, err := m.findWeights(ctx)
	if err != nil {
		return "", fmt.Errorf("hub.Weights: %s: %w", m.name, err)
	}
	m.repo.advance(ctx, true)
	return path, nil
}

const singleWeights, weightsIndex = "model.safetensors", "model.safetensors.index.json"

func (m *Model) findWeights(ctx context.Context) (path string, err error) {
	names := []string{singleWeights, weightsIndex}
	if m.repo != nil && m.repo.holds(weightsIndex) && !m.repo.holds(singleWeights) { // the cache may have to serve
		slices.Reverse(names)
	}
	var absences []error
	for _, name := range names {
		path, err = m.find(ctx, name)
		if err == nil && name == weightsIndex {
			return path, m.findShards(ctx, path)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return path, err
		}
		absences = append(absences, err)
	}
	return "", fmt.Errorf("%w, nor an index of shards; only safetensors weights can be read", absences[slices.Index(names, singleWeights)])
}

func (m *Model) findShards(ctx context.Context, indexPath string) error {
	file, err := os.Open(indexPath)
	if err != nil {
		return err
	}
	index, err := shards.Read(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	for _, name := range index.Files() {
		if _, err := m.find(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// absentError says that a file does not exist, as opposed to being out of reach.
type absentError string

func (e absentError) Error() string { return string(e) }
func (absentError) Unwrap() error   { return fs.ErrNotExist }
