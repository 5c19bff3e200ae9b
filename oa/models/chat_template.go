package models

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/chat"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// ErrNoChatTemplate is the error of a chat with a model that has no template, as most have that were not tuned to chat.
// It matches [oa.ErrArgument].
var ErrNoChatTemplate = fmt.Errorf("%w: the model has no chat template: use an instruction-tuned one, or load it with a template", oa.ErrArgument)

// WithChatTemplate gives a decoder this Jinja source in place of its own chat template. The empty one changes nothing.
func WithChatTemplate(source string) Option { return func(s *settings) { s.chatTemplate = source } }

// chatTemplates are read at their first use, so that a model whose own is broken can still continue texts.
type chatTemplates struct {
	usual, withTools func() (*chat.Dialect, error)
}

func newChatTemplates(t *tokenizer.Tokenizer, given string) (c chatTemplates, err error) {
	lazily := func(source string) func() (*chat.Dialect, error) {
		return sync.OnceValues(func() (*chat.Dialect, error) {
			if source == "" {
				return nil, ErrNoChatTemplate
			}
			d, err := chat.NewDialect(source, t)
			return d, templateError(err)
		})
	}
	c.usual = lazily(cmp.Or(given, t.ChatTemplate()))
	if c.withTools = c.usual; given != "" {
		_, err = c.usual()
	} else if t.ToolChatTemplate() != "" {
		usual, forTools := c.usual, lazily(t.ToolChatTemplate())
		c.withTools = func() (*chat.Dialect, error) {
			if d, err := forTools(); err != nil || d.DescribesTools() {
				return d, err
			}
			return usual()
		}
	}
	return c, err
}

func templateError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: the chat template: %w", oa.ErrArgument, err)
}

// dialect returns nil unless the model can chat.
func (m *Decoder) dialect() *chat.Dialect {
	if m.loaded() {
		if d, err := m.templates.usual(); err == nil {
			return d
		}
	}
	return nil
}

// ChatTemplateReads reports whether the chat template refers to a variable, such as "enable_thinking".
func (m *Decoder) ChatTemplateReads(variable string) bool {
	d := m.dialect()
	return d != nil && d.Reads(variable)
}

// CanReason reports whether the model has markers for reasoning, so that a [Reply] may have some.
func (m *Decoder) CanReason() bool {
	d := m.dialect()
	return d != nil && d.Reasons()
}
