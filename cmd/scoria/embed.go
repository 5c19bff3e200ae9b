package main

import (
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

func embedCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "embed --model NAME [FILE]",
		Short: "Turn each line of text into a vector",
		Long: "Turn each line of FILE, or of standard input, into a vector, and print JSON Lines.\n" +
			"Blank lines are skipped, and each record has the number of its line.",
		Args: cobra.MaximumNArgs(1),
	}
	flags := addLineFlags(command, "sentence-transformers/all-MiniLM-L6-v2")
	prompt := command.Flags().String("prompt-name", "", "start each text with the model's prompt of this `NAME`, such as query, in place of its default one")
	command.RunE = func(command *cobra.Command, args []string) error {
		return flags.run(command, args, func(job *lineJob) error {
			encoder, err := models.LoadEncoder(job.ctx, job.engine, job.model, job.options...)
			if err == nil && command.Flags().Changed("prompt-name") {
				encoder, err = encoder.Prompted(*prompt)
			}
			if err != nil {
				return err
			}
			return job.answerLines(func(lines []inputLine) ([]any, error) { return job.embed(encoder, lines) })
		})
	}
	return command
}

func (j *lineJob) embed(encoder *models.Encoder, lines []inputLine) (records []any, err error) {
	embeddings, err := encoder.Embed(j.ctx, textsOf(lines))
	for i, e := range embeddings {
		records = append(records, struct {
			Line      int       `json:"line"`
			Tokens    int       `json:"tokens"`
			Truncated bool      `json:"truncated"`
			Embedding []float32 `json:"embedding"`
		}{lines[i].number, e.Tokens, j.warnOfCut(lines[i], e.Tokens, e.Dropped), e.Vector})
	}
	return records, err
}
