package family

import (
	"strconv"

	"github.com/scoria-ml/scoria/oa/nn"
)

func init() { RegisterVision("vit", vit) }

type vitSettings struct {
	preNormSettings
	patchGrid
	Biased bool `json:"qkv_bias"`
}

func vit(b *Builder, labels int) Vision {
	c := vitSettings{
		preNormSettings{Width: 768, Inner: 3072, Layers: 12, Heads: 12, Epsilon: 1e-12, Activation: "gelu"},
		patchGrid{Image: heightAndWidth{224, 224}, Patch: heightAndWidth{16, 16}}, true,
	}
	b.Settings(&c)
	b.Refuse("head_dim", strconv.Itoa(c.Width/c.Heads))
	b.Refuse("is_causal", "false")
	b.Skip("pooler.*", "vit.pooler.*") // a classifier has none, so a vector is always the class token's state
	root := trunk(b, "vit.", labels)
	model := &nn.VisionTransformer{
		Patches: c.embedding(b, c.Width, true), Class: b.Vector(1, 1, c.Width), Positions: b.Vector(1, c.tokens(), c.Width),
		Blocks: c.blocks(b, false, c.Biased,
			nn.Names{"AttentionNorm": "layernorm_before", "Attention": "attention", "FeedForwardNorm": "layernorm_after", "FeedForward": ""},
			nn.Names{"Q": "attention.query", "K": "attention.key", "V": "attention.value", "Out": "output.dense"},
			nn.Names{"Up": "intermediate.dense", "Activation": "intermediate.intermediate_act_fn", "Down": "output.dense"}),
		Norm: b.LayerNorm(c.Width, c.Epsilon),
		Names: nn.Names{
			"Patches": root + "embeddings.patch_embeddings.projection", "Class": root + "embeddings.cls_token",
			"Positions": root + "embeddings.position_embeddings", "Blocks": root + "encoder.layer", "Norm": root + "layernorm", "Head": "classifier",
		},
	}
	if labels > 0 {
		model.Head = b.Linear(c.Width, labels, true)
	}
	return Vision{Model: model, Size: c.size(), Processor: "ViT"}
}
