package serve_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/chattest"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

const (
	chats     = "/v1/chat/completions"
	responses = "/v1/responses"
	hello     = `"messages": [{"role": "user", "content": "hello"}], `
)

var helloMessages = []models.Message{{Role: models.RoleUser, Content: "hello"}}

func startChat(t *testing.T, opts ...models.Option) *service {
	model, _ := chattest.Load(t, enginetest.Open(t, "cpu"), "../models/testdata/mistral", opts...)
	s := serveOnly(t, serve.Config{Models: map[string]models.Model{"chat": model}})
	s.decoder = model
	return s
}

// chatAnswer has the fields of both routes.
type chatAnswer struct {
	Choices []struct {
		Index          int
		Message, Delta struct{ Content string }
		Logprobs       struct{ Content []struct{ Bytes []int } }
	}
	Output []struct{ Content []struct{ Text string } }
	Usage  struct {
		Prompt     int            `json:"prompt_tokens"`
		Input      int            `json:"input_tokens"`
		Completion int            `json:"completion_tokens"`
		Details    map[string]int `json:"prompt_tokens_details"`
	}
}

// expectReply compares a route's answer with the library's, for the same seed.
func (s *service) expectReply(path, fields string, messages []models.Message, o models.ChatOptions) {
	s.t.Helper()
	o.Seed, o.Temperature, o.MaxTokens = 1, 1, 12
	want := enginetest.Must(s.decoder.Chat(s.t.Context(), messages, o))
	limit := map[string]string{chats: "max_completion_tokens", responses: "max_output_tokens"}[path]
	a := s.post(path, fmt.Sprintf(`{%s, "seed": 1, %q: 12}`, fields, limit))
	got, text := parse[chatAnswer](a.body), ""
	for _, choice := range got.Choices {
		text += choice.Message.Content
	}
	for _, item := range got.Output {
		text += item.Content[0].Text
	}
	if a.status != http.StatusOK || text != want.Content || got.Usage.Prompt+got.Usage.Input != want.Usage.PromptTokens {
		s.t.Errorf("%s: got %s, want %+v", fields, a.body, want)
	}
}

func TestAConversationIsReadAsApplicationsSendIt(t *testing.T) {
	s := startChat(t)
	messages := []models.Message{
		{Role: models.RoleDeveloper, Content: "Be brief."},
		{Role: models.RoleUser, Content: "Dig here"},
		{Role: models.RoleAssistant, Reasoning: "Hm.", Content: "Yes.", ToolCalls: []models.ToolCall{{ID: "c1", Name: "dig", Arguments: `{"m":2}`}}},
		{Role: models.RoleTool, ToolCallID: "c1", Content: "ash"},
	}
	options := models.ChatOptions{Tools: []models.Tool{{Name: "dig", Description: "Digs."}}, ToolChoice: models.ToolsNone}
	const idle = `"tool_choice": "none", "user": "u", "metadata": {"a": "b"}, "store": true, "service_tier": "auto", "stop": null, "audio": null, `
	s.expectReply(chats, idle+`"modalities": ["text"], "response_format": {"type": "text"},
		"tools": [{"type": "function", "function": {"name": "dig", "description": "Digs.", "strict": null}}], "messages": [
		{"role": "developer", "content": "Be brief.", "tool_call_id": "", "tool_calls": []},
		{"role": "user", "content": [{"type": "text", "text": "Dig "}, {"type": "text", "text": "here", "cache_control": {"type": "ephemeral"}}]},
		{"role": "assistant", "content": "Yes.", "reasoning_content": "Hm.", "refusal": null, "annotations": [], "audio": null, "function_call": null,
			"tool_calls": [{"id": "c1", "index": 0, "type": "function", "function": {"name": "dig", "arguments": "{\"m\":2}", "parsed_arguments": {"m": 2}}}]},
		{"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": "ash"}]}]`, messages, options)
	s.expectReply(responses, idle+`"include": ["reasoning.encrypted_content"], "text": {"format": {"type": "text"}}, "previous_response_id": null,
		"tools": [{"type": "function", "name": "dig", "description": "Digs.", "parameters": null}], "input": [
		{"role": "developer", "content": "Be brief."},
		{"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Dig here"}]},
		{"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}], "status": "completed"},
		{"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Yes.", "annotations": [], "logprobs": []}]},
		{"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "dig", "arguments": "{\"m\":2}"},
		{"type": "function_call_output", "call_id": "c1", "output": "ash"}]`, messages, options)
	s.expectReply(chats, `"messages": [{"role": "user", "content": "Dig here"}, {"role": "assistant", "content": "No"}], "continue_final_message": true`,
		[]models.Message{messages[1], {Role: models.RoleAssistant, Content: "No"}}, models.ChatOptions{Continue: true})
}

func TestEverySettingOfTheSamplerIsApplied(t *testing.T) {
	s := startChat(t)
	plain := s.generate("hello", models.GenerateOptions{MaxTokens: 40, Temperature: 1, Seed: 1})
	for field, options := range map[string]models.GenerateOptions{
		`"top_k": 2`:                {TopK: 2},
		`"min_p": 0.9`:              {MinP: 0.9},
		`"repetition_penalty": 0.1`: {RepetitionPenalty: 0.1},
		`"logit_bias": {"70": 9}`:   {LogitBias: &models.LogitBias{70: 9}},
	} {
		s.expectReply(chats, hello+field, helloMessages, models.ChatOptions{GenerateOptions: options})
		options.MaxTokens, options.Temperature, options.Seed = 40, 1, 1
		if got := s.texts(`"prompt": "hello", "seed": 1, "max_tokens": 40, ` + field)[0]; got == plain || got != s.generate("hello", options) {
			t.Errorf("%s: the completion is %q", field, got)
		}
	}
	s.expectReply(chats, hello+`"logit_bias": {"70": 4}, "stop": "g"`, helloMessages,
		models.ChatOptions{GenerateOptions: models.GenerateOptions{LogitBias: &models.LogitBias{70: 4}}, Stop: []string{"g"}})
}

func TestChoicesAreTheSameWholeAndStreamed(t *testing.T) {
	s := startChat(t)
	fields := `"messages": [{"role": "user", "content": "` + strings.Repeat("lava ", 20) + `"}], "n": 3, "seed": 2, "max_tokens": 8, "logprobs": true`
	whole := parse[chatAnswer](s.post(chats, "{"+fields+"}").body)
	events, _ := strings.CutSuffix(s.post(chats, `{"stream": true, "stream_options": {"include_usage": true}, `+fields+"}").body, "\n\ndata: [DONE]\n\n")
	var last chatAnswer
	streamed := make([]string, 3)
	for event := range strings.SplitSeq(events, "\n\n") {
		last = parse[chatAnswer](strings.TrimPrefix(event, "data: "))
		for _, choice := range last.Choices {
			streamed[choice.Index] += choice.Delta.Content
		}
	}
	for i, choice := range whole.Choices {
		var spelled []byte
		for _, token := range choice.Logprobs.Content {
			for _, b := range token.Bytes {
				spelled = append(spelled, byte(b))
			}
		}
		if slices.Index(streamed, choice.Message.Content) != i || strings.ToValidUTF8(string(spelled), "") != strings.ReplaceAll(streamed[i], "\ufffd", "") {
			t.Errorf("choice %d is %q with the bytes %q, and streamed %q", i, choice.Message.Content, spelled, streamed)
		}
	}
	if u := last.Usage; len(whole.Choices) != 3 || u.Completion != whole.Usage.Completion || whole.Usage.Details["cached_tokens"] != 0 || u.Details["cached_tokens"] < 96 {
		t.Errorf("the usage is %+v, and then %+v", whole.Usage, u)
	}
	if got := s.metric(`scoria_time_to_first_token_seconds_count{model="chat"}`); got != 6 ||
		s.metric(`scoria_time_between_tokens_seconds_count{model="chat"}`) != float64(2*last.Usage.Completion-6) {
		t.Errorf("%v texts had a first token", got)
	}
	if got := s.metric(`scoria_reused_tokens_total{model="chat"}`); got < 5*96 || s.metric(`scoria_kv_cache_reusable_bytes{model="chat"}`) == 0 {
		t.Errorf("only %v tokens were reused", got)
	}
}

func TestTruncationDropsTheOldestTurns(t *testing.T) {
	s := startChat(t)
	var turns []models.Message
	for _, letter := range "abcde" {
		turns = append(turns, models.Message{Role: models.RoleUser, Content: strings.Repeat(string(letter), 90)}, models.Message{Role: models.RoleAssistant, Content: "So."})
	}
	fields := `"instructions": "Be brief.", "input": ` + asJSON(turns[:9])
	s.post(responses, "{"+fields+"}").expectError(t, http.StatusBadRequest, "320")
	s.expectReply(responses, fields+`, "truncation": "auto"`, append([]models.Message{{Role: models.RoleSystem, Content: "Be brief."}}, turns[6:9]...), models.ChatOptions{})
}

func TestBadChatsAreRefusedByName(t *testing.T) {
	s := startChat(t)
	const dig = `"tools": [{"type": "function", "function": {"name": "dig"}}], `
	for _, c := range []struct{ path, fields, parameter, cause string }{
		{chats, `"n": 1`, "messages", "is required"},
		{chats, `"messages": []`, "messages", "empty"},
		{chats, `"messages": "hello"`, "messages", "a list"},
		{chats, `"messages": [null]`, "messages[0]", "an object"},
		{chats, `"messages": [{"role": "function", "content": "a"}]`, "messages[0].role", "one of"},
		{chats, `"messages": [{"role": "user"}]`, "messages[0].content", "is required"},
		{chats, `"messages": [{"role": "user", "content": "a", "images": ["b"]}]`, "messages[0].images", "not supported"},
		{chats, `"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]`, "messages[0].content[0].type", "only text"},
		{chats, `"stream": true, "messages": [{"role": "user", "content": "` + strings.Repeat("a", 400) + `"}]`, "messages", "320"},
		{chats, hello + `"functions": [{"name": "dig"}]`, "functions", "not supported"},
		{chats, hello + `"max_tokens": 0`, "max_tokens", "at least 1"},
		{chats, hello + `"top_logprobs": 1`, "top_logprobs", "needs logprobs"},
		{chats, hello + `"verbosity": "low"`, "verbosity", "only as"},
		{chats, hello + `"tools": [{"type": "custom", "custom": {}}]`, "tools[0].type", `only as "function"`},
		{chats, hello + `"tool_choice": "required"`, "", "ool"},
		{chats, hello + dig + `"tool_choice": {"type": "function", "function": {"name": "fill"}}`, "", "fill"},
		{chats, hello + dig + `"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": []}}`, "tool_choice.allowed_tools.tools", "name a tool"},
		{chats, hello + `"response_format": {"type": "json_object"}, "stop": "}"`, "stop", "JSON format"},
		{chats, hello + `"response_format": {"type": "json_schema", "json_schema": {"schema": {"unevaluatedProperties": false}}}`,
			"response_format.json_schema.schema", "unevaluatedProperties"},
		{chats, hello + `"chat_template_kwargs": {"enable_thought": true}`, "", "enable_thought"},
		{chats, hello + `"chat_template_kwargs": {"enable_thinking": true}, "reasoning_effort": "none"`, "reasoning_effort", "contradicts"},
		{responses, `"input": "a", "previous_response_id": "resp_1"`, "previous_response_id", "stores nothing"},
		{responses, `"input": [{"type": "item_reference", "id": "msg_1"}]`, "input[0].type", "stores nothing"},
		{responses, `"input": "a", "tools": [{"type": "web_search"}]`, "tools[0].type", "web_search"},
		{responses, `"input": "a", "background": true`, "background", "only as false"},
		{responses, `"input": "a", "n": 2`, "n", "not supported"},
	} {
		if got := s.post(c.path, "{"+c.fields+"}").expectError(t, http.StatusBadRequest, c.cause); got != c.parameter {
			t.Errorf("%.80s: the error names %q, want %q", c.fields, got, c.parameter)
		}
	}
	s.get(responses+"/resp_1").expectError(t, http.StatusNotFound, "stores nothing")
	s = startChat(t, models.WithCacheBytes(1<<15))
	s.post(chats, `{"messages": [{"role": "user", "content": "`+strings.Repeat("a", 280)+`"}]}`).expectError(t, http.StatusBadRequest, "cache")
}

func TestAFailedResponseEndsItsStream(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	model, _ := chattest.Load(t, e, withWeight(t, e, "mistral", "embed_tokens.weight", math.NaN())) // which fails once it reads token 0
	s := serveOnly(t, serve.Config{Models: map[string]models.Model{"chat": model}})
	events := strings.Split(strings.TrimSpace(s.post(responses, `{"input": "a", "stream": true, "logit_bias": {"0": 100}}`).body), "\n\n")
	last := events[max(0, len(events)-2):]
	if !strings.HasPrefix(last[0], "event: error\n") || !strings.HasPrefix(last[1], "event: response.failed\n") {
		t.Errorf("the events are %q", events)
	}
}
