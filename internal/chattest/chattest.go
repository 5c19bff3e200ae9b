// Package chattest makes a tiny model that chats, for the tests of the server.
package chattest

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// Template is terse, since the model reads 320 bytes. It shows every part of a message, and reasons if it is asked to.
const Template = `{% for t in tools or [] %}{{ t.function | tojson }}{% endfor %}
{%- for m in messages %}[{{ m.role }}{{ m.tool_call_id }}]
{%- if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}
{%- for c in m.tool_calls or [] %}<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}</tool_call>{% endfor %}
{%- endfor %}{% if add_generation_prompt %}[assistant]<think>{% if not enable_thinking %}</think>{% endif %}{% endif %}`

// Load returns the random model in that folder, whose token for "~" has become "</think>". A bias on that one ends its
// reasoning.
func Load(t testing.TB, e *oa.Engine, folder string, opts ...models.Option) (model *models.Decoder, endThought int32) {
	changed := t.TempDir()
	enginetest.Must(0, os.CopyFS(changed, os.DirFS(folder)))
	path := filepath.Join(changed, "tokenizer.json")
	words := bytes.Replace(enginetest.Must(os.ReadFile(path)), []byte(`"~"`), []byte(`"</think>"`), 1)
	enginetest.Must(0, os.WriteFile(path, words, 0o600))
	model = enginetest.Must(models.LoadDecoder(t.Context(), e, changed, append(opts, models.WithChatTemplate(Template))...))
	endThought, _ = model.Tokenizer().ID("</think>")
	return model, endThought
}
