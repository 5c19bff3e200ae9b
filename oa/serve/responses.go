package serve

import (
	"crypto/rand"
	"maps"
	"net/http"
	"time"

	"github.com/scoria-ml/scoria/oa/models"
)

type fields = map[string]any

// The states of a response and of its items.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	failed     = "failed"
)

// response builds the answer of /v1/responses from a reply's pieces. In a stream it tells the client of each change.
type response struct {
	*responseRequest
	x      *exchange
	object fields
	output []fields // the items that are done
	open   *outputItem
	events int
	unsent error // the first failure to send
}

func (r *responseRequest) answer(x *exchange) error {
	a := &response{responseRequest: r, x: x, output: []fields{}, object: fields{
		"id": "resp_" + rand.Text(), "object": "response", "created_at": time.Now().Unix(), "model": r.model.name,
		"error": nil, "incomplete_details": nil, "usage": nil, "previous_response_id": nil, "store": false, "background": false,
	}}
	maps.Copy(a.object, r.settings)
	var last models.ReplyPiece
	if err := r.replies(x, 1, func(piece replyPiece) error {
		last = piece.ReplyPiece
		a.add(last)
		return a.unsent
	}); err != nil {
		a.fail(describe(x.request.Context(), err))
		return err
	}
	return a.finish(last)
}

func (a *response) event(kind string, event fields) {
	if a.stream && a.unsent == nil {
		event["type"], event["sequence_number"] = kind, a.events
		a.unsent = a.x.sendEvent(kind, event)
		a.events++
	}
}

func (a *response) announce(kind, status string) {
	a.object["status"], a.object["output"] = status, a.output
	a.event("response."+kind, fields{"response": a.object})
}

func (a *response) add(piece models.ReplyPiece) {
	if a.object["status"] == nil {
		a.announce("created", inProgress)
		a.announce(inProgress, inProgress)
	}
	if piece.Reasoning != "" {
		a.extend(reasoningItem, piece.Reasoning, nil)
	}
	if piece.Content != "" || len(piece.Tokens) > 0 {
		a.extend(messageItem, piece.Content, scoredTokens(a.model.Tokenizer(), piece.Tokens))
	}
	for _, call := range piece.ToolCalls {
		if call.ID != "" {
			a.start(callItem, call.ToolCall)
		}
		if call.Arguments != "" {
			a.extend(callItem, call.Arguments, nil)
		}
	}
}

func (a *response) finish(last models.ReplyPiece) error {
	status := completed
	if last.Finish == models.FinishLength {
		status, a.object["incomplete_details"] = incomplete, fields{"reason": "max_output_tokens"}
	} else {
		a.object["completed_at"] = time.Now().Unix()
	}
	if a.open == nil || a.open.kind == reasoningItem && status == completed { // the answer is empty
		a.start(messageItem, models.ToolCall{})
	}
	a.close(status)
	used := last.Usage
	a.object["usage"] = fields{
		"input_tokens": used.PromptTokens, "input_tokens_details": fields{"cached_tokens": used.CachedTokens, "cache_write_tokens": 0},
		"output_tokens": used.CompletionTokens, "output_tokens_details": fields{"reasoning_tokens": used.ReasoningTokens},
		"total_tokens": used.PromptTokens + used.CompletionTokens,
	}
	if a.announce(status, status); !a.stream {
		return a.x.sendJSON(http.StatusOK, a.object)
	}
	return a.unsent
}

// fail ends a stream that has begun. OpenAI's clients raise an error for the field error, and others read the rest.
func (a *response) fail(e *apiError) {
	if !a.x.streaming {
		return
	}
	a.event("error", fields{"code": e.Code, "message": e.Message, "param": e.Param, "error": e})
	a.object["error"] = fields{"code": "server_error", "message": e.Message}
	a.announce(failed, failed)
	a.x.streaming = false // so that nothing follows
}
