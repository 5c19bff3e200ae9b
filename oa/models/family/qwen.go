package family

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/nn"
)

func init() {
	RegisterDecoder("qwen2", qwen2)
	RegisterDecoder("qwen3", qwen3)
	RegisterDecoder("qwen3_moe", qwen3MoE)
}

type qwen struct {
	llama
	sliding
	Slides        bool `json:"use_sliding_window"`
	FullLayers    int  `json:"max_window_layers"` // the first so many have no window
	AttentionBias bool `json:"attention_bias"`
}

func qwenDefaults() qwen {
	c := qwen{llama: llamaDefaults(), sliding: sliding{Window: 4096}, FullLayers: 28}
	c.Vocabulary, c.Inner, c.KeyHeads, c.Positions, c.begin, c.end = 151936, 22016, 32, 32768, nil, nil
	return c
}

func (c *qwen) read(b *Builder, all any) {
	if c.llama.read(b, all); !c.Slides {
		c.Window = 0
	}
}

// qwen2 is Llama with biases on the queries, keys and values.
func qwen2(b *Builder) Decoder {
	c := qwenDefaults()
	c.read(b, &c)
	return c.decoder(b, func(i int) *nn.Block {
		attention := c.attention(b, true)
		attention.Out = b.Linear(c.Heads*c.HeadWidth, c.Width, false)
		attention.Window = c.windowOf(b, i, i >= c.FullLayers)
		return c.block(b, attention, c.mlp(b, false))
	})
}

// qwen3 is Llama with a norm on each query and key.
func qwen3(b *Builder) Decoder {
	c := qwenDefaults()
	c.HeadWidth = 128
	c.read(b, &c)
	return c.decoder(b, func(i int) *nn.Block {
		return c.block(b, c.normedAttention(b, c.windowOf(b, i, i >= c.FullLayers)), c.mlp(b, false))
	})
}

func (c *qwen) normedAttention(b *Builder, window int) *nn.Attention {
	l := c.attention(b, c.AttentionBias)
	l.QNorm, l.KNorm, l.Window = b.RMSNorm(c.HeadWidth, c.Epsilon), b.RMSNorm(c.HeadWidth, c.Epsilon), window
	return l
}

func qwen3MoE(b *Builder) Decoder {
	c := struct {
		qwen
		routing
		ExpertInner int   `json:"moe_intermediate_size" check:"positive"`
		Normalise   bool  `json:"norm_topk_prob"`
		Period      int   `json:"decoder_sparse_step" check:"positive"`
		DenseLayers []int `json:"mlp_only_layers"`
	}{qwen: qwenDefaults(), routing: routing{Chosen: 8, usualExperts: 128}, ExpertInner: 768, Period: 1}
	c.Width, c.Inner, c.Layers, c.KeyHeads = 2048, 6144, 24, 4
	c.read(b, &c)
	return c.decoder(b, func(i int) *nn.Block {
		attention := c.normedAttention(b, c.everyWindow(b, i))
		if (i+1)%c.Period != 0 || slices.Contains(c.DenseLayers, i) {
			return c.block(b, attention, c.mlp(b, false))
		}
		return c.block(b, attention, c.mixture(b, &c.llama, c.ExpertInner, c.Normalise))
	})
}
