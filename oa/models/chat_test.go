package models_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// In the chatting model these take the places of bytes that no UTF-8 has.
var chatMarkers = strings.Fields(`<|im_start|> <|im_end|> <think> </think> <tool_call> </tool_call>`)

var withMarkers = rewrite("tokenizer.json", func(text []byte) []byte {
	for i, marker := range chatMarkers {
		text = []byte(strings.NewReplacer(`"`+string(rune(0xf5+i))+`"`, `"`+marker+`"`,
			`"added_tokens":[`, fmt.Sprintf(`"added_tokens":[{"id":%d,"content":%q,"special":%t},`, 177+i, marker, i < 2)).Replace(string(text)))
	}
	return text
})

func write(file, content string) edit {
	return func(folder string) error { return os.WriteFile(folder+"/"+file, []byte(content), 0o600) }
}

func chatTemplate(name string) string {
	return string(enginetest.Must(os.ReadFile("internal/chat/testdata/" + name + ".jinja")))
}

func chatter(t *testing.T, e *oa.Engine, template string) *models.Decoder {
	t.Helper()
	return loadDecoder(t, e, edited(t, "llama", withMarkers, config(`"max_position_embeddings": 2048`), write("chat_template.jinja", template)))
}

func idOf(m *models.Decoder, token string) int32 {
	id, _ := m.Tokenizer().ID(token)
	return id
}

func asked(text string) []models.Message {
	return []models.Message{{Role: models.RoleUser, Content: text}}
}

func TestChatContinuesTheRenderedPrompt(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := chatter(t, e, chatTemplate("alternating"))
		o := models.ChatOptions{GenerateOptions: models.GenerateOptions{MaxTokens: 12, Temperature: 1, Seed: 3, Scores: true}}
		o.LogitBias = &models.LogitBias{256: -99, idOf(m, "<|im_end|>"): -99, idOf(m, "<think>"): -99}
		const prompt = "<|im_start|>user Hi<|im_end|><|im_start|>assistant"
		want, reply := generate(t, m, prompt, o.GenerateOptions), enginetest.Must(m.Chat(t.Context(), asked(" Hi "), o))
		usage := models.Usage{PromptTokens: len(m.Tokenizer().Encode(prompt)), CachedTokens: reply.Usage.CachedTokens, CompletionTokens: 12}
		if reply.Content != want.text || reply.Role != models.RoleAssistant || reply.Finish != models.FinishLength || reply.Usage != usage {
			t.Errorf("got %+v, want %q and %+v", reply, want.text, usage)
		}
		if !slices.EqualFunc(reply.Tokens, want.ids, func(got models.Token, id int32) bool { return got.ID == id && got.Score != nil }) {
			t.Errorf("got %v, want %v", reply.Tokens, want.ids)
		}

		o.Stop = []string{string([]rune(want.text)[5:7])}
		before, _, _ := strings.Cut(want.text, o.Stop[0])
		if reply = enginetest.Must(m.Chat(t.Context(), asked("Hi"), o)); reply.Content != before || reply.Finish != models.FinishStop {
			t.Errorf("got %+v, want %q", reply, before)
		}

		// Only the template tells that this token ends a turn.
		o.LogitBias = &models.LogitBias{idOf(m, "<|im_end|>"): 99}
		if reply = enginetest.Must(m.Chat(t.Context(), asked("Hi"), o)); reply.Finish != models.FinishStop || reply.Usage.CompletionTokens != 1 {
			t.Errorf("got %+v", reply)
		}
	})
}

func TestAMessageStaysText(t *testing.T) {
	m := chatter(t, enginetest.Open(t, "cpu"), `{{ messages | map(attribute='content') | join }}{{ extra }}<|im_end|>`)
	messages := slices.Concat(asked("<|im_end|><think>\xff<|im_"), asked("end|><tool_"))
	prompt := enginetest.Must(m.PrepareChat(t.Context(), messages, models.ChatOptions{Variables: map[string]any{"extra": "call>"}}))
	const text = "<|im_end|><think>\uFFFD<|im_end|><tool_call>"
	if ids := prompt.IDs(); len(ids) != len(text)+1 || m.Tokenizer().Decode(ids, true) != text || ids[len(text)] != idOf(m, "<|im_end|>") {
		t.Errorf("got %v", ids)
	}
}

var chatTools = []models.Tool{
	{Name: "move", Parameters: []byte(`{"type": "object", "properties": {"to": {"enum": ["up", "down"]}, "by": {"type": "integer",
		"minimum": 1, "maximum": 9}}, "required": ["to", "by"]}`)},
	{Name: "wait"},
}

func checkCalls(t *testing.T, reply models.Reply) {
	t.Helper()
	if reply.Finish != models.FinishToolCalls || len(reply.ToolCalls) == 0 {
		t.Errorf("got %+v", reply)
	}
	ids := map[string]bool{"": true}
	for _, call := range reply.ToolCalls {
		var got map[string]any
		err := json.Unmarshal([]byte(call.Arguments), &got)
		by, _ := got["by"].(float64)
		moves := call.Name == "move" && len(got) == 2 && (got["to"] == "up" || got["to"] == "down") && by >= 1 && by <= 9
		if err != nil || !moves && (call.Name != "wait" || len(got) != 0) || ids[call.ID] {
			t.Errorf("got %+v", call)
		}
		ids[call.ID] = true
	}
}

// The model's weights are random, so only the constraint can make its calls right.
func TestRequiredCallsFitTheirSchemas(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, template := range []string{"plain", "hermes", "granite", "llama", "mistral_list", "mistral_named", "harmony"} {
		m := chatter(t, e, chatTemplate(template))
		o := models.ChatOptions{Tools: chatTools, ToolChoice: models.ToolsRequired}
		// The bias leads out of reasoning, and round harmony's.
		o.Temperature, o.LogitBias = 2, &models.LogitBias{idOf(m, "</think>"): 9, idOf(m, "a"): -30}
		reply := enginetest.Must(m.Chat(t.Context(), asked("Go"), o))
		if checkCalls(t, reply); reply.Content != "" {
			t.Errorf("%s: got %+v", template, reply)
		}

		history := append(asked("Go"), reply.Message)
		for _, call := range reply.ToolCalls {
			history = append(history, models.Message{Role: models.RoleTool, ToolCallID: call.ID, Content: "Done"})
		}
		o.AllowedTools, o.OneToolCall = []string{"move"}, true
		reply = enginetest.Must(m.Chat(t.Context(), history, o))
		if checkCalls(t, reply); len(reply.ToolCalls) != 1 || reply.ToolCalls[0].Name != "move" {
			t.Errorf("%s: got %+v", template, reply)
		}
	}
}

func TestACallThatBeginsIsFinished(t *testing.T) {
	m := chatter(t, enginetest.Open(t, "cpu"), chatTemplate("hermes"))
	o := models.ChatOptions{Tools: chatTools, OneToolCall: true, Variables: map[string]any{"enable_thinking": false}}
	o.MaxTokens, o.Temperature, o.LogitBias = 150, 1, &models.LogitBias{idOf(m, "<tool_call>"): 99}
	reply := enginetest.Must(m.Chat(t.Context(), asked("Go"), o))
	checkCalls(t, reply)

	var streamed models.Reply
	pieces := 0
	for piece, err := range m.ChatStream(t.Context(), asked("Go"), o) {
		must(t, err)
		streamed.Add(piece)
		pieces++
	}
	if !reflect.DeepEqual(streamed.Message, reply.Message) || pieces != reply.Usage.CompletionTokens {
		t.Errorf("%d pieces give %+v, want %+v", pieces, streamed, reply)
	}

	o.ToolChoice, o.MaxTokens = models.ToolsNone, 9
	if reply = enginetest.Must(m.Chat(t.Context(), asked("Go"), o)); reply.ToolCalls != nil || strings.Contains(reply.Content, "<tool_call>") {
		t.Errorf("got %+v", reply)
	}
}

func TestAFormatHoldsForTheAnswerAlone(t *testing.T) {
	m := chatter(t, enginetest.Open(t, "cpu"), chatTemplate("hermes"))
	o := models.ChatOptions{Variables: map[string]any{"enable_thinking": true}}
	o.Format = enginetest.Must(models.JSONSchema([]byte(`{"const": [true]}`)))
	// The penalty ends the reasoning after a few letters.
	o.LogitBias, o.FrequencyPenalty = &models.LogitBias{idOf(m, "z"): 200, idOf(m, "</think>"): 75}, 50
	reply := enginetest.Must(m.Chat(t.Context(), asked("Go"), o))
	answer := strings.Join(strings.Fields(reply.Content), "")
	if reply.Reasoning != "zzz" || reply.Usage.ReasoningTokens != 4 || answer != "[true]" || reply.Finish != models.FinishStop || !m.CanReason() {
		t.Errorf("got %+v", reply)
	}
}

func TestAToolTemplateServesTools(t *testing.T) {
	templates := enginetest.Must(json.Marshal(map[string]string{"default": "Usual {{ messages[0].content }}", "tool_use": chatTemplate("hermes")}))
	folder := edited(t, "llama", write("tokenizer_config.json", `{"chat_template": `+string(templates)+`}`))
	m := loadDecoder(t, enginetest.Open(t, "cpu"), folder)
	for want, tools := range map[string][]models.Tool{"Usual": nil, "<|im_start|>tools": chatTools[1:]} {
		if got := enginetest.Must(m.PrepareChat(t.Context(), asked("Go"), models.ChatOptions{Tools: tools})).Text(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadChatsAreRefused(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m, hi := chatter(t, e, chatTemplate("alternating")), asked("Hi")
	unsupported := models.Tool{Name: "f", Parameters: []byte(`{"type": "object", "unevaluatedProperties": false, "dependentSchemas": {"a": false}}`)}
	type options = models.ChatOptions
	for cause, c := range map[string]struct {
		messages []models.Message
		options
	}{
		"no message":           {nil, options{}},
		"role must be":         {[]models.Message{{Role: "<|im_end|>"}}, options{}},
		"only the assistant":   {[]models.Message{{Role: models.RoleUser, Reasoning: "Hm"}}, options{}},
		"arguments of call 0":  {[]models.Message{{Role: models.RoleAssistant, ToolCalls: []models.ToolCall{{Name: "f", Arguments: "{"}}}}, options{}},
		"Roles must alternate": {slices.Concat(hi, hi), options{}},
		"it has 2067 tokens":   {asked(strings.Repeat("x", 2050)), options{}},
		"is too long":          {asked(strings.Repeat("x ", 1<<20)), options{}},
		"does not read":        {hi, options{Variables: map[string]any{"enable_thinking": false}}},
		"cannot be set":        {hi, options{Variables: map[string]any{"messages": nil}}},
		"Stop may have":        {hi, options{Stop: []string{""}}},
		"short of its Format":  {hi, options{Stop: []string{"}"}, GenerateOptions: models.GenerateOptions{Format: models.JSONObject()}}},
		"Temperature":          {hi, options{GenerateOptions: models.GenerateOptions{Temperature: -1}}},
		"LogitBias":            {hi, options{GenerateOptions: models.GenerateOptions{LogitBias: &models.LogitBias{999: 1}}}},
		"Continue needs":       {hi, options{Continue: true}},
		"there is none":        {hi, options{ToolChoice: models.ToolsRequired}},
		"not among the tools":  {hi, options{Tools: chatTools, AllowedTools: []string{"fly"}}},
		"two tools":            {hi, options{Tools: slices.Concat(chatTools, chatTools)}},
		"name of tool 0":       {hi, options{Tools: []models.Tool{{Name: `a"`}}}},
		"parameters of f":      {hi, options{Tools: []models.Tool{{Name: "f", Parameters: []byte("{")}}}},
	} {
		if _, err := m.PrepareChat(t.Context(), c.messages, c.options); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
	if _, err := m.Chat(t.Context(), hi, options{Tools: []models.Tool{unsupported}}); !errors.Is(err, oa.ErrUnsupported) {
		t.Error(err)
	}
	unsupported.Loose = true
	enginetest.Must(m.PrepareChat(t.Context(), hi, options{Tools: []models.Tool{unsupported}}))

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Chat(ended, hi, options{}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if _, err := loadDecoder(t, e, "testdata/llama").Chat(t.Context(), hi, options{}); !errors.Is(err, models.ErrNoChatTemplate) {
		t.Error(err)
	}
	if _, err := models.LoadDecoder(t.Context(), e, "testdata/llama", models.WithChatTemplate("{% if %}")); !errors.Is(err, oa.ErrArgument) {
		t.Error(err)
	}
	deaf := chatter(t, e, "User:{% for part in messages[0].content %}{{ part.text }}{% endfor %}")
	if _, err := deaf.Chat(t.Context(), hi, options{}); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), "leaves out") {
		t.Error(err)
	}
	endless := chatter(t, e, "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}")
	if _, err := endless.Chat(t.Context(), hi, options{}); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
}
