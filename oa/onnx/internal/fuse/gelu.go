package fuse

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() { run.RegisterShortcut(gelu, "Mul") }

// gelu matches the product of x, a half, and 1+erf(x/√2) or its tanh form, in any order.
func gelu(c *run.Call) bool {
	root := c.Origin()
	for side := range 2 {
		inner := made(root.In[side], "Mul")
		if inner == nil {
			continue
		}
		factors := []*run.Value{root.In[1-side], inner.In[0], inner.In[1]}
		for _, factor := range factors {
			x, activation := gate(c, factor)
			isHalf := func(v *run.Value) bool {
				return number(c, v) == 0.5 && v.Elem == x.Elem && len(v.Shape()) <= len(x.Shape())
			}
			if x != nil && slices.ContainsFunc(factors, isHalf) && slices.ContainsFunc(factors, func(v *run.Value) bool { return same(v, x) }) {
				return keepingLayout(c, x, activation)
			}
		}
	}
	return false
}

// gate returns the x of which v is twice the normal distribution function, and the GELU that uses that form of it.
func gate(c *run.Call, v *run.Value) (*run.Value, func(*oa.Matrix) *oa.Matrix) {
	curve, one := withNumber(c, made(v, "Add"))
	o := made(curve, "Erf", "Tanh")
	if o == nil || one != 1 {
		return nil, nil
	}
	inner, factor := scaled(c, o.In[0])
	if o.Type == "Erf" && near(factor, 1/math.Sqrt2) {
		return inner, (*oa.Matrix).GELU
	}
	if sum := made(inner, "Add"); sum != nil && o.Type == "Tanh" && near(factor, math.Sqrt(2/math.Pi)) {
		for side, x := range sum.In {
			if cube, factor := scaled(c, sum.In[1-side]); near(factor, 0.044715) && isPower(c, cube, x, 3) {
				return x, (*oa.Matrix).GELUTanh
			}
		}
	}
	return nil, nil
}

func isPower(c *run.Call, v, x *run.Value, exponent float64) bool {
	o := made(v, "Pow", "Mul")
	switch {
	case exponent == 1:
		return same(v, x)
	case o == nil:
		return false
	case o.Type == "Pow":
		return same(o.In[0], x) && number(c, o.In[1]) == exponent && sameShape(v, x)
	}
	return same(o.In[0], x) && isPower(c, o.In[1], x, exponent-1) || same(o.In[1], x) && isPower(c, o.In[0], x, exponent-1)
}
