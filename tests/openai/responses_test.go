package openai_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models"
)

// eventOrder is that of the Responses API, without the prefix of each name.
var eventOrder = regexp.MustCompile(`^created in_progress (output_item.added (` +
	`content_part.added (reasoning_text.delta )+reasoning_text.done content_part.done|` +
	`content_part.added (output_text.delta )*output_text.done content_part.done|` +
	`(function_call_arguments.delta )+function_call_arguments.done) output_item.done )+(completed|incomplete) $`)

func checkResponses(t *testing.T, client openai.Client, s scene, want summary) {
	request := responses.ResponseNewParams{
		Model: "tiny", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(question)}, MaxOutputTokens: openai.Int(int64(s.options.MaxTokens)),
	}
	more := []option.RequestOption{option.WithJSONSet("seed", seed)}
	for name, value := range s.responses {
		more = append(more, option.WithJSONSet(name, value))
	}
	summarizeResponse(enginetest.Must(client.Responses.New(t.Context(), request, more...))).expect(t, "a whole response", want)

	stream := client.Responses.NewStreaming(t.Context(), request, more...)
	defer stream.Close()
	var order, deltas string
	var items []string
	for number := int64(0); stream.Next(); number++ {
		event := stream.Current()
		order, deltas = order+strings.TrimPrefix(event.Type, "response.")+" ", deltas+event.Delta
		if event.Type == "response.output_item.added" {
			items = append(items, event.Item.ID)
		}
		if event.SequenceNumber != number || event.ItemID != "" && event.ItemID != items[event.OutputIndex] {
			t.Errorf("event %d is %s", number, event.RawJSON())
		}
	}
	enginetest.Must(0, stream.Err())
	last := stream.Current().Response
	summarizeResponse(&last).expect(t, "a streamed response", want)
	all := want.Reasoning + want.Content
	for _, call := range want.Calls {
		all += call.Arguments
	}
	if !eventOrder.MatchString(order) || deltas != all || len(items) != len(last.Output) {
		t.Errorf("the events are %s, and their deltas %q", order, deltas)
	}
}

func summarizeResponse(r *responses.Response) summary {
	s := summary{Content: r.OutputText(), Read: r.Usage.InputTokens, Drawn: r.Usage.OutputTokens, Reasoned: r.Usage.OutputTokensDetails.ReasoningTokens}
	if r.Status == responses.ResponseStatusCompleted {
		s.Finish = models.FinishStop
	} else if r.IncompleteDetails.Reason == "max_output_tokens" {
		s.Finish = models.FinishLength
	}
	for _, item := range r.Output {
		switch item := item.AsAny().(type) {
		case responses.ResponseReasoningItem:
			s.Reasoning = item.Content[0].Text
		case responses.ResponseFunctionToolCall:
			s.Calls, s.Finish = append(s.Calls, models.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments}), models.FinishToolCalls
		case responses.ResponseOutputMessage:
			for _, token := range item.Content[0].Logprobs {
				s.LogProbs = append(s.LogProbs, float32(token.Logprob))
				for _, other := range token.TopLogprobs {
					s.LogProbs = append(s.LogProbs, float32(other.Logprob))
				}
			}
		}
	}
	return s
}
