package nn

import "github.com/scoria-ml/scoria/oa"

// PostNormBlock is a [Block] whose norms follow the sums, as BERT's do. Only Attention and FeedForward must be set.
type PostNormBlock struct {
	Attention        SequenceLayer `nn:"self_attn"`
	AfterAttention   Layer         `nn:"after_attention"` // such as a Dropout, before the sum
	AttentionNorm    Layer         `nn:"self_attn_layer_norm"`
	FeedForward      Layer         `nn:"mlp"`
	AfterFeedForward Layer         `nn:"after_mlp"`
	FeedForwardNorm  Layer         `nn:"final_layer_norm"`
	Names            Names
}

// Forward maps [batch, time, width] to the same shape.
func (l *PostNormBlock) Forward(x *oa.Matrix, pass Pass) *oa.Matrix {
	if l = guarded(l); l.Attention == nil || l.FeedForward == nil {
		return missing("nn.PostNormBlock", "Attention and FeedForward")
	}
	x = optional(l.AttentionNorm, optional(l.AfterAttention, l.Attention.Forward(x, pass)).Add(x))
	return optional(l.FeedForwardNorm, optional(l.AfterFeedForward, l.FeedForward.Forward(x)).Add(x))
}

// State returns the matrices of its parts.
func (l *PostNormBlock) State() map[string]*oa.Matrix { return TaggedState(l) }
