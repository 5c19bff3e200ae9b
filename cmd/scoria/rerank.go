package main

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

func rerankCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rerank --model NAME --query TEXT [FILE]",
		Short: "Order lines of text by how well they answer a query",
		Long: "Score each line of FILE, or of standard input, as an answer to the query, and print JSON Lines, best first.\n" +
			"The index counts lines from 0, and blank ones are skipped. The relevance_score lies between 0 and 1, and the\n" +
			"score is what sentence-transformers' CrossEncoder gives.",
		Args: cobra.MaximumNArgs(1),
	}
	flags := addLineFlags(command, "cross-encoder/ms-marco-MiniLM-L6-v2")
	query := command.Flags().String("query", "", "the `TEXT` that the lines are to answer")
	top := command.Flags().Int("top-n", 0, "print only the best `N` (default all)")
	command.RunE = func(command *cobra.Command, args []string) error {
		switch {
		case strings.TrimSpace(*query) == "":
			return errors.New("give a query with --query")
		case !utf8.ValidString(*query):
			return errors.New("--query is not UTF-8")
		case *top < 1 && command.Flags().Changed("top-n"):
			return fmt.Errorf("--top-n must be positive, got %d", *top)
		}
		return flags.run(command, args, func(job *lineJob) error { return job.rerank(*query, *top) })
	}
	return command
}

func (j *lineJob) rerank(query string, top int) error {
	reranker, err := models.LoadReranker(j.ctx, j.engine, j.model, j.options...)
	if err != nil {
		return err
	}
	var lines []inputLine
	for group, err := range lineGroups(j.input) {
		if lines = append(lines, group...); err != nil {
			return fmt.Errorf("%s: %w", j.inputName, err)
		}
	}
	ranked, err := reranker.Rerank(j.ctx, query, textsOf(lines))
	if err != nil {
		return err
	}
	var records []any
	for place, r := range ranked {
		line := lines[r.Index]
		if truncated := j.warnOfCut(line, r.Tokens, r.Dropped); top == 0 || place < top {
			records = append(records, struct {
				Index     int     `json:"index"`
				Relevance float32 `json:"relevance_score"`
				Score     float32 `json:"score"`
				Truncated bool    `json:"truncated"`
				Text      string  `json:"text"`
			}{line.number - 1, r.Relevance, r.Score, truncated, line.text})
		}
	}
	return j.print(records)
}
