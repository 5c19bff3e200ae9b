package main

import (
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

// precisionFlags adds --precision and --quantize, and returns the function that gives their options.
func precisionFlags(command *cobra.Command) func() ([]models.Option, error) {
	name := command.Flags().String("precision", "", "the factors of a model's products: f32; bf16, which is faster on recent processors; or for an encoder int8")
	quantize := quantizeFlag(command)
	return func() ([]models.Option, error) {
		precision, err := models.ParsePrecision(*name)
		return []models.Option{precision, models.WithQuantization(*quantize)}, err
	}
}
