package fuse

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() { run.RegisterShortcut(attention, "MatMul") }

// absorbing is a fill so low that adding a score to it changes nothing.
const absorbing = -1e30

// scores are scale * q·kᵀ + bias.
type scores struct {
	q, kT *run.Value
	scale float64
	bias  *oa.Matrix
	frame []int // the shape to which the bias broadcasts
}

// attention matches softmax(scores)·v. Exporters scale the factors or the product, add or select masks, and may merge
// the batch with the heads for some of the steps.
func attention(c *run.Call) bool {
	weights, zeroesNaN := unguarded(c, regrouped(c.Value(0)))
	softmax := made(weights, "Softmax")
	if softmax == nil || !isLastAxis(softmax) || weights.Count() == 0 {
		return false
	}
	s, ok := scoresOf(c, softmax.In[0], farthest)
	v, shape := c.Value(1), c.Value(0).Shape()
	if !ok || !pairsUp(c.Value(0), v) || s.scale == 0 || math.IsInf(s.scale, 0) || s.q.Count() == 0 || v.Count() == 0 {
		return false
	}
	if s.frame == nil {
		s.frame = shape
	}
	if len(s.frame) > 4 {
		return false
	}
	frame := append(slices.Repeat([]int{1}, 4-len(s.frame)), s.frame...)
	heads := func(x *oa.Matrix) *oa.Matrix {
		return x.Reshape(frame[0], frame[1], x.Size(-2), x.Size(-1)).Permute(0, 2, 1, 3)
	}
	options := oa.AttentionOptions{Scale: s.scale, Bias: s.bias}
	y := heads(c.Of(regrouped(s.q))).Attention(heads(transposed(c, s.kT)), heads(c.Of(regrouped(v))), options)
	if s.bias != nil && !zeroesNaN {
		y = withNaNWhereBlind(y, s.bias)
	}
	shape[len(shape)-1] = y.Size(-1)
	return take(c, y.Permute(0, 2, 1, 3).Reshape(shape...))
}

// withNaNWhereBlind gives a query that sees no key the NaN of a plain softmax, where the fused kernel gives zeros.
func withNaNWhereBlind(y, bias *oa.Matrix) *oa.Matrix {
	shape := append(slices.Repeat([]int{1}, 4-bias.Rank()), bias.Shape()...)
	peaks := bias.Reshape(shape...).Max(3).Reshape(shape[0], shape[1], shape[2], 1).Permute(0, 2, 1, 3)
	return y.Add(peaks.Sub(peaks))
}

// pairsUp reports whether two factors have the same leading axes, so that their product broadcasts nothing.
func pairsUp(a, b *run.Value) bool {
	left, right := a.Shape(), b.Shape()
	rank := len(left)
	return rank >= 2 && len(right) == rank && slices.Equal(left[:rank-2], right[:rank-2]) && left[rank-1] == right[rank-2] && a.Elem == b.Elem
}

// regrouped looks through the reshapes that leave the last two axes alone.
func regrouped(v *run.Value) *run.Value {
	for range farthest {
		o := made(v, "Reshape")
		if o == nil {
			break
		}
		from, to := o.In[0].Shape(), v.Shape()
		if len(from) < 2 || len(to) < 2 || !slices.Equal(from[len(from)-2:], to[len(to)-2:]) {
			break
		}
		v = o.In[0]
	}
	return v
}

// transposed returns the value with its last two axes swapped, from before any copy that was made to swap them.
func transposed(c *run.Call, v *run.Value) *oa.Matrix {
	v = regrouped(v)
	rank := len(v.Shape())
	order := make([]int, rank)
	for i := range order {
		order[i] = i
	}
	order[rank-2], order[rank-1] = rank-1, rank-2
	if o := made(v, "Transpose"); o != nil && slices.Equal(ints(o.Node, "perm"), order) {
		return c.Of(regrouped(o.In[0]))
	}
	return c.Of(v).Permute(order...)
}

// unguarded looks through Where(IsNaN(v), 0, v), with which PyTorch makes a query that sees no key give zeros.
func unguarded(c *run.Call, v *run.Value) (*run.Value, bool) {
	if o := made(v, "Where"); o != nil && number(c, o.In[1]) == 0 && sameShape(v, o.In[2]) {
		if test := made(o.In[0], "IsNaN"); test != nil && same(test.In[0], o.In[2]) {
			return o.In[2], true
		}
	}
	return v, false
}

func isLastAxis(softmax *run.Origin) bool {
	axis := -1
	if softmax.Opset < 13 {
		axis = 1
	}
	axis = integer(softmax.Node, "axis", axis)
	return axis == -1 || axis == len(softmax.In[0].Shape())-1
}

func scoresOf(c *run.Call, v *run.Value, reach int) (scores, bool) {
	v = regrouped(v)
	o := made(v, "MatMul", "Mul", "Div", "Add", "Where")
	if o == nil || reach == 0 {
		return scores{}, false
	}
	if o.Type == "MatMul" {
		q, left := unscaled(c, o.In[0])
		kT, right := unscaled(c, o.In[1])
		return scores{q: q, kT: kT, scale: left * right}, pairsUp(q, kT)
	}
	if x, factor := scaled(c, v); x != nil {
		s, ok := scoresOf(c, x, reach-1)
		if s.scale *= factor; ok && s.bias != nil {
			s.bias = s.bias.Scale(factor)
		}
		return s, ok && factor > 0
	}
	for side := len(o.In) - 2; side < len(o.In) && (o.Type == "Add" || o.Type == "Where"); side++ {
		if !sameShape(o.In[side], v) {
			continue
		}
		if s, ok := scoresOf(c, o.In[side], reach-1); ok && (s.frame == nil || slices.Equal(s.frame, v.Shape())) {
			s.frame = v.Shape()
			return s, s.mask(c, o, side)
		}
	}
	return scores{}, false
}

// mask adds to the bias what an Add or a Where does to the scores, which are its input at that side.
func (s *scores) mask(c *run.Call, o *run.Origin, side int) bool {
	if o.Type == "Add" {
		if term := c.Of(o.In[1-side]); s.bias == nil {
			s.bias = term
		} else {
			s.bias = s.bias.Add(term)
		}
		return true
	}
	fill := o.In[3-side]
	if s.bias == nil {
		s.bias = oa.Chain(oa.FullOf(c.Engine(), fill.DType(), nil, 0))
	}
	choices := [3]*oa.Matrix{c.Of(o.In[0]), c.Of(fill), c.Of(fill)}
	choices[side] = s.bias
	s.bias = oa.Chain(oa.Where(choices[0], choices[1], choices[2]))
	return number(c, fill) <= absorbing
}

func unscaled(c *run.Call, v *run.Value) (*run.Value, float64) {
	if x, factor := scaled(c, v); x != nil {
		return x, factor
	}
	return v, 1
}
