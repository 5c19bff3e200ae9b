package nn

import (
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Masks hide keys from the queries of a [MultiheadAttention]. As in PyTorch's layers, and unlike in oa.Attention, a Bool mask
// hides where it is true. A float one is added to the scores. Either may be nil.
type Masks struct {
	Pairs   *oa.Matrix // PyTorch's attn_mask: [query, key] or [batch*heads, query, key]
	Padding *oa.Matrix // its key_padding_mask: [batch, key]
	Causal  bool       // hides from query i the keys after i, with no need for a matrix
}

// options are for queries [batch, time, head, features]. Explicit ones have only a Mask and a Bias.
func (m Masks) options(q *oa.Matrix, keys int, explicit bool) (o oa.AttentionOptions, err error) {
	batch, queries, heads := q.Size(0), q.Size(1), q.Size(2)
	var masks []*oa.Matrix
	if m.Pairs.Rank() == 3 {
		masks = append(masks, ofShape(multiheadCall, "mask of pairs", m.Pairs, batch*heads, queries, keys).Reshape(batch, heads, queries, keys))
	} else if m.Pairs != nil {
		masks = append(masks, ofShape(multiheadCall, "mask of pairs", m.Pairs, queries, keys))
	}
	if m.Padding != nil {
		masks = append(masks, ofShape(multiheadCall, "mask of padding", m.Padding, batch, keys).Reshape(batch, 1, 1, keys))
	}
	// oa.Attention lines up the last query and key, and PyTorch the first.
	if o.Causal = m.Causal && queries == keys && !explicit; m.Causal && !o.Causal {
		count := func(n int) *oa.Matrix { return oa.Chain(oa.Arange(q.Engine(), oa.I32, n)) }
		masks = append(masks, count(queries).Unsqueeze(1).Lt(count(keys)))
	}
	for _, mask := range masks {
		switch {
		case mask.Err() != nil:
			return o, mask.Err()
		case mask.DType() == oa.Bool:
			o.Mask = joinMasks(o.Mask, mask.Eq(mask.FullLike(0)), (*oa.Matrix).Mul)
		case isFloat(mask):
			o.Bias = joinMasks(o.Bias, mask.Cast(q.DType()), (*oa.Matrix).Add)
		default:
			return o, tensor.Errorf(oa.ErrDType, multiheadCall, "a mask must be Bool or a float type, got %v", mask.DType())
		}
	}
	return o, nil
}

func joinMasks(earlier, next *oa.Matrix, join func(a, b *oa.Matrix) *oa.Matrix) *oa.Matrix {
	if earlier == nil {
		return next
	}
	return join(earlier, next)
}
