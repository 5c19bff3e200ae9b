package family

import "github.com/scoria-ml/scoria/oa/nn"

func init() { RegisterDecoder("olmoe", olmoe) }

// olmoe is a mixture of experts with one norm over all of a token's queries, and one over its keys.
func olmoe(b *Builder) Decoder {
	c := struct {
		llama
		routing
		AttentionBias bool    `json:"attention_bias"`
		Clip          float64 `json:"clip_qkv" check:"optional"`
		Normalise     bool    `json:"norm_topk_prob"`
	}{llama: llamaDefaults(), routing: routing{Chosen: 8, usualExperts: 64}}
	c.Vocabulary, c.Width, c.Inner, c.Layers, c.Heads, c.Positions, c.Epsilon = 50304, 2048, 2048, 16, 16, 4096, 1e-5
	c.begin, c.end = nil, []int32{50279}
	c.read(b, &c)
	b.Refuse("layer_types", c.sameLayers("full_attention"))
	b.Refuse("sliding_window") // only some of transformers' kernels apply it
	return c.decoder(b, func(int) *nn.Block {
		attention := c.attention(b, c.AttentionBias)
		attention.QNorm, attention.KNorm = b.RMSNorm(c.Heads*c.HeadWidth, c.Epsilon), b.RMSNorm(c.KeyHeads*c.HeadWidth, c.Epsilon)
		attention.WholeNorms, attention.Clip = true, c.Clip
		return c.block(b, attention, c.mixture(b, &c.llama, c.Inner, c.Normalise))
	})
}
