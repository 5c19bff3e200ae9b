package tenzr

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/internal/transform"
)

// Unmapped is the axis, for [Vmap], of an argument or a result that all examples share. It is JAX's None.
const Unmapped = transform.Unmapped

// Vmap turns a function of one example into one of a batch, in the same form. It nests with itself and the other
// transforms, in any order: Vmap(Grad(loss), []int{Unmapped, 0}, nil) gives each example's gradients.
//
// inAxes says along which axis each argument holds the examples, and outAxes where each result gets them. An axis may
// count from the end, or be [Unmapped]. A single axis serves for all, and nil is 0.
//
// Each call calls f once, on stand-ins for one example, and then runs each of its plax operations once for the whole batch.
// So f cannot read values, write in place or Keep. Those operations of package oa that are not elementwise may run
// example by example. A random op with seed 0 draws other numbers for each example, and one with another seed the same.
func Vmap[F Func](f F, inAxes, outAxes []int) F {
	const name = "tenzr.Vmap"
	in, out := slices.Clone(inAxes), slices.Clone(outAxes)
	return transformed(name, f, func(f tensor.Function, args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		return transform.Vmap(name, f, in, out, args)
	})
}
