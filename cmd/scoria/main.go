// Command scoria trains and runs models with the Scoria engine. `scoria help` lists its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/spf13/cobra"
)

// What a shell reports for a command that Ctrl-C stopped.
const exitInterrupted = 130

var errInterrupted = errors.New("interrupted")

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:                "scoria",
		Short:              "Train and run models on the CPU or on Vulkan",
		SilenceUsage:       true,
		SilenceErrors:      true,
		DisableSuggestions: true,
	}
	root.AddCommand(trainCommand())
	root.AddCommand(finetuneCommand())
	root.AddCommand(mergeCommand())
	root.AddCommand(generateCommand())
	root.AddCommand(chatCommand())
	root.AddCommand(embedCommand())
	root.AddCommand(classifyCommand())
	root.AddCommand(rerankCommand())
	root.AddCommand(serveCommand())
	root.AddCommand(runCommand())
	root.AddCommand(quantizeCommand())
	root.AddCommand(perplexityCommand())
	root.AddCommand(devicesCommand())
	root.AddCommand(benchCommand())
	return root
}

func main() {
	err := rootCommand().ExecuteContext(context.Background())
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		printError(err)
	}
	if errors.Is(err, errInterrupted) {
		os.Exit(exitInterrupted)
	}
	os.Exit(1)
}

func printError(err error) {
	fmt.Fprintln(os.Stderr, "scoria:", strings.ReplaceAll(err.Error(), "\n", "; "))
}

// deviceFlag adds --device, and returns the function that opens the engine that it names.
func deviceFlag(command *cobra.Command) func(...oa.Option) (*oa.Engine, error) {
	spec := command.Flags().String("device", "", `"auto", "cpu", "vulkan" or "vulkan:N" (default $SCORIA_DEVICE, else "auto")`)
	return func(options ...oa.Option) (*oa.Engine, error) {
		if command.Flags().Changed("device") {
			options = append(options, oa.WithDevice(*spec))
		}
		return oa.NewEngine(options...)
	}
}
