package attention

import (
	"cmp"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "RotaryEmbedding", Since: 23, Inputs: run.Count{3, 4}, Build: rotaryEmbedding})
}

func rotaryEmbedding(n *run.Node) run.Kernel {
	heads, declared, interleaved := n.Int("num_heads", 0), n.Int("rotary_embedding_dim", 0), n.Bool("interleaved", false)
	return func(c *run.Call) {
		x := swapped(byHead(c, c.In(0), heads))
		width := cmp.Or(declared, x.Size(3))
		if width < 0 || width > x.Size(3) || width != 2*c.In(1).Size(-1) || width != 2*c.In(2).Size(-1) {
			c.Failf(oa.ErrShape, "caches of shapes %v and %v cannot rotate %d of %d elements", c.In(1).Shape(), c.In(2).Shape(), width, x.Size(3))
		}
		angles := func(cache *oa.Matrix) *oa.Matrix {
			if ids := c.In(3); ids != nil {
				return cache.IndexSelect(ids.Flatten(), 0).Reshape(append(ids.Shape(), width/2)...)
			}
			return cache
		}
		y := x.Narrow(3, 0, width)
		// RoPE pairs the two halves of a head.
		regroup := func(outer, inner int) {
			if interleaved {
				y = y.Reshape(x.Size(0), x.Size(1), x.Size(2), outer, inner).Permute(0, 1, 2, 4, 3).Reshape(y.Shape()...)
			}
		}
		regroup(width/2, 2)
		y = y.RoPE(angles(c.In(1)), angles(c.In(2)))
		regroup(2, width/2)
		if width < x.Size(3) {
			y = dev.Concat(3, y, x.Narrow(3, width, x.Size(3)))
		}
		if c.In(0).Rank() == 4 {
			y = swapped(y)
		}
		c.Return(y.Reshape(c.In(0).Shape()...))
	}
}
