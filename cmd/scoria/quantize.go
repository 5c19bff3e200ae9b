package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const aboutModel = "a Hub `NAME`, a folder of such a model, a GGUF file, or a Hub name and a type, as in owner/repo:Q8_0"

func aboutTypes() string { return strings.Join(models.QuantizationTypes(), ", ") }

func quantizeCommand() *cobra.Command {
	var model string
	var options models.QuantizeOptions
	command := &cobra.Command{
		Use:   "quantize --model NAME --type TYPE --out FILE",
		Short: "Write a model as a quantised GGUF file",
		Args:  cobra.NoArgs,
	}
	command.Flags().StringVar(&model, "model", "", aboutModel)
	command.Flags().StringVar(&options.Type, "type", "q4_k_m", "the `TYPE` of file: "+aboutTypes())
	command.Flags().StringVar(&options.Path, "out", "", "the `FILE` to write")
	hubOptions := hubFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if model == "" || options.Path == "" {
			return errors.New("name a model with --model, and the file to write with --out")
		}
		ctx, restore := interruptible(command.Context())
		defer restore()
		var written int64
		report := progressBar("quantising", progressbar.OptionShowBytes(true))
		options.Progress = func(done, total int64) { written = done; report(done, total) }
		if err := models.Quantize(ctx, model, options, hubOptions()...); err != nil && ctx.Err() != nil {
			return errInterrupted
		} else if err != nil {
			return err
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "wrote %s, with %.1f MB of weights\n", options.Path, float64(written)/1e6)
		return err
	}
	return command
}

// progressBar draws a bar on a terminal. Elsewhere it prints a line at each tenth of the way.
func progressBar(job string, options ...progressbar.Option) func(done, total int64) {
	var bar *progressbar.ProgressBar
	var tenths int64
	onTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	return func(done, total int64) {
		switch {
		case onTerminal && bar == nil:
			bar = progressbar.NewOptions64(total, append(options, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(job),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())...)
			fallthrough
		case onTerminal:
			_ = bar.Set64(done) // the job goes on without its bar
		case 10*done/total > tenths:
			tenths = 10 * done / total
			fmt.Fprintf(os.Stderr, "%s: %d%%\n", job, 100*done/total)
		}
	}
}

func quantizeFlag(command *cobra.Command) *string {
	return command.Flags().String("quantize", "", "quantise a model's weights to this `TYPE` as they load: "+aboutTypes())
}
