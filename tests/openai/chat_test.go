package openai_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"
	"github.com/scoria-ml/scoria/internal/chattest"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

const (
	question = "What is scoria?"
	seed     = 3
	schema   = `{"properties":{"kind":{"enum":["lava","ash"]}},"required":["kind"],"type":"object"}`
)

// scene is one request, in the words of the library and of both routes.
type scene struct {
	options   models.ChatOptions
	chat      openai.ChatCompletionNewParams
	responses map[string]any
	// shows says whether a reply has what the scene is there for.
	shows func(models.Reply) bool
}

func scenes(endThought int32) map[string]scene {
	var parameters map[string]any
	enginetest.Must(0, json.Unmarshal([]byte(schema), &parameters))
	limited := func(tokens int) models.GenerateOptions { return models.GenerateOptions{MaxTokens: tokens} }
	bias := map[string]int64{fmt.Sprint(endThought): 5}
	return map[string]scene{
		"logprobs": {
			models.ChatOptions{GenerateOptions: models.GenerateOptions{MaxTokens: 6, Scores: true, Alternatives: 2}},
			openai.ChatCompletionNewParams{Logprobs: openai.Bool(true), TopLogprobs: openai.Int(2)},
			map[string]any{"top_logprobs": 2, "include": []string{"message.output_text.logprobs"}},
			func(r models.Reply) bool { return len(r.Tokens) == 6 && r.Finish == models.FinishLength },
		},
		"schema": {
			models.ChatOptions{GenerateOptions: models.GenerateOptions{MaxTokens: 99, Format: enginetest.Must(models.JSONSchema([]byte(schema)))}},
			openai.ChatCompletionNewParams{ResponseFormat: openai.ChatCompletionNewParamsResponseFormatUnion{
				OfJSONSchema: &shared.ResponseFormatJSONSchemaParam{JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "rock", Schema: parameters}},
			}},
			map[string]any{"text": map[string]any{"format": map[string]any{"type": "json_schema", "name": "rock", "schema": parameters}}},
			func(r models.Reply) bool { return json.Valid([]byte(r.Content)) && r.Finish == models.FinishStop },
		},
		"call": {
			models.ChatOptions{
				GenerateOptions: limited(150), Tools: []models.Tool{{Name: "dig", Parameters: []byte(schema)}},
				ToolChoice: models.ToolsRequired, AllowedTools: []string{"dig"}, OneToolCall: true,
			},
			openai.ChatCompletionNewParams{
				Tools:      []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{Name: "dig", Parameters: parameters})},
				ToolChoice: openai.ToolChoiceOptionFunctionToolChoice(openai.ChatCompletionNamedToolChoiceFunctionParam{Name: "dig"}),
			},
			map[string]any{
				"tools":       []any{map[string]any{"type": "function", "name": "dig", "parameters": parameters}},
				"tool_choice": map[string]any{"type": "function", "name": "dig"},
			},
			func(r models.Reply) bool { return len(r.ToolCalls) == 1 && r.Finish == models.FinishToolCalls },
		},
		"reasoning": {
			models.ChatOptions{
				GenerateOptions: models.GenerateOptions{MaxTokens: 12, LogitBias: &models.LogitBias{endThought: 5}},
				Variables:       map[string]any{"enable_thinking": true},
			},
			openai.ChatCompletionNewParams{ReasoningEffort: shared.ReasoningEffortLow, LogitBias: bias},
			map[string]any{"reasoning": map[string]any{"effort": "low", "summary": "auto"}, "logit_bias": bias},
			func(r models.Reply) bool { return r.Reasoning != "" && r.Content != "" && r.Usage.ReasoningTokens > 0 },
		},
	}
}

// summary is what both routes say of a reply.
type summary struct {
	Reasoning, Content    string
	Calls                 []models.ToolCall
	LogProbs              []float32 // of each token, and then of its alternatives
	Finish                models.FinishReason
	Read, Drawn, Reasoned int64
}

func summarize(r models.Reply) summary {
	s := summary{r.Reasoning, r.Content, r.ToolCalls, nil, r.Finish, int64(r.Usage.PromptTokens), int64(r.Usage.CompletionTokens), int64(r.Usage.ReasoningTokens)}
	for _, token := range r.Tokens {
		s.LogProbs = append(s.LogProbs, token.Score.LogProb)
		for _, other := range token.Score.Alternatives {
			s.LogProbs = append(s.LogProbs, other.LogProb)
		}
	}
	return s
}

func (s summary) expect(t *testing.T, form string, want summary) {
	t.Helper()
	if !reflect.DeepEqual(s, want) {
		t.Errorf("%s: got %+v, want %+v", form, s, want)
	}
}

// The routes do nothing that depends on the device, and the library tests its replies on each.
func TestBothChatRoutesGiveTheLibrarysReplies(t *testing.T) {
	model, endThought := chattest.Load(t, enginetest.Open(t, "cpu"), "../../oa/models/testdata/mistral")
	server := httptest.NewServer(enginetest.Must(serve.NewHandler(serve.Config{Models: map[string]models.Model{"tiny": model}})))
	defer server.Close()
	client := openai.NewClient(option.WithBaseURL(server.URL+"/v1"), option.WithHTTPClient(server.Client()), option.WithMaxRetries(0))
	for name, s := range scenes(endThought) {
		t.Run(name, func(t *testing.T) {
			s.options.Temperature, s.options.Seed = 1, seed
			reply := enginetest.Must(model.Chat(t.Context(), []models.Message{{Role: models.RoleUser, Content: question}}, s.options))
			if !s.shows(reply) {
				t.Fatalf("the library's reply is %+v", reply)
			}
			checkChat(t, client, s, summarize(reply))
			checkResponses(t, client, s, summarize(reply))
		})
	}
}

func checkChat(t *testing.T, client openai.Client, s scene, want summary) {
	request := s.chat
	request.Model, request.Messages = "tiny", []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)}
	request.Seed, request.MaxCompletionTokens = openai.Int(seed), openai.Int(int64(s.options.MaxTokens))
	whole := enginetest.Must(client.Chat.Completions.New(t.Context(), request))
	summarizeChat(whole, reasoningIn(whole.Choices[0].Message.RawJSON()), whole.Usage).expect(t, "a whole chat", want)

	request.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Chat.Completions.NewStreaming(t.Context(), request)
	defer stream.Close()
	var gathered openai.ChatCompletionAccumulator
	var reasoning strings.Builder
	var finished []string
	for stream.Next() {
		if !gathered.AddChunk(stream.Current()) {
			t.Fatalf("the client refused %s", stream.Current().RawJSON())
		}
		for _, choice := range stream.Current().Choices {
			reasoning.WriteString(reasoningIn(choice.Delta.RawJSON()))
		}
		if call, ok := gathered.JustFinishedToolCall(); ok {
			finished = append(finished, call.Arguments)
		}
	}
	enginetest.Must(0, stream.Err())
	summarizeChat(&gathered.ChatCompletion, reasoning.String(), stream.Current().Usage).expect(t, "a streamed chat", want)
	if !slices.EqualFunc(finished, want.Calls, func(arguments string, call models.ToolCall) bool { return arguments == call.Arguments }) {
		t.Errorf("the client saw these calls finish: %q", finished)
	}
}

func reasoningIn(message string) string {
	var m struct {
		Reasoning string `json:"reasoning_content"`
	}
	enginetest.Must(0, json.Unmarshal([]byte(message), &m))
	return m.Reasoning
}

func summarizeChat(c *openai.ChatCompletion, reasoning string, used openai.CompletionUsage) summary {
	choice := c.Choices[0]
	s := summary{
		Reasoning: reasoning, Content: choice.Message.Content, Finish: models.FinishReason(choice.FinishReason),
		Read: used.PromptTokens, Drawn: used.CompletionTokens, Reasoned: used.CompletionTokensDetails.ReasoningTokens,
	}
	for _, call := range choice.Message.ToolCalls {
		s.Calls = append(s.Calls, models.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	for _, token := range choice.Logprobs.Content {
		s.LogProbs = append(s.LogProbs, float32(token.Logprob))
		for _, other := range token.TopLogprobs {
			s.LogProbs = append(s.LogProbs, float32(other.Logprob))
		}
	}
	return s
}
