package models

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
)

// No published model has nearly as many.
const maxLabels = 1 << 20

// Label is a class, with its score.
type Label struct {
	Name  string
	Score float32
}

// readLabels returns the names of the classes, by id.
func readLabels(config checkpoint.Settings) ([]string, error) {
	c := struct {
		Names map[int]string `json:"id2label"`
		Count int            `json:"num_labels" check:"optional"`
	}{}
	if err := config.Read(&c); err != nil {
		return nil, err
	}
	count := cmp.Or(c.Count, len(c.Names), 2)
	if count > maxLabels {
		return nil, fmt.Errorf("config.json: a model may have up to %d labels, got %d", maxLabels, count)
	}
	labels := make([]string, count)
	for id := range labels {
		name, named := c.Names[id]
		if len(c.Names) != count {
			name = fmt.Sprintf("LABEL_%d", id)
		} else if !named {
			return nil, fmt.Errorf("config.json: id2label has %d labels, but none for id %d", count, id)
		}
		labels[id] = name
	}
	return labels, nil
}

// scoring turns the logits of all classes into their scores.
type scoring func(logits []float32) []float32

// readScoring chooses as transformers' pipelines do.
func readScoring(config checkpoint.Settings, labels int) (scoring, error) {
	var c struct {
		Problem string `json:"problem_type"`
	}
	err := cmp.Or(config.Read(&c), config.Allow("problem_type", `"regression"`, `"single_label_classification"`, `"multi_label_classification"`))
	switch {
	case c.Problem == "regression":
		return slices.Clone, err
	case c.Problem == "multi_label_classification" || labels == 1:
		return sigmoids, err
	}
	return softmaxOf, err
}

func sigmoid(logit float32) float32 { return float32(1 / (1 + math.Exp(-float64(logit)))) }

func sigmoids(logits []float32) []float32 {
	scores := make([]float32, len(logits))
	for i, logit := range logits {
		scores[i] = sigmoid(logit)
	}
	return scores
}

func softmaxOf(logits []float32) []float32 {
	scores, best, sum := make([]float32, len(logits)), float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - best)
	}
	for i, logit := range logits {
		scores[i] = float32(math.Exp(float64(logit)-best) / sum)
	}
	return scores
}

// ranked returns all labels, best first. It goes by the logits, since a score may be rounded to 1.
func (score scoring) ranked(names []string, logits []float32) []Label {
	order, scores := make([]int, len(names)), score(logits)
	for id := range order {
		order[id] = id
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	labels := make([]Label, len(names))
	for i, id := range order {
		labels[i] = Label{names[id], scores[id]}
	}
	return labels
}
