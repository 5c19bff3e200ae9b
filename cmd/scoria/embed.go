package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/internal/textfile"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/tokenizer"
	"github.com/spf13/cobra"
)

const (
	// Lines are embedded in groups, which bounds the memory for an input of any size.
	groupLines = 1024
	groupBytes = 8 << 20
	// A group also ends when the input pauses, so that a person or a program on a pipe gets each answer.
	inputPause = 100 * time.Millisecond
)

func embedCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "embed --model NAME [FILE]",
		Short: "Turn each line of text into a vector",
		Long: "Turn each line of FILE, or of standard input, into a vector, and print JSON Lines.\n" +
			"Blank lines are skipped, and each record has the number of its line.",
		Args: cobra.MaximumNArgs(1),
	}
	model := command.Flags().String("model", "", "a Hub `NAME`, such as sentence-transformers/all-MiniLM-L6-v2, or a folder")
	openEngine, hubOptions := deviceFlag(command), hubFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if *model == "" {
			return errors.New("name a model with --model")
		}
		input, inputName := command.InOrStdin(), "standard input"
		if len(args) == 1 && args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			input, inputName = file, args[0]
		}
		engine, err := openEngine()
		if err != nil {
			return err
		}
		defer engine.Close()
		encoder, err := models.LoadEncoder(command.Context(), engine, *model, hubOptions()...)
		if err != nil {
			return err
		}
		for group, err := range lineGroups(input) {
			// The lines before a bad one still get their vectors.
			if err := embedLines(command.Context(), encoder, group, command.OutOrStdout(), command.ErrOrStderr()); err != nil {
				return err
			}
			if err != nil {
				return fmt.Errorf("%s: %w", inputName, err)
			}
		}
		return nil
	}
	return command
}

type inputLine struct {
	number int
	text   string
	err    error
}

// lineGroups yields the lines that are not blank. An error comes with the last lines before it.
func lineGroups(input io.Reader) iter.Seq2[[]inputLine, error] {
	return func(yield func([]inputLine, error) bool) {
		lines, done := make(chan inputLine), make(chan struct{})
		defer close(done)
		go readLines(input, lines, done)
		var group []inputLine
		var bytes int
		for {
			var pause <-chan time.Time
			if len(group) > 0 {
				pause = time.After(inputPause)
			}
			select {
			case line, more := <-lines:
				if !more || line.err != nil {
					yield(group, line.err)
					return
				}
				if group, bytes = append(group, line), bytes+len(line.text); len(group) < groupLines && bytes < groupBytes {
					continue
				}
			case <-pause:
			}
			if !yield(group, nil) {
				return
			}
			group, bytes = nil, 0
		}
	}
}

func readLines(input io.Reader, lines chan<- inputLine, done <-chan struct{}) {
	defer close(lines)
	number := 0
	for text, err := range textfile.Lines(input) {
		if number++; err == nil && strings.TrimSpace(text) == "" {
			continue
		}
		select {
		case lines <- inputLine{number, text, err}:
		case <-done:
			return
		}
	}
}

func embedLines(ctx context.Context, encoder *models.Encoder, lines []inputLine, out, warnings io.Writer) error {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = line.text
	}
	embeddings, err := encoder.Embed(ctx, texts)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	records := json.NewEncoder(buffered)
	for i, e := range embeddings {
		if e.Dropped > 0 {
			count := strconv.Itoa(e.Tokens + e.Dropped)
			if len(lines[i].text) > tokenizer.CountedBytes {
				count = "at least " + count
			}
			fmt.Fprintf(warnings, "scoria: warning: line %d has %s tokens, and is truncated to the model's limit of %d\n",
				lines[i].number, count, e.Tokens)
		}
		if err := records.Encode(struct {
			Line      int       `json:"line"`
			Tokens    int       `json:"tokens"`
			Truncated bool      `json:"truncated"`
			Embedding []float32 `json:"embedding"`
		}{lines[i].number, e.Tokens, e.Dropped > 0, e.Vector}); err != nil {
			return errors.Join(fmt.Errorf("line %d: %w", lines[i].number, err), buffered.Flush())
		}
	}
	return buffered.Flush()
}
