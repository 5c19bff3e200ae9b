package flow

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func plain(kernel run.Kernel) func(*run.Node) run.Kernel {
	return func(*run.Node) run.Kernel { return kernel }
}

func init() {
	run.Register(
		run.Op{Name: "SequenceEmpty", Since: 11, Build: sequenceEmpty},
		run.Op{Name: "SequenceConstruct", Since: 11, Inputs: run.Count{1, run.Many}, Build: plain(sequenceConstruct)},
		run.Op{Name: "SequenceLength", Since: 11, Inputs: run.Count{1, 1}, Build: plain(sequenceLength)},
		run.Op{Name: "SequenceAt", Since: 11, Inputs: run.Count{2, 2}, Build: plain(sequenceAt)},
		run.Op{Name: "SequenceInsert", Since: 11, Inputs: run.Count{2, 3}, Build: plain(sequenceInsert)},
		run.Op{Name: "SequenceErase", Since: 11, Inputs: run.Count{1, 2}, Build: plain(sequenceErase)},
		run.Op{Name: "SplitToSequence", Since: 11, Inputs: run.Count{1, 2}, Build: splitToSequence},
		run.Op{Name: "ConcatFromSequence", Since: 11, Inputs: run.Count{1, 1}, Build: concatFromSequence},
		run.Op{Name: "Optional", Since: 15, Inputs: run.Count{0, 1}, Build: optional},
		run.Op{Name: "OptionalHasElement", Since: 15, Inputs: run.Count{0, 1}, Build: plain(optionalHasElement)},
		run.Op{Name: "OptionalGetElement", Since: 15, Inputs: run.Count{1, 1}, Build: plain(optionalGetElement)},
	)
}

func itemsOf(c *run.Call, i int) []*run.Value {
	if c.Value(i).Kind != run.Sequence {
		c.Failf(oa.ErrDType, "input %d must be a sequence", i)
	}
	return c.Value(i).Items
}

// position returns input i as one of that many places in the first input. An absent one is the last.
func position(c *run.Call, i, places int) int {
	length, at := len(itemsOf(c, 0)), places-1
	if c.Has(i) {
		at = c.Int(i)
	}
	if at < -length || at >= places {
		c.Failf(oa.ErrArgument, "position %d is outside a sequence of %d", at, length)
	}
	if at < 0 {
		return at + length
	}
	return at
}

func needItem(c *run.Call, v *run.Value, elem graph.Elem) {
	if v.Kind != run.Tensor || v.Elem != elem {
		c.Failf(oa.ErrDType, "the sequence holds only tensors of %v", elem)
	}
}

func sequenceEmpty(n *run.Node) run.Kernel {
	elem := n.Elem("dtype", graph.Float)
	return func(c *run.Call) { c.SetValue(0, run.SequenceOf(elem)) }
}

func sequenceConstruct(c *run.Call) {
	items := values(c, 0, c.NumInputs())
	for _, item := range items {
		needItem(c, item, items[0].Elem)
	}
	c.SetValue(0, run.SequenceOf(items[0].Elem, items...))
}

func sequenceLength(c *run.Call) { c.SetValue(0, run.Known(nil, []int64{int64(len(itemsOf(c, 0)))})) }

func sequenceAt(c *run.Call) {
	items := itemsOf(c, 0)
	c.SetValue(0, items[position(c, 1, len(items))])
}

func sequenceInsert(c *run.Call) {
	items, item := itemsOf(c, 0), c.Value(1)
	if len(items) > 0 {
		needItem(c, item, items[0].Elem)
	}
	needItem(c, item, item.Elem)
	if at := position(c, 2, len(items)+1); at < len(items) {
		c.SetValue(0, run.SequenceOf(item.Elem, slices.Insert(slices.Clone(items), at, item)...))
	} else {
		c.SetValue(0, c.Value(0).Appended(item))
	}
}

func sequenceErase(c *run.Call) {
	items := itemsOf(c, 0)
	at := position(c, 1, len(items))
	c.SetValue(0, run.SequenceOf(c.Value(0).Elem, slices.Delete(slices.Clone(items), at, at+1)...))
}

func splitToSequence(n *run.Node) run.Kernel {
	// An empty tensor can have an axis of any length.
	const mostItems = 1 << 20
	given, keeps := n.Int("axis", 0), n.Bool("keepdims", true) || n.HasInput(1)
	return func(c *run.Call) {
		x := c.In(0)
		axis, sizes := c.Axis(given, x.Rank()), c.Ints(1)
		if extent := x.Size(axis); !c.Has(1) || len(c.Value(1).Shape()) == 0 {
			each := append(sizes, 1)[0]
			if each < 1 || extent/each > mostItems {
				c.Failf(oa.ErrArgument, "cannot split %d into parts of %d: a sequence has at most %d", extent, each, mostItems)
			}
			if sizes = slices.Repeat([]int{each}, extent/each); extent%each > 0 {
				sizes = append(sizes, extent%each)
			}
		}
		var items []*run.Value
		if len(sizes) > 0 || x.Size(axis) > 0 {
			parts, err := oa.Split(x, sizes, axis)
			c.Check(err)
			for _, part := range parts {
				if !keeps {
					part = part.Squeeze(axis)
				}
				items = append(items, like(c, c.Value(0), part))
			}
		}
		c.SetValue(0, run.SequenceOf(c.Value(0).Elem, items...))
	}
}

func concatFromSequence(n *run.Node) run.Kernel {
	n.Need("axis")
	axis, stacks := n.Int("axis", 0), n.Bool("new_axis", false)
	return func(c *run.Call) { c.SetValue(0, join(c, itemsOf(c, 0), axis, stacks)) }
}

func optional(n *run.Node) run.Kernel {
	n.TypeOf("type")
	return func(c *run.Call) {
		if c.SetValue(0, run.Nothing()); c.Has(0) {
			c.SetValue(0, c.Value(0))
		}
	}
}

func optionalHasElement(c *run.Call) {
	c.SetValue(0, run.Known(nil, []bool{c.Has(0) && c.Value(0).Kind != run.None}))
}

func optionalGetElement(c *run.Call) {
	if c.Value(0).Kind == run.None {
		c.Failf(oa.ErrArgument, "the optional is empty")
	}
	c.SetValue(0, c.Value(0))
}
