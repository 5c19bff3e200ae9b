package serve

import (
	"context"
	"encoding/json"
	"errors"
	"math"

	"github.com/scoria-ml/scoria/oa/models"
)

const (
	maxMessages    = 1 << 14
	maxParts       = 1 << 14 // of a message's content
	maxTopLogprobs = 20
)

// conversation is a request of /v1/chat/completions or /v1/responses, which say the same in different words.
type conversation struct {
	drawing
	messages []models.Message
	options  models.ChatOptions
	prompt   *models.ChatPrompt
}

// readConversation takes what both routes spell alike.
func readConversation(p *parameters, model *decoder) conversation {
	c := conversation{drawing: readDrawing(p, model)}
	c.options = models.ChatOptions{GenerateOptions: c.sampling, Stop: c.stops, Variables: map[string]any{}}
	c.options.OneToolCall = !p.flag("parallel_tool_calls", true)
	c.options.Alternatives = optional(p, "top_logprobs", 0, "an integer from 0 to 20", between(0, maxTopLogprobs))
	for name, value := range optional[map[string]json.RawMessage](p, "chat_template_kwargs", nil, "an object", nil) {
		// Applications send this to every model, and it asks nothing of one that does not reason.
		if name != thinkingVariable || string(value) != "false" || model.CanReason() {
			c.options.Variables[name] = value
		}
	}
	p.ignore("metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key", "prompt_cache_retention")
	p.object("prompt_cache_options", func(p *parameters) {
		p.neutral("prewarm", false)
		p.ignore("mode", "ttl", "comparison_response_id")
	})
	return c
}

// readMaxTokens applies a limit, beside any other.
func (c *conversation) readMaxTokens(p *parameters, name string) {
	limit := optional(p, name, 0, "an integer, at least 1", between(1, math.MaxInt))
	if c.options.MaxTokens == 0 || limit > 0 && limit < c.options.MaxTokens {
		c.options.MaxTokens = limit
	}
}

// The variables by which templates set the reasoning: in levels, or on and off.
const (
	effortVariable   = "reasoning_effort"
	thinkingVariable = "enable_thinking"
)

func (c *conversation) readEffort(p *parameters, name string) (effort string) {
	effort = p.word(name, "", "none", "minimal", "low", "medium", "high", "xhigh", "max")
	set := func(variable string, value any) {
		if given, ok := c.options.Variables[variable].(json.RawMessage); ok {
			var other any
			if !decode(given, &other) || other != value {
				p.reject(name, " contradicts chat_template_kwargs.%s", variable)
			}
		}
		c.options.Variables[variable] = value
	}
	levels, switched := c.model.ChatTemplateReads(effortVariable), c.model.ChatTemplateReads(thinkingVariable)
	switch {
	case effort == "", effort == "none" && !c.model.CanReason():
	case levels && effort != "none":
		set(effortVariable, effort)
	case switched:
		set(thinkingVariable, effort != "none")
	default:
		p.unsupported(name, " cannot be %q, since the model's chat template has no setting for that", effort)
	}
	return effort
}

// readFormat takes an object that says what form the answer has. Of a json_schema, only the schema changes the answer.
func (c *conversation) readFormat(p *parameters, form spelling) {
	p.require("type")
	switch p.word("type", "", "text", "json_object", "json_schema") {
	case "json_object":
		c.options.Format = models.JSONObject()
	case "json_schema":
		form.details(p, "json_schema", func(p *parameters) {
			p.text("name")
			p.text("description")
			p.flag("strict", false)
			if p.require("schema"); p.fault != nil {
				return
			}
			var err error
			if c.options.Format, err = models.JSONSchema(p.take("schema")); err != nil {
				p.fail(describe(context.Background(), err).about(p.prefix + "schema"))
			}
		})
	}
	if c.options.Format != nil && len(c.stops) > 0 {
		p.fail(invalid("stop", " cannot be used with a JSON format, whose answer it could cut short"))
	}
}

// prepare makes the prompt. The parameter is the one that holds the messages.
func (c *conversation) prepare(ctx context.Context, parameter string) (err error) {
	c.prompt, err = c.model.PrepareChat(ctx, c.messages, c.options)
	switch {
	case errors.Is(err, models.ErrNoChatTemplate):
		return invalid("model", " %q has no chat template: use /v1/completions, or serve it with one", c.model.name)
	case errors.Is(err, models.ErrPromptTooLong) && ctx.Err() == nil:
		return describe(ctx, err).about(parameter)
	}
	return err
}

// replyPiece is a piece of one of a request's replies.
type replyPiece struct {
	models.ReplyPiece
	choice int
}

// replies draws so many, and gives their pieces to receive as they come.
func (c *conversation) replies(x *exchange, choices int, receive func(replyPiece) error) error {
	x.padded = c.padded
	shared := newSharedPrompt(len(c.prompt.IDs()), x.arrived)
	return drawAll(x.request.Context(), c.model, choices, func(ctx context.Context, i int, emit func(replyPiece)) error {
		for piece, err := range admitted(ctx, c.model, shared, i, c.prompt.Stream(ctx, c.seedFor(i))) {
			if err != nil {
				return err
			}
			emit(replyPiece{piece, i})
		}
		return nil
	}, receive)
}
