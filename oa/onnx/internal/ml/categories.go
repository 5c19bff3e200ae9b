package ml

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register("LabelEncoder", 1, 1, labelEncoder)
	register("CategoryMapper", 1, 1, func(n *run.Node) run.Kernel { return bothWays(n, n.Strings("cats_strings"), n.Ints("cats_int64s")) })
	register("OneHotEncoder", 1, 1, oneHotEncoder)
	register("DictVectorizer", 1, 1, dictVectorizer)
	register("ZipMap", 1, 1, zipMap)
}

// translate maps each key to its value, and anything else to the node's default.
func translate(n *run.Node, keys, values list) run.Kernel {
	if keys.len() != values.len() || keys.len() == 0 {
		n.Invalid("it has %d keys and %d values", keys.len(), values.len())
	}
	fallback := list{values.elem, []string{n.String("default_string", "_Unused")}, []int{n.Int("default_int64", -1)}, []float64{n.Float("default_float", math.Copysign(0, -1))}}
	if given := n.Tensor("default_tensor"); given != nil {
		if fallback = listIn(n, given); fallback.len() != 1 || fallback.elem != values.elem {
			n.Invalid("default_tensor must be one %v", values.elem)
		}
	}
	switch {
	case values.strings != nil:
		values.strings = slices.Concat(values.strings, fallback.strings)
	case values.ints != nil:
		values.ints = slices.Concat(values.ints, fallback.ints)
	default:
		values.floats = slices.Concat(values.floats, fallback.floats)
	}
	places, table := indexOf(n, keys), values.hold(n)
	return func(c *run.Call) {
		if c.Value(0).Elem != keys.elem {
			c.Failf(oa.ErrDType, "its keys are %v, and the input is %v", keys.elem, c.Value(0).Elem)
		}
		c.SetValue(0, pick(c, table, places.find(c, c.Value(0))))
	}
}

// bothWays turns strings into numbers, and numbers into strings.
func bothWays(n *run.Node, strings []string, ints []int) run.Kernel {
	texts, numbers := list{elem: graph.String, strings: strings}, list{elem: graph.Int64, ints: ints}
	ways := map[bool]run.Kernel{true: translate(n, texts, numbers), false: translate(n, numbers, texts)}
	return func(c *run.Call) { ways[c.Value(0).Elem == graph.String](c) }
}

func labelEncoder(n *run.Node) run.Kernel {
	if n.Opset > 1 {
		return translate(n, listOf(n, "keys_"), listOf(n, "values_"))
	}
	classes := n.Strings("classes_strings")
	numbers := make([]int, len(classes))
	for i := range numbers {
		numbers[i] = i
	}
	return bothWays(n, classes, numbers)
}

func oneHotEncoder(n *run.Node) run.Kernel {
	categories, lenient := indexOf(n, listOf(n, "cats_")), n.Bool("zeros", true)
	return func(c *run.Call) {
		places := categories.find(c, c.Value(0))
		if !lenient {
			places = dev.Checked("the category", places, categories.absent).Cast(oa.I32)
		}
		c.Return(places.Unsqueeze(-1).Eq(dev.Positions(c.Engine(), oa.I32, categories.absent, 0)).Cast(oa.F32))
	}
}

func dictVectorizer(n *run.Node) run.Kernel {
	vocabulary := list{elem: graph.Int64, ints: n.Ints("int64_vocabulary")}
	if words := n.Strings("string_vocabulary"); vocabulary.len() == 0 {
		vocabulary = list{elem: graph.String, strings: words}
	}
	columns := indexOf(n, vocabulary)
	return func(c *run.Call) {
		given := c.Value(0)
		if given.Kind != run.Map {
			c.Failf(oa.ErrDType, "the input must be a map")
		}
		values := c.Of(given.Items[1])
		row := dev.Expand(dev.Scalar(values, 0), columns.absent)
		c.Return(dev.Apply("DictVectorizer", abi.OpScatterAxis, tensor.Ints(0, int(abi.Set)), row, columns.find(c, given.Items[0]), values).Unsqueeze(0))
	}
}

func zipMap(n *run.Node) run.Kernel {
	keys := listOf(n, "classlabels_").hold(n)
	return func(c *run.Call) {
		// A plan would need a result for each row.
		c.Eager()
		x := rowsOf(c, 0)
		if x.Size(1) != keys.Count() {
			c.Failf(oa.ErrShape, "it has %d labels, and the input has shape %v", keys.Count(), x.Shape())
		}
		all, maps := x.Flatten(), make([]*run.Value, x.Size(0))
		for i := range maps {
			maps[i] = run.MapOf(keys, c.Wrap(all.Narrow(0, i*x.Size(1), (i+1)*x.Size(1))))
		}
		c.SetValue(0, run.SequenceOf(c.Value(0).Elem, maps...))
	}
}
