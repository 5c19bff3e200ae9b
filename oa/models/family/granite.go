package family

import "github.com/scoria-ml/scoria/oa/nn"

func init() {
	RegisterDecoder("granite", denseGranite)
	RegisterDecoder("granitemoe", graniteMoE)
}

// granite is Llama with four multipliers.
type granite struct {
	llama
	biases
	EmbeddingScale float64 `json:"embedding_multiplier" check:"positive"`
	AttentionScale float64 `json:"attention_multiplier" check:"positive"`
	ResidualScale  float64 `json:"residual_multiplier" check:"positive"`
	LogitsDivisor  float64 `json:"logits_scaling" check:"positive"`
}

func graniteDefaults() granite {
	return granite{llama: llamaDefaults(), EmbeddingScale: 1, AttentionScale: 1, ResidualScale: 1, LogitsDivisor: 1}
}

func (c *granite) decoder(b *Builder, names nn.Names, feedForward func() nn.Layer) Decoder {
	b.Refuse("layer_types", c.sameLayers("full_attention"))
	model := c.transformer(b, func(int) *nn.Block {
		attention := c.attention(b, c.AttentionBias)
		attention.Scale = c.AttentionScale
		block := c.block(b, attention, feedForward())
		block.AfterAttention, block.AfterFeedForward, block.Names = nn.Scale(c.ResidualScale), nn.Scale(c.ResidualScale), names
		return block
	})
	model.AfterEmbedding, model.AfterHead = nn.Scale(c.EmbeddingScale), nn.Scale(1/c.LogitsDivisor)
	return c.describe(model)
}

func denseGranite(b *Builder) Decoder {
	c := graniteDefaults()
	c.read(b, &c)
	return c.decoder(b, nil, func() nn.Layer { return c.mlp(b, c.MLPBias) })
}

func graniteMoE(b *Builder) Decoder {
	c := struct {
		granite
		routing
	}{graniteDefaults(), routing{Chosen: 2, usualExperts: 8}}
	c.read(b, &c)
	// As version 5 of transformers has them in memory.
	b.Alias("router.layer", "router")
	b.Alias("input_linear.weight", "experts.gate_up_proj")
	b.Alias("output_linear.weight", "experts.down_proj")
	return c.decoder(b, nn.Names{"FeedForward": "block_sparse_moe"}, func() nn.Layer {
		l := c.mixture(b, &c.llama, c.Inner, true)
		l.Names = nn.Names{"Router": "router.layer", "Experts": ""}
		l.Experts.Names = nn.Names{
			"GateUp": "input_linear.weight", "Down": "output_linear.weight", "Gate": "experts.gate_proj", "Up": "experts.up_proj",
		}
		return l
	})
}
