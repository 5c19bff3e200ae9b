package vision

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Every layer takes and gives [batch, channels, height, width], so that a user's own can stand anywhere. But those that
// are rewritten here keep the channels last in memory, and these two views cost nothing.
func lastChannels(x *oa.Matrix) *oa.Matrix  { return x.Permute(0, 2, 3, 1) }
func firstChannels(x *oa.Matrix) *oa.Matrix { return x.Permute(0, 3, 1, 2) }

// rewrite copies the layers that it knows, with what `convolution` makes of each nn.ConvNorm, and shares the others. A
// trace comes to rely on the originals.
func rewrite(layer nn.Layer, convolution func(*nn.ConvNorm) nn.Layer) nn.Layer {
	if v := reflect.ValueOf(layer); v.Kind() == reflect.Pointer && v.IsNil() {
		return layer
	}
	tensor.GuardPointee(layer)
	part := func(l nn.Layer) nn.Layer { return rewrite(l, convolution) }
	parts := func(layers []nn.Layer) []nn.Layer {
		oa.Guard(&layers)
		copies := make([]nn.Layer, len(layers))
		for i, l := range layers {
			copies[i] = part(l)
		}
		return copies
	}
	switch l := layer.(type) {
	case *nn.ConvNet:
		return &nn.ConvNet{Stem: part(l.Stem), Pool: part(l.Pool), Stages: parts(l.Stages), Head: l.Head}
	case *nn.Stage:
		return nn.Sequential(parts(l.Layers))
	case nn.Sequential:
		return nn.Sequential(parts(l))
	case *nn.ConvNorm:
		return convolution(l)
	case *nn.Residual:
		if l.Body != nil {
			return residual(part(l.Body), part(l.Shortcut), pointwise(l.Activation))
		}
	case *nn.MaxPool:
		return maxPool(l)
	}
	return layer
}

func (f fold) layer(o oa.Conv2dOptions) nn.Layer {
	steps := func(pair [2]int) []int { return []int{cmp.Or(pair[0], 1), cmp.Or(pair[1], 1)} }
	return nn.Func(func(x *oa.Matrix) *oa.Matrix {
		args := tensor.Lists(steps(o.Stride), steps(o.Dilation), o.Padding[:])
		return firstChannels(apply("nn.Conv2d", abi.OpPackedConv, args, lastChannels(x), f.filters).Add(f.bias))
	})
}

func apply(name string, op abi.Op, args tensor.Args, a, b *oa.Matrix) *oa.Matrix {
	result, err := tensor.Apply(name, op, args, (*tensor.Tensor)(a), (*tensor.Tensor)(b))
	return oa.Chain((*oa.Matrix)(result), err)
}

// residual runs the shortcut first, so that the sum can be the epilogue of the body's last convolution.
func residual(body, shortcut, activation nn.Layer) nn.Layer {
	return &nn.ConvNorm{Activation: activation, Conv: nn.Func(func(x *oa.Matrix) *oa.Matrix {
		short := x
		if shortcut != nil {
			short = shortcut.Forward(x)
		}
		if x = body.Forward(x); x.Rank() != 4 || short.Rank() != 4 {
			return x.Add(short)
		}
		return firstChannels(lastChannels(x).Add(lastChannels(short)))
	})}
}

// These close over nothing, so their code identifies them.
var elementwise = []nn.Func{(*oa.Matrix).ReLU, (*oa.Matrix).GELU, (*oa.Matrix).GELUTanh, (*oa.Matrix).SiLU}

// pointwise keeps the channels last through an activation, if it is known not to care where they are.
func pointwise(activation nn.Layer) nn.Layer {
	f, _ := activation.(nn.Func)
	if !slices.ContainsFunc(elementwise, func(known nn.Func) bool { return reflect.ValueOf(known).Pointer() == reflect.ValueOf(f).Pointer() }) {
		return activation
	}
	return nn.Func(func(x *oa.Matrix) *oa.Matrix {
		if x.Rank() != 4 {
			return f(x)
		}
		return firstChannels(f(lastChannels(x)))
	})
}

func maxPool(l *nn.MaxPool) nn.Layer {
	return nn.Func(func(x *oa.Matrix) *oa.Matrix {
		// This checks the options. Nothing uses its result, so the plan drops it.
		if plain := l.Forward(x); plain.Err() != nil || x.DType() != oa.F32 {
			return plain
		}
		o := l.Options
		window, padding := []int{1, o.Size[0], o.Size[1], 1}, []int{0, o.Padding[0], o.Padding[1], 0}
		stride := []int{1, cmp.Or(o.Stride[0], o.Size[0]), cmp.Or(o.Stride[1], o.Size[1]), 1}
		args := tensor.Ints(int(abi.Max)).Lists(window, stride, padding, padding)
		least := oa.Chain(oa.Full(x.Engine(), nil, math.Inf(-1)))
		return firstChannels(apply("nn.MaxPool", abi.OpReduceWindow, args, lastChannels(x), least))
	})
}
