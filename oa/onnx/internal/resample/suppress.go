package resample

import (
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "NonMaxSuppression", Since: 10, Inputs: run.Count{2, 5}, Build: nonMaxSuppression})
}

// mostBoxes is how many of each class are compared at a time.
const mostBoxes = 256

// survivors takes two blocks of boxes [5, class, box], each followed by its flags [class, box], and the threshold. It
// clears the second's flag where a flagged box of the first ranks higher and overlaps too much. The five are the lower
// corner, the upper one and the rank.
func survivors(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	winner := func(i int) *oa.Matrix { return in[0].Narrow(0, i, i+1).Squeeze(0).Unsqueeze(1) }
	rival := func(i int) *oa.Matrix { return in[2].Narrow(0, i, i+1).Squeeze(0).Unsqueeze(2) }
	area := func(box func(int) *oa.Matrix) *oa.Matrix { return box(2).Sub(box(0)).Mul(box(3).Sub(box(1))) }
	shared := func(i int) *oa.Matrix {
		return winner(i + 2).Minimum(rival(i + 2)).Sub(winner(i).Maximum(rival(i))).ClampMin(0)
	}
	overlap := shared(0).Mul(shared(1))
	beaten := overlap.Div(area(winner).Add(area(rival)).Sub(overlap)).Gt(in[4]).Minimum(winner(4).Lt(rival(4))).Minimum(in[1].Unsqueeze(1))
	return []*oa.Matrix{in[3].Gt(dev.Fold(beaten, abi.Max, 2).Squeeze(2))}, nil
}

// cornersOf returns the boxes as [4, batch, 1, box].
func cornersOf(boxes *oa.Matrix, centred bool) *oa.Matrix {
	a, b := boxes.Narrow(2, 0, 2), boxes.Narrow(2, 2, 4)
	low, high := a.Minimum(b), a.Maximum(b)
	if centred {
		low, high = a.Sub(b.Scale(0.5)), a.Add(b.Scale(0.5))
	}
	return dev.Concat(2, low, high).Permute(2, 0, 1).Unsqueeze(2)
}

// The device compares the boxes. The host reads only flags and their order, from which the result's shape follows.
func nonMaxSuppression(n *run.Node) run.Kernel {
	centred, plan := n.Bool("center_point_box", false), n.Capture(survivors)
	return func(c *run.Call) {
		c.Eager()
		boxes, scores := c.In(0), c.In(1)
		batch, classes := scores.Size(0), scores.Size(1)
		if scores.Rank() != 3 || !slices.Equal(boxes.Shape(), []int{batch, scores.Size(2), 4}) {
			c.Failf(oa.ErrShape, "boxes of shape %v do not fit scores of shape %v", boxes.Shape(), scores.Shape())
		}
		given := func(i int) bool { return c.Has(i) && c.Value(i).Count() > 0 }
		limit, threshold, eligible := 0, 0.0, scores.Eq(scores)
		if given(2) {
			limit = c.Int(2)
		}
		if given(3) {
			if threshold = c.Float(3); !(threshold >= 0 && threshold <= 1) {
				c.Failf(oa.ErrArgument, "iou_threshold must be from 0 to 1, got %v", threshold)
			}
		}
		if given(4) {
			eligible = scores.Gt(c.In(4).Reshape())
		}
		var chosen []int64
		counts := dev.Fold(eligible.Cast(oa.I32), abi.Add, 2)
		if most := c.IntsOf(c.Wrap(dev.Fold(counts, abi.Max)))[0]; most > 0 && limit > 0 {
			// Negated, the scores sort with NaN last.
			order := scores.Neg().ArgSort(2, false).Narrow(2, 0, most)
			s := suppression{c: c, plan: plan, threshold: dev.Scalar(boxes, threshold), block: min(max(1<<bits.Len(uint(most-1)), 16), mostBoxes)}
			corners := dev.Take(cornersOf(boxes, centred), order.Unsqueeze(0), 3).Reshape(4, batch*classes, most)
			positions := c.IntsOf(c.Wrap(order))
			for class, ranks := range s.choose(corners, c.IntsOf(c.Wrap(counts)), limit) {
				for _, rank := range ranks {
					chosen = append(chosen, int64(class/classes), int64(class%classes), int64(positions[class*most+rank]))
				}
			}
		}
		c.Return(c.Must(oa.FromSlice(c.Engine(), []int{len(chosen) / 3, 3}, chosen)))
	}
}

type suppression struct {
	c         *run.Call
	plan      *oa.Plan
	threshold *oa.Matrix
	block     int
}

func (s suppression) meet(winners, kept, rivals, alive *oa.Matrix) *oa.Matrix {
	results, err := s.plan.Run(s.c.Context(), winners, kept, rivals, alive, s.threshold)
	s.c.Check(err)
	return results[0]
}

// settle lets a block's boxes suppress one another. Each round decides at least one more, and a few usually decide all.
func (s suppression) settle(boxes, alive *oa.Matrix) (kept *oa.Matrix, flags []bool) {
	for kept = alive; ; {
		kept = s.meet(boxes, kept, boxes, alive)
		next, err := oa.Read[bool](kept)
		s.c.Check(err)
		if slices.Equal(next, flags) {
			return kept, flags
		}
		flags = next
	}
}

// choose returns the ranks that each class keeps, of its first `counts` corners [4, class, rank].
func (s suppression) choose(corners *oa.Matrix, counts []int, limit int) [][]int {
	e, classes, length := s.c.Engine(), len(counts), dev.RoundUp(corners.Size(2), s.block)
	ranks := dev.Expand(dev.Positions(e, corners.DType(), length, 0), 1, classes, length)
	boxes := dev.Concat(0, dev.Extend(corners, 2, length, 0), ranks)
	eligible := dev.Positions(e, oa.I32, length, 0).Lt(s.c.Must(oa.FromSlice(e, []int{classes, 1}, dev.Convert[int32](counts))))
	chosen := make([][]int, classes)
	var earlier [][2]*oa.Matrix
	for first, open := 0, true; open; first += s.block {
		block, alive := boxes.Slice(2, first, first+s.block), eligible.Slice(1, first, first+s.block)
		for _, other := range earlier {
			alive = s.meet(other[0], other[1], block, alive)
		}
		kept, flags := s.settle(block, alive)
		earlier, open = append(earlier, [2]*oa.Matrix{block, kept}), false
		for class := range chosen {
			for i, flag := range flags[class*s.block:][:s.block] {
				if flag && len(chosen[class]) < limit {
					chosen[class] = append(chosen[class], first+i)
				}
			}
			open = open || len(chosen[class]) < limit && counts[class] > first+s.block
		}
	}
	return chosen
}
