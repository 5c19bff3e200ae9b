package family

import "github.com/scoria-ml/scoria/oa/nn"

func init() {
	RegisterDecoder("mistral", mistral)
	RegisterDecoder("mixtral", mixtral)
}

func mistralDefaults() llama {
	c := llamaDefaults()
	c.Inner, c.KeyHeads, c.Positions = 14336, 8, 131072
	return c
}

// mistral is Llama with a sliding window. With layer_types it is what transformers calls Ministral.
func mistral(b *Builder) Decoder {
	c := struct {
		llama
		sliding
	}{mistralDefaults(), sliding{Window: 4096}}
	c.read(b, &c)
	return c.decoder(b, func(i int) *nn.Block {
		attention := c.attention(b, false)
		attention.Window = c.windowOf(b, i, true)
		return c.block(b, attention, c.mlp(b, false))
	})
}

func mixtral(b *Builder) Decoder {
	c := struct {
		llama
		sliding
		routing
	}{llama: mistralDefaults(), routing: routing{Chosen: 2, usualExperts: 8}}
	c.Epsilon, c.rope.Theta = 1e-5, 1e6
	c.read(b, &c)
	b.Alias("block_sparse_moe", "mlp") // as version 5 of transformers has it in memory
	return c.decoder(b, func(i int) *nn.Block {
		attention := c.attention(b, false)
		attention.Window = c.everyWindow(b, i)
		block := c.block(b, attention, c.mixture(b, &c.llama, c.Inner, true))
		block.Names = nn.Names{"FeedForward": "block_sparse_moe"}
		return block
	})
}
