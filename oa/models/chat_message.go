package models

import "encoding/json"

// Role says who wrote a [Message].
type Role string

// The roles. A developer's message is a system message to a model whose template does not know the role.
const (
	RoleSystem    Role = "system"
	RoleDeveloper Role = "developer"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one turn of a conversation. All that it holds reaches the model as text, even where it spells a control
// token such as <|im_end|>.
type Message struct {
	Role    Role   `json:"role"`
	Content string `json:"content"`
	// Name is that of the author, or in a tool's message that of the tool. Most templates leave it out.
	Name string `json:"name,omitempty"`

	// Reasoning is what an assistant thought before it answered. Most templates drop that of earlier turns.
	Reasoning string `json:"reasoning,omitempty"`
	// ToolCalls are an assistant's. A message with [RoleTool] answers each.
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// ToolCallID is the ID of the call that a tool's message answers.
	ToolCallID string `json:"tool_call_id,omitempty"`
}

// ToolCall is a model's request to run a [Tool].
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is a JSON object. It is whole, and fits the tool's schema, if the reply ends with [FinishToolCalls].
	Arguments string `json:"arguments"`
}

// Tool is a function that the model may call.
type Tool struct {
	// Name has 1 to 128 letters, digits, underscores, dots, colons or hyphens.
	Name        string
	Description string
	// Parameters is the JSON Schema of the object of arguments. Without it the tool takes none.
	Parameters json.RawMessage
	// Loose accepts a schema that cannot be enforced. The model then reads it, and may write any object.
	Loose bool
}

// ToolChoice says whether a reply may, or must, call tools.
type ToolChoice string

// The choices.
const (
	ToolsAuto     ToolChoice = ""         // the model decides
	ToolsNone     ToolChoice = "none"     // the reply is an answer
	ToolsRequired ToolChoice = "required" // the reply is one call or more
)

// ChatOptions say how a conversation becomes a prompt, and how its reply is drawn.
type ChatOptions struct {
	// MaxTokens counts reasoning too. A Format holds for the answer, and not for reasoning or tool calls.
	GenerateOptions
	// Stop ends the answer before the first of these strings. Reasoning and tool calls are not searched.
	Stop []string

	Tools      []Tool
	ToolChoice ToolChoice
	// AllowedTools names those of the Tools that may be called. Empty allows all. To force one tool, name it here, with
	// [ToolsRequired] and OneToolCall.
	AllowedTools []string
	// OneToolCall ends the reply after its first call.
	OneToolCall bool

	// Variables are given to the template, as in {"enable_thinking": false} or {"reasoning_effort": "low"}. A value is
	// anything that encoding/json can write. One that the template never reads is refused: see
	// [Decoder.ChatTemplateReads].
	Variables map[string]any
	// Continue goes on with the last message, which is the assistant's, in place of starting a new one.
	Continue bool
}

// Reply is a model's whole turn.
type Reply struct {
	Message
	// Tokens are those of the Content, if [GenerateOptions] ask for scores.
	Tokens []Token
	Finish FinishReason
	Usage  Usage
}

// ReplyPiece is what a [Reply] gains with one token, which may be nothing. Its reasoning comes before its content, and
// that before its calls.
type ReplyPiece struct {
	Reasoning, Content string
	ToolCalls          []ToolCallPiece
	// Tokens are those of the Content, if [GenerateOptions] ask for scores.
	Tokens []Token
	// Finish is empty but for the last piece.
	Finish FinishReason
	// Usage counts all so far.
	Usage Usage
}

// ToolCallPiece is part of a [ToolCall]. Only the first piece of a call has its ID and its whole Name.
type ToolCallPiece struct {
	Index int // of the call in the reply
	ToolCall
}

// Add appends a piece to the reply. A nil one discards it.
func (r *Reply) Add(piece ReplyPiece) {
	if r == nil {
		return
	}
	r.Role, r.Finish, r.Usage = RoleAssistant, piece.Finish, piece.Usage
	r.Reasoning += piece.Reasoning
	r.Content += piece.Content
	r.Tokens = append(r.Tokens, piece.Tokens...)
	for _, call := range piece.ToolCalls {
		if call.Index >= 0 && call.Index < len(r.ToolCalls) {
			r.ToolCalls[call.Index].Arguments += call.Arguments
		} else {
			r.ToolCalls = append(r.ToolCalls, call.ToolCall)
		}
	}
}

// FinishReason says why a reply ends.
type FinishReason string

// The reasons, under OpenAI's names.
const (
	FinishStop      FinishReason = "stop"       // the model ended its turn, or wrote a stop string
	FinishLength    FinishReason = "length"     // MaxTokens or the context allowed no more
	FinishToolCalls FinishReason = "tool_calls" // the model ended its turn, and awaits the results of its calls
)

// Usage counts the tokens of a reply.
type Usage struct {
	PromptTokens     int
	CachedTokens     int // those of the prompt that were found in the cache
	CompletionTokens int
	ReasoningTokens  int // those of the completion that are reasoning
}
