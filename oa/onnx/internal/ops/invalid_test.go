package ops_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestInvalidNodesAreErrors(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, c := range []struct {
			node
			kind error
			says string
		}{
			{node{"Gather", 0, attributes{"axis": 1}, arrays{grid, i64(3, 0)}}, oa.ErrArgument, "out of range"},
			{node{"Gather", 0, attributes{"axis": 1}, arrays{grid, i64(-4, 0)}}, oa.ErrArgument, "out of range"},
			{node{"GatherElements", 0, nil, arrays{counting(3), i64(1 << 32)}}, oa.ErrArgument, "out of range"},
			{node{"GatherND", 0, nil, arrays{grid, i64(0, 3)}}, oa.ErrArgument, "out of range"},
			{node{"ScatterND", 0, nil, arrays{grid, i64(2, 0), f32(1).as()}}, oa.ErrArgument, "out of range"},
			{node{"TensorScatter", 0, attributes{"axis": 1}, arrays{grid, grid, i64(0, 1)}}, oa.ErrArgument, "out of range"},
			{node{"NegativeLogLikelihoodLoss", 0, nil, arrays{grid, i64(0, -1)}}, oa.ErrArgument, "out of range"},
			{node{"Compress", 0, nil, arrays{f32(1), bools(0, 1)}}, oa.ErrArgument, "out of range"},
			{node{"Reshape", 0, nil, arrays{grid, i64(-1, -1)}}, oa.ErrShape, "cannot reshape"},
			{node{"Expand", 0, nil, arrays{grid, i64(1<<62, 1, 1)}}, oa.ErrShape, "extent"},
			{node{"Range", 0, nil, arrays{i64(-inf), i64(inf), i64(1)}}, oa.ErrShape, "extent"},
			{node{"Range", 0, nil, arrays{f32(0), f32(nan), f32(1)}}, oa.ErrShape, "elements"},
			{node{"Slice", 0, nil, arrays{grid, i64(0), i64(1), i64(0), i64(0)}}, oa.ErrArgument, "step"},
			{node{"Concat", 0, attributes{"axis": 0}, arrays{words("a"), of(oa.I32, 0)}}, oa.ErrDType, "string"},
			{node{"Cast", 0, attributes{"to": 1}, arrays{words("one")}}, oa.ErrArgument, "not a number"},
			{node{"Cast", 0, attributes{"to": 14}, arrays{grid}}, oa.ErrUnsupported, "complex64"},
			{node{"Pad", 0, attributes{"mode": "mirror"}, arrays{grid, i64()}}, oa.ErrUnsupported, "mirror"},
			{node{"Add", 6, attributes{"broadcast": 1}, arrays{grid, grid}}, oa.ErrUnsupported, "broadcast"},
			{node{"ReduceSum", 13, attributes{"axes": []int{0}}, arrays{grid}}, oa.ErrUnsupported, "axes"},
		} {
			if !tries(e, c.op, "Gather") {
				continue
			}
			if _, err := c.run(e, 1); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s: got %v, want %v about %q", c.op, err, c.kind, c.says)
			}
		}
	})
}

// spoiled returns the node with each input or attribute in turn made wrong in several ways.
func (n node) spoiled() (all []node) {
	for i, a := range n.in {
		others := arrays{{}, counting(), counting(0), counting(2, 0, 1, 2), counting(1, 1, 1, 1, 1, 1, 1, 2), words("a")}
		if a.strings == nil && a.values != nil {
			others = append(others, of(oa.Bool, a.values...).as(a.shape...), of(a.dtype).as(append([]int{0}, a.shape[min(1, len(a.shape)):]...)...))
		}
		if a.dtype == oa.I64 {
			for _, x := range []float64{-inf, -1, 0, math.MaxInt32, inf} {
				others = append(others, i64(slices.Repeat([]float64{x}, len(a.values))...).as(a.shape...))
			}
		}
		for _, other := range others {
			in := slices.Clone(n.in)
			in[i] = other
			all = append(all, node{n.op, n.opset, n.attributes, in})
		}
	}
	for name, value := range n.attributes {
		for _, x := range []int{math.MinInt, -1, 0, math.MaxInt32, math.MaxInt} {
			given := maps.Clone(n.attributes)
			switch value := value.(type) {
			case int:
				given[name] = x
			case []int:
				given[name] = slices.Repeat([]int{x}, len(value))
			default:
				continue
			}
			all = append(all, node{n.op, n.opset, given, n.in})
		}
	}
	return all
}

// The runner turns a panic into an error, but such an error names no cause.
func TestSpoiledNodesDoNotPanic(t *testing.T) {
	e := enginetest.Open(t, "cpu", oa.WithMemoryLimit(1<<24))
	for _, x := range examples {
		for _, n := range x.spoiled() {
			if _, err := n.run(e, len(x.want)); err != nil && strings.Contains(err.Error(), "runtime error") {
				t.Errorf("%v: %v", n, err)
			}
		}
	}
}
