package tokenizer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/internal/pyjson"
)

const settingsFile = "tokenizer_config.json"

// Files gives the path of each of a model's files, or an error that matches [fs.ErrNotExist]. A *hub.Model is one.
type Files interface {
	File(ctx context.Context, name string) (string, error)
}

// Options are what a caller adds to a model's own settings. The zero value adds nothing.
type Options struct {
	// Settings replace keys of tokenizer_config.json, as the keyword arguments of AutoTokenizer.from_pretrained do.
	Settings map[string]any
	// Lowercase lowers the text between the special tokens, as do_lower_case does in sentence-transformers.
	Lowercase bool
}

// LoadModel reads a model's tokenizer.json, and applies tokenizer_config.json, special_tokens_map.json and
// added_tokens.json as transformers' AutoTokenizer does. Without a tokenizer.json, it reads a vocab.txt, or a vocab.json
// and merges.txt. A setting that could change the ids and is not implemented is refused
// by name, and matches [errors.ErrUnsupported].
func LoadModel(ctx context.Context, files Files, options Options) (*Tokenizer, error) {
	if ctx == nil || files == nil {
		return nil, errors.New("tokenizer.LoadModel: the context or the files are nil")
	}
	t, err := (&modelFiles{ctx: ctx, files: files, keys: keywords{}}).load(options)
	if err != nil {
		return nil, fmt.Errorf("tokenizer.LoadModel: %w", err)
	}
	return t, nil
}

// modelFiles is a tokenizer while it is being loaded.
type modelFiles struct {
	ctx    context.Context
	files  Files
	origin string // the files that config came from
	config *config
	keys   keywords // of tokenizer_config.json, and of what overrides it
}

type keywords map[string]json.RawMessage

func (k keywords) decode(into any) error {
	text, err := json.Marshal(k)
	return cmp.Or(err, pyjson.Decode(settingsFile, text, into))
}

// readOptional returns nil if the model has no such file.
func (m *modelFiles) readOptional(name string) ([]byte, error) {
	path, err := m.files.File(m.ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return pyjson.ReadFile(path)
}

func (m *modelFiles) decodeOptional(name string, into any) error {
	text, err := m.readOptional(name)
	if err != nil || text == nil {
		return err
	}
	return pyjson.Decode(name, text, into)
}

func (m *modelFiles) load(options Options) (*Tokenizer, error) {
	if err := m.readConfig(); err != nil {
		return nil, err
	}
	listed, err := m.readKeywords(options.Settings)
	if err != nil {
		return nil, err
	}
	var s modelSettings
	if err := m.keys.decode(&s); err != nil {
		return nil, err
	}
	class, err := m.class(s.Class)
	if err != nil {
		return nil, err
	}
	named, err := m.namedTokens(class)
	if err = cmp.Or(err, s.check(m.config)); err != nil {
		return nil, err
	}
	if class.rebuild != nil {
		m.config.AddedTokens = nil
		class.rebuild(m.config, &s, named)
	} else if m.origin != "tokenizer.json" {
		return nil, unsupported("%s without a tokenizer.json, for this tokenizer_class or model_type,", m.origin)
	}
	m.config.addTokens(listed, named)
	if steps := m.config.Normalizer.steps(); options.Lowercase && !slices.ContainsFunc(steps, func(c *normalizerConfig) bool { return c.Type == "Lowercase" }) {
		m.config.Normalizer = &normalizerConfig{Type: "Sequence", Normalizers: slices.Insert(steps, 0, &normalizerConfig{Type: "Lowercase"})}
	}
	t, err := m.config.build()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.origin, err)
	}
	s.applyTo(t, m.config, class, named)
	if template, err := m.readOptional("chat_template.jinja"); err != nil {
		return nil, err
	} else if template != nil {
		tools, err := m.readOptional("additional_chat_templates/tool_use.jinja")
		if err != nil {
			return nil, err
		}
		t.settings.chatTemplate, t.settings.toolTemplate = string(template), string(tools)
	}
	return t, nil
}

// readKeywords gathers the settings, and returns the added tokens that they list.
func (m *modelFiles) readKeywords(overrides map[string]any) (map[int32]tokenSpec, error) {
	var own, given keywords
	text, err := json.Marshal(overrides)
	if err := cmp.Or(err, m.decodeOptional(settingsFile, &own), pyjson.Decode("Options.Settings", text, &given)); err != nil {
		return nil, err
	}
	// Beside a tokenizer.json, transformers takes these two from its post_processor.
	if m.origin == "tokenizer.json" {
		delete(own, "add_bos_token")
		delete(own, "add_eos_token")
	}
	maps.Copy(m.keys, own)
	maps.Copy(m.keys, given)
	m.keys.renameAdditional()
	if m.keys["added_tokens_decoder"] == nil {
		return m.readOlderFiles(given)
	}
	var listed struct {
		Tokens map[int32]tokenSpec `json:"added_tokens_decoder"`
	}
	err = m.keys.decode(&listed)
	return listed.Tokens, err
}
