package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/scoria-ml/scoria/internal/textfile"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

// Fifty times the usual text, WikiText-2's test set.
const maxPerplexityBytes = 64 << 20

func perplexityCommand() *cobra.Command {
	var model, file string
	var options models.PerplexityOptions
	command := &cobra.Command{
		Use:   "perplexity --model NAME [FILE]",
		Short: "Measure how well a model predicts a text",
		Long: "Measure how well a model predicts the text in a file, or on standard input. Lower is better.\n" +
			"As in llama.cpp, the text is cut into chunks, and the second half of each is scored.",
		Args: cobra.MaximumNArgs(1),
	}
	command.Flags().StringVar(&model, "model", "", aboutModel)
	command.Flags().IntVar(&options.Context, "context", 0, "the tokens in a chunk (default 512, or the model's context if that is less)")
	openEngine, hubOptions, quantize := deviceFlag(command), hubFlags(command), quantizeFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if model == "" {
			return errors.New("name a model with --model")
		}
		if len(args) == 1 {
			file = args[0]
		}
		text, err := readText(file, command.InOrStdin())
		if err != nil {
			return err
		}
		engine, err := openEngine()
		if err != nil {
			return err
		}
		defer engine.Close()
		load := append(hubOptions(), models.WithQuantization(*quantize), models.WithoutGenerationRules())
		decoder, err := models.LoadDecoder(command.Context(), engine, model, load...)
		if err != nil {
			return err
		}
		warnOfPlacement(command, decoder)
		report := progressBar("measuring")
		options.Progress = func(done, chunks int) { report(int64(done), int64(chunks)) }
		p, err := decoder.Perplexity(command.Context(), text, options)
		if err == nil {
			_, err = fmt.Fprintf(command.OutOrStdout(), "perplexity %.4f +/- %.4f over %d tokens\n", p.Value, p.Error, p.Tokens)
		}
		return err
	}
	return command
}

// readText returns a file's lines joined by LF. Like llama.cpp, it leaves out the end of the last.
func readText(path string, in io.Reader) (string, error) {
	if path == "" || path == "-" {
		path = "standard input"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		in = file
	}
	var text strings.Builder
	limited := &io.LimitedReader{R: in, N: maxPerplexityBytes + 1}
	for line, err := range textfile.Lines(limited) {
		if limited.N == 0 {
			return "", fmt.Errorf("%s is over the limit of %d bytes", path, maxPerplexityBytes)
		} else if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		text.WriteString(line + "\n")
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}
