package main

import (
	"errors"
	"fmt"

	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

func mergeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "merge --model ADAPTER --out DIR",
		Short: "Add an adapter to its model's weights; scoria quantize does so into a GGUF file",
		Args:  cobra.NoArgs,
	}
	model := command.Flags().String("model", "", "the folder or Hub `NAME` of the adapter")
	out := command.Flags().String("out", "", "the `DIR` to write, which must be new or empty")
	hubOptions := hubFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *model == "" || *out == "" {
			return errors.New("name an adapter with --model, and the folder to write with --out")
		}
		if err := models.Merge(command.Context(), *model, *out, hubOptions()...); err != nil {
			return err
		}
		_, err := fmt.Fprintln(command.OutOrStdout(), "wrote", *out)
		return err
	}
	return command
}
