package serve

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"strconv"

	"github.com/scoria-ml/scoria/internal/batching"
	"github.com/scoria-ml/scoria/oa/models"
)

// encoder embeds texts, images or both. It has no queue for what it does not read.
type encoder struct {
	meter
	name       string
	dimensions int
	text       *models.Encoder
	texts      *batching.Queue[[]int32, models.Embedding]
	images     *batching.Queue[models.ImageSource, models.Embedding]
}

func newEncoder(name string, text *models.Encoder, image *models.ImageEncoder, m meter) *encoder {
	e := &encoder{meter: m, name: name, text: text}
	if text != nil {
		e.dimensions = text.Dimensions()
		e.texts = newQueue(m, batching.ShapeOf(text.Engine()), func(ids []int32) int { return len(ids) }, text.EmbedIDs)
	}
	if image != nil {
		e.dimensions, e.images = image.Dimensions(), newImageQueue(m, image.Embed)
	}
	return e
}

// readObject takes an input in Jina's form.
func (e *encoder) readObject(p *parameters) input {
	if !p.has("image") {
		return input{text: p.requiredText("text")}
	}
	if e.images == nil {
		p.unsupported("image", " is not supported: the model reads only text")
	}
	return input{image: p.image("image", p.text("image"))}
}

type embeddingRequest struct {
	model   *encoder
	texts   share[[]int32]
	images  share[models.ImageSource]
	dropped []int // for each input
	base64  bool
}

// readEmbeddingRequest checks every input before any joins a batch.
func (c *catalog) readEmbeddingRequest(ctx context.Context, p *parameters) (job, error) {
	model := choose(p, c.encoders, "embedding")
	if model == nil {
		return nil, p.fault
	}
	inputs := p.inputs("input", model.readObject)
	r := &embeddingRequest{model: model, dropped: make([]int, len(inputs)), base64: p.word("encoding_format", "", "float", "base64") == "base64"}
	p.text("user")
	p.neutral("dimensions", float64(model.dimensions)) // only a model trained for it has meaning in a vector's start
	if err := p.finish(); err != nil {
		return nil, err
	}
	if err := sideBySide(ctx, runtime.GOMAXPROCS(0), len(inputs), func(_ context.Context, i int) error {
		if in := &inputs[i]; in.ids == nil && in.image == nil && model.text != nil {
			in.ids, r.dropped[i] = model.text.Tokenize(in.text)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	for i, in := range inputs {
		if in.image != nil {
			r.images.add(i, in.image)
			continue
		}
		if model.text == nil {
			return nil, invalid("input", `[%d] is a text, and the model reads only images, as {"image": BASE64}`, i)
		}
		if err := checkIDs("input", i, in.ids, model.text.MaxTokens(), model.text.VocabSize()); err != nil {
			return nil, err
		}
		r.texts.add(i, in.ids)
	}
	return r, nil
}

// An answer is sent in pieces of about this size, so that a large one is never in memory as text.
const pieceBytes = 64 << 10

func (r *embeddingRequest) answer(x *exchange) error {
	ctx, embeddings := x.request.Context(), make([]models.Embedding, len(r.dropped))
	if err := runShare(ctx, r.model.texts, r.texts, embeddings); err != nil {
		return err
	}
	if err := runShare(ctx, r.model.images, r.images, embeddings); err != nil {
		return err
	}
	x.start(http.StatusOK, "application/json")
	piece, tokens := []byte(`{"object":"list","data":[`), 0
	for i, embedding := range embeddings {
		if i > 0 {
			piece = append(piece, ',')
		}
		piece = r.appendVector(fmt.Appendf(piece, `{"object":"embedding","index":%d,"embedding":`, i), embedding.Vector)
		if r.model.count(embedding.Tokens, r.dropped[i]); r.dropped[i] > 0 {
			piece = append(piece, `,"truncated":true`...)
		}
		if piece, tokens = append(piece, '}'), tokens+embedding.Tokens; len(piece) >= pieceBytes {
			if _, err := x.Write(piece); err != nil {
				return errClientLeft
			}
			piece = piece[:0]
		}
	}
	return x.send(string(piece)+`],"model":`, r.model.name, fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"total_tokens":%[1]d}}`+"\n", tokens))
}

// appendVector spares package json's reflection, which would take a fair share of a small model's time.
func (r *embeddingRequest) appendVector(text []byte, vector []float32) []byte {
	if r.base64 {
		raw := make([]byte, 0, 4*len(vector))
		for _, value := range vector {
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(value))
		}
		return append(base64.StdEncoding.AppendEncode(append(text, '"'), raw), '"')
	}
	text = append(text, '[')
	for i, value := range vector {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendFloat(text, float64(value), 'g', -1, 32)
	}
	return append(text, ']')
}
