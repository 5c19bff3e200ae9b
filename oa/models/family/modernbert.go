package family

import (
	"cmp"
	"strconv"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

func init() { RegisterEncoder("modernbert", modernBert) }

type modernBertSettings struct {
	Vocabulary    int     `json:"vocab_size" check:"positive"`
	Width         int     `json:"hidden_size" check:"positive"`
	Inner         int     `json:"intermediate_size" check:"positive"`
	Layers        int     `json:"num_hidden_layers" check:"positive"`
	Heads         int     `json:"num_attention_heads" check:"positive"`
	Positions     int     `json:"max_position_embeddings" check:"positive"`
	Epsilon       float64 `json:"norm_eps" check:"positive"`
	Activation    string  `json:"hidden_activation"`
	NormBias      bool    `json:"norm_bias"`
	AttentionBias bool    `json:"attention_bias"`
	MLPBias       bool    `json:"mlp_bias"`

	Local      int      `json:"local_attention" check:"positive"` // the keys to both sides of a query
	Period     int      `json:"global_attn_every_n_layers" check:"positive"`
	LayerTypes []string `json:"layer_types"`
	Theta      float64  `json:"global_rope_theta" check:"positive"`
	LocalTheta float64  `json:"local_rope_theta" check:"optional"`

	Pooling        string `json:"classifier_pooling"`
	HeadActivation string `json:"classifier_activation"`
	HeadBias       bool   `json:"classifier_bias"`
}

// modernBert has a decoder's blocks that look both ways, and in most of them only nearby.
func modernBert(b *Builder) Encoder {
	c := modernBertSettings{
		Vocabulary: 50368, Width: 768, Inner: 1152, Layers: 22, Heads: 12, Positions: 8192, Epsilon: 1e-5, Activation: "gelu",
		Local: 128, Period: 3, Theta: 160000, LocalTheta: 1e4, Pooling: "cls", HeadActivation: "gelu",
	}
	b.Settings(&c)
	b.Require(c.Width%c.Heads == 0, "hidden_size %d is no multiple of num_attention_heads %d", c.Width, c.Heads)
	b.Refuse("is_causal", "false")
	b.Refuse("sliding_window", strconv.Itoa(c.Local/2)) // another name for half of local_attention
	b.Alias("", "model.")
	b.Skip("head.*", "decoder.*")

	global, local := c.rotary(b, "full_attention", c.Theta), c.rotary(b, "sliding_attention", cmp.Or(c.LocalTheta, c.Theta))
	windows := sliding{Window: pyjson.Limit(c.Local/2 + 1), LayerTypes: c.LayerTypes}
	model := &nn.Transformer{
		Embedding: b.Embedding(c.Vocabulary, c.Width), EmbeddingNorm: c.norm(b),
		Blocks: b.Blocks(c.Layers, func(i int) nn.SequenceLayer {
			attention := &nn.Attention{
				QKV: b.Linear(c.Width, 3*c.Width, c.AttentionBias), Out: b.Linear(c.Width, c.Width, c.AttentionBias), Rotary: global,
				Heads: c.Heads, Bidirectional: true, Window: windows.windowOf(b, i, i%c.Period != 0), Names: nn.Names{"QKV": "Wqkv", "Out": "Wo"},
			}
			if attention.Window > 0 {
				attention.Rotary = local
			}
			return c.block(b, attention, i == 0)
		}),
		Norm:  c.norm(b),
		Names: nn.Names{"Embedding": "embeddings.tok_embeddings", "EmbeddingNorm": "embeddings.norm", "Blocks": "layers", "Norm": "final_norm"},
	}
	return Encoder{
		Model: model, Vocabulary: c.Vocabulary, Context: c.Positions, Name: "model",
		Tagger: func(labels int) nn.Layer { return c.head(b, nil, labels) },
		Classifier: func(labels int) nn.Layer {
			pool := map[string]nn.Layer{"cls": firstToken, "mean": tokensMean}[c.Pooling]
			if pool == nil {
				b.fail(checkpoint.Unsupported("classifier_pooling", c.Pooling))
			}
			return c.head(b, pool, labels)
		},
	}
}

func (c *modernBertSettings) rotary(b *Builder, kind string, theta float64) *nn.Rotary {
	config := b.blueprint().Config
	r := b.ropeIn(b.within(b.ropeByKind(), kind), rope{Theta: theta})
	if r = b.ropeIn(b.within(config, "rope_scaling"), r); r.Type == "longrope" { // which depends on a text's length
		b.fail(checkpoint.Unsupported("rope_type", r.Type))
	}
	r.Exact = false // truncate is not read inside a kind of layer
	return b.rotary(r, c.Width/c.Heads, c.Positions)
}

func (c *modernBertSettings) norm(b *Builder) *nn.LayerNorm {
	if c.NormBias {
		return b.LayerNorm(c.Width, c.Epsilon)
	}
	return &nn.LayerNorm{Weight: b.Vector(c.Width), Epsilon: c.Epsilon}
}

// block leaves out the first norm of the first block, which would repeat the embedding's.
func (c *modernBertSettings) block(b *Builder, attention *nn.Attention, first bool) *nn.Block {
	block := &nn.Block{
		Attention: attention, FeedForwardNorm: c.norm(b),
		FeedForward: &nn.GatedMLP{
			GateUp: b.Linear(c.Width, 2*c.Inner, c.MLPBias), Down: b.Linear(c.Inner, c.Width, c.MLPBias),
			Gating: b.Gating("hidden_activation", c.Activation), Names: nn.Names{"GateUp": "Wi", "Down": "Wo"},
		},
		Names: nn.Names{"AttentionNorm": "attn_norm", "Attention": "attn", "FeedForwardNorm": "mlp_norm"},
	}
	if !first {
		block.AttentionNorm = c.norm(b)
	}
	return block
}

func (c *modernBertSettings) head(b *Builder, pool nn.Layer, labels int) *taskHead {
	b.need("head.*")
	return &taskHead{
		Pool: pool, Dense: b.Linear(c.Width, c.Width, c.HeadBias), Activation: b.Activation("classifier_activation", c.HeadActivation),
		Norm: c.norm(b), Out: b.Linear(c.Width, labels, true), Names: nn.Names{"Dense": "head.dense", "Activation": "head.act", "Norm": "head.norm"},
	}
}
