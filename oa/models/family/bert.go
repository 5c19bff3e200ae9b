package family

import (
	"maps"
	"strconv"

	"github.com/scoria-ml/scoria/oa/nn"
)

func init() {
	RegisterEncoder("bert", bert)
	RegisterEncoder("distilbert", distilBert)
}

// bertSettings is the settings and the parts that most encoders share.
type bertSettings struct {
	Vocabulary int     `json:"vocab_size" check:"positive"`
	Width      int     `json:"hidden_size" check:"positive"`
	Inner      int     `json:"intermediate_size" check:"positive"`
	Layers     int     `json:"num_hidden_layers" check:"positive"`
	Heads      int     `json:"num_attention_heads" check:"positive"`
	Positions  int     `json:"max_position_embeddings" check:"positive"`
	Epsilon    float64 `json:"layer_norm_eps" check:"positive"`
	Activation string  `json:"hidden_act"`
}

func bertDefaults() bertSettings {
	return bertSettings{Vocabulary: 30522, Width: 768, Inner: 3072, Layers: 12, Heads: 12, Positions: 512, Epsilon: 1e-12, Activation: "gelu"}
}

// blockNames are those of a block's parts, and of the parts of its two halves.
type blockNames struct{ block, attention, mlp nn.Names }

var bertNames = blockNames{
	nn.Names{"Attention": "attention", "AttentionNorm": "attention.output.LayerNorm", "FeedForward": "", "FeedForwardNorm": "output.LayerNorm"},
	nn.Names{"Q": "self.query", "K": "self.key", "V": "self.value", "Out": "output.dense"},
	nn.Names{"Up": "intermediate.dense", "Activation": "intermediate.intermediate_act_fn", "Down": "output.dense"},
}

func bert(b *Builder) Encoder {
	c := bertDefaults()
	b.Settings(&c)
	b.Skip("cls.*") // what pre-training left
	return Encoder{
		Model: c.withTypes(b, "bert"), Vocabulary: c.Vocabulary, Context: c.Positions, Name: "bert", Tagger: b.plainTagger(c.Width),
		Classifier: func(labels int) nn.Layer {
			b.need("pooler.*", "bert.pooler.*")
			return b.firstTokenHead(c.Width, labels, nn.Tanh(), nn.Names{"Dense": "bert.pooler.dense", "Activation": "bert.pooler.activation"})
		},
	}
}

// withTypes is BERT's own network, which a checkpoint with a head has under that name.
func (c *bertSettings) withTypes(b *Builder, name string) *nn.Transformer {
	types := struct {
		Count int `json:"type_vocab_size" check:"positive"`
	}{2}
	b.Settings(&types)
	b.Refuse("position_embedding_type", `"absolute"`)
	b.Refuse("is_decoder", "false")
	b.Refuse("add_cross_attention", "false")
	model := c.transformer(b, name, b.Activation("hidden_act", c.Activation), bertNames)
	model.Types = b.Embedding(types.Count, c.Width)
	return model
}

func (c *bertSettings) transformer(b *Builder, name string, activation nn.Layer, names blockNames) *nn.Transformer {
	b.Require(c.Width%c.Heads == 0, "hidden_size %d is no multiple of num_attention_heads %d", c.Width, c.Heads)
	b.Refuse("is_causal", "false")
	b.Alias("", name+".")
	b.Alias("LayerNorm.weight", "LayerNorm.gamma")
	b.Alias("LayerNorm.bias", "LayerNorm.beta")
	// The hidden states depend on none of these.
	b.Skip("pooler.*", name+".pooler.*", "*embeddings.position_ids", "*embeddings.token_type_ids")
	return &nn.Transformer{
		Embedding:     b.Embedding(c.Vocabulary, c.Width),
		Positions:     b.Embedding(c.Positions, c.Width),
		EmbeddingNorm: b.LayerNorm(c.Width, c.Epsilon),
		Blocks:        b.Blocks(c.Layers, func(int) nn.SequenceLayer { return c.block(b, activation, names) }),
		Names: nn.Names{
			"Embedding": "embeddings.word_embeddings", "Types": "embeddings.token_type_embeddings",
			"Positions": "embeddings.position_embeddings", "EmbeddingNorm": "embeddings.LayerNorm", "Blocks": "encoder.layer",
		},
	}
}

func (c *bertSettings) block(b *Builder, activation nn.Layer, names blockNames) *nn.PostNormBlock {
	square := func() *nn.Linear { return b.Linear(c.Width, c.Width, true) }
	return &nn.PostNormBlock{
		Attention: &nn.Attention{
			Q: square(), K: square(), V: square(), Out: square(), Heads: c.Heads, Bidirectional: true, Names: maps.Clone(names.attention),
		},
		AttentionNorm: b.LayerNorm(c.Width, c.Epsilon),
		FeedForward: &nn.MLP{
			Up: b.Linear(c.Width, c.Inner, true), Activation: activation, Down: b.Linear(c.Inner, c.Width, true), Names: maps.Clone(names.mlp),
		},
		FeedForwardNorm: b.LayerNorm(c.Width, c.Epsilon),
		Names:           maps.Clone(names.block),
	}
}

// distilBert is BERT without token types, under other names. Its sinusoidal positions, if it has those, are stored too.
func distilBert(b *Builder) Encoder {
	own := struct {
		Vocabulary int    `json:"vocab_size" check:"positive"`
		Width      int    `json:"dim" check:"positive"`
		Inner      int    `json:"hidden_dim" check:"positive"`
		Layers     int    `json:"n_layers" check:"positive"`
		Heads      int    `json:"n_heads" check:"positive"`
		Positions  int    `json:"max_position_embeddings" check:"positive"`
		Activation string `json:"activation"`
	}{30522, 768, 3072, 6, 12, 512, "gelu"}
	b.Settings(&own)
	b.Require(own.Width%own.Heads == 0, "dim %d is no multiple of n_heads %d", own.Width, own.Heads)
	// transformers reads these as other names for its own.
	b.Refuse("hidden_size", strconv.Itoa(own.Width))
	b.Refuse("num_hidden_layers", strconv.Itoa(own.Layers))
	b.Refuse("num_attention_heads", strconv.Itoa(own.Heads))
	b.Skip("vocab_transform.*", "vocab_layer_norm.*", "vocab_projector.*")
	c := bertSettings{own.Vocabulary, own.Width, own.Inner, own.Layers, own.Heads, own.Positions, 1e-12, own.Activation}
	model := c.transformer(b, "distilbert", b.Activation("activation", c.Activation), blockNames{
		nn.Names{"Attention": "attention", "AttentionNorm": "sa_layer_norm", "FeedForward": "ffn", "FeedForwardNorm": "output_layer_norm"},
		nn.Names{"Q": "q_lin", "K": "k_lin", "V": "v_lin", "Out": "out_lin"},
		nn.Names{"Up": "lin1", "Activation": "activation", "Down": "lin2"},
	})
	model.Names["Blocks"] = "transformer.layer"
	return Encoder{
		Model: model, Vocabulary: c.Vocabulary, Context: c.Positions, Name: "distilbert", Tagger: b.plainTagger(c.Width),
		Classifier: func(labels int) nn.Layer {
			return b.firstTokenHead(c.Width, labels, nn.ReLU(), nn.Names{"Dense": "pre_classifier"})
		},
	}
}
