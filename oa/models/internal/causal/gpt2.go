package causal

import (
	"cmp"
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
)

type gpt2 struct {
	Vocabulary     int     `json:"vocab_size"`
	Width          int     `json:"n_embd"`
	Inner          int     `json:"n_inner"`
	Layers         int     `json:"n_layer"`
	Heads          int     `json:"n_head"`
	Positions      int     `json:"n_positions"`
	Epsilon        float64 `json:"layer_norm_epsilon"`
	Activation     string  `json:"activation_function"`
	Tied           bool    `json:"tie_word_embeddings"`
	Scaled         bool    `json:"scale_attn_weights"`
	ScaledByLayer  bool    `json:"scale_attn_by_inverse_layer_idx"`
	CrossAttention bool    `json:"add_cross_attention"`

	activation layer.Func
}

func parseGPT2(text checkpoint.Config) (Config, error) {
	c := &gpt2{
		Vocabulary: 50257, Width: 768, Layers: 12, Heads: 12, Positions: 1024, Epsilon: 1e-5, Activation: "gelu_new",
		Tied: true, Scaled: true,
	}
	err := text.Decode(c)
	switch {
	case err != nil:
		return nil, err
	case !c.Scaled:
		return nil, checkpoint.Unsupported("scale_attn_weights", false)
	case c.ScaledByLayer:
		return nil, checkpoint.Unsupported("scale_attn_by_inverse_layer_idx", true)
	case c.CrossAttention:
		return nil, checkpoint.Unsupported("add_cross_attention", true)
	}
	c.Inner = cmp.Or(c.Inner, 4*c.Width)
	if err := checkpoint.CheckSizes(map[string]int{
		"vocab_size": c.Vocabulary, "n_embd": c.Width, "n_inner": c.Inner, "n_layer": c.Layers, "n_head": c.Heads,
		"n_positions": c.Positions,
	}); err != nil {
		return nil, err
	}
	c.activation, err = layer.Activation("activation_function", c.Activation)
	return c, cmp.Or(err, checkpoint.CheckPositive("layer_norm_epsilon", c.Epsilon),
		checkpoint.CheckMultiple("n_embd", c.Width, "n_head", c.Heads))
}

func (c *gpt2) load(w *checkpoint.Weights) *Network {
	prefix := "transformer."
	if w.Has("wpe.weight") { // as the original checkpoints are
		prefix = ""
	}
	n := &Network{Vocabulary: c.Vocabulary, Context: c.Positions, heads: c.Heads, keyHeads: c.Heads, headWidth: c.Width / c.Heads}
	n.loadEnds(w, prefix+"wte.weight", c.Width, c.Tied)
	n.places = w.Matrix(prefix+"wpe.weight", c.Positions, c.Width)
	for i := 0; i < c.Layers && w.Err() == nil; i++ {
		n.blocks = append(n.blocks, c.loadBlock(w, fmt.Sprintf("%sh.%d.", prefix, i)))
	}
	n.norm = layer.Norm(w, prefix+"ln_f", c.Width, c.Epsilon)
	return n
}

func (c *gpt2) loadBlock(w *checkpoint.Weights, prefix string) block {
	// GPT-2 stores [inputs, outputs]. Decoding is fastest when each output's weights are adjacent.
	linear := func(name string, inputs, outputs int) layer.Func {
		return layer.Affine(w.Transposed(prefix+name+".weight", inputs, outputs), layer.Vector(w, prefix+name+".bias", outputs))
	}
	b := block{
		attentionNorm:   layer.Norm(w, prefix+"ln_1", c.Width, c.Epsilon),
		qkv:             linear("attn.c_attn", c.Width, 3*c.Width),
		out:             linear("attn.c_proj", c.Width, c.Width),
		feedForwardNorm: layer.Norm(w, prefix+"ln_2", c.Width, c.Epsilon),
	}
	up, down := linear("mlp.c_fc", c.Width, c.Inner), linear("mlp.c_proj", c.Inner, c.Width)
	b.feedForward = func(x *oa.Matrix) (*oa.Matrix, error) { return down(c.activation(up(x))), nil }
	return b
}
