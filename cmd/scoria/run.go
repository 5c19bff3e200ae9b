package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/spf13/cobra"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run FILE [--in IN.safetensors --out OUT.safetensors]",
		Short: "Run or describe an ONNX model",
		Long: "Run the ONNX model in FILE on the tensors of --in, and save its outputs to --out, all under the graph's own names.\n" +
			"Without --in, describe its inputs and outputs.\n\n" +
			"A tensor of strings is a JSON array in the file's metadata. The items of a sequence are NAME.0, NAME.1 and so on.\n" +
			"A classifier's sequence of maps is saved as one [rows, classes] tensor, with the keys in the metadata.",
		Args: cobra.ExactArgs(1),
	}
	open := deviceFlag(command)
	in := command.Flags().String("in", "", "the safetensors `FILE` of the inputs")
	out := command.Flags().String("out", "", "the safetensors `FILE` to write")
	command.RunE = func(command *cobra.Command, args []string) error {
		if (*in == "") != (*out == "") {
			return errors.New("--in and --out go together; with neither, the model is described")
		}
		for _, source := range []string{args[0], *in} {
			if isSameFile(source, *out) {
				return fmt.Errorf("--out would replace %s", source)
			}
		}
		e, err := open()
		if err != nil {
			return err
		}
		defer e.Close()
		model, err := onnx.Load(e, args[0])
		if err != nil {
			return err
		}
		if *in == "" {
			return describeModel(command.OutOrStdout(), model)
		}
		return runModel(command.Context(), e, model, *in, *out)
	}
	return command
}

func isSameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, other := os.Stat(b)
	return err == nil && other == nil && os.SameFile(first, second)
}

func runModel(ctx context.Context, e *oa.Engine, model *onnx.Model, in, out string) error {
	inputs, err := readValues(e, in, model.Inputs())
	if err != nil {
		return err
	}
	outputs, err := model.RunValues(ctx, inputs)
	if err != nil {
		return err
	}
	return saveValues(out, outputs)
}

func describeModel(out io.Writer, model *onnx.Model) error {
	about := model.Metadata()
	var rows [][]string
	if producer := strings.TrimSpace(about.Producer); producer != "" {
		rows = append(rows, []string{"producer", producer})
	}
	for _, domain := range slices.Sorted(maps.Keys(about.Opsets)) {
		rows = append(rows, []string{"opset", fmt.Sprint(cmp.Or(domain, "ai.onnx"), " ", about.Opsets[domain])})
	}
	for _, key := range slices.Sorted(maps.Keys(about.Properties)) {
		rows = append(rows, []string{"metadata", key + ": " + about.Properties[key]})
	}
	for i, infos := range [][]onnx.Info{model.Inputs(), model.Outputs()} {
		for _, info := range infos {
			rows = append(rows, []string{[]string{"input", "output"}[i], info.Name, info.Type, shapeText(info.Shape)})
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = harmless(strings.Join(strings.Fields(cell), " "))
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t")) // Flush reports a failure
	}
	return table.Flush()
}

func shapeText(shape []onnx.Dim) string {
	if shape == nil {
		return "any shape"
	}
	extents := make([]string, len(shape))
	for i, dim := range shape {
		extents[i] = dim.String()
	}
	return "[" + strings.Join(extents, ", ") + "]"
}
