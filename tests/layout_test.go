package tests

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// layout is a way to lay an array out in storage.
type layout string

const (
	dense      layout = "dense"
	transposed layout = "transposed" // the last two axes are swapped
	padded     layout = "padded"     // with a margin on every axis
	scrambled  layout = "scrambled"  // padded, with the axes reversed
	spaced     layout = "spaced"     // every second element
)

var layouts = []layout{dense, dense, transposed, padded, scrambled, spaced}

// placed is an array in some layout, which can be put on any engine.
type placed func(*oa.Engine) *oa.Matrix

// in lays the array out. The gaps hold values that spoil any result that reads them.
func (a array) in(l layout) placed {
	rank := len(a.shape)
	order, stored, margin := make([]int, rank), slices.Clone(a.shape), 0
	for axis := range order {
		order[axis] = axis
	}
	switch {
	case l == transposed && rank > 1:
		slices.Reverse(order[rank-2:])
	case l == scrambled:
		slices.Reverse(order)
		margin = 1
	case l == padded:
		margin = 1
	}
	for axis := range stored {
		stored[axis] += 2 * margin
	}
	stored = permutation(stored, order)
	step := 1
	if l == spaced && rank < 8 {
		step = 2
	}

	poison := 1.0
	if isFloat(a.dtype) {
		poison = math.NaN()
	}
	storage := array{a.dtype, stored, slices.Repeat([]float64{poison}, count(stored)*step)}
	for flat, index := range positions(a.shape) {
		at := 0
		for axis, extent := range stored {
			at = at*extent + index[order[axis]] + margin
		}
		storage.data[at*step+step-1] = a.data[flat]
	}
	data := storage.bytes()

	return func(e *oa.Engine) *oa.Matrix {
		m := oa.Chain(oa.FromBytes(e, a.dtype, []int{count(stored), step}, data))
		m = m.Narrow(1, step-1, step).View(stored...).Permute(order...)
		for axis, extent := range a.shape {
			m = m.Narrow(axis, margin, margin+extent)
		}
		return m
	}
}

func placeAll(e *oa.Engine, inputs []placed) []*oa.Matrix {
	matrices := make([]*oa.Matrix, len(inputs))
	for i, place := range inputs {
		matrices[i] = place(e)
	}
	return matrices
}
