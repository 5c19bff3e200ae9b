package serve

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// catalog is the models that a handler serves.
type catalog struct {
	encoders    map[string]*encoder
	decoders    map[string]*decoder
	classifiers map[string]*classifier
	rerankers   map[string]*reranker
	cards       []modelCard
	engines     []*oa.Engine
}

type modelCard struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func newCatalog(config Config, m *metrics) (*catalog, error) {
	c := &catalog{
		encoders: map[string]*encoder{}, decoders: map[string]*decoder{}, classifiers: map[string]*classifier{}, rerankers: map[string]*reranker{},
	}
	var err error
	add := func(name string, model models.Model) {
		if err == nil {
			err = c.list(name, model)
		}
		if err == nil {
			err = c.route(name, model, config, m)
		}
	}
	for name, model := range config.Models {
		add(name, model)
	}
	for name, model := range config.Encoders {
		add(name, model)
	}
	for name, model := range config.Decoders {
		add(name, model)
	}
	slices.SortFunc(c.cards, func(a, b modelCard) int { return cmp.Compare(a.ID, b.ID) })
	return c, err
}

func (c *catalog) list(name string, model models.Model) error {
	switch {
	case name == "" || !utf8.ValidString(name):
		return fmt.Errorf("a model's name must be UTF-8 and not empty, got %q", name)
	case model == nil || model.Engine() == nil:
		return fmt.Errorf("model %q is nil or was never loaded", name)
	case slices.ContainsFunc(c.cards, func(card modelCard) bool { return card.ID == name }):
		return fmt.Errorf("two models are both named %q", name)
	case !slices.Contains(c.engines, model.Engine()):
		c.engines = append(c.engines, model.Engine())
	}
	c.cards = append(c.cards, modelCard{ID: name, Object: "model", Created: time.Now().Unix(), OwnedBy: "scoria"})
	return nil
}

// route puts a model on the routes of its kind.
func (c *catalog) route(name string, model models.Model, config Config, all *metrics) error {
	if model, ok := model.(*models.Decoder); ok {
		c.decoders[name] = newDecoder(name, model, config.MaxGenerations, all)
		return nil
	}
	switch m := all.meter(name); model := model.(type) {
	case *models.Encoder:
		c.encoders[name] = newEncoder(name, model, nil, m)
	case *models.ImageEncoder:
		c.encoders[name] = newEncoder(name, model.Texts(), model, m)
	case *models.Classifier:
		c.classifiers[name] = &classifier{meter: m, name: name, texts: newTextQueue(m, model, model.Classify), pairs: newPairQueue(m, model, model.ClassifyPairs)}
		if crossEncoder, err := model.Reranker(); err == nil {
			c.rerankers[name] = newReranker(name, crossEncoder, m)
		}
	case *models.Reranker:
		c.rerankers[name] = newReranker(name, model, m)
	case *models.Tagger:
		c.classifiers[name] = &classifier{meter: m, name: name, tags: newTextQueue(m, model, model.Tag)}
	case *models.ImageClassifier:
		c.classifiers[name] = newImageClassifier(name, model, m)
	default:
		return fmt.Errorf("model %q is a %T, which no route serves", name, model)
	}
	return nil
}

// choose takes the parameter model, which a request may leave out where there is only one to mean.
func choose[M any](p *parameters, served map[string]*M, role string) *M {
	name, names := p.text("model"), slices.Sorted(maps.Keys(served))
	if name == "" && len(names) == 1 {
		name = names[0]
	} else if name == "" && len(names) > 1 {
		p.fail(refuse(http.StatusBadRequest, "missing_required_parameter", "model is required, as one of %s", strings.Join(names, ", ")).about("model"))
	}
	if served[name] == nil {
		p.fail(refuse(http.StatusNotFound, "model_not_found", "there is no %s model %.100q; this server has %s",
			role, name, cmp.Or(strings.Join(names, ", "), "none")).about("model"))
	}
	return served[name]
}

func (c *catalog) listModels(x *exchange) error {
	return x.sendJSON(http.StatusOK, map[string]any{"object": "list", "data": c.cards})
}

func (c *catalog) describeModel(x *exchange) error {
	name := x.request.PathValue("name")
	for _, card := range c.cards {
		if card.ID == name {
			return x.sendJSON(http.StatusOK, card)
		}
	}
	return refuse(http.StatusNotFound, "model_not_found", "there is no model %.100q", name).about("model")
}
