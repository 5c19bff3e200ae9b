package family

import (
	"encoding/json"
	"image"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/vision"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Vision describes a model that reads images.
type Vision struct {
	// Model maps pixels [batch, 3, height, width] to a row for each image.
	Model nn.Layer
	// Size is the only width and height that it reads, or zero if any will do.
	Size image.Point
	// Processor stands in where preprocessor_config.json names no class: "ViT", "DeiT", "ConvNext" or "CLIP".
	Processor string
	// Normalized vectors are scaled to a length of one.
	Normalized bool
}

// RegisterVision is [RegisterDecoder] for models.LoadImageClassifier and models.LoadImageEncoder. The model's rows are
// the logits of that many labels, or with zero labels the images' vectors.
func RegisterVision(modelType string, build func(b *Builder, labels int) Vision) {
	if build != nil {
		vision.Families.Register(modelType, func(b *checkpoint.Blueprint) vision.Family {
			return func(labels int) vision.Description { return vision.Description(build(&Builder{b}, labels)) }
		})
	}
}

// Conv2d returns a convolution from in channels to out, by filters of that height and width. It is held in F32.
func (b *Builder) Conv2d(in, out int, size [2]int, placing oa.Conv2dOptions, biased bool) *nn.Conv2d {
	l := &nn.Conv2d{Weight: b.Vector(out, in, size[0], size[1]), Options: placing}
	if biased {
		l.Bias = b.Vector(out)
	}
	return l
}

// BatchNorm returns a norm over that many channels.
func (b *Builder) BatchNorm(channels int, epsilon float64) *nn.BatchNorm {
	return &nn.BatchNorm{
		Weight: b.Vector(channels), Bias: b.Vector(channels), RunningMean: b.Vector(channels), RunningVar: b.Vector(channels),
		Epsilon: epsilon, Momentum: 0.1,
	}
}

// heightAndWidth is written as a list of two, or as one number for both.
type heightAndWidth [2]int

func (s *heightAndWidth) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &s[0]) == nil {
		s[1] = s[0]
		return nil
	}
	return json.Unmarshal(text, (*[2]int)(s))
}

// patchGrid is how a transformer cuts an image.
type patchGrid struct {
	Image heightAndWidth `json:"image_size"`
	Patch heightAndWidth `json:"patch_size"`
}

// tokens counts the class token too.
func (g patchGrid) tokens() int {
	return 1 + g.Image[0]/max(g.Patch[0], 1)*(g.Image[1]/max(g.Patch[1], 1))
}

func (g patchGrid) embedding(b *Builder, width int, biased bool) *nn.Conv2d {
	b.Refuse("num_channels", "3")
	fits := min(g.Patch[0], g.Patch[1]) > 0 && g.Patch[0] <= g.Image[0] && g.Patch[1] <= g.Image[1] && max(g.Image[0], g.Image[1]) <= vision.MaxSide
	b.Require(fits, "image_size %v must be at most %d, and patch_size %v must fit into it", g.Image, vision.MaxSide, g.Patch)
	return b.Conv2d(3, width, g.Patch, oa.Conv2dOptions{Stride: g.Patch}, biased)
}

func (g patchGrid) size() image.Point { return image.Pt(g.Image[1], g.Image[0]) }

// preNormSettings are those of a ViT's blocks, and of both of CLIP's towers.
type preNormSettings struct {
	Width      int     `json:"hidden_size" check:"positive"`
	Inner      int     `json:"intermediate_size" check:"positive"`
	Layers     int     `json:"num_hidden_layers" check:"positive"`
	Heads      int     `json:"num_attention_heads" check:"positive"`
	Epsilon    float64 `json:"layer_norm_eps" check:"positive"`
	Activation string  `json:"hidden_act"`
}

// blocks gives each the same names, for itself, its attention and its MLP.
func (c preNormSettings) blocks(b *Builder, causal, biased bool, block, attention, mlp nn.Names) []nn.SequenceLayer {
	b.Require(c.Width%c.Heads == 0, "hidden_size %d is no multiple of num_attention_heads %d", c.Width, c.Heads)
	return b.Blocks(c.Layers, func(int) nn.SequenceLayer {
		return &nn.Block{
			AttentionNorm: b.LayerNorm(c.Width, c.Epsilon),
			Attention: &nn.Attention{
				Q: b.Linear(c.Width, c.Width, biased), K: b.Linear(c.Width, c.Width, biased), V: b.Linear(c.Width, c.Width, biased),
				Out: b.Linear(c.Width, c.Width, true), Heads: c.Heads, Bidirectional: !causal, Names: attention,
			},
			FeedForwardNorm: b.LayerNorm(c.Width, c.Epsilon),
			FeedForward: &nn.MLP{
				Up: b.Linear(c.Width, c.Inner, true), Activation: b.Activation("hidden_act", c.Activation), Down: b.Linear(c.Inner, c.Width, true),
				Names: mlp,
			},
			Names: block,
		}
	})
}

// trunk returns what the names of a classifier's body start with. Without labels that is nothing, and the checkpoint
// may still be a classifier's.
func trunk(b *Builder, prefix string, labels int) string {
	if labels > 0 {
		return prefix
	}
	b.Alias("", prefix)
	b.Skip("classifier.*")
	return ""
}
