package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// Smaller files arrive before anyone could read about them.
const leastReportedBytes = 1 << 20

// hubFlags adds --revision, and returns the function that gives the options for loading a model by its Hub name.
func hubFlags(command *cobra.Command) func() []models.Option {
	revision := command.Flags().String("revision", "main", "the branch, tag or commit of a model on the Hub")
	return func() []models.Option {
		return []models.Option{models.WithHub(hub.WithRevision(*revision), hub.WithProgress(reportDownloads()), hub.WithWaiting(reportWait))}
	}
}

func reportWait(cause error, wait time.Duration) {
	if wait >= time.Second {
		fmt.Fprintf(os.Stderr, "waiting %v: %v\n", wait.Round(time.Second), cause)
	}
}

// reportDownloads draws a bar for each file on a terminal, and elsewhere prints a line.
func reportDownloads() func(hub.Progress) {
	if slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv("HF_HUB_DISABLE_PROGRESS_BARS"))) {
		return nil
	}
	var file string
	var bar *progressbar.ProgressBar
	return func(p hub.Progress) {
		if max(p.Done, p.Total) < leastReportedBytes {
			return
		}
		if p.File != file {
			file = p.File
			fmt.Fprintln(os.Stderr, "downloading", file)
			bar = progressbar.NewOptions64(p.Total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowBytes(true),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
				progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))))
		}
		_ = bar.Set64(p.Done) // the download goes on without its bar
	}
}
