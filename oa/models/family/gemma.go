package family

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func init() {
	RegisterDecoder("gemma2", gemma2)
	RegisterDecoder("gemma3_text", gemma3)
	RegisterDecoder("gemma3", gemma3WithVision)
}

// gemma has a norm after each branch as well as before it, and windows in most layers.
type gemma struct {
	llama
	sliding
	Gate          string  `json:"hidden_activation"` // hidden_act is not read
	AttentionBias bool    `json:"attention_bias"`
	QueryScalar   float64 `json:"query_pre_attn_scalar" check:"positive"`
	AttentionCap  float64 `json:"attn_logit_softcapping" check:"optional"`
	LogitsCap     float64 `json:"final_logit_softcapping" check:"optional"`
}

func gemmaDefaults() gemma {
	return gemma{
		llama: llama{
			Vocabulary: 256000, Width: 2304, Inner: 9216, Layers: 26, Heads: 8, KeyHeads: 4, HeadWidth: 256, Positions: 8192,
			Epsilon: 1e-6, Tied: true, begin: []int32{2}, end: []int32{1}, rope: rope{Theta: 1e4},
		},
		sliding: sliding{Window: 4096}, Gate: "gelu_pytorch_tanh", QueryScalar: 256,
	}
}

// offset has a norm's weight stored less one. Adding that at load saves a kernel for each norm and token.
func offset(b *Builder, norm nn.Layer) nn.Layer {
	weight := norm.(*nn.RMSNorm).Weight
	b.Convert(weight, b.blueprint().TensorOf(weight).Shape,
		func(m *oa.Matrix) *oa.Matrix { return m.AddScalar(1) }, func(m *oa.Matrix) *oa.Matrix { return m.SubScalar(1) })
	return norm
}

// decoder lets finish complete each layer's attention.
func (c *gemma) decoder(b *Builder, finish func(i int, attention *nn.Attention)) Decoder {
	c.Activation = "silu" // until the gating is replaced
	norm := func() nn.Layer { return offset(b, b.RMSNorm(c.Width, c.Epsilon)) }
	model := c.transformer(b, func(i int) *nn.Block {
		attention, mlp := c.attention(b, c.AttentionBias), c.mlp(b, false)
		attention.Scale, attention.SoftCap = 1/math.Sqrt(c.QueryScalar), c.AttentionCap
		finish(i, attention)
		mlp.Gating = b.Gating("hidden_activation", c.Gate)
		return &nn.Block{
			AttentionNorm: norm(), Attention: attention, AfterAttention: norm(),
			FeedForwardNorm: norm(), FeedForward: mlp, AfterFeedForward: norm(),
			Names: nn.Names{
				"AfterAttention":  "post_attention_layernorm",
				"FeedForwardNorm": "pre_feedforward_layernorm", "AfterFeedForward": "post_feedforward_layernorm",
			},
		}
	})
	model.AfterEmbedding, model.Norm = nn.Scale(math.Sqrt(float64(c.Width))), offset(b, model.Norm)
	if c.LogitsCap != 0 {
		model.AfterHead = nn.SoftCap(c.LogitsCap)
	}
	return c.describe(model)
}

func gemma2(b *Builder) Decoder {
	c := gemmaDefaults()
	c.AttentionCap, c.LogitsCap = 50, 30
	c.read(b, &c)
	b.Refuse("use_bidirectional_attention", "false")
	return c.decoder(b, func(i int, attention *nn.Attention) { attention.Window = c.windowOf(b, i, i%2 == 0) })
}

// gemma3 adds a norm on each query and key, and turns them faster in the layers that have a window.
func gemma3(b *Builder) Decoder {
	c := struct {
		gemma
		Period     int     `json:"sliding_window_pattern" check:"positive"`
		Theta      float64 `json:"rope_theta" check:"optional"`
		LocalTheta float64 `json:"rope_local_base_freq" check:"optional"`
		BothWays   bool    `json:"use_bidirectional_attention"` // as in EmbeddingGemma
	}{gemma: gemmaDefaults(), Period: 6}
	c.Vocabulary, c.Positions = 262208, 131072
	c.readSizes(b, &c)
	b.Refuse("attn_logit_softcapping") // transformers reads it, and does not apply it
	b.Refuse("partial_rotary_factor", "1")

	config, byKind := b.blueprint().Config, b.ropeByKind()
	local := b.ropeIn(b.within(byKind, "sliding_attention"), rope{Theta: cmp.Or(c.LocalTheta, 1e4)})
	c.rope = b.ropeIn(b.within(byKind, "full_attention"), rope{Theta: cmp.Or(c.Theta, 1e6)})
	c.rope = b.ropeIn(b.within(config, "rope_scaling"), c.rope)
	local.Exact, c.rope.Exact = false, false // truncate is not read inside a kind of layer
	c.rotary = b.rotary(c.rope, c.HeadWidth, c.Positions)
	localRotary := b.rotary(local, c.HeadWidth, c.Positions)

	return c.decoder(b, func(i int, attention *nn.Attention) {
		attention.QNorm, attention.KNorm = offset(b, b.RMSNorm(c.HeadWidth, c.Epsilon)), offset(b, b.RMSNorm(c.HeadWidth, c.Epsilon))
		if attention.Window = c.windowOf(b, i, (i+1)%c.Period != 0); attention.Window > 0 {
			attention.Rotary = localRotary
		}
		if attention.Bidirectional = c.BothWays; c.BothWays && attention.Window > 0 {
			attention.Window = attention.Window/2 + 1
		}
		b.Require(c.Window > 0 || c.LayerTypes != nil || c.Period == 1, "sliding_window is null, but layers are to slide")
	})
}

// gemma3WithVision is the language model inside one that also reads images.
func gemma3WithVision(b *Builder) Decoder {
	plan := b.blueprint()
	outer := plan.Config
	plan.Config = b.within(outer, "text_config")
	if tied, stated := outer.Values["tie_word_embeddings"]; stated && plan.Config.Values != nil {
		plan.Config.Values["tie_word_embeddings"] = tied
	}
	b.Refuse("final_logit_softcapping") // transformers applies it only without vision
	d := gemma3(b)
	plan.Config = outer
	b.Alias("model.", "language_model.model.")
	b.Alias("model.", "model.language_model.")
	b.Alias("lm_head.", "language_model.lm_head.")
	b.Skip("*vision_tower.*", "*multi_modal_projector.*")
	return d
}
