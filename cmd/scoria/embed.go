package main

import (
	"errors"

	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

func embedCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "embed --model NAME [FILE | IMAGE...]",
		Short: "Turn lines of text, or images, into vectors",
		Long: "Turn each line of FILE, or of standard input, into a vector, and print JSON Lines.\n" +
			"Blank lines are skipped, and each record has the number of its line.\n\n" + imagesHelp,
	}
	flags := addLineFlags(command, "sentence-transformers/all-MiniLM-L6-v2")
	prompt := command.Flags().String("prompt-name", "", "start each text with the model's prompt of this `NAME`, such as query, in place of its default one")
	ofImages := command.Flags().Bool("images", false, "read images, with a model such as CLIP that also reads texts")
	command.MarkFlagsMutuallyExclusive("images", "prompt-name")
	command.RunE = func(command *cobra.Command, args []string) error {
		return flags.run(command, args, func(job *lineJob) error {
			if *ofImages {
				return job.embedImages()
			}
			encoder, err := models.LoadEncoder(job.ctx, job.engine, job.model, job.options...)
			if isOtherKind(err) && !command.Flags().Changed("prompt-name") {
				if second := job.embedImages(); !isOtherKind(second) {
					return second
				}
			}
			if err == nil && namesImages(args) {
				err = errors.New("the model reads the lines of a text file; for images, with a model such as CLIP, add --images")
			}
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
