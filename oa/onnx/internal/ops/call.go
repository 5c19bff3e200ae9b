package ops

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

const (
	maxRank    = 8
	maxExtent  = math.MaxInt32
	maxList    = 1 << 20 // entries of an input that the host reads
	maxStrings = 1 << 24
)

// call adds checks to the runner's, and lets an operator that moves elements take strings: it sees each as an I32, its
// place among the sorted words of all the inputs. The empty string is 0, as padding is.
type call struct {
	*run.Call
	words []string
}

func begin(base *run.Call, class class) call {
	c := call{Call: base}
	for i := range c.NumInputs() {
		switch v := c.Value(i); {
		case v == nil || class == inspects:
		case v.Elem.Narrow() && class != moves:
			c.Failf(oa.ErrDType, "input %d must not be of type %v", i, v.Elem)
		case v.Elem == graph.String && class == moves:
			c.Eager()
			c.words = append(append(c.words, ""), v.Strings...)
		}
	}
	slices.Sort(c.words)
	c.words = slices.Compact(c.words)
	return c
}

// In returns an input, or nil if it is absent.
func (c call) In(i int) matrix {
	v := c.Value(i)
	if c.words == nil || v == nil || v.Kind != run.Tensor || v.Elem != graph.String {
		return c.Call.In(i)
	}
	places := make([]int32, len(v.Strings))
	for at, word := range v.Strings {
		place, _ := slices.BinarySearch(c.words, word)
		places[at] = int32(place)
	}
	return c.Must(oa.FromSlice(c.Engine(), v.Shape(), places))
}

// Return sets the first outputs.
func (c call) Return(outputs ...matrix) {
	for i, m := range outputs {
		if c.words == nil || m.DType() != oa.I32 {
			c.Set(i, m)
			continue
		}
		c.needFewStrings(m.NumElements())
		places, err := oa.Read[int32](m)
		c.Check(err)
		words := make([]string, len(places))
		for at, place := range places {
			if place < 0 || int(place) >= len(c.words) {
				c.Failf(oa.ErrDType, "it cannot mix strings with numbers")
			}
			words[at] = c.words[place]
		}
		c.SetValue(i, run.StringsOf(m.Shape(), words))
	}
}

func (c call) needFewStrings(count int) {
	if count > maxStrings {
		c.Failf(oa.ErrArgument, "a tensor may hold %d strings, not %d", maxStrings, count)
	}
}

// alike fails unless the inputs that are present have one type. Their dtypes alone would not tell.
func (c call) alike(first int, others ...int) {
	for _, i := range others {
		if c.Has(i) && c.Value(i).Elem != c.Value(first).Elem {
			c.Failf(oa.ErrDType, "input %d is of type %v, and input %d of type %v", first, c.Value(first).Elem, i, c.Value(i).Elem)
		}
	}
}

// need fails with a shape error unless the condition holds.
func (c call) need(holds bool, format string, args ...any) {
	if !holds {
		c.Failf(oa.ErrShape, format, args...)
	}
}

// ok stops the kernel if x carries an error, and so comes before a look at its shape.
func (c call) ok(x matrix) matrix { return c.Must(x, x.Err()) }

// ranked returns an input whose rank lies in a range.
func (c call) ranked(i, least, most int) matrix {
	x := c.In(i)
	c.need(x.Rank() >= least, "input %d must have at least %d axes, got shape %v", i, least, x.Shape())
	c.need(x.Rank() <= most, "input %d must have at most %d axes, got shape %v", i, most, x.Shape())
	return x
}

// shaped returns an input that has the shape, or nil if it is absent.
func (c call) shaped(i int, shape ...int) matrix {
	x := c.In(i)
	c.need(x == nil || slices.Equal(x.Shape(), shape), "input %d must have shape %v, got %v", i, shape, x.Shape())
	return x
}

// single returns an input of one element as a scalar, which stays on the device.
func (c call) single(i int) matrix {
	x := c.In(i)
	c.need(x.NumElements() == 1, "input %d must have one element, got shape %v", i, x.Shape())
	return x.Reshape()
}

func (c call) needType(i int, allowed ...graph.Elem) {
	if elem := c.Value(i).Elem; !slices.Contains(allowed, elem) {
		c.Failf(oa.ErrDType, "input %d must have a type among %v, got %v", i, allowed, elem)
	}
}

func (c call) needFloat(x matrix) matrix {
	if !isFloat(c.ok(x)) {
		c.Failf(oa.ErrDType, "it takes floats, got %v", graph.ElemOf(x.DType()))
	}
	return x
}

func (c call) needInteger(x matrix) matrix {
	if isFloat(c.ok(x)) || x.DType() == oa.Bool {
		c.Failf(oa.ErrDType, "it takes integers, got %v", graph.ElemOf(x.DType()))
	}
	return x
}

// list returns an input of integers on the host, or nil if it is absent.
func (c call) list(i int) []int {
	if v := c.Value(i); v != nil {
		c.need(len(v.Shape()) <= 1 && v.Count() <= maxList, "input %d must be a short list, got shape %v", i, v.Shape())
		if v.DType() >= oa.F16 {
			c.Failf(oa.ErrDType, "input %d must hold integers, got %v", i, v.Elem)
		}
	}
	return c.Ints(i)
}

// extent checks a size that comes from the file or from data.
func (c call) extent(size int) int {
	c.need(size >= 0 && size <= maxExtent, "an extent must be from 0 to %d, got %d", maxExtent, size)
	return size
}

// extents returns an input that is a shape.
func (c call) extents(i int) []int {
	shape := c.list(i)
	c.needRank(len(shape))
	for _, size := range shape {
		c.extent(size)
	}
	return shape
}

func (c call) needRank(rank int) {
	if rank > maxRank {
		c.Failf(oa.ErrUnsupported, "a tensor may have %d axes, not %d", maxRank, rank)
	}
}

// axes returns distinct axes as they count from the start.
func (c call) axes(given []int, rank int) []int {
	var axes []int
	for _, axis := range given {
		axis = c.Axis(axis, rank)
		c.need(!slices.Contains(axes, axis), "axis %d is named twice", axis)
		axes = append(axes, axis)
	}
	return axes
}

func (c call) full(dtype oa.DType, value float64, shape ...int) matrix {
	return c.Must(oa.FullOf(c.Engine(), dtype, shape, value))
}

// counting returns 0 to n-1 along an axis, with extent 1 on the others.
func (c call) counting(dtype oa.DType, n, axis, rank int) matrix {
	args := tensor.Ints(int(dtype)).Lists(with(filled(rank, 1), axis, n)).And(axis)
	t, err := tensor.ApplyOn("onnx", (*tensor.Engine)(c.Engine()), abi.OpIota, args)
	return c.Must((matrix)(t), err)
}

// widest returns the most precise float type of the device, in which integers are given to functions of reals.
func (c call) widest() oa.DType {
	if c.Engine().Device().Spec() == "cpu" {
		return oa.F64
	}
	return oa.F32
}
