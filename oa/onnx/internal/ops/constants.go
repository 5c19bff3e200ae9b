package ops

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Identity", 1, inputs{1, 1}, 1, inspects, plain(func(c call) { c.SetValue(0, c.Value(0)) })},
		{"Constant", 1, inputs{0, 0}, 1, inspects, constant},
		{"ConstantOfShape", 9, inputs{1, 1}, 1, computes, constantOfShape},
		{"Shape", 1, inputs{1, 1}, 1, inspects, shapeOf},
		{"Size", 1, inputs{1, 1}, 1, inspects, plain(sizeOf)},
		{"Range", 11, inputs{3, 3}, 1, computes, rangeOf},
		{"EyeLike", 9, inputs{1, 1}, 1, computes, eyeLike},
		{"OneHot", 9, inputs{3, 3}, 1, moves, oneHot},
	})
}

func knownInts(list []int) *run.Value {
	return run.Known([]int{len(list)}, mapped(list, func(x int) int64 { return int64(x) }))
}

func constant(n *run.Node) kernel {
	floats, strings := mapped(n.Floats("value_floats"), func(x float64) float32 { return float32(x) }), n.Strings("value_strings")
	var given []*run.Value
	for name, v := range map[string]*run.Value{
		"value":         n.Tensor("value"),
		"sparse_value":  n.Tensor("sparse_value"),
		"value_int":     run.Known(nil, []int64{int64(n.Int("value_int", 0))}),
		"value_ints":    knownInts(n.Ints("value_ints")),
		"value_float":   run.Known(nil, []float32{float32(n.Float("value_float", 0))}),
		"value_floats":  run.Known([]int{len(floats)}, floats),
		"value_string":  run.StringsOf(nil, []string{n.String("value_string", "")}),
		"value_strings": run.StringsOf([]int{len(strings)}, strings),
	} {
		if n.Has(name) {
			given = append(given, v)
		}
	}
	if len(given) != 1 {
		n.Invalid("it must have one value, and has %d", len(given))
	}
	return func(c call) { c.SetValue(0, given[0]) }
}

func constantOfShape(n *run.Node) kernel {
	value := n.Tensor("value")
	if value == nil {
		value = run.Known(nil, []float32{0})
	}
	if value.Count() != 1 || value.Elem == graph.String {
		n.Invalid("the value must be one number, got %v of shape %v", value.Elem, value.Shape())
	}
	return func(c call) { c.SetAs(0, broadcast(c.Of(value).Reshape(), c.extents(0)...), value.Elem) }
}

// clamped counts a negative position from the end, and keeps it within bounds.
func clamped(position, extent, low, high int) int {
	if position < 0 {
		position += extent
	}
	return min(max(position, low), high)
}

func shapeOf(n *run.Node) kernel {
	start, end := n.Int("start", 0), n.Int("end", maxRank)
	return func(c call) {
		shape := c.tensor(0).Shape()
		first := clamped(start, len(shape), 0, len(shape))
		c.SetValue(0, knownInts(shape[first:clamped(end, len(shape), first, len(shape))]))
	}
}

func sizeOf(c call) { c.SetValue(0, run.Known(nil, []int64{int64(c.tensor(0).Count())})) }

// stash reads the type in which an operator computes at least.
func stash(n *run.Node) oa.DType {
	elem := n.Elem("stash_type", graph.Float)
	if elem.Narrow() || elem.DType() < oa.F16 {
		n.Unsupported("stash_type %v", elem)
	}
	return elem.DType()
}

func rangeOf(n *run.Node) kernel {
	least := max(stash(n), oa.F32)
	return func(c call) {
		c.alike(0, 1, 2)
		if c.Float(2) == 0 {
			c.Failf(oa.ErrArgument, "the step must not be zero")
		}
		start, dtype := c.single(0), c.Value(0).DType()
		if dtype == oa.F16 || dtype == oa.BF16 {
			start = start.Cast(least)
		}
		steps := c.counting(start.DType(), rangeLength(c, start.DType()), 0, 1)
		c.Return(cast(steps.Mul(cast(c.single(2), start.DType())).Add(start), dtype))
	}
}

func rangeLength(c call, dtype oa.DType) int {
	if dtype < oa.F16 {
		return c.extent(stepsBetween(c.Int(0), c.Int(1), c.Int(2)))
	}
	length := c.Float(1) - c.Float(0)
	if dtype == oa.F32 {
		length = float64(float32(length))
	}
	steps := math.Ceil(length / c.Float(2))
	c.need(steps <= maxExtent, "the range must have at most %d elements", maxExtent)
	return int(max(steps, 0))
}

// stepsBetween counts the positions from start up to end, for any three integers.
func stepsBetween(start, end, step int) int {
	if step < 0 {
		start, end, step = end, start, -step
	}
	if end <= start {
		return 0
	}
	return int(min((uint64(end-start)-1)/uint64(step)+1, math.MaxInt))
}

// typeOr reads an attribute that names one of the engine's types. Its default is the type of the first input.
func typeOr(n *run.Node, name string, fallback graph.Elem) func(c call) oa.DType {
	elem := n.Elem(name, fallback)
	if elem.Narrow() || elem == graph.String {
		n.Unsupported("%s %v", name, elem)
	}
	return func(c call) oa.DType {
		if elem == graph.Undefined {
			return c.In(0).DType()
		}
		return elem.DType()
	}
}

// diagonals numbers those of a matrix: 0 is the main one, and 1 lies above it.
func diagonals(c call, rows, columns int) matrix {
	return c.counting(oa.I32, columns, 1, 2).Sub(c.counting(oa.I32, rows, 0, 2))
}

func eyeLike(n *run.Node) kernel {
	dtype, k := typeOr(n, "dtype", graph.Undefined), n.Int("k", 0)
	return func(c call) {
		x := c.ranked(0, 2, 2)
		c.Return(cast(is(diagonals(c, x.Size(0), x.Size(1)), float64(k)), dtype(c)))
	}
}

func oneHot(n *run.Node) kernel {
	given := n.Int("axis", -1)
	return func(c call) {
		depth, indices, values := c.extent(c.Int(1)), cast(c.Call.In(0), oa.I64), c.shaped(2, 2)
		rank := c.ok(indices).Rank() + 1
		axis := c.Axis(given, rank)
		places := fromStart(indices, depth).Reshape(slices.Insert(indices.Shape(), axis, 1)...)
		c.Return(places.Eq(c.counting(oa.I64, depth, axis, rank)).Where(values.Narrow(0, 1, 2), values.Narrow(0, 0, 1)))
	}
}
