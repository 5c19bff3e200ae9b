package oa

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// NoGrad runs f without recording gradients on the calling goroutine. There, tensors that require grad may be written
// in place.
//
// The layers of package nn evaluate inside f, unless nn.Train has been called on them. So they do on every goroutine that
// f starts, directly or not, for as long as it lives, though such a goroutine records gradients. The profiler label
// "scoria.nograd" carries this, beside the program's own.
func NoGrad(f func() error) error {
	if f == nil {
		return tensor.Errorf(ErrArgument, "oa.NoGrad", "the function is nil")
	}
	return tensor.NoGrad(f)
}

// RequiresGrad reports whether gradients flow to or through the matrix.
func (m *Matrix) RequiresGrad() bool { return m.details().RequiresGrad != 0 }

// IsLeaf reports whether no recorded op made the matrix.
func (m *Matrix) IsLeaf() bool { return m.GradFn() == nil }

// SetRequiresGrad starts or stops tracking a float leaf. Stopping keeps its accumulator.
func (m *Matrix) SetRequiresGrad(on bool) error {
	action := abi.Untrack
	if on {
		action = abi.Track
	}
	return m.do("oa.Matrix.SetRequiresGrad", action)
}

// Backward adds the gradient of a one-element matrix into the accumulators of its leaves, and frees the graph.
// If a value that a gradient needs has been overwritten, it fails and changes no accumulator.
func (m *Matrix) Backward() error { return m.do("oa.Matrix.Backward", abi.Backward) }

// GradMatrix returns a view of the leaf's accumulator. While there is none, the result is empty and carries
// [ErrArgument].
func (m *Matrix) GradMatrix() *Matrix {
	const name = "oa.Matrix.GradMatrix"
	gradient, err := m.core().Do(name, abi.GetGradient, nil)
	if gradient == nil && err == nil {
		err = tensor.Errorf(ErrArgument, name, "no gradient has been accumulated for this matrix")
	}
	return Chain(result(gradient, err))
}

// MutGradMatrix is [Matrix.GradMatrix], but first makes an accumulator of zeros if there is none.
func (m *Matrix) MutGradMatrix() *Matrix {
	return Chain(result(m.core().Do("oa.Matrix.MutGradMatrix", abi.NeedGradient, nil)))
}

// AccumulateGrad adds g, which has as many elements, into the leaf's accumulator.
func (m *Matrix) AccumulateGrad(g *Matrix) error {
	_, err := m.core().Do("oa.Matrix.AccumulateGrad", abi.AddGradient, g.core())
	return err
}

// ZeroGrad fills the accumulator with zeros, if there is one. Optimisers then skip the matrix until a gradient reaches it.
func (m *Matrix) ZeroGrad() error { return m.do("oa.Matrix.ZeroGrad", abi.ZeroGradient) }

// Detach returns a view that is outside any gradient graph.
func (m *Matrix) Detach() *Matrix { return Chain(apply("oa.Matrix.Detach", abi.OpDetach, none, m)) }

// DetachForGradAttach makes this very matrix a new leaf with no accumulator, tracked or not.
func (m *Matrix) DetachForGradAttach(requiresGrad bool) error {
	const name = "oa.Matrix.DetachForGradAttach"
	if err := m.do(name, abi.Cut); err != nil || !requiresGrad {
		return err
	}
	return m.do(name, abi.Track)
}

// GradNode is a recorded op.
type GradNode struct{ op string }

// GradFn returns the recorded op that made the matrix, or nil for a leaf.
func (m *Matrix) GradFn() *GradNode {
	details, ok := m.core().Details()
	if !ok || details.IsLeaf != 0 {
		return nil
	}
	return &GradNode{abi.Text(details.Producer[:])}
}

// String returns the op's name, or "leaf" for nil.
func (n *GradNode) String() string {
	if n == nil {
		return "leaf"
	}
	return n.op
}

// AutogradMeta is the live gradient state of one matrix.
type AutogradMeta struct{ of *Matrix }

// MutAutograd returns the matrix's gradient state.
func (m *Matrix) MutAutograd() AutogradMeta { return AutogradMeta{m} }

// RequiresGrad is the matrix's [Matrix.RequiresGrad].
func (a AutogradMeta) RequiresGrad() bool { return a.of.RequiresGrad() }

// SetRequiresGrad is the matrix's [Matrix.SetRequiresGrad].
func (a AutogradMeta) SetRequiresGrad(on bool) error { return a.of.SetRequiresGrad(on) }

// GradFn is the matrix's [Matrix.GradFn].
func (a AutogradMeta) GradFn() *GradNode { return a.of.GradFn() }

// GradMatrix is the matrix's [Matrix.GradMatrix].
func (a AutogradMeta) GradMatrix() *Matrix { return a.of.GradMatrix() }
