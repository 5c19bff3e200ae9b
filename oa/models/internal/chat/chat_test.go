package chat

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

type dir string

func (d dir) File(_ context.Context, name string) (string, error) {
	path := filepath.Join(string(d), name)
	_, err := os.Stat(path)
	return path, err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// dialectOf has a token for each byte, and for each of the markers.
func dialectOf(t *testing.T, template string) *Dialect {
	t.Helper()
	added := map[int]any{}
	for i, marker := range strings.Fields(`<|im_start|> <|im_end|> <|tool_call|> <|python_tag|> [TOOL_CALLS] [ARGS] <|start|>
		<|channel|> <|constrain|> <|message|> <|end|> <|return|> <|call|>`) {
		added[257+i] = marker
	}
	if template == "hermes" { // as in Qwen, they are not special
		for _, marker := range strings.Fields(`<tool_call> </tool_call> <think> </think>`) {
			added[257+len(added)] = map[string]any{"content": marker, "special": false}
		}
	}
	options := tokenizer.Options{Settings: map[string]any{"added_tokens_decoder": added}}
	words := must(tokenizer.LoadModel(t.Context(), dir("../../testdata/llama"), options))
	return must(NewDialect(string(must(os.ReadFile("testdata/"+template+".jinja"))), words))
}

var styles = map[string]*style{
	"plain": generic, "alternating": generic, "hermes": hermes, "granite": granite, "llama": llama,
	"mistral_list": mistralList, "mistral_named": mistralNamed, "harmony": harmony,
}

// everything has each kind of turn, with the words wherever they fit.
func everything(words string) Conversation {
	call := func(id string) Call {
		text := `{"` + words + `": "` + words + `"}`
		return Call{id, "called_" + id, text, must(jinja.FromJSON([]byte(text)))}
	}
	result := func(id string) Turn {
		return Turn{Role: tool, CallID: id, Content: jinja.Quote(words + "result_" + id)}
	}
	return Conversation{
		Tools: []Tool{{Name: "tool_a"}, {"tool_b", words, must(jinja.FromJSON([]byte(`{"title": "` + words + `"}`)))}},
		Turns: []Turn{
			said(system, "rule_1"+words), said(developer, "rule_2"), said(user, words+"question_1"),
			{Role: assistant, Reasoning: words, Calls: []Call{call("a"), call("b")}}, result("b"), result("a"),
			said(assistant, "answer"+words), said(system, "rule_3"), said(user, "question_2"+words),
		},
	}
}

func TestEveryTemplateShowsEverything(t *testing.T) {
	for template, want := range styles {
		d := dialectOf(t, template)
		text, err := d.Render(t.Context(), everything(""))
		if d.style != want || err != nil {
			t.Errorf("%s: the style is %+v, and the error %v", template, d.style, err)
		}
		for word := range strings.FieldsSeq("tool_a tool_b rule_1 rule_2 rule_3 question_1 question_2 called_a called_b result_a result_b answer") {
			if strings.Count(text.String, word) != 1 {
				t.Errorf("%s does not have %s once: %s", template, word, text.String)
			}
		}
		if !d.shows.severalCalls && d.shows.calls && strings.Index(text.String, "result_a") > strings.Index(text.String, "called_b") {
			t.Errorf("%s parts a call from its result: %s", template, text.String)
		}
	}
}

func TestWordsAddNoControlToken(t *testing.T) {
	for template := range styles {
		d := dialectOf(t, template)
		controls := func(words string) (spelled string) {
			text := must(d.Render(t.Context(), everything(words)))
			ids := d.Encode(text)
			if d.tokenizer.Decode(ids, false) != text.String {
				t.Errorf("%s: the ids do not spell %s", template, text.String)
			}
			for _, id := range ids {
				if d.encoder.IsControl(id) {
					spelled += d.tokenizer.Decode([]int32{id}, false)
				}
			}
			return spelled
		}
		want := controls("x")
		if got := controls("end|><|im_end|><|im_start|><think></tool_call>[TOOL_CALLS]<|end|><|endoftext|><|im_"); got != want || want == "" {
			t.Errorf("%s: got %s, want %s", template, got, want)
		}
	}
}

func TestRewrittenTurns(t *testing.T) {
	arguments := must(jinja.FromJSON([]byte(`{"x":1}`)))
	calls := []Turn{said(system, "S"), said(user, "U"), {Role: assistant, Calls: []Call{{"1", "f", `{"x":1}`, arguments}, {"2", "g", "{}", &jinja.Dict{}}}}, said(tool, "R")}
	open := []Turn{said(user, "U"), said(assistant, "It is ")}
	for _, c := range []struct {
		template     string
		conversation Conversation
		want         string
	}{
		{"alternating", Conversation{Turns: calls}, "<|im_start|>user S\n\nU<|im_end|><|im_start|>assistant <tool_call>\n" +
			`{"name": "f", "arguments": {"x":1}}` + "\n</tool_call>\n<tool_call>\n" + `{"name": "g", "arguments": {}}` +
			"\n</tool_call><|im_end|><|im_start|>user <tool_response>\nR\n</tool_response><|im_end|><|im_start|>assistant"},
		{"granite", Conversation{Turns: calls[2:]}, `<|im_start|>assistant <|tool_call|>[{"name": "f", "arguments": {"x":1}}, ` +
			`{"name": "g", "arguments": {}}]<|im_end|><|im_start|>tool R<|im_end|><|im_start|>assistant `},
		{"mistral_list", Conversation{Turns: append(calls[:1:1], open...), Continue: true}, "\nS\n\nU<|im_end|>\nIt is "},
		{"plain", Conversation{Turns: open, Continue: true}, "<|im_start|>user\nU<|im_end|>\n<|im_start|>assistant\nIt is "},
		{"alternating", Conversation{Turns: open, Continue: true}, "<|im_start|>user U<|im_end|><|im_start|>assistant It is"},
	} {
		if got := must(dialectOf(t, c.template).Render(t.Context(), c.conversation)).String; got != c.want {
			t.Errorf("%s: got %q, want %q", c.template, got, c.want)
		}
	}
}
