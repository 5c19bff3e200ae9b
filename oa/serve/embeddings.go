package serve

import (
	"cmp"
	"context"
	"encoding/binary"
	"net/http"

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

type embeddingRequest struct {
	model     *encoder
	texts     [][]int32
	truncated []bool
	base64    bool
}

// readEmbeddingRequest checks every input before any joins a batch.
func (c *catalog) readEmbeddingRequest(ctx context.Context, p *parameters) (job, error) {
	model, inputs := choose(p, c.encoders, "embedding"), p.inputs("input")
	if model == nil {
		return nil, p.fault
	}
	format := optional(p, "encoding_format", "float", `"float" or "base64"`, func(f string) bool { return f == "float" || f == "base64" })
	optional(p, "user", "", "a string", nil)
	p.neutral("dimensions", float64(model.Dimensions())) // only a model trained for it has meaning in a vector's start
	if err := p.finish(); err != nil {
		return nil, err
	}
	r := &embeddingRequest{model: model, base64: format == "base64"}
	for i, in := range inputs {
		dropped := 0
		if in.ids == nil {
			in.ids, dropped = model.Tokenize(in.text)
		}
		if err := cmp.Or(ctx.Err(), checkIDs("input", i, in.ids, model.MaxTokens(), model.VocabSize())); err != nil {
			return nil, err
		}
		r.texts, r.truncated = append(r.texts, in.ids), append(r.truncated, dropped > 0)
	}
	return r, nil
}

// answer sends an item at a time, so that a large answer is never in memory as text.
func (r *embeddingRequest) answer(x *exchange) error {
	vectors, err := r.model.queue.Do(x.request.Context(), r.texts)
	if err != nil {
		return err
	}
	x.start(http.StatusOK, "application/json")
	before, tokens := `{"object":"list","data":[`, 0
	for i, vector := range vectors {
		item := embeddingItem{Object: "embedding", Index: i, Embedding: vector, Truncated: r.truncated[i]}
		if r.base64 { // which is how JSON spells bytes
			item.Embedding, _ = binary.Append(nil, binary.LittleEndian, vector) // floats have a fixed size
		}
		if item.Truncated {
			r.model.truncated.Inc()
		}
		if err := x.send(before, item, ""); err != nil {
			return err
		}
		before, tokens = ",", tokens+len(r.texts[i])
	}
	if err := x.send(`],"model":`, r.model.name, ""); err != nil {
		return err
	}
	return x.send(`,"usage":`, map[string]int{"prompt_tokens": tokens, "total_tokens": tokens}, "}\n")
}
