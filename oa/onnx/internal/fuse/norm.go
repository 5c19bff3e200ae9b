package fuse

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.RegisterShortcut(weightedNorm, "Mul")
	run.RegisterShortcut(biasedNorm, "Add")
}

// norm is weight * x / sqrt(mean(x²) + epsilon) along the last axis.
type norm struct {
	x, weight *run.Value
	epsilon   float64
}

func weightedNorm(c *run.Call) bool {
	n, ok := normOf(c, c.Origin())
	if !ok {
		return false
	}
	weight := c.Of(n.weight).Flatten()
	if x := uncentred(n.x); x != nil {
		return take(c, c.Of(x).LayerNorm(weight, oa.Chain(oa.FullLike(weight, 0)), n.epsilon))
	}
	return take(c, c.Of(n.x).RMSNorm(weight, n.epsilon))
}

func biasedNorm(c *run.Call) bool {
	for side := range 2 {
		n, ok := normOf(c, made(c.Value(side), "Mul"))
		if x, bias := uncentred(n.x), c.Value(1-side); ok && x != nil && isRowOf(bias, x) {
			return take(c, c.Of(x).LayerNorm(c.Of(n.weight).Flatten(), c.Of(bias).Flatten(), n.epsilon))
		}
	}
	return false
}

func normOf(c *run.Call, product *run.Origin) (norm, bool) {
	for side := 0; product != nil && side < 2; side++ {
		x, root := quotient(c, product.In[side])
		sqrt := made(root, "Sqrt")
		if sqrt == nil {
			continue
		}
		mean, epsilon := withNumber(c, made(sqrt.In[0], "Add"))
		if squares := meanOf(mean); squares != nil && isPower(c, squares, x, 2) && isRowOf(product.In[1-side], x) {
			return norm{x, product.In[1-side], epsilon}, true
		}
	}
	return norm{}, false
}

// quotient takes apart a/b, which may be written as a product with 1/b.
func quotient(c *run.Call, v *run.Value) (a, b *run.Value) {
	o := made(v, "Div", "Mul")
	if o != nil && o.Type == "Div" {
		return o.In[0], o.In[1]
	}
	for side := 0; o != nil && side < 2; side++ {
		inverse := made(o.In[side], "Reciprocal", "Div")
		if inverse == nil || inverse.Type == "Div" && number(c, inverse.In[0]) != 1 {
			continue
		}
		if b = inverse.In[len(inverse.In)-1]; sameShape(b, o.In[side]) {
			return o.In[1-side], b
		}
	}
	return nil, nil
}

// meanOf returns that of which v is the mean along the last axis, or nil. The shapes tell which axes were reduced.
func meanOf(v *run.Value) *run.Value {
	o := made(v, "ReduceMean")
	if o == nil {
		return nil
	}
	if shape := o.In[0].Shape(); len(shape) == 0 || !slices.Equal(v.Shape(), append(shape[:len(shape)-1], 1)) {
		return nil
	}
	return o.In[0]
}

// uncentred returns the x of which v is x - mean(x), or nil.
func uncentred(v *run.Value) *run.Value {
	if o := made(v, "Sub"); o != nil && same(meanOf(o.In[1]), o.In[0]) {
		return o.In[0]
	}
	return nil
}

func isRowOf(row, x *run.Value) bool {
	own, shape := row.Shape(), x.Shape()
	return len(own) > 0 && len(own) <= len(shape) && own[len(own)-1] == row.Count() && row.Count() == shape[len(shape)-1] && row.Elem == x.Elem
}
