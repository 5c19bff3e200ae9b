package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

func warnOfPlacement(command *cobra.Command, decoder *models.Decoder) {
	if placement := decoder.Placement(); placement.CPUBytes > 0 {
		fmt.Fprintln(command.ErrOrStderr(), "scoria: warning:", placement)
	}
}

func devicesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "devices",
		Short: `List the devices, and say which one "auto" picks`,
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			devices, err := oa.Devices()
			if err != nil {
				return err
			}
			picked, reason, err := oa.ChooseDevice("auto")
			if err != nil {
				return err
			}
			rows := []string{"DEVICE\tNAME\tDETAILS"}
			for _, device := range devices {
				row := device.Spec() + "\t" + device.Name() + "\t" + device.Detail()
				if device.Problem() != "" {
					row += "; cannot be used: " + device.Problem()
				}
				rows = append(rows, row)
			}
			rows = append(rows, "", fmt.Sprintf(`"auto" picks %s: %s.`, picked.Spec(), reason))
			if spec := os.Getenv("SCORIA_DEVICE"); spec != "" {
				rows = append(rows, fmt.Sprintf(`SCORIA_DEVICE makes %q the default in place of "auto".`, spec))
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			if _, err := fmt.Fprintln(table, strings.Join(rows, "\n")); err != nil {
				return err
			}
			return table.Flush()
		},
	}
}
