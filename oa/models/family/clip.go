package family

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

func init() {
	RegisterVision("clip", clipImages)
	RegisterVision("clip_vision_model", clipImages)
	RegisterEncoder("clip", clipTexts)
	RegisterEncoder("clip_text_model", clipTexts)
}

// clipTower is one half of a CLIP, or a checkpoint that has only that half.
type clipTower struct {
	*Builder
	preNormSettings
	whole      bool
	projection int // zero if there is none
}

// newCLIPTower makes the Builder read the tower's own settings until the caller runs `leave`.
func newCLIPTower(b *Builder, key, root string, defaults preNormSettings) (t clipTower, leave func()) {
	saved := struct {
		Type       string   `json:"model_type"`
		Classes    []string `json:"architectures"`
		Projection int      `json:"projection_dim" check:"optional"`
	}{Projection: 512}
	b.Settings(&saved)
	t = clipTower{Builder: b, preNormSettings: defaults, whole: saved.Type == "clip", projection: saved.Projection}
	if slices.Contains(saved.Classes, "CLIPVisionModel") || slices.Contains(saved.Classes, "CLIPTextModel") {
		t.projection = 0
		b.Alias(root, "")
	}
	plan := b.blueprint()
	outer := plan.Config
	if t.whole {
		if outer.Has(key + "_dict") { // an old spelling, which replaces every setting
			key += "_dict"
		}
		var err error
		plan.Config, err = outer.Within(key)
		b.fail(err)
	}
	b.Settings(&t.preNormSettings)
	b.Skip("*embeddings.position_ids")
	return t, func() { plan.Config = outer }
}

func (t clipTower) layers(causal bool) []nn.SequenceLayer {
	return t.blocks(t.Builder, causal, true, nn.Names{"AttentionNorm": "layer_norm1", "FeedForwardNorm": "layer_norm2"},
		nn.Names{"Out": "out_proj"}, nn.Names{"Up": "fc1", "Activation": "activation_fn", "Down": "fc2"})
}

func (t clipTower) head() nn.Layer {
	if t.projection == 0 {
		return nil
	}
	return t.Linear(t.Width, t.projection, false)
}

func clipImages(b *Builder, labels int) Vision {
	if labels > 0 {
		b.fail(checkpoint.Unsupported("architectures", "CLIPForImageClassification"))
	}
	const root = "vision_model."
	t, leave := newCLIPTower(b, "vision_config", root,
		preNormSettings{Width: 768, Inner: 3072, Layers: 12, Heads: 12, Epsilon: 1e-5, Activation: "quick_gelu"})
	defer leave()
	grid := patchGrid{Image: heightAndWidth{224, 224}, Patch: heightAndWidth{32, 32}}
	b.Settings(&grid)
	b.Skip("text_model.*", "text_projection.*")
	model := &nn.VisionTransformer{
		Patches: grid.embedding(b, t.Width, false), Class: b.Vector(t.Width), Positions: b.Vector(grid.tokens(), t.Width),
		EmbeddingNorm: b.LayerNorm(t.Width, t.Epsilon), Blocks: t.layers(false), Norm: b.LayerNorm(t.Width, t.Epsilon), Head: t.head(),
		Names: nn.Names{
			"Patches": root + "embeddings.patch_embedding", "Class": root + "embeddings.class_embedding",
			"Positions": root + "embeddings.position_embedding.weight", "EmbeddingNorm": root + "pre_layrnorm",
			"Blocks": root + "encoder.layers", "Norm": root + "post_layernorm", "Head": "visual_projection",
		},
	}
	if t.whole {
		model.LogitScale = b.blueprint().Add(checkpoint.Tensor{Wide: true}).StandIn
	}
	return Vision{Model: model, Size: grid.size(), Processor: "CLIP", Normalized: true}
}

func clipTexts(b *Builder) Encoder {
	const root = "text_model."
	t, leave := newCLIPTower(b, "text_config", root,
		preNormSettings{Width: 512, Inner: 2048, Layers: 12, Heads: 8, Epsilon: 1e-5, Activation: "quick_gelu"})
	defer leave()
	c := struct {
		Vocabulary int   `json:"vocab_size" check:"positive"`
		Positions  int   `json:"max_position_embeddings" check:"positive"`
		End        int32 `json:"eos_token_id"`
	}{49408, 77, 49407}
	b.Settings(&c)
	b.Skip("vision_model.*", "visual_projection.*", "logit_scale")
	model := &nn.Transformer{
		Embedding: b.Embedding(c.Vocabulary, t.Width), Positions: b.Embedding(c.Positions, t.Width),
		Blocks: t.layers(true), Norm: b.LayerNorm(t.Width, t.Epsilon), Head: t.head(),
		Names: nn.Names{
			"Embedding": root + "embeddings.token_embedding", "Positions": root + "embeddings.position_embedding",
			"Blocks": root + "encoder.layers", "Norm": root + "final_layer_norm", "Head": "text_projection",
		},
	}
	summary := func(ids []int32) int {
		if c.End == 2 { // which the first checkpoints have by mistake; their end token has the highest id
			return slices.Index(ids, slices.Max(ids))
		}
		return max(slices.Index(ids, c.End), 0)
	}
	return Encoder{Model: model, Vocabulary: c.Vocabulary, Context: c.Positions, Summary: summary}
}
