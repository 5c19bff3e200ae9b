package nn

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// ConvNorm is Activation(Norm(Conv(x))). Only Conv must be set.
type ConvNorm struct {
	Conv       Layer `nn:"convolution"`
	Norm       Layer `nn:"normalization"`
	Activation Layer `nn:"activation"`
	Names      Names
}

// Forward maps [batch, in, height, width] to [batch, out, height, width].
func (l *ConvNorm) Forward(x *oa.Matrix) *oa.Matrix {
	if l = guarded(l); l.Conv == nil {
		return missing("nn.ConvNorm", "a Conv")
	}
	return optional(l.Activation, optional(l.Norm, l.Conv.Forward(x)))
}

// State returns the matrices of its parts.
func (l *ConvNorm) State() map[string]*oa.Matrix { return TaggedState(l) }

// MaxPool is oa.MaxPool2d as a layer.
type MaxPool struct{ Options oa.Pool2dOptions }

// Forward pools [batch, channels, height, width].
func (l *MaxPool) Forward(x *oa.Matrix) *oa.Matrix { return x.MaxPool2d(guarded(l).Options) }

// State returns nil.
func (*MaxPool) State() map[string]*oa.Matrix { return nil }

// Residual is Activation(Body(x) + Shortcut(x)). Only Body must be set.
type Residual struct {
	Body       Layer `nn:"layer"`
	Shortcut   Layer `nn:"shortcut"`
	Activation Layer `nn:"activation"`
	Names      Names
}

// Forward takes whatever its parts do.
func (l *Residual) Forward(x *oa.Matrix) *oa.Matrix {
	if l = guarded(l); l.Body == nil {
		return missing("nn.Residual", "a Body")
	}
	return optional(l.Activation, l.Body.Forward(x).Add(optional(l.Shortcut, x)))
}

// State returns the matrices of its parts.
func (l *Residual) State() map[string]*oa.Matrix { return TaggedState(l) }

// Stage is a [Sequential] whose layers are named "layers.0" and so on.
type Stage struct {
	Layers []Layer `nn:"layers"`
	Names  Names
}

// Forward passes x through each layer.
func (l *Stage) Forward(x *oa.Matrix) *oa.Matrix { return Sequential(guarded(l).Layers).Forward(x) }

// State returns the matrices of its layers.
func (l *Stage) State() map[string]*oa.Matrix { return TaggedState(l) }

// ConvNet passes images through its Stem, Pool and Stages, and gives the mean of each channel to its Head. Any of them
// may be absent.
type ConvNet struct {
	Stem   Layer   `nn:"stem"`
	Pool   Layer   `nn:"pool"`
	Stages []Layer `nn:"stages"`
	Head   Layer   `nn:"head"`
	Names  Names
}

// Forward maps [batch, channels, height, width] to [batch, features].
func (l *ConvNet) Forward(x *oa.Matrix) *oa.Matrix {
	const call = "nn.ConvNet"
	if l = guarded(l); slices.Contains(l.Stages, nil) {
		return missing(call, "no nil among its Stages")
	}
	if x = Sequential(l.Stages).Forward(optional(l.Pool, optional(l.Stem, x))); x.Rank() != 4 {
		return wrongShape(call, x, "[batch, channels, height, width] after the stages")
	}
	return optional(l.Head, x.Permute(0, 2, 3, 1).Reshape(x.Size(0), x.Size(2)*x.Size(3), x.Size(1)).Mean(1).Squeeze(1))
}

// State returns the matrices of its parts.
func (l *ConvNet) State() map[string]*oa.Matrix { return TaggedState(l) }
