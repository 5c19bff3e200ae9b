package family

import (
	"cmp"

	"github.com/scoria-ml/scoria/oa/nn"
)

func init() { RegisterDecoder("phi3", phi3) }

// phi3 is Llama with joined projections. It may turn only a part of each head.
func phi3(b *Builder) Decoder {
	c := struct {
		llama
		sliding
	}{llama: llamaDefaults()}
	c.Vocabulary, c.Width, c.Inner, c.Positions, c.Epsilon, c.end = 32064, 3072, 8192, 4096, 1e-5, []int32{32000}
	c.readSizes(b, &c)

	c.rope = b.rope(rope{Theta: 1e4, Original: 4096})
	if c.rope.Type == "su" || c.rope.Type == "yarn" { // its earlier names
		c.rope.Type = "longrope"
	}
	b.Require(c.rope.Share <= 1, "partial_rotary_factor must be at most 1, got %v", c.rope.Share)
	turning := int(float64(c.HeadWidth) * min(cmp.Or(c.rope.Share, 1), 1))
	c.rope.Share = 1
	c.rotary = b.rotary(c.rope, turning, c.Positions)

	return c.decoder(b, func(i int) *nn.Block {
		attention := &nn.Attention{
			QKV: b.Linear(c.Width, (c.Heads+2*c.KeyHeads)*c.HeadWidth, false), Out: b.Linear(c.Heads*c.HeadWidth, c.Width, false),
			Rotary: c.rotary, Heads: c.Heads, KeyHeads: c.KeyHeads, Window: c.everyWindow(b, i),
		}
		return c.block(b, attention, &nn.GatedMLP{
			GateUp: b.Linear(c.Width, 2*c.Inner, false), Down: b.Linear(c.Inner, c.Width, false),
			Gating: b.Gating("hidden_act", c.Activation),
		})
	})
}
