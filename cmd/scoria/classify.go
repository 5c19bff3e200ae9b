package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

type classifyOptions struct {
	top   int
	pairs bool
	// For a CLIP.
	labels   []string
	template string
}

func classifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "classify --model NAME [FILE | IMAGE...]",
		Short: "Label lines of text or images, or find entities",
		Long: "Classify each line of FILE, or of standard input, and print JSON Lines: the best label and its score, or for a\n" +
			"model that classifies tokens, the entities with their start and end in bytes of the line as UTF-8.\n" +
			"Blank lines are skipped, and each record has the number of its line.\n\n" + imagesHelp,
	}
	var o classifyOptions
	flags := addLineFlags(command, "dslim/bert-base-NER")
	command.Flags().IntVar(&o.top, "top", 0, "also list the best `N` labels")
	command.Flags().BoolVar(&o.pairs, "pairs", false, "read each line as two texts with a tab between them")
	command.Flags().StringSliceVar(&o.labels, "labels", nil, "the `LABELS` among which a CLIP chooses, with commas between them")
	command.Flags().StringVar(&o.template, "template", "", "the `TEXT` about each of those labels, in which {} stands for it (default \"This is a photo of {}.\")")
	command.RunE = func(command *cobra.Command, args []string) error {
		if o.top < 0 {
			return fmt.Errorf("--top may not be negative, got %d", o.top)
		}
		return flags.run(command, args, o.run)
	}
	return command
}

func (o *classifyOptions) run(job *lineJob) error {
	model, err := models.LoadAnyClassifier(job.ctx, job.engine, job.model, job.options...)
	if err != nil {
		return err
	}
	if towers, is := model.(*models.ImageEncoder); is {
		return o.chooseLabels(job, towers)
	} else if o.labels != nil || o.template != "" {
		return errors.New("--labels and --template apply only to a CLIP")
	}
	switch model := model.(type) {
	case *models.ImageClassifier:
		return o.classifyImages(job, model)
	case *models.Classifier:
		return job.answerLines(func(lines []inputLine) ([]any, error) { return o.classify(job, model, lines) })
	case *models.Tagger:
		if o.top > 0 || o.pairs {
			return errors.New("--top and --pairs do not apply to a model that classifies tokens")
		}
		return job.answerLines(func(lines []inputLine) ([]any, error) { return job.tag(model, lines) })
	}
	return fmt.Errorf("%s is a %T, which this command cannot use", job.model, model)
}

type labelRecord struct {
	Name  string  `json:"label"`
	Score float32 `json:"score"`
}

func (o *classifyOptions) classify(job *lineJob, model *models.Classifier, lines []inputLine) (records []any, err error) {
	var answers []models.Classification
	if o.pairs {
		pairs, malformed := pairsOf(lines)
		answers, err = model.ClassifyPairs(job.ctx, pairs)
		err = cmp.Or(err, malformed)
	} else {
		answers, err = model.Classify(job.ctx, textsOf(lines))
	}
	for i, a := range answers {
		records = append(records, struct {
			Line int `json:"line"`
			labelRecord
			Labels    []labelRecord `json:"labels,omitempty"`
			Truncated bool          `json:"truncated"`
		}{lines[i].number, labelRecord(a.Labels[0]), o.best(a), job.warnOfCut(lines[i], a.Tokens, a.Dropped)})
	}
	return records, err
}

func (o *classifyOptions) best(a models.Classification) (best []labelRecord) {
	for _, label := range a.Labels[:min(o.top, len(a.Labels))] {
		best = append(best, labelRecord(label))
	}
	return best
}

// pairsOf returns the pairs before any line that is none.
func pairsOf(lines []inputLine) (pairs []models.Pair, err error) {
	for _, line := range lines {
		texts := strings.Split(line.text, "\t")
		if len(texts) != 2 {
			return pairs, fmt.Errorf("line %d has %d tabs, and --pairs needs one", line.number, len(texts)-1)
		}
		pairs = append(pairs, models.Pair{First: texts[0], Second: texts[1]})
	}
	return pairs, nil
}

func (j *lineJob) tag(model *models.Tagger, lines []inputLine) (records []any, err error) {
	type entityRecord struct {
		labelRecord
		Start int    `json:"start"`
		End   int    `json:"end"`
		Text  string `json:"text"`
	}
	answers, err := model.Tag(j.ctx, textsOf(lines))
	for i, a := range answers {
		entities := make([]entityRecord, len(a.Entities))
		for k, e := range a.Entities {
			entities[k] = entityRecord{labelRecord{e.Label, e.Score}, e.Start, e.End, lines[i].text[e.Start:e.End]}
		}
		records = append(records, struct {
			Line     int            `json:"line"`
			Entities []entityRecord `json:"entities"`
		}{lines[i].number, entities})
	}
	return records, err
}
