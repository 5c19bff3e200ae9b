package serve

import "github.com/scoria-ml/scoria/oa/models"

const maxTools = 512

// spelling is where a route puts the details of a thing that has a type.
type spelling bool

const (
	nested spelling = false // {"type": "function", "function": {"name": "f"}}, on /v1/chat/completions
	flat   spelling = true  // {"type": "function", "name": "f"}, on /v1/responses
)

func (s spelling) details(p *parameters, kind string, read func(*parameters)) {
	if s == flat {
		read(p)
		return
	}
	p.require(kind)
	p.object(kind, read)
}

// function reads an object whose type must be that.
func (s spelling) function(p *parameters, read func(*parameters)) {
	p.neutral("type", "function")
	s.details(p, "function", read)
}

func (c *conversation) readTools(p *parameters, form spelling) {
	p.objects("tools", maxTools, func(p *parameters) {
		p.ignore(cacheHints...)
		form.function(p, func(p *parameters) {
			c.options.Tools = append(c.options.Tools, models.Tool{
				Name: p.requiredText("name"), Description: p.text("description"), Parameters: p.take("parameters"), Loose: !p.flag("strict", true),
			})
		})
	})
	if isObject(p.fields["tool_choice"]) {
		p.object("tool_choice", func(p *parameters) { c.readChosenTools(p, form) })
	} else {
		c.options.ToolChoice = toolChoices[p.word("tool_choice", "auto", "auto", "none", "required")]
	}
}

var toolChoices = map[string]models.ToolChoice{"auto": models.ToolsAuto, "none": models.ToolsNone, "required": models.ToolsRequired}

// readChosenTools takes a tool_choice that names one tool to call, or several that may be.
func (c *conversation) readChosenTools(p *parameters, form spelling) {
	allow := func(p *parameters) {
		form.function(p, func(p *parameters) { c.options.AllowedTools = append(c.options.AllowedTools, p.requiredText("name")) })
	}
	if p.word("type", "function", "function", "allowed_tools") == "function" {
		allow(p)
		c.options.ToolChoice, c.options.OneToolCall = models.ToolsRequired, true
		return
	}
	form.details(p, "allowed_tools", func(p *parameters) {
		c.options.ToolChoice = toolChoices[p.word("mode", "auto", "auto", "required")]
		if p.objects("tools", maxTools, allow); len(c.options.AllowedTools) == 0 {
			p.reject("tools", " must name a tool")
		}
	})
}
