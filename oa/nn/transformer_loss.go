package nn

import (
	"cmp"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

const lossCall = "nn.Transformer.Loss"

// The logits that exist at once: about this many, but enough rows to repay reading the head's weights.
const (
	lossPartLogits = 1 << 23
	lossPartRows   = 128
)

// Loss returns, as F32 [1], the sum of the cross-entropies of Forward's logits at integer targets [batch, time], where
// time shrinks to the pass's Wanted. A negative target is left out. It applies Head and AfterHead to a few hundred rows
// at a time, so the whole logits never exist, and those two must treat each row by itself. It has first derivatives only.
func (l *Transformer) Loss(tokens, targets *oa.Matrix, pass Pass) *oa.Matrix {
	l = guarded(l)
	hidden := l.hidden(lossCall, tokens, pass, func(x *oa.Matrix) *oa.Matrix { return x })
	return matrixOf(tensor.Compose(lossCall, []*tensor.Tensor{(*tensor.Tensor)(hidden), (*tensor.Tensor)(targets)}, func() *tensor.Tensor {
		if hidden.Rank() != 3 || hidden.IsEmpty() || !slices.Equal(targets.Shape(), hidden.Shape()[:2]) {
			const rule = "the targets must be [batch, time] and not empty: hidden states %v, targets %v"
			return (*tensor.Tensor)(failed(tensor.Errorf(oa.ErrShape, lossCall, rule, hidden.Shape(), targets.Shape())))
		}
		return (*tensor.Tensor)(l.lossInParts(hidden.Reshape(1, targets.NumElements(), hidden.Size(2)), targets.Flatten()))
	}))
}

func (l *Transformer) lossInParts(hidden, targets *oa.Matrix) *oa.Matrix {
	// One row shows how many classes there are, and whether the head learns. A plan drops that work.
	probe := l.score(hidden.Detach().Narrow(1, 0, 1))
	targets = matrixOf(tensor.Checked(lossCall, (*tensor.Tensor)(targets), abi.LabelRule, max(probe.Size(-1), 0)))
	if err := cmp.Or(probe.Err(), targets.Err()); err != nil {
		return failed(err)
	}
	rows, most := targets.Size(0), max(lossPartLogits/max(probe.Size(-1), 1), lossPartRows)
	sizes := make([]int, (rows+most-1)/most)
	for i := range sizes {
		sizes[i] = rows*(i+1)/len(sizes) - rows*i/len(sizes)
	}
	parts, err := oa.Split(hidden, sizes, 1)
	if err != nil {
		return failed(err)
	}

	total, first := oa.Chain(oa.Zeros(hidden.Engine(), []int{1})), 0
	for _, part := range parts {
		labels := targets.Narrow(0, first, first+part.Size(1))
		first += part.Size(1)
		loss := func(x *oa.Matrix) *oa.Matrix { return summedCrossEntropy(l.score(x), labels) }
		switch {
		case len(parts) == 1:
			total = total.Add(loss(part))
		case probe.RequiresGrad():
			total = total.Add(recomputed(loss, part))
		default:
			total = total.Add(withEarlyGradient(loss, part))
		}
	}
	return total
}

// summedCrossEntropy takes logits [1, rows, classes]. Its gradient is one pass over them.
func summedCrossEntropy(logits, labels *oa.Matrix) *oa.Matrix {
	rows, classes := labels.Size(0), logits.Size(-1)
	return only(oa.Function{
		Name: lossCall,
		Forward: func(in ...*oa.Matrix) (out, saved []*oa.Matrix, err error) {
			logP, label := in[0].LogSoftmax(-1), in[1]
			losses := logP.GatherLastDim(label.ClampMin(0)).Neg().MaskedFill(label.Lt(label.FullLike(0)), 0)
			return []*oa.Matrix{losses.Sum(oa.AllAxes)}, []*oa.Matrix{logP, label}, nil
		},
		Backward: func(p oa.Pullback) ([]*oa.Matrix, error) {
			logP, label := p.Saved[0], p.Saved[1]
			right := oa.Chain(oa.Arange(logP.Engine(), oa.I32, classes)).Eq(label).Cast(oa.F32)
			slope := logP.Exp().Sub(right).Mul(p.Gradients[0]).MaskedFill(label.Lt(label.FullLike(0)), 0)
			return []*oa.Matrix{slope, nil}, nil
		},
	}.Apply(logits.Cast(oa.F32).Reshape(rows, classes), labels.Cast(oa.I32).Reshape(rows, 1)))
}

// withEarlyGradient is loss(x), for a loss of which nothing else requires grad. It takes the gradient at once, and keeps
// only that.
func withEarlyGradient(loss func(*oa.Matrix) *oa.Matrix, x *oa.Matrix) *oa.Matrix {
	wanted := (*tensor.Tensor)(x).RequiresGrad()
	return only(oa.Function{
		Name: lossCall,
		Forward: func(in ...*oa.Matrix) (out, saved []*oa.Matrix, err error) {
			if !wanted {
				return []*oa.Matrix{loss(in[0])}, nil, nil
			}
			both, err := tensor.ValueAndGrad(lossCall, func(x []*tensor.Tensor) *tensor.Tensor {
				return (*tensor.Tensor)(loss((*oa.Matrix)(x[0])))
			}, []*tensor.Tensor{(*tensor.Tensor)(in[0].Detach())})
			if err != nil {
				return nil, nil, err
			}
			return []*oa.Matrix{(*oa.Matrix)(both[0])}, []*oa.Matrix{(*oa.Matrix)(both[1])}, nil
		},
		Backward: func(p oa.Pullback) ([]*oa.Matrix, error) {
			return []*oa.Matrix{p.Saved[0].Mul(p.Gradients[0])}, nil
		},
	}.Apply(x))
}

// recomputed is f(x), of whose work nothing is kept for the gradient.
func recomputed(f func(*oa.Matrix) *oa.Matrix, x *oa.Matrix) *oa.Matrix {
	return only(oa.Recompute(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		y := f(in[0])
		return []*oa.Matrix{y}, y.Err()
	}, x))
}

func only(results []*oa.Matrix, err error) *oa.Matrix {
	if err != nil {
		return failed(err)
	}
	return results[0]
}
