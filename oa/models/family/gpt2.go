package family

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func init() { RegisterDecoder("gpt2", gpt2) }

type gpt2Settings struct {
	Vocabulary    int     `json:"vocab_size" check:"positive"`
	Width         int     `json:"n_embd" check:"positive"`
	Inner         int     `json:"n_inner" check:"optional"`
	Layers        int     `json:"n_layer" check:"positive"`
	Heads         int     `json:"n_head" check:"positive"`
	Positions     int     `json:"n_positions" check:"positive"`
	Epsilon       float64 `json:"layer_norm_epsilon" check:"positive"`
	Activation    string  `json:"activation_function"`
	Tied          bool    `json:"tie_word_embeddings"`
	Scaled        bool    `json:"scale_attn_weights"`
	ScaledByLayer bool    `json:"scale_attn_by_inverse_layer_idx"`
}

func gpt2(b *Builder) Decoder {
	c := gpt2Settings{
		Vocabulary: 50257, Width: 768, Layers: 12, Heads: 12, Positions: 1024, Epsilon: 1e-5, Activation: "gelu_new",
		Tied: true, Scaled: true,
	}
	b.Settings(&c)
	// The usual names are read too, and prevail.
	usual := struct {
		Width     int `json:"hidden_size" check:"positive"`
		Layers    int `json:"num_hidden_layers" check:"positive"`
		Heads     int `json:"num_attention_heads" check:"positive"`
		Positions int `json:"max_position_embeddings" check:"positive"`
	}{c.Width, c.Layers, c.Heads, c.Positions}
	b.Settings(&usual)
	c.Width, c.Layers, c.Heads, c.Positions = usual.Width, usual.Layers, usual.Heads, usual.Positions
	c.Inner = cmp.Or(c.Inner, 4*c.Width)
	b.Require(c.Width%c.Heads == 0, "n_embd %d is no multiple of n_head %d", c.Width, c.Heads)
	b.Refuse("add_cross_attention", "false")
	b.Alias("transformer.", "")                 // as the original checkpoints are
	b.Skip("*.attn.bias", "*.attn.masked_bias") // their causal masks

	embedding := b.Embedding(c.Vocabulary, c.Width)
	model := &nn.Transformer{
		Embedding: embedding,
		Positions: b.Embedding(c.Positions, c.Width),
		Blocks:    b.Blocks(c.Layers, func(i int) nn.SequenceLayer { return c.block(b, i) }),
		Norm:      b.LayerNorm(c.Width, c.Epsilon),
		Head:      b.Head(embedding, c.Tied),
		Names: nn.Names{
			"Embedding": "transformer.wte", "Positions": "transformer.wpe", "Blocks": "transformer.h", "Norm": "transformer.ln_f",
		},
	}
	return Decoder{Model: model, Vocabulary: c.Vocabulary, Context: c.Positions, Begin: []int32{50256}, End: []int32{50256}}
}

func (c *gpt2Settings) block(b *Builder, i int) *nn.Block {
	// GPT-2 stores [in, out]. Decoding is fastest when each output's weights are adjacent.
	linear := func(in, out int) *nn.Linear {
		l := b.Linear(in, out, true)
		b.Convert(l.Weight, []int{in, out}, transpose, transpose)
		return l
	}
	scale := 1.0
	if c.Scaled {
		scale /= math.Sqrt(float64(c.Width / c.Heads))
	}
	if c.ScaledByLayer {
		scale /= float64(i + 1)
	}
	return &nn.Block{
		AttentionNorm: b.LayerNorm(c.Width, c.Epsilon),
		Attention: &nn.Attention{
			QKV: linear(c.Width, 3*c.Width), Out: linear(c.Width, c.Width), Heads: c.Heads, Scale: scale,
			Names: nn.Names{"QKV": "c_attn", "Out": "c_proj"},
		},
		FeedForwardNorm: b.LayerNorm(c.Width, c.Epsilon),
		FeedForward: &nn.MLP{
			Up: linear(c.Width, c.Inner), Activation: b.Activation("activation_function", c.Activation), Down: linear(c.Inner, c.Width),
			Names: nn.Names{"Up": "c_fc", "Activation": "act", "Down": "c_proj"},
		},
		Names: nn.Names{"AttentionNorm": "ln_1", "Attention": "attn", "FeedForwardNorm": "ln_2"},
	}
}

// transpose swaps the last two axes.
func transpose(m *oa.Matrix) *oa.Matrix { return m.Transpose(-2, -1) }
