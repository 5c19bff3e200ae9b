package causal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
)

type llama struct {
	Vocabulary    int      `json:"vocab_size"`
	Width         int      `json:"hidden_size"`
	Inner         int      `json:"intermediate_size"`
	Layers        int      `json:"num_hidden_layers"`
	Heads         int      `json:"num_attention_heads"`
	KeyHeads      int      `json:"num_key_value_heads"`
	HeadWidth     int      `json:"head_dim"`
	Positions     int      `json:"max_position_embeddings"`
	Epsilon       float64  `json:"rms_norm_eps"`
	Activation    string   `json:"hidden_act"`
	Tied          bool     `json:"tie_word_embeddings"`
	AttentionBias bool     `json:"attention_bias"`
	MLPBias       bool     `json:"mlp_bias"`
	Window        int      `json:"sliding_window"`
	UsesWindow    bool     `json:"use_sliding_window"`
	LayerTypes    []string `json:"layer_types"`
	rotary
	mixture

	qkvBias  bool // whatever AttentionBias says
	headNorm bool // of each query and key
}

// llamaFamily has what sets each architecture apart, with those of its defaults that no tensor's shape would reveal.
var llamaFamily = map[string]llama{
	"llama":   {Epsilon: 1e-6, rotary: rotary{Theta: 1e4}},
	"mistral": {Epsilon: 1e-6, rotary: rotary{Theta: 1e4}, UsesWindow: true},
	"mixtral": {
		Epsilon: 1e-5, rotary: rotary{Theta: 1e6}, UsesWindow: true,
		mixture: mixture{sparse: true, Chosen: 2, Normalised: true, Period: 1},
	},
	"qwen2": {Epsilon: 1e-6, rotary: rotary{Theta: 1e4}, qkvBias: true},
	"qwen3": {Epsilon: 1e-6, rotary: rotary{Theta: 1e4}, headNorm: true, HeadWidth: 128},
	"qwen3_moe": {
		Epsilon: 1e-6, rotary: rotary{Theta: 1e4}, headNorm: true,
		mixture: mixture{sparse: true, Chosen: 8, Period: 1},
	},
}

func parseLlama(text checkpoint.Config, c llama) (Config, error) {
	c.Activation = "silu"
	if err := text.Decode(&c); err != nil {
		return nil, err
	}
	if c.Activation != "silu" && c.Activation != "swish" {
		return nil, checkpoint.Unsupported("hidden_act", c.Activation)
	}
	if i := slices.IndexFunc(c.LayerTypes, func(kind string) bool {
		return kind != "full_attention" && (kind != "sliding_attention" || !c.UsesWindow)
	}); i >= 0 {
		return nil, checkpoint.Unsupported("layer_types", c.LayerTypes[i])
	}
	// A sliding window changes nothing until the text outgrows it, so the context ends there.
	if c.UsesWindow && c.Window > 0 {
		c.Positions = min(c.Positions, c.Window)
	}
	if err := checkpoint.CheckSizes(map[string]int{
		"vocab_size": c.Vocabulary, "hidden_size": c.Width, "intermediate_size": c.Inner, "num_hidden_layers": c.Layers,
		"num_attention_heads": c.Heads, "max_position_embeddings": c.Positions,
	}); err != nil {
		return nil, err
	}
	c.KeyHeads, c.HeadWidth = cmp.Or(c.KeyHeads, c.Heads), cmp.Or(c.HeadWidth, c.Width/c.Heads)
	if err := checkpoint.CheckSizes(map[string]int{"num_key_value_heads": c.KeyHeads, "head_dim": c.HeadWidth}); err != nil {
		return nil, err
	}
	return &c, cmp.Or(
		checkpoint.CheckPositive("rms_norm_eps", c.Epsilon),
		checkpoint.CheckMultiple("num_attention_heads", c.Heads, "num_key_value_heads", c.KeyHeads),
		c.settleRotary(c.HeadWidth),
		c.settleMixture(c.Inner),
	)
}

func (c *llama) load(w *checkpoint.Weights) *Network {
	prefix := "model."
	if w.Has("norm.weight") { // saved without its head
		prefix = ""
	}
	n := &Network{Vocabulary: c.Vocabulary, Context: c.Positions, heads: c.Heads, keyHeads: c.KeyHeads, headWidth: c.HeadWidth}
	n.loadEnds(w, prefix+"embed_tokens.weight", c.Width, c.Tied)
	for i := 0; i < c.Layers && w.Err() == nil; i++ {
		n.blocks = append(n.blocks, c.loadBlock(w, fmt.Sprintf("%slayers.%d.", prefix, i), c.hasExperts(i)))
	}
	n.norm = layer.RMSNorm(w, prefix+"norm", c.Width, c.Epsilon)
	n.frequencies = w.Derive(func() (*oa.Matrix, error) {
		return oa.FromSlice(w.Engine(), []int{c.HeadWidth / 2}, c.frequencies(c.HeadWidth))
	})
	return n
}

func (c *llama) loadBlock(w *checkpoint.Weights, prefix string, hasExperts bool) block {
	to := func(name string, width int) layer.Output { return layer.Output{Name: prefix + name, Width: width} }
	norm := func(name string, width int) layer.Func { return layer.RMSNorm(w, prefix+name, width, c.Epsilon) }
	queries, keys := c.Heads*c.HeadWidth, c.KeyHeads*c.HeadWidth
	b := block{
		attentionNorm: norm("input_layernorm", c.Width),
		qkv: layer.Linear(w, c.Width, c.AttentionBias || c.qkvBias,
			to("self_attn.q_proj", queries), to("self_attn.k_proj", keys), to("self_attn.v_proj", keys)),
		out:             layer.Linear(w, queries, c.AttentionBias && !c.qkvBias, to("self_attn.o_proj", c.Width)),
		feedForwardNorm: norm("post_attention_layernorm", c.Width),
	}
	if c.headNorm {
		b.queryNorm, b.keyNorm = norm("self_attn.q_norm", c.HeadWidth), norm("self_attn.k_norm", c.HeadWidth)
	}
	if hasExperts {
		b.feedForward = c.loadExperts(w, prefix, c.Width).forward
		return b
	}
	gateUp := layer.Linear(w, c.Width, c.MLPBias, to("mlp.gate_proj", c.Inner), to("mlp.up_proj", c.Inner))
	down := layer.Linear(w, c.Inner, c.MLPBias, to("mlp.down_proj", c.Width))
	b.feedForward = func(x *oa.Matrix) (*oa.Matrix, error) { return down(gateUp(x).SwiGLU()), nil }
	return b
}
