package nn

import (
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// LoRA is a projection plus a change of low rank: Base(x) + Scale*B(A(x)). Base's matrices keep their names.
type LoRA struct {
	Base  *Linear `nn:""`
	A     *Linear `nn:"lora_A"` // to the rank
	B     *Linear `nn:"lora_B"`
	Scale float64
}

// NewLoRA wraps a projection, and at first changes nothing: A starts as a [Linear] does, and B at zero. Scale is
// alpha/rank.
func NewLoRA(base *Linear, rank int, alpha float64, opts ...Option) (*LoRA, error) {
	const call = "nn.NewLoRA"
	weight := orEmpty(base).Weight
	if err := (*tensor.Tensor)(weight).Check(call); err != nil {
		return nil, err
	}
	b := newBuilder(call, weight.Engine(), opts)
	down, up := b.fanIn(rank, weight.Size(1)), b.constant(0, weight.Size(0), rank)
	return finish(b, &LoRA{base, &Linear{Weight: down}, &Linear{Weight: up}, alpha / float64(rank)})
}

// Forward maps [..., in] to [..., out].
func (l *LoRA) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	// In this order a plan fuses the sums and what follows them into Base's products, for the gradient too. Those have
	// enough arithmetic to hide the wait for memory.
	change := l.change(x)
	return l.Base.Forward(x).Add(change)
}

func (l *LoRA) change(x *oa.Matrix) *oa.Matrix {
	if orEmpty(l.B).Bias != nil {
		return l.B.Forward(l.A.Forward(x)).Scale(l.Scale)
	}
	// Scaling the few values of the rank spares the gradient a pass over the result's.
	return l.B.Forward(l.A.Forward(x).Scale(l.Scale))
}

// Merged returns one F32 projection that gives the same results. Its matrices are new, and frozen.
func (l *LoRA) Merged() (*Linear, error) {
	l = orEmpty(l)
	base, a, b := orEmpty(l.Base), orEmpty(l.A), orEmpty(l.B)
	wide := func(m *oa.Matrix) *oa.Matrix { return m.Detach().Cast(oa.F32) }
	merged := &Linear{}
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		merged.Weight = wide(b.Weight).MatMul(wide(a.Weight)).Scale(l.Scale).Add(wide(base.Weight))
		if base.Bias == nil && a.Bias == nil && b.Bias == nil || merged.Weight.Err() != nil {
			return []*oa.Matrix{merged.Weight}, merged.Weight.Err()
		}
		// An affine map's bias is what it makes of zero.
		zero := oa.Chain(oa.Zeros(merged.Weight.Engine(), []int{merged.Weight.Size(1)}))
		merged.Bias = l.Forward(zero).Detach()
		return []*oa.Matrix{merged.Weight, merged.Bias}, merged.Bias.Err()
	})
	if err != nil {
		return nil, err
	}
	return merged, nil
}

// State returns Base's matrices, "lora_A.weight" and "lora_B.weight".
func (l *LoRA) State() map[string]*oa.Matrix { return TaggedState(l) }
