package nn

import (
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// MLP is Down(Activation(Up(x))).
type MLP struct {
	Up         Layer `nn:"up_proj"`
	Activation Layer `nn:"act_fn"`
	Down       Layer `nn:"down_proj"`
	Names      Names
}

// Forward maps [..., width] to the same shape.
func (l *MLP) Forward(x *oa.Matrix) *oa.Matrix {
	if l = guarded(l); l.Up == nil || l.Down == nil {
		return missing("nn.MLP", "Up and Down")
	}
	return l.Down.Forward(optional(l.Activation, l.Up.Forward(x)))
}

// State returns the matrices of its parts.
func (l *MLP) State() map[string]*oa.Matrix { return TaggedState(l) }

// Gating joins the two projections of a gated layer. Nil is SwiGLU: the SiLU of gate, times up.
type Gating func(gate, up *oa.Matrix) *oa.Matrix

func (g Gating) apart(gate, up *oa.Matrix) *oa.Matrix {
	if g == nil {
		return gate.SiLU().Mul(up)
	}
	return g(gate, up)
}

// together takes the gate and up side by side.
func (g Gating) together(both *oa.Matrix) *oa.Matrix {
	if g == nil {
		return both.SwiGLU()
	}
	half := both.Size(-1) / 2
	halves, err := oa.Split(both, []int{half, half}, -1)
	if err != nil {
		return failed(err)
	}
	return g(halves[0], halves[1])
}

// GatedMLP is Down(Gating(Gate(x), Up(x))). It needs Down, and either GateUp or both Gate and Up.
type GatedMLP struct {
	Gate   Layer `nn:"gate_proj"`
	Up     Layer `nn:"up_proj"`
	GateUp Layer `nn:"gate_up_proj"` // to the gate, then up
	Down   Layer `nn:"down_proj"`
	Gating Gating
	Names  Names
}

// Forward maps [..., width] to the same shape.
func (l *GatedMLP) Forward(x *oa.Matrix) *oa.Matrix {
	switch l = guarded(l); {
	case l.Down == nil || l.GateUp == nil && (l.Gate == nil || l.Up == nil):
		return missing("nn.GatedMLP", "Down, and either GateUp or Gate and Up")
	case l.GateUp != nil:
		return l.Down.Forward(l.Gating.together(l.GateUp.Forward(x)))
	}
	gate, up := l.Gate.Forward(x), l.Up.Forward(x)
	join := func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		return []*oa.Matrix{l.Down.Forward(l.Gating.apart(in[0], in[1]))}, nil
	}
	// The gating's values are a third of what a block would keep for its gradient. A plan computes them again in about the
	// time that it would take to read them, and drops the projection's second product, which nothing reads.
	if l.Gating == nil && isProjection(l.Down) && tensor.Tracing() && gate.RequiresGrad() {
		return only(oa.Recompute(join, gate, up))
	}
	return only(join(gate, up))
}

func isProjection(l Layer) bool {
	switch l.(type) {
	case *Linear, *LoRA:
		return true
	}
	return false
}

// State returns the matrices of its parts.
func (l *GatedMLP) State() map[string]*oa.Matrix { return TaggedState(l) }

// Scale is a Layer that multiplies by itself.
type Scale float64

// Forward returns x itself for a scale of 1.
func (s Scale) Forward(x *oa.Matrix) *oa.Matrix {
	if s == 1 {
		return x
	}
	return x.Scale(float64(s))
}

// State returns nil.
func (Scale) State() map[string]*oa.Matrix { return nil }

// SoftCap is a Layer that bounds its input smoothly by itself.
type SoftCap float64

// Forward returns c*tanh(x/c).
func (c SoftCap) Forward(x *oa.Matrix) *oa.Matrix {
	return x.DivScalar(float64(c)).Tanh().Scale(float64(c))
}

// State returns nil.
func (SoftCap) State() map[string]*oa.Matrix { return nil }
