package family

import (
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func init() { RegisterDecoder("gpt_oss", gptOSS) }

type gptOSSSettings struct {
	llama
	sliding
	routing
	AttentionBias bool    `json:"attention_bias"`
	Alpha         float64 `json:"swiglu_alpha" check:"positive"`
	Limit         float64 `json:"swiglu_limit" check:"positive"`
}

// gptOSS is a mixture of experts with attention sinks, and a window in every other layer.
func gptOSS(b *Builder) Decoder {
	c := gptOSSSettings{
		llama: llama{
			Vocabulary: 201088, Width: 2880, Inner: 2880, Layers: 36, Heads: 64, KeyHeads: 8, HeadWidth: 64, Positions: 131072,
			Epsilon: 1e-5, rope: rope{Theta: 150000},
		},
		sliding: sliding{Window: 128}, routing: routing{Chosen: 4, usualExperts: 128}, AttentionBias: true, Alpha: 1.702, Limit: 7,
	}
	if config := b.blueprint().Config; !config.Has("rope_parameters") && len(b.within(config, "rope_scaling").Values) == 0 {
		c.rope = rope{Type: "yarn", Theta: 150000, Factor: 32, Original: 4096, Exact: true}
	}
	c.read(b, &c)
	return c.decoder(b, func(i int) *nn.Block {
		attention := c.attention(b, c.AttentionBias)
		attention.Sinks, attention.Window = b.Vector(c.Heads), c.windowOf(b, i, i%2 == 0)
		count := c.count(b)
		return c.block(b, attention, &nn.Mixture{
			Router: b.Linear(c.Width, count, true), Experts: c.experts(b, count), TopK: c.Chosen, Normalise: true,
			Names: nn.Names{"Router": "router"},
		})
	})
}

func (c *gptOSSSettings) experts(b *Builder, count int) *nn.Experts {
	l := b.Experts(count, c.Width, c.Inner, true)
	l.Gating = func(gate, up *oa.Matrix) *oa.Matrix {
		gate = gate.ClampMax(c.Limit)
		return gate.Mul(gate.Scale(c.Alpha).Sigmoid()).Mul(up.ClampMin(-c.Limit).ClampMax(c.Limit).AddScalar(1))
	}
	// The checkpoint has inputs before outputs, and the gate's outputs alternate with up's.
	reverse := func(m *oa.Matrix, split []int, shape ...int) *oa.Matrix {
		return m.Reshape(append([]int{count}, split...)...).Permute(0, 3, 2, 1).Contiguous().Reshape(append([]int{count}, shape...)...)
	}
	b.Convert(l.GateUp, []int{count, c.Width, 2 * c.Inner},
		func(m *oa.Matrix) *oa.Matrix { return reverse(m, []int{c.Width, c.Inner, 2}, 2*c.Inner, c.Width) },
		func(m *oa.Matrix) *oa.Matrix { return reverse(m, []int{2, c.Inner, c.Width}, c.Width, 2*c.Inner) })
	b.Convert(l.GateUpBias, []int{count, 2 * c.Inner},
		func(m *oa.Matrix) *oa.Matrix { return reverse(m, []int{1, c.Inner, 2}, 2*c.Inner) },
		func(m *oa.Matrix) *oa.Matrix { return reverse(m, []int{2, c.Inner, 1}, 2*c.Inner) })
	b.Convert(l.Down, []int{count, c.Inner, c.Width}, transpose, transpose)
	return l
}
