package ml

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

const (
	mostWalkers = 1 << 21 // pairs of a row and a tree that go down together
	mostTargets = 1 << 20
)

// reals is a table in both precisions. Few models need the wide one, so it waits on the host.
type reals struct{ narrow, wide *run.Value }

func (r reals) like(c *run.Call, x *oa.Matrix) *oa.Matrix {
	if x.DType() == oa.F64 {
		return c.Of(r.wide)
	}
	return c.Of(r.narrow)
}

// forest sends every row down every tree at once, a level at a time.
type forest struct {
	roots, columns, next *run.Value
	bounds               reals
	depths               []int // of the trees, which descend
	features, targets    int

	weights  reals      // [vote, leaf]
	receives *run.Value // each vote's target; nil if every leaf has a vote for each in turn
	combiner abi.Combiner
	averages bool
	unit     float64 // if not zero, the weights are whole numbers of these

	plan *oa.Plan
}

// aggregates are in the order of TreeEnsemble's numbers.
var aggregates = []string{"AVERAGE", "SUM", "MIN", "MAX"}

// ballot is the aggregate of a classifier: a sum that is exact, so that rounding cannot break a tie between classes.
const ballot = "ballot"

func forestOf(n *run.Node, source trees, aggregate string) *forest {
	if len(source.roots) == 0 || source.targets < 1 || source.targets > mostTargets {
		n.Invalid("it needs a tree and 1 to %d targets, got %d and %d", mostTargets, len(source.roots), source.targets)
	}
	g, roots := groveOf(n, source), make([]int32, len(source.roots))
	for i, root := range source.roots {
		roots[i] = g.place(root, 0)
	}
	slices.SortStableFunc(roots, func(a, b int32) int { return int(g.depths[b] - g.depths[a]) })
	f := &forest{features: max(g.features, 1), targets: source.targets, averages: aggregate == "AVERAGE"}
	f.combiner = map[string]abi.Combiner{ballot: abi.Add, "AVERAGE": abi.Add, "SUM": abi.Add, "MIN": abi.Min, "MAX": abi.Max}[aggregate]
	for _, root := range roots {
		f.depths = append(f.depths, int(g.depths[root]))
	}
	count := len(g.tests)
	columns, next, narrow, wide := make([]int32, count), make([]int32, 0, 2*count), make([]float32, count), make([]float64, count)
	for i, t := range g.tests {
		columns[i], next, narrow[i], wide[i] = t.column, append(next, t.next[:]...), t.narrowBound(), t.wideBound()
	}
	f.roots, f.columns, f.next = holdInts(n, roots, len(roots), 1), holdInts(n, columns, count), holdInts(n, next, 2*count)
	f.bounds = reals{n.Hold(oa.Chain(oa.FromSlice(n.Engine(), []int{count}, narrow))), run.Known([]int{count}, wide)}
	f.holdVotes(n, source.leaves, aggregate == ballot)
	f.plan = n.Capture(f.score)
	return f
}

// nothing is the score of a target without a vote.
func (f *forest) nothing() float64 {
	return map[abi.Combiner]float64{abi.Min: math.Inf(1), abi.Max: math.Inf(-1)}[f.combiner]
}

func (f *forest) holdVotes(n *run.Node, leaves [][]vote, exact bool) {
	width, total := 1, 0
	for _, votes := range leaves {
		width, total = max(width, len(votes)), total+len(votes)
	}
	dense := f.targets <= 2*width
	if dense {
		width = f.targets
	}
	if width*len(leaves) > max(64*total, 1<<24) {
		n.Unsupported("%d leaves of which a few have %d votes", len(leaves), width)
	}
	weights, receives := slices.Repeat([]float64{f.nothing()}, width*len(leaves)), make([]int32, width*len(leaves))
	for leaf, votes := range leaves {
		for i, v := range votes {
			if v.target < 0 || v.target >= f.targets {
				n.Invalid("a leaf votes for target %d of %d", v.target, f.targets)
			}
			if dense {
				i = v.target
			}
			at := i*len(leaves) + leaf
			switch receives[at] = int32(v.target); f.combiner {
			case abi.Min:
				weights[at] = min(weights[at], v.weight)
			case abi.Max:
				weights[at] = max(weights[at], v.weight)
			default:
				weights[at] += v.weight
			}
		}
	}
	f.holdWeights(n, weights, []int{width, len(leaves)}, exact)
	if !dense {
		f.receives = holdInts(n, receives, width, len(leaves))
	}
}

func (f *forest) holdWeights(n *run.Node, weights []float64, shape []int, exact bool) {
	reach := max(slices.Max(weights), -slices.Min(weights)) * float64(len(f.depths)*shape[0])
	if !exact || !(reach > 0x1p-60 && reach < 0x1p60) {
		f.weights = reals{holdFloats(n, weights, shape...), run.Known(shape, weights)}
		return
	}
	f.unit = math.Ldexp(1, math.Ilogb(reach)-61)
	units := make([]int64, len(weights))
	for i, weight := range weights {
		units[i] = int64(weight / f.unit)
	}
	held := n.Hold(oa.Chain(oa.FromSlice(n.Engine(), shape, units)))
	f.weights = reals{held, held}
}

// descend returns the leaves [tree, row]. The rows of a tree are neighbours, so they find its nodes in the cache.
func (f *forest) descend(x, roots, columns, bounds, next *oa.Matrix) *oa.Matrix {
	rows := x.Size(0)
	signed := oa.Chain(oa.Stack([]*oa.Matrix{x, x.Neg()}, 2))
	starts := dev.Positions(x.Engine(), oa.I32, rows, 0).Scale(float64(2 * f.features))
	nodes := dev.Expand(roots, len(f.depths), rows).Contiguous()
	var finished []*oa.Matrix
	for depth := range f.depths[0] {
		// Trees that have ended are set aside once they are a fair share.
		if going := slices.IndexFunc(f.depths, func(d int) bool { return d <= depth }); going > 0 && 8*going <= 7*nodes.Size(0) {
			finished, nodes = slices.Insert(finished, 0, nodes.Narrow(0, going, nodes.Size(0))), nodes.Narrow(0, 0, going)
		}
		passes := dev.LookUp(signed, dev.LookUp(columns, nodes).Add(starts)).Le(dev.LookUp(bounds, nodes))
		nodes = dev.LookUp(next, nodes.Add(nodes).Add(passes.Cast(oa.I32)))
	}
	return dev.Concat(0, append([]*oa.Matrix{nodes}, finished...)...)
}

// score takes the rows and the tables, in the order in which scores lists them.
func (f *forest) score(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	leaves, rows, width := f.descend(in[0], in[1], in[2], in[3], in[4]), in[0].Size(0), in[5].Size(0)
	votes := func(table *oa.Matrix) *oa.Matrix {
		return table.GatherLastDim(dev.Expand(leaves.Flatten(), width, leaves.NumElements())).Reshape(width, len(f.depths), rows)
	}
	var totals *oa.Matrix
	if f.receives == nil {
		totals = dev.Fold(votes(in[5]), f.combiner, 1).Squeeze(1)
	} else {
		all := width * len(f.depths)
		totals = dev.Apply("TreeEnsemble", abi.OpPutAlongAxis, tensor.Ints(0, int(f.combiner)),
			dev.Expand(dev.Scalar(in[5], f.nothing()), f.targets, rows), votes(in[6]).Reshape(all, rows), votes(in[5]).Reshape(all, rows))
	}
	switch {
	case f.unit != 0:
		totals = totals.Cast(oa.F32).Scale(f.unit)
	case f.averages:
		totals = totals.DivScalar(float64(len(f.depths)))
	case f.combiner != abi.Add:
		totals = totals.MaskedFill(totals.Eq(dev.Scalar(totals, f.nothing())), 0)
	}
	return []*oa.Matrix{totals.Permute(1, 0).Contiguous()}, nil
}

// scores returns [rows, targets] for the node's input, in F32 or F64.
func (f *forest) scores(c *run.Call) *oa.Matrix {
	x := dev.Wide(rowsOf(c, 0))
	if x.Size(1) < f.features {
		c.Failf(oa.ErrShape, "the trees use %d features, and the input has shape %v", f.features, x.Shape())
	}
	rows, together := x.Size(0), max(mostWalkers/max(len(f.depths)*f.weights.narrow.Shape()[0], 2*f.features), 1)
	if rows > together {
		c.Eager()
	}
	tables := []*oa.Matrix{c.Of(f.roots), c.Of(f.columns), f.bounds.like(c, x), c.Of(f.next), f.weights.like(c, x)}
	if f.receives != nil {
		tables = append(tables, c.Of(f.receives))
	}
	var parts []*oa.Matrix
	for first := 0; first < max(rows, 1); first += together {
		some := x.Narrow(0, first, min(first+together, rows)).Narrow(1, 0, f.features)
		results, err := f.plan.Run(c.Context(), append([]*oa.Matrix{some}, tables...)...)
		c.Check(err)
		parts = append(parts, results[0])
	}
	return dev.Concat(0, parts...)
}
