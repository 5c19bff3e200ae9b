package serve

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa/models"
)

type encoder struct {
	*models.Encoder
	name              string
	queue             *batching.Queue
	tokens, truncated prometheus.Counter
	batchTexts        prometheus.Observer
}

func newEncoder(name string, model *models.Encoder, m *metrics) *encoder {
	e := &encoder{
		Encoder: model, name: name,
		tokens: m.tokens.WithLabelValues(name, "input"), truncated: m.truncated.WithLabelValues(name), batchTexts: m.batchTexts.WithLabelValues(name),
	}
	e.queue = batching.NewQueue(batching.ShapeOf(model.Engine()), e.runBatch)
	return e
}

func (e *encoder) runBatch(ctx context.Context, texts [][]int32) ([][]float32, error) {
	embeddings, err := e.EmbedIDs(ctx, texts)
	if err != nil {
		return nil, err
	}
	e.batchTexts.Observe(float64(len(texts)))
	vectors := make([][]float32, len(texts))
	for i, embedding := range embeddings {
		vectors[i] = embedding.Vector
		e.tokens.Add(float64(embedding.Tokens))
	}
	return vectors, nil
}

type embeddingItem struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding any    `json:"embedding"`
	Truncated bool   `json:"truncated,omitempty"`
}

func (c *catalog) embeddings(x *exchange, p *parameters) error {
	model, inputs := choose(p, c.encoders, "embedding"), p.inputs("input")
	format := optional(p, "encoding_format", "float", `"float" or "base64"`, func(f string) bool { return f == "float" || f == "base64" })
	optional(p, "user", "", "a string", nil)
	if model == nil {
		return p.fault
	}
	p.neutral("dimensions", float64(model.Dimensions()))
	if err := p.finish(); err != nil {
		return err
	}
	items, tokens, err := model.embed(x.request.Context(), inputs, format == "base64")
	if err != nil {
		return err
	}
	// An item at a time, so that a large answer is never in memory as text.
	x.start(http.StatusOK, "application/json")
	before := `{"object":"list","data":[`
	for _, item := range items {
		if err := x.send(before, item, ""); err != nil {
			return err
		}
		before = ","
	}
	if err := x.send(`],"model":`, model.name, ""); err != nil {
		return err
	}
	return x.send(`,"usage":`, map[string]int{"prompt_tokens": tokens, "total_tokens": tokens}, "}\n")
}

// embed checks every input before any joins a batch.
func (e *encoder) embed(ctx context.Context, inputs []input, asBytes bool) (items []embeddingItem, tokens int, err error) {
	items, texts := make([]embeddingItem, len(inputs)), make([][]int32, len(inputs))
	for i, in := range inputs {
		dropped := 0
		if in.ids == nil {
			in.ids, dropped = e.Tokenize(in.text)
		}
		if err := errors.Join(ctx.Err(), checkIDs("input", i, in.ids, e.MaxTokens(), e.Tokenizer().VocabSize())); err != nil {
			return nil, 0, err
		}
		items[i], texts[i], tokens = embeddingItem{Object: "embedding", Index: i, Truncated: dropped > 0}, in.ids, tokens+len(in.ids)
	}
	vectors, err := e.queue.Do(ctx, texts)
	for i, vector := range vectors {
		if slices.ContainsFunc(vector, func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }) {
			return nil, 0, errors.New("the model gave a vector that is not finite")
		}
		if items[i].Embedding = vector; asBytes { // which JSON spells in base64
			items[i].Embedding, _ = binary.Append(nil, binary.LittleEndian, vector) // floats have a fixed size
		}
		if items[i].Truncated {
			e.truncated.Inc()
		}
	}
	return items, tokens, err
}
