package serve

import (
	"crypto/rand"
	"strings"

	"github.com/scoria-ml/scoria/oa/models"
)

// itemKind holds the names that the Responses API has for a kind of output item.
type itemKind struct {
	name, idPrefix string
	text           string // in the events of its text, and as the type of its part
}

var (
	reasoningItem = itemKind{"reasoning", "rs_", "reasoning_text"}
	messageItem   = itemKind{"message", "msg_", "output_text"}
	callItem      = itemKind{"function_call", "fc_", "function_call_arguments"}
)

// outputItem is an item that is being written. A call has arguments, and the others have one part.
type outputItem struct {
	kind   itemKind
	id     string
	call   models.ToolCall
	text   strings.Builder
	scores []scoredToken
}

func (i *outputItem) part() fields {
	part := fields{"type": i.kind.text, "text": i.text.String()}
	if i.kind == messageItem {
		part["annotations"], part["logprobs"] = []any{}, i.scores
	}
	return part
}

func (i *outputItem) object(status string) fields {
	item, parts := fields{"type": i.kind.name, "id": i.id, "status": status}, []fields{}
	if status != inProgress {
		parts = append(parts, i.part())
	}
	switch i.kind {
	case reasoningItem:
		item["content"], item["summary"] = parts, []any{}
	case messageItem:
		item["content"], item["role"] = parts, models.RoleAssistant
	case callItem:
		item["call_id"], item["name"], item["arguments"] = i.call.ID, i.call.Name, i.text.String()
	}
	return item
}

// itemEvent sends an event about the text of the open item.
func (a *response) itemEvent(kind string, event fields) {
	if event["item_id"], event["output_index"] = a.open.id, len(a.output); a.open.kind != callItem {
		event["content_index"] = 0
	}
	a.event("response."+kind, event)
}

func (a *response) start(kind itemKind, call models.ToolCall) {
	a.close(completed)
	a.open = &outputItem{kind: kind, id: kind.idPrefix + rand.Text(), call: call, scores: []scoredToken{}}
	a.event("response.output_item.added", fields{"output_index": len(a.output), "item": a.open.object(inProgress)})
	if kind != callItem {
		a.itemEvent("content_part.added", fields{"part": a.open.part()})
	}
}

// extend adds to the open item, or to a new one if that is of another kind.
func (a *response) extend(kind itemKind, text string, scores []scoredToken) {
	if a.open == nil || a.open.kind != kind {
		a.start(kind, models.ToolCall{})
	}
	a.open.text.WriteString(text)
	event := fields{"delta": text}
	if kind == messageItem {
		a.open.scores, event["logprobs"] = append(a.open.scores, scores...), scores
	}
	a.itemEvent(kind.text+".delta", event)
}

func (a *response) close(status string) {
	if a.open == nil {
		return
	}
	done := fields{"text": a.open.text.String()}
	switch a.open.kind {
	case callItem:
		done = fields{"arguments": a.open.text.String(), "name": a.open.call.Name}
	case messageItem:
		done["logprobs"] = a.open.scores
	}
	if a.itemEvent(a.open.kind.text+".done", done); a.open.kind != callItem {
		a.itemEvent("content_part.done", fields{"part": a.open.part()})
	}
	item := a.open.object(status)
	a.event("response.output_item.done", fields{"output_index": len(a.output), "item": item})
	a.output, a.open = append(a.output, item), nil
}
