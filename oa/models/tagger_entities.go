package models

import (
	"strings"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// The label of a token that is in no entity.
const outside = "O"

// Entity is a run of tokens of one kind.
type Entity struct {
	Label      string  // without its "B-" or "I-"
	Score      float32 // the mean of its tokens' probabilities
	Start, End int     // it is text[Start:End]
}

// entitiesOf joins each token to the one before it, if the two are of one kind and its label does not start with "B-".
func entitiesOf(labels []Label, offsets []tokenizer.Span) []Entity {
	entities := []Entity{}
	for start, end := 0, 0; start < len(labels); start = end {
		kind, _ := kindOf(labels[start].Name)
		sum := float64(labels[start].Score)
		for end = start + 1; end < len(labels); end++ {
			if next, begins := kindOf(labels[end].Name); begins || next != kind {
				break
			}
			sum += float64(labels[end].Score)
		}
		name := labels[start].Name
		if _, rest, has := strings.Cut(name, "-"); has { // whatever the prefix, as in the pipeline
			name = rest
		}
		if name != outside {
			first := offsets[start].Start // trimmed offsets within one character may be out of order
			entities = append(entities, Entity{name, float32(sum / float64(end-start)), first, max(first, offsets[end-1].End)})
		}
	}
	return entities
}

func kindOf(label string) (kind string, begins bool) {
	if kind, begins = strings.CutPrefix(label, "B-"); begins {
		return kind, true
	}
	return strings.TrimPrefix(label, "I-"), false
}
