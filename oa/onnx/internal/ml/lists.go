// Package ml has the operators of ai.onnx.ml: forests, linear models, support vectors, and what prepares their inputs.
// Where the specification is silent they follow ONNX Runtime, for which the exporters write.
package ml

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func register(name string, inputs, outputs int, build func(*run.Node) run.Kernel) {
	run.Register(run.Op{Domain: graph.ML, Name: name, Since: 1, Inputs: run.Count{inputs, inputs}, Outputs: outputs, Build: build})
}

// list is an attribute that may have any of several types. One of its slices is in use.
type list struct {
	elem    graph.Elem
	strings []string
	ints    []int
	floats  []float64
}

func (l list) len() int { return len(l.strings) + len(l.ints) + len(l.floats) }

// listOf returns the one attribute that has the prefix and an ending that tells its type.
func listOf(n *run.Node, prefix string) list {
	forms := []list{
		{elem: graph.String, strings: n.Strings(prefix + "strings")},
		{elem: graph.Int64, ints: n.Ints(prefix + "int64s")},
		{elem: graph.Int64, ints: n.Ints(prefix + "ints")},
		{elem: graph.Float, floats: n.Floats(prefix + "floats")},
		listIn(n, n.Tensor(prefix+"tensor")),
	}
	if forms = slices.DeleteFunc(forms, func(l list) bool { return l.len() == 0 }); len(forms) != 1 {
		n.Invalid("it needs exactly one of the attributes %s*", prefix)
	}
	return forms[0]
}

// listIn returns the elements of a tensor, which may be nil.
func listIn(n *run.Node, v *run.Value) list {
	switch {
	case v == nil:
		return list{}
	case v.Elem == graph.String:
		return list{elem: v.Elem, strings: v.Strings}
	case v.DType() < oa.F16:
		return list{elem: v.Elem, ints: n.IntsOf(v)}
	}
	return list{elem: v.Elem, floats: n.FloatsOf(v)}
}

// hold returns the list as a constant.
func (l list) hold(n *run.Node) *run.Value {
	shape := []int{l.len()}
	switch {
	case l.elem == graph.String:
		return run.StringsOf(shape, l.strings)
	case l.elem.DType() < oa.F16:
		return n.Hold(oa.Chain(oa.FromSlice(n.Engine(), shape, dev.Convert[int64](l.ints))).Cast(l.elem.DType()))
	}
	return n.Hold(dev.Floats(n.Engine(), l.elem.DType(), shape, l.floats).Cast(l.elem.DType()))
}

func holdInts(n *run.Node, values []int32, shape ...int) *run.Value {
	return n.Hold(oa.Chain(oa.FromSlice(n.Engine(), shape, values)))
}

func holdFloats(n *run.Node, values []float64, shape ...int) *run.Value {
	return n.Hold(dev.Floats(n.Engine(), oa.F32, shape, values))
}

// pick returns the elements of a list at positions within it.
func pick(c *run.Call, from *run.Value, positions *oa.Matrix) *run.Value {
	if from.Elem != graph.String {
		return c.Wrap(dev.LookUp(c.Of(from), positions))
	}
	picked := make([]string, positions.NumElements())
	for i, position := range c.IntsOf(c.Wrap(positions)) {
		picked[i] = from.Strings[position]
	}
	return run.StringsOf(positions.Shape(), picked)
}

// index finds values in a list. The last of equal keys wins, and a value that is absent has the list's length.
type index struct {
	absent  int
	strings map[string]int
	// Numbers are found by halving.
	keys, positions *run.Value
	ofNaN           int
}

func indexOf(n *run.Node, keys list) index {
	x := index{absent: keys.len(), ofNaN: keys.len()}
	if keys.elem == graph.String {
		x.strings = map[string]int{}
		for i, key := range keys.strings {
			x.strings[key] = i
		}
		return x
	}
	order := make([]int32, keys.len())
	for i := range order {
		if order[i] = int32(i); keys.floats != nil && math.IsNaN(keys.floats[i]) {
			x.ofNaN = i
		}
	}
	slices.SortStableFunc(order, func(a, b int32) int {
		if keys.floats != nil {
			return cmp.Compare(keys.floats[a], keys.floats[b])
		}
		return cmp.Compare(keys.ints[a], keys.ints[b])
	})
	for len(order)&(len(order)-1) != 0 {
		order = append(order, order[len(order)-1])
	}
	x.positions = holdInts(n, order, len(order))
	x.keys = n.Hold(dev.LookUp(n.Of(keys.hold(n)), n.Of(x.positions)))
	return x
}

// find returns the I32 position of each element.
func (x index) find(c *run.Call, v *run.Value) *oa.Matrix {
	if (v.Elem == graph.String) != (x.strings != nil) || v.Kind != run.Tensor {
		c.Failf(oa.ErrDType, "its keys do not match a value of %v", v.Elem)
	}
	if x.strings != nil {
		positions := make([]int32, len(v.Strings))
		for i, text := range v.Strings {
			position, ok := x.strings[text]
			if positions[i] = int32(position); !ok {
				positions[i] = int32(x.absent)
			}
		}
		return c.Must(oa.FromSlice(c.Engine(), v.Shape(), positions))
	}
	keys := c.Of(x.keys)
	wanted := dev.As(c.Of(v), keys.DType())
	at := c.Must(oa.FullOf(c.Engine(), oa.I32, v.Shape(), 0))
	for bit := bits.Len(uint(keys.NumElements())) - 2; bit >= 0; bit-- {
		further := at.AddScalar(float64(int(1) << bit))
		at = dev.LookUp(keys, further).Gt(wanted).Where(at, further)
	}
	found := dev.LookUp(c.Of(x.positions), at).MaskedFill(dev.LookUp(keys, at).Ne(wanted), float64(x.absent))
	return found.MaskedFill(wanted.Ne(wanted), float64(x.ofNaN))
}
