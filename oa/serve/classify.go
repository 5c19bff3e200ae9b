package serve

import (
	"context"
	"encoding/json"
	"math"
	"net/http"

	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa/models"
)

// classifier labels texts and pairs, or tags texts, or labels images. It has no queue for what it does not do.
type classifier struct {
	meter
	name   string
	texts  *batching.Queue[string, models.Classification]
	pairs  *batching.Queue[models.Pair, models.Classification]
	tags   *batching.Queue[string, models.Tagging]
	images *batching.Queue[models.ImageSource, models.Classification]
}

func newImageClassifier(name string, model *models.ImageClassifier, m meter) *classifier {
	return &classifier{meter: m, name: name, images: newImageQueue(m, model.Classify)}
}

type classifyRequest struct {
	model  *classifier
	count  int
	texts  share[string]
	pairs  share[models.Pair]
	images share[models.ImageSource]
	topK   int // zero for no list of labels
}

func (c *catalog) readClassifyRequest(_ context.Context, p *parameters) (job, error) {
	r := &classifyRequest{model: choose(p, c.classifiers, "classification")}
	if r.model == nil {
		return nil, p.fault
	}
	p.require("input")
	if raw := p.take("input"); isList(raw) {
		for name, element := range p.elements("input", raw, maxInputs) {
			r.readInput(p, name, element)
		}
	} else if raw != nil {
		r.readInput(p, "input", raw)
	}
	if r.count == 0 {
		p.reject("input", " must not be an empty list")
	}
	if r.model.tags == nil {
		r.topK = optional(p, "top_k", 0, "an integer, at least 1", between(1, math.MaxInt))
	}
	p.text("user")
	return r, p.finish()
}

func (r *classifyRequest) readInput(p *parameters, name string, raw json.RawMessage) {
	var text string
	var pair []*string
	switch {
	case isObject(raw):
		p.within(name, raw, r.readObject)
	case isString(raw) && decode(raw, &text) && r.model.images != nil:
		r.images.add(r.count, p.image(name, text))
	case isString(raw):
		r.texts.add(r.count, text)
	case json.Unmarshal(raw, &pair) == nil && len(pair) == 2 && pair[0] != nil && pair[1] != nil:
		r.addPair(p, name, models.Pair{First: *pair[0], Second: *pair[1]})
	default:
		p.reject(name, " must be a string, a list of two strings, or an object with text and text_pair or with image, got %.40s", raw)
	}
	r.count++
}

func (r *classifyRequest) readObject(p *parameters) {
	switch {
	case r.model.images != nil:
		r.images.add(r.count, p.image("image", p.requiredText("image")))
	case p.has("image"):
		p.unsupported("image", " is not supported: the model reads only text")
	case p.has("text_pair"):
		r.addPair(p, "text_pair", models.Pair{First: p.requiredText("text"), Second: p.text("text_pair")})
	default:
		r.texts.add(r.count, p.requiredText("text"))
	}
}

func (r *classifyRequest) addPair(p *parameters, name string, pair models.Pair) {
	if r.pairs.add(r.count, pair); r.model.pairs == nil {
		p.unsupported(name, " is not supported: the model reads no pairs")
	}
}

type label struct {
	Label string  `json:"label"`
	Score float32 `json:"score"`
}

type classifiedItem struct {
	Index int `json:"index"`
	label
	Labels    []label `json:"labels,omitempty"`
	Truncated bool    `json:"truncated,omitempty"`
}

type taggedItem struct {
	Index    int      `json:"index"`
	Entities []entity `json:"entities"`
}

type entity struct {
	label
	Start int    `json:"start"`
	End   int    `json:"end"`
	Text  string `json:"text"`
}

func (r *classifyRequest) answer(x *exchange) error {
	run := r.classify
	if r.model.tags != nil {
		run = r.tag
	}
	items, tokens, err := run(x.request.Context())
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, fields{
		"object": "list", "model": r.model.name, "data": items, "usage": fields{"prompt_tokens": tokens, "total_tokens": tokens},
	})
}

func (r *classifyRequest) classify(ctx context.Context) (items []any, tokens int, err error) {
	results := make([]models.Classification, r.count)
	if err = runShare(ctx, r.model.texts, r.texts, results); err == nil {
		err = runShare(ctx, r.model.pairs, r.pairs, results)
	}
	if err == nil {
		err = runShare(ctx, r.model.images, r.images, results)
	}
	if err != nil {
		return nil, 0, err
	}
	for i, result := range results {
		item := classifiedItem{Index: i, label: label{result.Labels[0].Name, result.Labels[0].Score}, Truncated: result.Dropped > 0}
		for _, l := range result.Labels[:min(r.topK, len(result.Labels))] {
			item.Labels = append(item.Labels, label{l.Name, l.Score})
		}
		r.model.count(result.Tokens, result.Dropped)
		items, tokens = append(items, item), tokens+result.Tokens
	}
	return items, tokens, nil
}

func (r *classifyRequest) tag(ctx context.Context) (items []any, tokens int, err error) {
	results, err := r.model.tags.Do(ctx, r.texts.inputs)
	for i, result := range results {
		item := taggedItem{Index: i, Entities: []entity{}}
		for _, e := range result.Entities {
			item.Entities = append(item.Entities, entity{label{e.Label, e.Score}, e.Start, e.End, r.texts.inputs[i][e.Start:e.End]})
		}
		r.model.count(result.Tokens, 0)
		items, tokens = append(items, item), tokens+result.Tokens
	}
	return items, tokens, err
}
