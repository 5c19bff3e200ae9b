package nn

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// VisionTransformer reads an image as a text whose tokens are a class token and then its patches, and gives the class
// token's last state to its Head. It needs Patches, Class and Positions.
type VisionTransformer struct {
	Patches       Layer           `nn:"patches"`   // to [batch, width, rows, columns]
	Class         *oa.Matrix      `nn:"class"`     // [..., width], with one row
	Positions     *oa.Matrix      `nn:"positions"` // [..., 1 + rows*columns, width]
	EmbeddingNorm Layer           `nn:"embed_norm"`
	Blocks        []SequenceLayer `nn:"layers"`
	Norm          Layer           `nn:"norm"`
	Head          Layer           `nn:"head"`
	// LogitScale is the logarithm of what CLIP multiplies cosines by, or nil. Forward does not use it.
	LogitScale *oa.Matrix `nn:"logit_scale"`
	Names      Names
}

// Forward maps [batch, channels, height, width] to [batch, features].
func (l *VisionTransformer) Forward(pixels *oa.Matrix) *oa.Matrix {
	const call = "nn.VisionTransformer"
	if l = guarded(l); l.Patches == nil || l.Class == nil || l.Positions == nil || slices.Contains(l.Blocks, nil) {
		return missing(call, "Patches, Class, Positions, and no nil among its Blocks")
	}
	x := l.Patches.Forward(pixels)
	batch, width, patches := x.Size(0), x.Size(1), x.Size(2)*x.Size(3)
	if x.Rank() != 4 || l.Positions.Err() == nil && l.Positions.NumElements() != (1+patches)*width {
		return wrongShape(call, x, "[batch, width, rows, columns] after Patches, to suit the positions %v", l.Positions.Shape())
	}
	class := widened(l.Class).Reshape(1, 1, width).RepeatInterleave(batch, 0)
	x = oa.Chain(oa.Concat([]*oa.Matrix{class, widened(x).Permute(0, 2, 3, 1).Reshape(batch, patches, width)}, 1))
	x = optional(l.EmbeddingNorm, x.Add(widened(l.Positions).Reshape(1, 1+patches, width)))
	for i, block := range l.Blocks {
		if own, ours := block.(*Block); ours && i == len(l.Blocks)-1 {
			x = own.forwardAt(x, Pass{}, oa.Chain(oa.FullOf(pixels.Engine(), oa.I32, []int{1}, 0)))
		} else {
			x = block.Forward(x, Pass{})
		}
	}
	return optional(l.Head, optional(l.Norm, x.Narrow(1, 0, 1).Squeeze(1)))
}

// State returns the matrices of its parts.
func (l *VisionTransformer) State() map[string]*oa.Matrix { return TaggedState(l) }
