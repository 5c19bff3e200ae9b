package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// The data decide the shapes of these operators' results. The host reads one count, and the device does the rest.

func init() {
	register([]row{
		{"NonZero", 9, inputs{1, 1}, 1, moves, plain(nonZero)},
		{"Compress", 9, inputs{2, 2}, 1, moves, compress},
		{"Unique", 11, inputs{1, 1}, 4, moves, unique},
	})
}

// last returns the last of a vector of counts, or 0 if it is empty.
func (c call) last(counts matrix) int {
	if c.Eager(); c.ok(counts).NumElements() == 0 {
		return 0
	}
	count, err := counts.At(counts.NumElements() - 1)
	c.Check(err)
	return int(count)
}

// truePlaces returns the I32 positions at which a vector is true.
func truePlaces(c call, mask matrix) matrix {
	c.Eager()
	soFar := runningSum(mask.Cast(oa.I32), 0)
	count := c.last(soFar)
	targets := mask.Where(soFar.SubScalar(1), like(soFar, float64(count)))
	return c.ok(put(c.full(oa.I32, 0, count), targets, c.counting(oa.I32, mask.NumElements(), 0, 1), 0, abi.Set))
}

func nonZero(c call) {
	x := c.In(0)
	places := truePlaces(c, x.Ne(like(x, 0)).Flatten())
	column := func(values []int) matrix { return c.Of(knownInts(values)).Unsqueeze(1) }
	pitches := mapped(span(0, x.Rank()), func(axis int) int { return product(x.Shape()[axis+1:]...) })
	c.Return(remainder(places.Cast(oa.I64).Div(column(pitches)), column(x.Shape())))
}

// axisOrAll reads an axis. The function returns the input with it, or else flattened.
func axisOrAll(n *run.Node) func(c call) (x matrix, axis int) {
	has, given := n.Has("axis"), n.Int("axis", 0)
	return func(c call) (matrix, int) {
		x := c.In(0)
		if !has {
			return c.ok(x.Flatten()), 0
		}
		return x, c.Axis(given, x.Rank())
	}
}

func compress(n *run.Node) kernel {
	input := axisOrAll(n)
	return func(c call) {
		c.needType(1, graph.Bool)
		x, axis := input(c)
		c.Return(takeSlices(x, c.within(truePlaces(c, c.ranked(1, 1, 1)), x.Size(axis)), axis))
	}
}

// ranks returns, for each element, how many different values are less. All NaNs are one value, the largest.
func ranks(c call, x matrix) matrix {
	count := c.ok(x).NumElements()
	zeros := c.full(oa.I32, 0, count)
	if count < 2 {
		return zeros.Reshape(x.Shape()...)
	}
	order := x.Flatten().ArgSort(0, false)
	sorted := take(x.Flatten(), order, 0)
	earlier, later := sorted.Narrow(0, 0, count-1), sorted.Narrow(0, 1, count)
	steps := padAxis(both(earlier.Ne(later), not(isNaN(earlier))).Cast(oa.I32), 0, 0, 1, 0)
	return c.ok(put(zeros, order, runningSum(steps, 0), 0, abi.Set).Reshape(x.Shape()...))
}

// rowRanks is ranks for the rows of a matrix, in the order of a dictionary. Each round joins columns in pairs.
func rowRanks(c call, x matrix) matrix {
	rows := x.Size(0)
	if x.Size(1) == 0 {
		return c.full(oa.I32, 0, rows)
	}
	for x = ranks(c, x); x.Size(1) > 1; {
		half := ceilDiv(x.Size(1), 2)
		pairs := padAxis(x, 0, 1, 0, x.Size(1)%2).Cast(oa.I64).Reshape(rows, half, 2)
		x = ranks(c, pairs.Narrow(2, 0, 1).Scale(maxExtent).Add(pairs.Narrow(2, 1, 2)).Reshape(rows, half))
	}
	return x.Flatten()
}

func unique(n *run.Node) kernel {
	input, sorted := axisOrAll(n), n.Bool("sorted", true)
	return func(c call) {
		c.Eager()
		x, axis := input(c)
		extent := x.Size(axis)
		inverse := rowRanks(c, c.ok(asRows(moveAxis(x, axis, 0), 1)))
		count := 0
		if extent > 0 {
			count = c.last(fold(inverse, abi.Max, 0)) + 1
		}
		first := put(c.full(oa.I32, float64(extent), count), inverse, c.counting(oa.I32, extent, 0, 1), 0, abi.Min)
		if !sorted && count > 1 {
			first, inverse = first.Sort(0, false), take(ranks(c, first), inverse, 0)
		}
		counts := put(c.full(oa.I32, 0, count), inverse, c.full(oa.I32, 1), 0, abi.Add)
		indices := mapped([]matrix{first, inverse, counts}, func(m matrix) matrix { return m.Cast(oa.I64) })
		c.Return(slices.Insert(indices, 0, takeSlices(x, first, axis))...)
	}
}
