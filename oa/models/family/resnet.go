package family

import (
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func init() { RegisterVision("resnet", resnet) }

type resnetSettings struct {
	StemWidth        int    `json:"embedding_size" check:"positive"`
	Widths           []int  `json:"hidden_sizes"`
	Depths           []int  `json:"depths"`
	Kind             string `json:"layer_type"`
	Activation       string `json:"hidden_act"`
	HalvesFirstStage bool   `json:"downsample_in_first_stage"`
	HalvesFirstLayer bool   `json:"downsample_in_bottleneck"`
}

func resnet(b *Builder, labels int) Vision {
	c := resnetSettings{StemWidth: 64, Widths: []int{256, 512, 1024, 2048}, Depths: []int{3, 4, 6, 3}, Kind: "bottleneck", Activation: "relu"}
	b.Settings(&c)
	b.Refuse("num_channels", "3")
	b.Refuse("layer_type", `"basic"`, `"bottleneck"`)
	b.Require(len(c.Widths) > 0 && len(c.Widths) == len(c.Depths), "hidden_sizes %v and depths %v need an entry for each stage", c.Widths, c.Depths)
	b.Skip("*.num_batches_tracked")
	root := trunk(b, "resnet.", labels)
	activation := b.Activation("hidden_act", c.Activation)
	model := &nn.ConvNet{
		Stem: convNorm(b, 3, c.StemWidth, 7, 2, activation),
		Pool: nn.MaxPool2d(oa.Pool2dOptions{Size: [2]int{3, 3}, Stride: [2]int{2, 2}, Padding: [2]int{1, 1}}),
		Names: nn.Names{
			"Stem": root + "embedder.embedder", "Pool": root + "embedder.pooler", "Stages": root + "encoder.stages", "Head": "classifier.1",
		},
	}
	width, blocks := c.StemWidth, 0
	for i := 0; i < len(c.Widths) && b.blueprint().Err == nil; i++ {
		b.Require(c.Depths[i] > 0 && c.Depths[i] <= maxBlocks-blocks, "depths must be positive, and add up to at most %d", maxBlocks)
		stage, stride := &nn.Stage{}, 1
		if i > 0 || c.HalvesFirstStage {
			stride = 2
		}
		for len(stage.Layers) < c.Depths[i] && b.blueprint().Err == nil {
			stage.Layers = append(stage.Layers, c.block(b, width, c.Widths[i], stride, activation))
			width, stride, blocks = c.Widths[i], 1, blocks+1
		}
		model.Stages = append(model.Stages, stage)
	}
	if labels > 0 {
		model.Head = b.Linear(width, labels, true)
	}
	return Vision{Model: model, Processor: "ConvNext"}
}

// block has ReLU inside it whatever hidden_act says, as transformers' does.
func (c *resnetSettings) block(b *Builder, in, out, stride int, activation nn.Layer) *nn.Residual {
	block := &nn.Residual{Activation: activation}
	if in != out || stride != 1 {
		block.Shortcut = convNorm(b, in, out, 1, stride, nil)
	}
	if c.Kind == "basic" {
		block.Body = nn.Sequential{convNorm(b, in, out, 3, stride, nn.ReLU()), convNorm(b, out, out, 3, 1, nil)}
		return block
	}
	first, second, inner := 1, stride, out/4
	if c.HalvesFirstLayer {
		first, second = stride, 1
	}
	block.Body = nn.Sequential{
		convNorm(b, in, inner, 1, first, nn.ReLU()), convNorm(b, inner, inner, 3, second, nn.ReLU()), convNorm(b, inner, out, 1, 1, nil),
	}
	return block
}

func convNorm(b *Builder, in, out, side, stride int, activation nn.Layer) *nn.ConvNorm {
	placing := oa.Conv2dOptions{Stride: [2]int{stride, stride}, Padding: [2]int{side / 2, side / 2}}
	return &nn.ConvNorm{Conv: b.Conv2d(in, out, [2]int{side, side}, placing, false), Norm: b.BatchNorm(out, 1e-5), Activation: activation}
}
