package ml

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// deepest is the most comparisons on a way from a root to a leaf.
const deepest = 2048

// The comparisons of a branch, in the order of TreeEnsemble's numbers.
const (
	atMost = iota
	below
	atLeast
	beyond
	equalTo
	otherThan
	memberOf
)

// branch is a node as a file has it. A child that is not negative is a branch, and any other is the complement of a leaf.
type branch struct {
	feature, mode int
	threshold     float64
	members       []float64
	yes, no       int
	missingIsYes  bool
}

type vote struct {
	target int
	weight float64
}

// trees are an ensemble as a file has it.
type trees struct {
	branches []branch
	leaves   [][]vote
	roots    []int
	targets  int
}

// test is the one comparison that all others become: whether a column is at most, or below, a bound. Column 2f is feature
// f, and 2f+1 its negative. A NaN fails either, and so the choice between them decides where it goes.
type test struct {
	column int32
	strict bool
	bound  float64
	next   [2]int32 // on failing and on passing
}

// grove holds checked trees. Its first nodes are the leaves, which lead to themselves.
type grove struct {
	node     *run.Node
	source   trees
	tests    []test
	depths   []int32
	placed   []int32 // each branch's test
	features int
}

const unvisited, visiting = -1, -2

func groveOf(n *run.Node, source trees) *grove {
	g := &grove{node: n, source: source, placed: slices.Repeat([]int32{unvisited}, len(source.branches))}
	for leaf := range int32(len(source.leaves)) {
		g.tests, g.depths = append(g.tests, test{next: [2]int32{leaf, leaf}}), append(g.depths, 0)
	}
	return g
}

// place returns the node that stands for a child.
func (g *grove) place(child, depth int) int32 {
	switch {
	case child >= len(g.source.branches) || ^child >= len(g.source.leaves):
		g.node.Invalid("a tree refers to node %d, which does not exist", max(child, ^child))
	case child < 0:
		return int32(^child)
	case g.placed[child] == visiting:
		g.node.Invalid("a tree has a cycle through node %d", child)
	case depth >= deepest:
		g.node.Unsupported("a tree deeper than %d", deepest)
	case g.placed[child] == unvisited:
		b := g.source.branches[child]
		if b.feature < 0 || b.feature >= math.MaxInt32/2 || b.mode < atMost || b.mode > memberOf {
			g.node.Invalid("node %d has feature %d and mode %d", child, b.feature, b.mode)
		}
		g.placed[child], g.features = visiting, max(g.features, b.feature+1)
		g.placed[child] = g.split(b, g.place(b.yes, depth+1), g.place(b.no, depth+1))
	}
	return g.placed[child]
}

func (g *grove) split(b branch, yes, no int32) int32 {
	switch b.mode {
	case equalTo:
		return g.among(b.feature, []float64{b.threshold}, yes, no, b.missingIsYes)
	case otherThan:
		return g.among(b.feature, []float64{b.threshold}, no, yes, false)
	case memberOf:
		return g.among(b.feature, slices.Sorted(slices.Values(b.members)), yes, no, b.missingIsYes)
	case atLeast, beyond:
		return g.less(b.feature, b.threshold, b.mode == atLeast, no, yes, !b.missingIsYes)
	}
	return g.less(b.feature, b.threshold, b.mode == below, yes, no, b.missingIsYes)
}

// less adds a node that sends lower values one way, and the others another.
func (g *grove) less(feature int, bound float64, strict bool, lower, upper int32, missingIsLower bool) int32 {
	if math.IsNaN(bound) {
		g.node.Invalid("a threshold is NaN")
	}
	t := test{int32(2 * feature), strict, bound, [2]int32{upper, lower}}
	if missingIsLower {
		t = test{t.column + 1, !strict, -bound, [2]int32{lower, upper}}
	}
	depth := 1 + max(g.depths[lower], g.depths[upper])
	if depth > deepest {
		g.node.Unsupported("a tree deeper than %d", deepest)
	}
	g.tests, g.depths = append(g.tests, t), append(g.depths, depth)
	return int32(len(g.tests) - 1)
}

// among adds the nodes that search sorted members by halving.
func (g *grove) among(feature int, members []float64, inside, outside int32, missingIsInside bool) int32 {
	switch half := len(members) / 2; {
	case len(members) == 0:
		g.node.Unsupported("an empty set of members")
	case half > 0:
		lower := g.among(feature, members[:half], inside, outside, missingIsInside)
		return g.less(feature, members[half], true, lower, g.among(feature, members[half:], inside, outside, missingIsInside), true)
	}
	notBelow := g.less(feature, members[0], true, outside, inside, !missingIsInside)
	return g.less(feature, members[0], false, notBelow, outside, true)
}

// wideBound returns the largest F64 that passes, or NaN if none does.
func (t test) wideBound() float64 {
	switch {
	case !t.strict:
		return t.bound
	case math.IsInf(t.bound, -1):
		return math.NaN()
	}
	return math.Nextafter(t.bound, math.Inf(-1))
}

// narrowBound is wideBound for F32.
func (t test) narrowBound() float32 {
	wide := t.wideBound()
	if narrow := float32(wide); float64(narrow) <= wide {
		return narrow
	}
	return math.Nextafter32(float32(wide), float32(math.Inf(-1)))
}
