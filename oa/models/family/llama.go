package family

import (
	"cmp"

	"github.com/scoria-ml/scoria/oa/nn"
)

func init() { RegisterDecoder("llama", Llama) }

// Llama is the family of that name. Its Model is an [*nn.Transformer] of [*nn.Block], which another family may start from.
func Llama(b *Builder) Decoder {
	c := struct {
		llama
		biases
	}{llama: llamaDefaults()}
	c.read(b, &c)
	b.Refuse("layer_types", c.sameLayers("full_attention"))
	return c.decoder(b, func(int) *nn.Block {
		return c.block(b, c.attention(b, c.AttentionBias), c.mlp(b, c.MLPBias))
	})
}

// llama is the settings and the parts that most families share. Each adds the keys that only it reads.
type llama struct {
	Vocabulary int     `json:"vocab_size" check:"positive"`
	Width      int     `json:"hidden_size" check:"positive"`
	Inner      int     `json:"intermediate_size" check:"positive"`
	Layers     int     `json:"num_hidden_layers" check:"positive"`
	Heads      int     `json:"num_attention_heads" check:"positive"`
	KeyHeads   int     `json:"num_key_value_heads" check:"optional"`
	HeadWidth  int     `json:"head_dim" check:"optional"`
	Positions  int     `json:"max_position_embeddings" check:"positive"`
	Epsilon    float64 `json:"rms_norm_eps" check:"positive"`
	Activation string  `json:"hidden_act"`
	Tied       bool    `json:"tie_word_embeddings"`

	begin, end []int32
	rope       rope
	rotary     *nn.Rotary
}

type biases struct {
	AttentionBias bool `json:"attention_bias"`
	MLPBias       bool `json:"mlp_bias"`
}

func llamaDefaults() llama {
	return llama{
		Vocabulary: 32000, Width: 4096, Inner: 11008, Layers: 32, Heads: 32, Positions: 2048, Epsilon: 1e-6,
		Activation: "silu", begin: []int32{1}, end: []int32{2}, rope: rope{Theta: 1e4},
	}
}

// read fills in all of a family's settings, of which c is a part.
func (c *llama) read(b *Builder, all any) {
	c.readSizes(b, all)
	c.rope = b.rope(c.rope)
	c.rotary = b.rotary(c.rope, c.HeadWidth, c.Positions)
}

// readSizes is read without the rotary positions.
func (c *llama) readSizes(b *Builder, all any) {
	b.Settings(all)
	c.KeyHeads, c.HeadWidth = cmp.Or(c.KeyHeads, c.Heads), cmp.Or(c.HeadWidth, c.Width/c.Heads)
	b.Require(c.Heads%c.KeyHeads == 0, "num_attention_heads %d is no multiple of num_key_value_heads %d", c.Heads, c.KeyHeads)
	b.Require(c.Layers <= maxBlocks, "num_hidden_layers may be up to %d, got %d", maxBlocks, c.Layers)
	c.Layers = min(c.Layers, maxBlocks)
	b.Alias("model.", "") // saved without its head
	b.Skip("*rotary_emb.inv_freq")
}

func (c *llama) attention(b *Builder, biased bool) *nn.Attention {
	queries, keys := c.Heads*c.HeadWidth, c.KeyHeads*c.HeadWidth
	return &nn.Attention{
		Q: b.Linear(c.Width, queries, biased), K: b.Linear(c.Width, keys, biased), V: b.Linear(c.Width, keys, biased),
		Out: b.Linear(queries, c.Width, biased), Rotary: c.rotary, Heads: c.Heads, KeyHeads: c.KeyHeads,
	}
}

func (c *llama) mlp(b *Builder, biased bool) *nn.GatedMLP {
	return &nn.GatedMLP{
		Gate: b.Linear(c.Width, c.Inner, biased), Up: b.Linear(c.Width, c.Inner, biased), Down: b.Linear(c.Inner, c.Width, biased),
		Gating: b.Gating("hidden_act", c.Activation),
	}
}

func (c *llama) block(b *Builder, attention *nn.Attention, feedForward nn.Layer) *nn.Block {
	return &nn.Block{
		AttentionNorm: b.RMSNorm(c.Width, c.Epsilon), Attention: attention,
		FeedForwardNorm: b.RMSNorm(c.Width, c.Epsilon), FeedForward: feedForward,
	}
}

func (c *llama) transformer(b *Builder, block func(i int) *nn.Block) *nn.Transformer {
	embedding := b.Embedding(c.Vocabulary, c.Width)
	return &nn.Transformer{
		Embedding: embedding,
		Blocks:    b.Blocks(c.Layers, func(i int) nn.SequenceLayer { return block(i) }),
		Norm:      b.RMSNorm(c.Width, c.Epsilon),
		Head:      b.Head(embedding, c.Tied),
	}
}

func (c *llama) describe(model *nn.Transformer) Decoder {
	return Decoder{Model: model, Vocabulary: c.Vocabulary, Context: c.rope.context(c.Positions), Begin: c.begin, End: c.end}
}

func (c *llama) decoder(b *Builder, block func(i int) *nn.Block) Decoder {
	return c.describe(c.transformer(b, block))
}
