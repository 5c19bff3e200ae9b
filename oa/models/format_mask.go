package models

import (
	"math"
	"math/bits"

	"github.com/scoria-ml/scoria/oa"
)

// mask gives -Inf to the tokens that the format rules out, and may do so in place. Within a string few are ruled out, and
// elsewhere few are not, so it lists whichever are fewer.
func (s *sampler) mask(logits *oa.Matrix) *oa.Matrix {
	words, err := s.constraint.Allowed()
	if err != nil {
		return oa.Chain(nil, err)
	}
	e, size, allowed := logits.Engine(), logits.Size(1), 0
	for _, word := range words {
		allowed += bits.OnesCount64(word)
	}
	listAllowed := allowed <= size/2
	s.listed = s.listed[:0]
	for i, word := range words {
		if !listAllowed {
			word = ^word
		}
		for ; word != 0; word &= word - 1 {
			if id := 64*i + bits.TrailingZeros64(word); id < size {
				s.listed = append(s.listed, int32(id))
			}
		}
	}
	if len(s.listed) == 0 {
		return logits
	}
	column, ids := logits.View(size, 1), oa.Chain(oa.FromSlice(e, []int{len(s.listed)}, s.listed))
	if !listAllowed {
		return oa.Chain(logits, column.SetRows(ids, oa.Chain(oa.Full(e, []int{len(s.listed), 1}, math.Inf(-1)))))
	}
	masked := logits.FullLike(math.Inf(-1))
	return oa.Chain(masked, masked.View(size, 1).SetRows(ids, column.Gather(ids)))
}
