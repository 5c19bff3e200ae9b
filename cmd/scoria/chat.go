package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/textfile"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

type chatFlags struct {
	drawingFlags
	system, prompt, template string
	variables                []string
}

func chatCommand() *cobra.Command {
	var o chatFlags
	command := &cobra.Command{
		Use:   "chat --model NAME [--system TEXT] [--prompt TEXT]",
		Short: "Talk with a model",
		Long: "Talk with a model. Each line of the input is a message, and the model remembers the earlier ones.\n" +
			"Answers go to standard output, and reasoning to standard error.\n\n" + aboutTerminal,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.run(command); err != nil {
				return errors.New(harmless(err.Error())) // a template writes its own errors
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.model, "model", "", aboutModel)
	flags.StringVar(&o.system, "system", "", "instructions that hold for the whole conversation, as `TEXT`")
	flags.StringVar(&o.prompt, "prompt", "", "answer this `TEXT` alone; - stands for all of standard input")
	flags.StringVar(&o.template, "chat-template", "", "a Jinja `FILE` to use in place of the model's own template")
	flags.StringArrayVar(&o.variables, "set", nil, "give the template a variable, as `NAME=VALUE`, such as enable_thinking=false")
	flags.IntVar(&o.sampling.Tokens, "max-tokens", 0, "the most tokens in an answer; 0 is no limit")
	o.add(command)
	return command
}

func (o *chatFlags) run(command *cobra.Command) (err error) {
	c := &conversation{out: command.OutOrStdout(), notes: command.ErrOrStderr()}
	if err := o.check(); err != nil {
		return err
	}
	if c.options.Variables, err = parseVariables(o.variables); err != nil {
		return err
	}
	if c.options.GenerateOptions, err = o.options(); err != nil {
		return err
	}
	template, err := readChatTemplate(o.template)
	if err != nil {
		return err
	}
	if o.prompt == "-" {
		if o.prompt, err = readText("-", command.InOrStdin()); err != nil {
			return err
		}
	}
	if o.system != "" {
		c.system = []models.Message{{Role: models.RoleSystem, Content: o.system}}
	}
	return o.withDecoder(command, template, func(decoder *models.Decoder) error {
		ctx := command.Context()
		c.model = decoder
		// Whatever is wrong with the model or the options shows before anything is typed.
		if _, err := c.prepare(ctx, "Hello"); errors.Is(err, models.ErrNoChatTemplate) {
			return fmt.Errorf("%s has no chat template: use an instruction-tuned model, give --chat-template, or use scoria generate", o.model)
		} else if err != nil {
			return err
		}
		switch in := command.InOrStdin(); {
		case command.Flags().Changed("prompt"):
			return c.answer(ctx, o.prompt)
		case isTerminal(in) && isTerminal(c.notes):
			return c.atTerminal(ctx)
		default:
			return c.answerLines(ctx, in)
		}
	})
}

// parseVariables takes a value for JSON if it is that, and otherwise for a string.
func parseVariables(settings []string) (map[string]any, error) {
	variables := map[string]any{}
	for _, setting := range settings {
		name, value, found := strings.Cut(setting, "=")
		switch word := strings.ToLower(value); {
		case !found:
			return nil, fmt.Errorf("--set takes NAME=VALUE, got %q", setting)
		case word == "true" || word == "false": // as a string, Python's False would be true
			variables[name] = word == "true"
		case json.Valid([]byte(value)):
			variables[name] = json.RawMessage(value)
		default:
			variables[name] = value
		}
	}
	return variables, nil
}

type conversation struct {
	model           *models.Decoder
	options         models.ChatOptions
	system, history []models.Message
	out, notes      io.Writer
}

func (c *conversation) answerLines(ctx context.Context, in io.Reader) error {
	for line, err := range textfile.Lines(in) {
		if err == nil && strings.TrimSpace(line) != "" {
			err = c.answer(ctx, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *conversation) atTerminal(ctx context.Context) error {
	fmt.Fprintln(c.notes, aboutTerminal)
	for editor := newEditor(); ; {
		text, err := editor.read()
		switch command := strings.TrimSpace(text); {
		case errors.Is(err, io.EOF) || command == "/exit":
			return nil
		case err != nil:
			return err
		case command == "/clear":
			c.history = nil
		case command != "":
			answering, stop := signal.NotifyContext(ctx, os.Interrupt)
			if err := c.answer(answering, text); err != nil && answering.Err() == nil {
				printError(errors.New(harmless(err.Error())))
			}
			stop()
		}
	}
}

// prepare forgets the oldest exchanges until the context has room for an answer.
func (c *conversation) prepare(ctx context.Context, text string) (*models.ChatPrompt, error) {
	room := c.model.ContextLength() / 4
	if c.options.MaxTokens > 0 {
		room = min(room, c.options.MaxTokens)
	}
	for kept := c.history; ; kept = kept[2:] {
		prompt, err := c.model.PrepareChat(ctx, slices.Concat(c.system, kept, []models.Message{{Role: models.RoleUser, Content: text}}), c.options)
		tooLong := errors.Is(err, models.ErrPromptTooLong) || errors.Is(err, models.ErrCacheFull)
		if len(kept) > 0 && (tooLong || len(prompt.IDs())+room > c.model.ContextLength()) {
			continue
		}
		if err == nil && len(kept) < len(c.history) {
			fmt.Fprintf(c.notes, "scoria: warning: the context is full, so the model forgets the %d oldest messages\n", len(c.history)-len(kept))
			c.history = kept
		}
		return prompt, err
	}
}

// answer remembers as much of the reply as was shown.
func (c *conversation) answer(ctx context.Context, text string) error {
	prompt, err := c.prepare(ctx, text)
	if err != nil {
		return err
	}
	reply, err := c.show(ctx, prompt)
	if c.options.Seed++; reply.Content != "" || err == nil {
		c.history = append(c.history, models.Message{Role: models.RoleUser, Content: text}, reply.Message)
	}
	switch {
	case reply.Finish != models.FinishLength:
	case c.options.Format != nil:
		return errUnfinishedJSON
	case reply.Usage.CompletionTokens == c.options.MaxTokens:
		fmt.Fprintln(c.notes, "scoria: warning: the answer stops at --max-tokens")
	default:
		fmt.Fprintf(c.notes, "scoria: warning: the answer stops at the model's context of %d tokens\n", c.model.ContextLength())
	}
	return err
}

func (c *conversation) show(ctx context.Context, prompt *models.ChatPrompt) (reply models.Reply, _ error) {
	defer fmt.Fprintln(c.out)
	for piece, err := range prompt.Stream(ctx, c.options.Seed) {
		if err != nil {
			return reply, err
		}
		fmt.Fprint(c.notes, harmless(piece.Reasoning))
		if reply.Reasoning+piece.Reasoning != "" && reply.Content == "" && (piece.Content != "" || piece.Finish != "") {
			fmt.Fprint(c.notes, "\n\n")
		}
		if _, err := io.WriteString(c.out, harmless(piece.Content)); err != nil {
			return reply, err
		}
		reply.Add(piece)
	}
	return reply, nil
}
