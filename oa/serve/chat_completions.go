package serve

import (
	"context"

	"github.com/scoria-ml/scoria/oa/models"
)

type chatCompletionRequest struct {
	conversation
	choices int
}

func (c *catalog) readChatCompletionRequest(ctx context.Context, p *parameters) (job, error) {
	model := choose(p, c.decoders, "chat")
	if model == nil {
		return nil, p.fault
	}
	r := &chatCompletionRequest{readConversation(p, model), readChoiceCount(p)}
	p.require("messages")
	p.objects("messages", maxMessages, func(p *parameters) { r.messages = append(r.messages, readMessage(p)) })
	if len(r.messages) == 0 {
		p.reject("messages", " must not be empty")
	}
	r.readMaxTokens(p, "max_completion_tokens")
	r.readMaxTokens(p, "max_tokens")
	r.readTools(p, nested)
	r.readEffort(p, "reasoning_effort")
	p.object("response_format", func(p *parameters) { r.readFormat(p, nested) })
	if r.options.Scores = p.flag("logprobs", false); r.options.Alternatives > 0 && !r.options.Scores {
		p.reject("top_logprobs", " needs logprobs to be true")
	}
	r.options.Continue = p.flag("continue_final_message", false)
	p.neutral("add_generation_prompt", !r.options.Continue)
	p.neutral("modalities", []any{"text"})
	p.neutral("verbosity", "medium")
	p.ignore("prediction") // which could only make the answer come sooner
	if err := p.finish(); err != nil {
		return nil, err
	}
	return r, r.prepare(ctx, "messages")
}

type chatChoice struct {
	Index        int                  `json:"index"`
	Message      *chatMessage         `json:"message,omitempty"`
	Delta        *chatDelta           `json:"delta,omitempty"`
	Logprobs     *chatLogprobs        `json:"logprobs"`
	FinishReason *models.FinishReason `json:"finish_reason"`
}

type chatMessage struct {
	Role      models.Role `json:"role"`
	Content   *string     `json:"content"`
	Refusal   *string     `json:"refusal"`
	Reasoning string      `json:"reasoning_content,omitempty"`
	ToolCalls []chatCall  `json:"tool_calls,omitempty"`
}

type chatDelta struct {
	Role      models.Role `json:"role,omitempty"`
	Content   *string     `json:"content,omitempty"`
	Reasoning string      `json:"reasoning_content,omitempty"`
	ToolCalls []chatCall  `json:"tool_calls,omitempty"`
}

// chatCall is a call or a piece of one. Clients join the strings of all pieces, so later ones have only arguments.
type chatCall struct {
	Index    *int   `json:"index,omitempty"`
	ID       string `json:"id,omitempty"`
	Type     string `json:"type,omitempty"`
	Function struct {
		Name      string `json:"name,omitempty"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func newChatCall(index *int, call models.ToolCall) chatCall {
	c := chatCall{Index: index, ID: call.ID}
	if c.Function.Name, c.Function.Arguments = call.Name, call.Arguments; call.ID != "" {
		c.Type = "function"
	}
	return c
}

type chatLogprobs struct {
	Content []scoredToken `json:"content"`
	Refusal []scoredToken `json:"refusal"`
}

func (r *chatCompletionRequest) answer(x *exchange) error {
	answer := newCompletion[chatChoice]("chatcmpl-", "chat.completion", r.model)
	if r.stream {
		answer.Object += ".chunk"
	}
	replies := make([]models.Reply, r.choices)
	if err := r.replies(x, r.choices, func(piece replyPiece) error {
		reply := &replies[piece.choice]
		if !r.stream {
			reply.Add(piece.ReplyPiece)
			return nil
		}
		for _, delta := range r.deltas(piece.ReplyPiece, reply.Role == "") {
			delta.Index = piece.choice
			if err := answer.sendPiece(x, delta); err != nil {
				return err
			}
		}
		reply.Role, reply.Usage = models.RoleAssistant, piece.Usage
		return nil
	}); err != nil {
		return err
	}
	used, reasoning := usage{Prompt: replies[0].Usage.PromptTokens}, 0
	for i, reply := range replies {
		if !r.stream {
			answer.Choices = append(answer.Choices, r.whole(i, reply))
		}
		used.Completion, reasoning = used.Completion+reply.Usage.CompletionTokens, reasoning+reply.Usage.ReasoningTokens
	}
	used.PromptDetails = map[string]int{"cached_tokens": replies[0].Usage.CachedTokens}
	used.CompletionDetails = map[string]int{"reasoning_tokens": reasoning}
	return answer.finish(x, &r.drawing, used)
}

func (r *chatCompletionRequest) whole(index int, reply models.Reply) chatChoice {
	message := &chatMessage{Role: models.RoleAssistant, Reasoning: reply.Reasoning}
	if reply.Content != "" || len(reply.ToolCalls) == 0 {
		message.Content = &reply.Content
	}
	for _, call := range reply.ToolCalls {
		message.ToolCalls = append(message.ToolCalls, newChatCall(nil, call))
	}
	return chatChoice{Index: index, Message: message, Logprobs: r.logprobs(reply.Tokens), FinishReason: &reply.Finish}
}

// deltas gives each kind of news an event of its own, since OpenAI's clients follow one kind in each.
func (r *chatCompletionRequest) deltas(piece models.ReplyPiece, first bool) (events []chatChoice) {
	if first {
		opening := &chatDelta{Role: models.RoleAssistant}
		if len(r.options.Tools) == 0 { // a reply of calls has no content
			opening.Content = new("")
		}
		events = append(events, chatChoice{Delta: opening})
	}
	if piece.Reasoning != "" {
		events = append(events, chatChoice{Delta: &chatDelta{Reasoning: piece.Reasoning}})
	}
	if piece.Content != "" || len(piece.Tokens) > 0 {
		events = append(events, chatChoice{Delta: &chatDelta{Content: &piece.Content}, Logprobs: r.logprobs(piece.Tokens)})
	}
	for _, call := range piece.ToolCalls {
		events = append(events, chatChoice{Delta: &chatDelta{ToolCalls: []chatCall{newChatCall(&call.Index, call.ToolCall)}}})
	}
	if piece.Finish != "" {
		events = append(events, chatChoice{Delta: &chatDelta{}, FinishReason: &piece.Finish})
	}
	return events
}

func (r *chatCompletionRequest) logprobs(tokens []models.Token) *chatLogprobs {
	if !r.options.Scores {
		return nil
	}
	return &chatLogprobs{Content: scoredTokens(r.model.Tokenizer(), tokens)}
}
