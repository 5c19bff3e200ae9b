package fuse

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// The parts of what this package recognises are traced only if something reads them, which makes a new shape cheaper.
func init() {
	run.RegisterDelay(broadcastShape, "Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Erf", "Tanh")
	run.RegisterDelay(softmaxShape, "Softmax")
	run.RegisterDelay(meanShape, "ReduceMean")
	run.RegisterDelay(productShape, "MatMul")
}

func broadcastShape(c *run.Call) (shape []int, ok bool) {
	for _, v := range c.Origin().In {
		own := v.Shape()
		if len(own) > len(shape) {
			shape, own = own, shape
		}
		for i, extent := range own {
			if joint := &shape[len(shape)-len(own)+i]; *joint == 1 {
				*joint = extent
			} else if extent != 1 && extent != *joint {
				return nil, false
			}
		}
		if v.Elem != c.Value(0).Elem {
			return nil, false
		}
	}
	return shape, true
}

func softmaxShape(c *run.Call) ([]int, bool) {
	shape := c.Value(0).Shape()
	return shape, len(shape) > 0 && isLastAxis(c.Origin())
}

func meanShape(c *run.Call) ([]int, bool) {
	n, shape := c.Origin().Node, c.Value(0).Shape()
	axes, last := ints(n, "axes"), len(shape)-1
	if c.Known(1) {
		axes = c.Ints(1)
	}
	if last < 0 || integer(n, "keepdims", 1) == 0 || !slices.Equal(axes, []int{-1}) && !slices.Equal(axes, []int{last}) {
		return nil, false
	}
	return append(shape[:last], 1), true
}

func productShape(c *run.Call) ([]int, bool) {
	if !pairsUp(c.Value(0), c.Value(1)) {
		return nil, false
	}
	left, right := c.Value(0).Shape(), c.Value(1).Shape()
	return append(left[:len(left)-1], right[len(right)-1]), true
}
