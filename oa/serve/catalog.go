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
)

// catalog is the models that a handler serves.
type catalog struct {
	encoders map[string]*encoder
	decoders map[string]*decoder
	cards    []modelCard
	engines  []*oa.Engine
}

type modelCard struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func newCatalog(config Config, m *metrics) (*catalog, error) {
	c := &catalog{encoders: map[string]*encoder{}, decoders: map[string]*decoder{}}
	for name, model := range config.Encoders {
		if err := c.add(name, model.Engine()); err != nil {
			return nil, err
		}
		c.encoders[name] = newEncoder(name, model, m)
	}
	for name, model := range config.Decoders {
		if err := c.add(name, model.Engine()); err != nil {
			return nil, err
		}
		c.decoders[name] = newDecoder(name, model, config.MaxGenerations, m)
	}
	slices.SortFunc(c.cards, func(a, b modelCard) int { return cmp.Compare(a.ID, b.ID) })
	return c, nil
}

func (c *catalog) add(name string, engine *oa.Engine) error {
	switch {
	case name == "" || !utf8.ValidString(name):
		return fmt.Errorf("a model's name must be UTF-8 and not empty, got %q", name)
	case engine == nil:
		return fmt.Errorf("model %q is nil or was never loaded", name)
	case c.encoders[name] != nil:
		return fmt.Errorf("an encoder and a decoder are both named %q", name)
	case !slices.Contains(c.engines, engine):
		c.engines = append(c.engines, engine)
	}
	c.cards = append(c.cards, modelCard{ID: name, Object: "model", Created: time.Now().Unix(), OwnedBy: "scoria"})
	return nil
}

// choose takes the parameter model, which a request may leave out where there is only one to mean.
func choose[M any](p *parameters, served map[string]*M, role string) *M {
	name, names := optional(p, "model", "", "a string", nil), slices.Sorted(maps.Keys(served))
	if name == "" && len(names) == 1 {
		name = names[0]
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
