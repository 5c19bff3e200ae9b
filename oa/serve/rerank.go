package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

type reranker struct {
	*models.Reranker
	meter
	name  string
	pairs *batching.Queue[models.Pair, models.Ranked]
}

func newReranker(name string, model *models.Reranker, m meter) *reranker {
	return &reranker{model, m, name, newPairQueue(m, model, model.Score)}
}

// The query is tokenized once for each document, so the work could be far larger than the request.
const maxRepeatedQueryBytes = 32 << 20

type rerankRequest struct {
	model     *reranker
	pairs     []models.Pair
	documents []json.RawMessage // to return, if the request wants them
	topN      int
}

// rerankReader reads the requests of Cohere's and Jina's clients, which differ in a default.
func (c *catalog) rerankReader(returnDocuments bool) jobReader {
	return func(ctx context.Context, p *parameters) (job, error) {
		r := &rerankRequest{model: choose(p, c.rerankers, "reranking")}
		if r.model == nil {
			return nil, p.fault
		}
		r.readDocuments(p, p.requiredText("query"))
		if !p.flag("return_documents", returnDocuments) {
			r.documents = nil
		}
		r.topN = optional(p, "top_n", len(r.pairs), "an integer, at least 1", between(1, math.MaxInt))
		limit := optional(p, "max_tokens_per_doc", math.MaxInt, "an integer, at least 1", between(1, math.MaxInt))
		p.neutral("max_chunks_per_doc", 1.0)
		p.neutral("truncation", true)
		p.ignore("priority", "user")
		if err := p.finish(); err != nil {
			return nil, err
		}
		for i := 0; i < len(r.pairs) && limit < r.model.MaxTokens() && ctx.Err() == nil; i++ {
			r.pairs[i].Second = firstTokens(r.model.Tokenizer(), r.pairs[i].Second, limit)
		}
		return r, ctx.Err()
	}
}

func (r *rerankRequest) readDocuments(p *parameters, query string) {
	const maxRankFields = 64
	ranked := optional(p, "rank_fields", nil, "a list of up to 64 strings", func(names []string) bool { return len(names) <= maxRankFields })
	if len(ranked) == 0 {
		ranked = []string{"text"}
	}
	p.require("documents")
	for name, raw := range p.elements("documents", p.take("documents"), maxInputs) {
		var text string
		switch {
		case isString(raw) && decode(raw, &text):
			raw = slices.Concat([]byte(`{"text":`), raw, []byte("}"))
		case isObject(raw):
			p.within(name, raw, func(p *parameters) { text = rankedText(p, ranked) })
		default:
			p.reject(name, " must be a string or an object, got %.40s", raw)
		}
		r.pairs, r.documents = append(r.pairs, models.Pair{First: query, Second: text}), append(r.documents, raw)
	}
	if len(r.pairs) == 0 {
		p.reject("documents", " must not be empty")
	} else if len(query)*len(r.pairs) > maxRepeatedQueryBytes {
		p.reject("query", " has %d bytes, which times the number of documents is over the limit of %d", len(query), maxRepeatedQueryBytes)
	}
}

// rankedText joins those fields of a document, a line each. The others are the client's own.
func rankedText(p *parameters, names []string) string {
	var lines []string
	for _, name := range names {
		if p.has(name) {
			lines = append(lines, p.text(name))
		}
	}
	if lines == nil {
		p.require(names[0])
	}
	clear(p.fields)
	return strings.Join(lines, "\n")
}

type rankedItem struct {
	Index     int             `json:"index"`
	Relevance float32         `json:"relevance_score"`
	Document  json.RawMessage `json:"document,omitempty"`
	Truncated bool            `json:"truncated,omitempty"`
	logit     float32         // which orders those whose relevance has rounded to 0 or 1
}

func (r *rerankRequest) answer(x *exchange) error {
	scores, err := r.model.pairs.Do(x.request.Context(), r.pairs)
	if err != nil {
		return err
	}
	results, tokens := make([]rankedItem, len(scores)), 0
	for i, s := range scores {
		if results[i] = (rankedItem{Index: i, Relevance: s.Relevance, Truncated: s.Dropped > 0, logit: s.Logit}); r.documents != nil {
			results[i].Document = r.documents[i]
		}
		r.model.count(s.Tokens, s.Dropped)
		tokens += s.Tokens
	}
	slices.SortStableFunc(results, func(a, b rankedItem) int { return cmp.Compare(b.logit, a.logit) })
	return x.sendJSON(http.StatusOK, fields{
		"id": rand.Text(), "object": "list", "model": r.model.name, "results": results[:min(r.topN, len(results))],
		"usage": fields{"total_tokens": tokens}, "meta": fields{"tokens": fields{"input_tokens": tokens}}, // Jina's, and Cohere's
	})
}

// firstTokens returns the start of a text that has so many tokens, without the special ones.
func firstTokens(t *tokenizer.Tokenizer, text string, limit int) string {
	before, after := t.Surrounding()
	if _, fits := t.EncodeWithin(text, len(before)+limit+len(after)); fits {
		return text
	}
	// Offsets take many times a text's size, so it reads twice as far each time.
	for end := min(len(text), 16*limit); ; end = min(len(text), 2*end) {
		_, offsets := t.EncodeOffsets(strings.ToValidUTF8(text[:end], ""))
		const unsettled = 256 // the last tokens, which the rest of the text could change
		switch {
		case len(offsets) > limit+unsettled, end == len(text) && len(offsets) > limit:
			return text[:offsets[limit-1].End]
		case end == len(text):
			return text
		}
	}
}
