package nn

import (
	"strconv"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Layer is a Module that maps one matrix to another. It will gain no methods.
type Layer interface {
	Module
	// Forward returns a matrix that carries the first error. oa.Chain makes one.
	Forward(x *oa.Matrix) *oa.Matrix
}

// Sequential is a Layer that applies others in turn.
type Sequential []Layer

// Forward passes x through each layer.
func (s Sequential) Forward(x *oa.Matrix) *oa.Matrix {
	oa.Guard(&s)
	for i, layer := range s {
		if layer == nil {
			return failed(tensor.Errorf(oa.ErrArgument, "nn.Sequential", "layer %d is nil", i))
		}
		x = layer.Forward(x)
		tensor.Announce(layerOutput{&s[i], x})
	}
	return x
}

// State names each layer's matrices by its position, as in "0.weight".
func (s Sequential) State() map[string]*oa.Matrix {
	group := Group{}
	for i, layer := range s {
		group[strconv.Itoa(i)] = layer
	}
	return group.State()
}

// Func is a Layer without state. A method of oa.Matrix converts to one: Func((*oa.Matrix).Softplus).
type Func func(x *oa.Matrix) *oa.Matrix

// Forward calls the function.
func (f Func) Forward(x *oa.Matrix) *oa.Matrix {
	if f == nil {
		return failed(tensor.Errorf(oa.ErrArgument, "nn.Func", "the function is nil"))
	}
	return f(x)
}

// State returns nil.
func (Func) State() map[string]*oa.Matrix { return nil }

// ReLU returns oa.ReLU as a layer.
func ReLU() Layer { return Func((*oa.Matrix).ReLU) }

// GELU returns oa.GELU as a layer.
func GELU() Layer { return Func((*oa.Matrix).GELU) }

// SiLU returns oa.SiLU as a layer.
func SiLU() Layer { return Func((*oa.Matrix).SiLU) }

// Tanh returns oa.Tanh as a layer.
func Tanh() Layer { return Func((*oa.Matrix).Tanh) }

// Sigmoid returns oa.Sigmoid as a layer.
func Sigmoid() Layer { return Func((*oa.Matrix).Sigmoid) }

// MaxPool2d returns oa.MaxPool2d as a layer.
func MaxPool2d(options oa.Pool2dOptions) Layer { return &MaxPool{options} }

// AvgPool2d returns oa.AvgPool2d as a layer.
func AvgPool2d(options oa.Pool2dOptions) Layer {
	return Func(func(x *oa.Matrix) *oa.Matrix { return x.AvgPool2d(options) })
}

// Dropout returns a layer that zeroes each element with probability p in training, and does nothing in evaluation.
func Dropout(p float32) Layer { return &dropout{p: p} }

type dropout struct {
	p    float32
	mode Mode
}

func (l *dropout) Forward(x *oa.Matrix) *oa.Matrix {
	if !l.mode.Training() {
		return x
	}
	return x.Dropout(l.p, 0)
}

func (l *dropout) State() map[string]*oa.Matrix {
	tensor.Announce(l)
	return nil
}

// Flatten returns a layer that maps [batch, ...] to [batch, features].
func Flatten() Layer {
	return Func(func(x *oa.Matrix) *oa.Matrix {
		if x.Rank() == 0 {
			return wrongShape("nn.Flatten", x, "[batch, ...]")
		}
		features := 1
		for _, extent := range x.Shape()[1:] {
			features *= extent
		}
		return x.Reshape(x.Size(0), features)
	})
}
