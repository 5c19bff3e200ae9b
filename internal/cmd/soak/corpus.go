//go:build linux

package main

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/scoria-ml/scoria/oa/models"
)

var words = strings.Fields(`The volcano had been quiet for three hundred years when the wells in the valley began to smell
of sulphur. Farmers noticed it first, then a teacher who kept a seismograph in her cellar. Within a month, dark cinders
were falling on roofs, vineyards and the café by the harbour; nobody knew whether to leave. Scoria forms as gas escapes
from molten basalt, which freezes around its bubbles. Builders crush it for roads, gardeners spread it on paths, and
geologists date each layer to learn how often a mountain wakes.`)

// corpus is the texts that the clients draw from, each with the embedding that it gets alone.
type corpus struct {
	encoder *models.Encoder
	texts   []string
	alone   []models.Embedding
	tokens  int
}

// newCorpus draws lengths like those of sentences: 16 words in the middle, with a long tail.
func newCorpus(ctx context.Context, encoder *models.Encoder, size int) (*corpus, error) {
	random, c := rand.New(rand.NewPCG(1, 1)), &corpus{encoder: encoder}
	for range size {
		text := make([]string, int(math.Ceil(16*math.Exp(0.7*random.NormFloat64()))))
		for i := range text {
			text[i] = words[random.IntN(len(words))]
		}
		c.texts = append(c.texts, strings.Join(text, " "))
		alone, err := encoder.Embed(ctx, c.texts[len(c.alone):])
		if err != nil {
			return nil, err
		}
		c.alone, c.tokens = append(c.alone, alone[0]), c.tokens+alone[0].Tokens
	}
	_, err := encoder.Embed(ctx, c.texts) // so that the first offline slice is as warm as the rest
	return c, err
}
