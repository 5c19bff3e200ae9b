package models

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/chat"
)

// Chat returns the model's next turn in a conversation. To go on, append the reply's Message, and then the user's next
// one or the result of each call.
//
// The prompt is written by the model's own template, and has the ids that transformers' apply_chat_template gives. But
// what a message holds stays text, and what the template would leave out, such as tools that it knows nothing of, is
// put where the model reads it.
func (m *Decoder) Chat(ctx context.Context, messages []Message, options ChatOptions) (Reply, error) {
	var reply Reply
	for piece, err := range m.chatPieces(ctx, "Chat", messages, options) {
		if err != nil {
			return Reply{}, err
		}
		reply.Add(piece)
	}
	return reply, nil
}

// ChatStream is [Decoder.Chat] with a piece for each token, as soon as it is drawn. An error is the last thing yielded.
// Leaving the loop, or the end of ctx, stops the work.
func (m *Decoder) ChatStream(ctx context.Context, messages []Message, options ChatOptions) iter.Seq2[ReplyPiece, error] {
	return m.chatPieces(ctx, "ChatStream", messages, options)
}

func (m *Decoder) chatPieces(ctx context.Context, method string, messages []Message, o ChatOptions) iter.Seq2[ReplyPiece, error] {
	return func(yield func(ReplyPiece, error) bool) {
		prompt, err := m.prepareChat(ctx, messages, o)
		if err == nil {
			err = prompt.stream(ctx, o.Seed, yield)
		}
		if err != nil {
			yield(ReplyPiece{}, fmt.Errorf("models.Decoder.%s: %w", method, err))
		}
	}
}

// ChatPrompt is a conversation that is ready for its reply. It is safe for concurrent use.
type ChatPrompt struct {
	model   *Decoder
	text    string
	ids     []int32
	shape   *chat.Shape
	options GenerateOptions
}

// PrepareChat does the part of [Decoder.Chat] that comes before the first token: it checks the messages and options,
// and writes the prompt. Use it to see the prompt, to count its tokens, or to draw several replies.
func (m *Decoder) PrepareChat(ctx context.Context, messages []Message, options ChatOptions) (*ChatPrompt, error) {
	prompt, err := m.prepareChat(ctx, messages, options)
	if err != nil {
		return nil, fmt.Errorf("models.Decoder.PrepareChat: %w", err)
	}
	return prompt, nil
}

// IDs returns the prompt's tokens.
func (p *ChatPrompt) IDs() []int32 { return slices.Clone(cmp.Or(p, &ChatPrompt{}).ids) }

// Text returns the prompt as the template wrote it. Encoding that would make control tokens of a message's words.
func (p *ChatPrompt) Text() string { return cmp.Or(p, &ChatPrompt{}).text }

// Stream draws a reply as [Decoder.ChatStream] does, with this seed in place of the options'.
func (p *ChatPrompt) Stream(ctx context.Context, seed uint64) iter.Seq2[ReplyPiece, error] {
	return func(yield func(ReplyPiece, error) bool) {
		err := fmt.Errorf("%w: the prompt is nil or was never prepared", oa.ErrArgument)
		if p != nil && p.model != nil {
			err = checkCall(ctx, true)
		}
		if err == nil {
			err = p.stream(ctx, seed, yield)
		}
		if err != nil {
			yield(ReplyPiece{}, fmt.Errorf("models.ChatPrompt.Stream: %w", err))
		}
	}
}

func (p *ChatPrompt) stream(ctx context.Context, seed uint64, yield func(ReplyPiece, error) bool) error {
	options, parser := p.options, p.shape.NewParser(p.ids, p.options.IgnoreEnd)
	options.Seed = seed
	usage := Usage{PromptTokens: len(p.ids)}
	var drawn []Token
	return p.model.generate(ctx, p.ids, options, func(token Token) bool {
		parsed := parser.Next(token.ID, token.Stop == StopEnd, token.Stop != "")
		usage.CompletionTokens++
		usage.CachedTokens = token.Cached
		usage.ReasoningTokens += parsed.ReasoningTokens
		piece := ReplyPiece{Reasoning: parsed.Reasoning, Content: parsed.Content, Usage: usage}
		for _, call := range parsed.Calls {
			part := ToolCallPiece{call.Index, ToolCall{Name: call.Name, Arguments: call.Arguments}}
			if call.Name != "" {
				part.ID = p.callID(seed, call)
			}
			piece.ToolCalls = append(piece.ToolCalls, part)
		}
		if options.Scores {
			drawn = append(drawn, token)
			for _, index := range parsed.ContentTokens {
				piece.Tokens = append(piece.Tokens, drawn[index])
			}
		}
		switch {
		case parsed.Ended && parser.Called():
			piece.Finish = FinishToolCalls
		case parsed.Ended:
			piece.Finish = FinishStop
		case token.Stop != "":
			piece.Finish = FinishLength
		}
		return yield(piece, nil) && piece.Finish == ""
	})
}

// callID differs from call to call of a conversation, and like the rest of a reply is fixed by the seed.
func (p *ChatPrompt) callID(seed uint64, call chat.CallPiece) string {
	sum := sha256.Sum256(fmt.Appendln(nil, seed, call.Index, call.Name, p.text))
	return fmt.Sprintf("call_%x", sum[:12])
}
