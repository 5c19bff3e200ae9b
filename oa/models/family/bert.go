package family

import "github.com/scoria-ml/scoria/oa/nn"

func init() { RegisterEncoder("bert", bert) }

type bertSettings struct {
	Vocabulary int     `json:"vocab_size" check:"positive"`
	Width      int     `json:"hidden_size" check:"positive"`
	Inner      int     `json:"intermediate_size" check:"positive"`
	Layers     int     `json:"num_hidden_layers" check:"positive"`
	Heads      int     `json:"num_attention_heads" check:"positive"`
	Positions  int     `json:"max_position_embeddings" check:"positive"`
	TokenTypes int     `json:"type_vocab_size" check:"positive"`
	Epsilon    float64 `json:"layer_norm_eps" check:"positive"`
	Activation string  `json:"hidden_act"`
}

func bert(b *Builder) Encoder {
	c := bertSettings{
		Vocabulary: 30522, Width: 768, Inner: 3072, Layers: 12, Heads: 12, Positions: 512, TokenTypes: 2,
		Epsilon: 1e-12, Activation: "gelu",
	}
	b.Settings(&c)
	b.Require(c.Width%c.Heads == 0, "hidden_size %d is no multiple of num_attention_heads %d", c.Width, c.Heads)
	b.Refuse("position_embedding_type", `"absolute"`)
	for _, key := range []string{"is_decoder", "is_causal", "add_cross_attention"} {
		b.Refuse(key, "false")
	}
	b.Alias("", "bert.") // when saved with a head
	b.Alias("LayerNorm.weight", "LayerNorm.gamma")
	b.Alias("LayerNorm.bias", "LayerNorm.beta")
	// What pre-training left, and buffers. The hidden states depend on none of them.
	b.Skip("cls.*", "pooler.*", "bert.pooler.*", "*embeddings.position_ids", "*embeddings.token_type_ids")

	model := &nn.Transformer{
		Embedding:     b.Embedding(c.Vocabulary, c.Width),
		Types:         b.Embedding(c.TokenTypes, c.Width),
		Positions:     b.Embedding(c.Positions, c.Width),
		EmbeddingNorm: b.LayerNorm(c.Width, c.Epsilon),
		Blocks:        b.Blocks(c.Layers, func(int) nn.SequenceLayer { return c.block(b) }),
		Names: nn.Names{
			"Embedding": "embeddings.word_embeddings", "Types": "embeddings.token_type_embeddings",
			"Positions": "embeddings.position_embeddings", "EmbeddingNorm": "embeddings.LayerNorm", "Blocks": "encoder.layer",
		},
	}
	return Encoder{Model: model, Vocabulary: c.Vocabulary, Context: c.Positions}
}

func (c *bertSettings) block(b *Builder) *nn.PostNormBlock {
	square := func() *nn.Linear { return b.Linear(c.Width, c.Width, true) }
	return &nn.PostNormBlock{
		Attention: &nn.Attention{
			Q: square(), K: square(), V: square(), Out: square(), Heads: c.Heads, Bidirectional: true,
			Names: nn.Names{"Q": "self.query", "K": "self.key", "V": "self.value", "Out": "output.dense"},
		},
		AttentionNorm: b.LayerNorm(c.Width, c.Epsilon),
		FeedForward: &nn.MLP{
			Up: b.Linear(c.Width, c.Inner, true), Activation: b.Activation("hidden_act", c.Activation), Down: b.Linear(c.Inner, c.Width, true),
			Names: nn.Names{"Up": "intermediate.dense", "Activation": "intermediate.intermediate_act_fn", "Down": "output.dense"},
		},
		FeedForwardNorm: b.LayerNorm(c.Width, c.Epsilon),
		Names: nn.Names{
			"Attention": "attention", "AttentionNorm": "attention.output.LayerNorm", "FeedForward": "", "FeedForwardNorm": "output.LayerNorm",
		},
	}
}
