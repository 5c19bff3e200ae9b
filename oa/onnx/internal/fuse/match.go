// Package fuse recognises what exporters spell out, and gives it to the engine's fused kernels.
//
// Weights are packed at load, by patterns. All else is a shortcut during a trace, where ranks and scalars are known.
package fuse

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// farthest bounds a walk back through a graph, so that a long chain costs no more than its length.
const farthest = 8

// bare looks through the nodes that change nothing.
func bare(v *run.Value) *run.Value {
	for range farthest {
		o := v.Origin()
		if o == nil || o.Type != "Identity" && o.Type != "Cast" && o.Type != "CastLike" || o.In[0].Elem != v.Elem {
			break
		}
		v = o.In[0]
	}
	return v
}

// made returns the node that made the value if it has one of those types, and else nil.
func made(v *run.Value, types ...string) *run.Origin {
	if v == nil {
		return nil
	}
	if o := bare(v).Origin(); o != nil && slices.Contains(types, o.Type) {
		return o
	}
	return nil
}

func same(a, b *run.Value) bool { return a != nil && b != nil && bare(a) == bare(b) }

func isFloat(v *run.Value) bool { return v.DType() >= oa.F16 }

func sameShape(a, b *run.Value) bool { return slices.Equal(a.Shape(), b.Shape()) }

// number returns NaN unless the value is one known number.
func number(c *run.Call, v *run.Value) float64 {
	if !v.IsKnown() || v.Count() != 1 {
		return math.NaN()
	}
	return c.FloatsOf(v)[0]
}

// near allows for a constant that was written with a few digits fewer than F32 has.
func near(x, want float64) bool { return math.Abs(x-want) <= 2e-7*math.Abs(want) }

// withNumber takes apart a commutative node, one of whose inputs is a number that leaves the shape as it is.
func withNumber(c *run.Call, o *run.Origin) (*run.Value, float64) {
	for i := 0; o != nil && i < 2; i++ {
		other := o.In[1-i]
		if x := number(c, o.In[i]); !math.IsNaN(x) && len(o.In[i].Shape()) <= len(other.Shape()) && other.Elem == o.In[i].Elem {
			return other, x
		}
	}
	return nil, math.NaN()
}

// scaled takes apart a product or a quotient with a number, and returns nil for anything else.
func scaled(c *run.Call, v *run.Value) (*run.Value, float64) {
	o := made(v, "Mul", "Div")
	x, factor := withNumber(c, o)
	switch {
	case x == nil || !isFloat(x):
		return nil, 0
	case o.Type == "Mul":
		return x, factor
	case x == o.In[0]:
		return x, 1 / factor
	}
	return nil, 0
}

// take sets the output, unless the fused op has refused what the plain ones may accept.
func take(c *run.Call, y *oa.Matrix) bool {
	if y.Err() == nil {
		c.Return(y)
	}
	return y.Err() == nil
}

func apply(name string, op abi.Op, args tensor.Args, a, b *oa.Matrix) *oa.Matrix {
	result, err := tensor.Apply(name, op, args, (*tensor.Tensor)(a), (*tensor.Tensor)(b))
	return oa.Chain((*oa.Matrix)(result), err)
}
