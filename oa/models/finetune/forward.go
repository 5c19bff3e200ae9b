package finetune

import (
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Rows and their targets are padded to a multiple of these, so that few sizes need a plan. A spare target costs about
// a third of what a spare token does.
const (
	granule       = 32
	targetGranule = 64
)

// The lines of a row, which have a number for each token.
const (
	lineOfIDs = iota
	lineOfPositions
	lineOfStarts  // of the token's example, which keeps attention within it
	lineOfLengths // of that example
	lineOfTypes
	lineCount
)

// padded takes steps of that unit, and from 32 units on larger ones: 16 for each doubling.
func padded(n, unit int) int {
	unit <<= max(bits.Len(uint(n/unit))-5, 0)
	return (n + unit - 1) / unit * unit
}

// lay puts examples end to end, as I32 [lineCount, time]. The padding is one more example, which no other sees.
func lay(e *oa.Engine, examples []example) *oa.Matrix {
	tokens, _ := count(examples)
	size := padded(tokens, granule)
	values := make([]int32, lineCount*size)
	line := func(which int) []int32 { return values[which*size:][:size] }
	at := 0
	for _, x := range examples {
		copy(line(lineOfIDs)[at:], x.ids)
		copy(line(lineOfTypes)[at:], x.types)
		for i := range x.ids {
			line(lineOfPositions)[at+i], line(lineOfStarts)[at+i], line(lineOfLengths)[at+i] = int32(i), int32(at), int32(len(x.ids))
		}
		at += len(x.ids)
	}
	copy(line(lineOfStarts)[at:], slices.Repeat([]int32{int32(at)}, size-at))
	return oa.Chain(oa.FromSlice(e, []int{lineCount, size}, values))
}

// layTargets returns I32 [2, wanted]: the places in a language model's row whose next tokens are learned, and those tokens.
func layTargets(e *oa.Engine, examples []example) *oa.Matrix {
	tokens, learned := count(examples)
	size := min(padded(learned, targetGranule), padded(tokens, granule))
	places, targets := make([]int32, 0, size), make([]int32, 0, size)
	at := int32(0)
	for _, x := range examples {
		for _, target := range x.targets {
			if target != ignored {
				places, targets = append(places, at), append(targets, target)
			}
			at++
		}
	}
	return oa.Chain(oa.FromSlice(e, []int{2, size}, slices.Concat(places[:size], targets, slices.Repeat([]int32{ignored}, size-learned))))
}

func (t *trainer) passOver(row *oa.Matrix) (tokens *oa.Matrix, _ nn.Pass) {
	line := func(which int) *oa.Matrix { return row.Narrow(0, which, which+1) }
	starts := line(lineOfStarts)
	return line(lineOfIDs), nn.Pass{
		Positions: line(lineOfPositions), Length: line(lineOfLengths), Types: line(lineOfTypes), Mask: starts.Eq(starts.Permute(1, 0)),
		Recompute: t.config.Recompute,
	}
}

// languageLoss returns the sum of the cross-entropies of a row's targets.
func (t *trainer) languageLoss(row, targets *oa.Matrix) *oa.Matrix {
	tokens, pass := t.passOver(row)
	pass.Wanted = targets.Narrow(0, 0, 1).Squeeze(0)
	next := targets.Narrow(0, 1, 2)
	if whole, ours := t.model.Body.(*nn.Transformer); ours {
		return whole.Loss(tokens, next, pass)
	}
	learned := next.Ge(next.FullLike(0)).Cast(oa.F32).Sum(oa.AllAxes)
	return t.model.Body.Forward(tokens, pass).CrossEntropy(next).Mul(learned)
}

// labelLoss returns the sum of the cross-entropies of the examples' labels, and how many the model gets right.
func (t *trainer) labelLoss(examples []example) (loss, right *oa.Matrix) {
	hidden := t.model.Body.Forward(t.passOver(lay(t.engine, examples)))
	rows, labels, at := make([]*oa.Matrix, len(examples)), make([]int32, len(examples)), 0
	for i, x := range examples {
		rows[i], labels[i] = t.model.Head.Forward(hidden.Narrow(1, at, at+len(x.ids))), x.targets[0]
		at += len(x.ids)
	}
	logits, wanted := oa.Chain(oa.Concat(rows, 0)), oa.Chain(oa.FromSlice(t.engine, []int{len(labels)}, labels))
	return logits.CrossEntropy(wanted).Scale(float64(len(labels))), logits.CategoricalAccuracyCount(wanted)
}
