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
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/tokenizer"
	"github.com/spf13/cobra"
)

const (
	// Lines are answered in groups, which bounds the memory for an input of any size.
	groupLines = 1024
	groupBytes = 8 << 20
	// A group also ends when the input pauses, so that a person or a program on a pipe gets each answer.
	inputPause = 100 * time.Millisecond
)

// lineFlags are those of a command that gives a model the lines of a file.
type lineFlags struct {
	model      *string
	precision  func() ([]models.Option, error)
	openEngine func(...oa.Option) (*oa.Engine, error)
	hubOptions func() []models.Option
}

func addLineFlags(command *cobra.Command, example string) *lineFlags {
	return &lineFlags{
		model:     command.Flags().String("model", "", "a Hub `NAME`, such as "+example+", a folder or a GGUF file"),
		precision: precisionFlags(command), openEngine: deviceFlag(command), hubOptions: hubFlags(command),
	}
}

// lineJob is what such a command has before it loads its model.
type lineJob struct {
	ctx     context.Context
	engine  *oa.Engine
	model   string
	options []models.Option

	args          []string // more than one only for images
	input         io.Reader
	inputName     string
	out, warnings io.Writer
}

// run opens the file that args name, or else standard input, and the engine.
func (f *lineFlags) run(command *cobra.Command, args []string, do func(*lineJob) error) error {
	if *f.model == "" {
		return errors.New("name a model with --model")
	}
	precision, err := f.precision()
	if err != nil {
		return err
	}
	job := &lineJob{
		ctx: command.Context(), model: *f.model, options: append(f.hubOptions(), precision...),
		args: args, input: command.InOrStdin(), inputName: "standard input", out: command.OutOrStdout(), warnings: command.ErrOrStderr(),
	}
	if len(args) == 1 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		job.input, job.inputName = file, args[0]
	}
	if job.engine, err = f.openEngine(); err != nil {
		return err
	}
	defer job.engine.Close()
	return do(job)
}

// answerLines prints the records that answer gives for each group of lines. Those before a bad line are still answered.
func (j *lineJob) answerLines(answer func(lines []inputLine) ([]any, error)) error {
	if len(j.args) > 1 {
		return fmt.Errorf("a model of text reads one file, got %d", len(j.args))
	}
	for group, unread := range lineGroups(j.input) {
		records, err := answer(group)
		if err := errors.Join(j.print(records), err); err != nil {
			return err
		}
		if unread != nil {
			return fmt.Errorf("%s: %w", j.inputName, unread)
		}
	}
	return nil
}

// print writes JSON Lines.
func (j *lineJob) print(records []any) error {
	buffered := bufio.NewWriter(j.out)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	for _, record := range records {
		if err := encoder.Encode(record); err != nil {
			return errors.Join(err, buffered.Flush())
		}
	}
	return buffered.Flush()
}

// warnOfCut reports whether the model dropped some of a line's tokens.
func (j *lineJob) warnOfCut(line inputLine, tokens, dropped int) bool {
	if dropped == 0 {
		return false
	}
	count := strconv.Itoa(tokens + dropped)
	if len(line.text) > tokenizer.CountedBytes {
		count = "at least " + count
	}
	fmt.Fprintf(j.warnings, "scoria: warning: line %d has %s tokens, and is truncated to the model's limit of %d\n", line.number, count, tokens)
	return true
}

func textsOf(lines []inputLine) []string {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = line.text
	}
	return texts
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
