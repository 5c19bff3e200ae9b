package models

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/chat"
	"github.com/scoria-ml/scoria/oa/models/internal/jinja"
)

const maxTools = 256

var toolName = regexp.MustCompile(`^[\w.:-]{1,128}$`)

func (o ChatOptions) checkTools() error {
	switch {
	case !slices.Contains([]ToolChoice{ToolsAuto, ToolsNone, ToolsRequired}, o.ToolChoice):
		return refuse("ToolChoice must be ToolsAuto, ToolsNone or ToolsRequired, got %.40q", o.ToolChoice)
	case o.ToolChoice == ToolsRequired && len(o.Tools) == 0:
		return refuse("a tool is required, and there is none")
	case len(o.Tools) > maxTools:
		return refuse("there may be %d tools, got %d", maxTools, len(o.Tools))
	}
	names := map[string]bool{}
	for i, tool := range o.Tools {
		if !toolName.MatchString(tool.Name) {
			return refuse("the name of tool %d must have 1 to 128 letters, digits, underscores, dots, colons or hyphens", i)
		} else if names[tool.Name] {
			return refuse("two tools are named %s", tool.Name)
		}
		names[tool.Name] = true
	}
	for _, name := range o.AllowedTools {
		if !names[name] {
			return refuse("the chosen tool %.128q is not among the tools", name)
		}
	}
	return nil
}

func describeTools(tools []Tool) (described []chat.Tool, err error) {
	for _, tool := range tools {
		t := chat.Tool{Name: tool.Name, Description: validText(tool.Description)}
		if schema := bytes.TrimPrefix(tool.Parameters, []byte("\uFEFF")); len(schema) > 0 {
			if t.Parameters, err = jinja.FromJSON(schema); err != nil {
				return nil, refuse("the parameters of %s: %w", tool.Name, err)
			}
		}
		described = append(described, t)
	}
	return described, nil
}

// demands also returns a digest of the schemas in them.
func (o ChatOptions) demands(ctx context.Context) (chat.Demands, string, error) {
	d := chat.Demands{
		Required: o.ToolChoice == ToolsRequired, Uncalled: o.ToolChoice == ToolsNone && len(o.Tools) > 0,
		OneCall: o.OneToolCall, Continue: o.Continue, Stop: slices.Clone(o.Stop),
	}
	digest := sha256.New()
	if o.Format != nil {
		d.Answer = o.Format.rule
		fmt.Fprintf(digest, "%q %q", o.Format.key, o.Format.schema)
	}
	for _, tool := range o.Tools {
		if d.Uncalled || len(o.AllowedTools) > 0 && !slices.Contains(o.AllowedTools, tool.Name) {
			continue
		}
		format, err := argumentsFormat(tool.Parameters)
		if tool.Loose && errors.Is(err, oa.ErrUnsupported) {
			format, err = JSONObject(), nil
		}
		if err != nil {
			return d, "", fmt.Errorf("the parameters of %s: %w", tool.Name, err)
		}
		if err := ctx.Err(); err != nil {
			return d, "", err
		}
		d.Callable = append(d.Callable, chat.Callable{Name: tool.Name, Arguments: format.rule})
		fmt.Fprintf(digest, "\n%s %q", tool.Name, tool.Parameters)
	}
	return d, string(digest.Sum(nil)), nil
}
