package ml

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register("TreeEnsembleRegressor", 1, 1, treeRegressor)
	register("TreeEnsembleClassifier", 1, 2, treeClassifier)
	run.Register(run.Op{Domain: graph.ML, Name: "TreeEnsemble", Since: 5, Inputs: run.Count{1, 1}, Build: treeEnsemble})
}

var modeNames = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}

func needEqual(n *run.Node, prefix string, lengths ...int) {
	if slices.Min(lengths) != slices.Max(lengths) {
		n.Invalid("the attributes %s* differ in length", prefix)
	}
}

// realsOf returns an attribute that may also be a tensor, under a longer name.
func realsOf(n *run.Node, name string) []float64 {
	plain, precise := n.Floats(name), n.FloatsOf(n.Tensor(name+"_as_tensor"))
	if len(plain) > 0 && len(precise) > 0 {
		n.Invalid("it has both %s and %[1]s_as_tensor", name)
	}
	return append(plain, precise...)
}

func missingOf(n *run.Node, nodes int) []int {
	n.Ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
	if missing := n.Ints("nodes_missing_value_tracks_true"); len(missing) > 0 {
		return missing
	}
	return make([]int, nodes)
}

// numberedTrees reads the older form, in which nodes have a tree and a number within it. The prefix is that of the votes.
func numberedTrees(n *run.Node, prefix string, targets int) trees {
	treeIDs, nodeIDs, features := n.Ints("nodes_treeids"), n.Ints("nodes_nodeids"), n.Ints("nodes_featureids")
	modes, thresholds, missing := n.Strings("nodes_modes"), realsOf(n, "nodes_values"), missingOf(n, len(nodeIDs))
	yes, no := n.Ints("nodes_truenodeids"), n.Ints("nodes_falsenodeids")
	needEqual(n, "nodes_", len(treeIDs), len(nodeIDs), len(features), len(modes), len(thresholds), len(missing), len(yes), len(no))
	t := trees{targets: targets, branches: make([]branch, len(nodeIDs))}
	children, rooted := make(map[[2]int]int, len(nodeIDs)), map[int]bool{}
	for i, tree := range treeIDs {
		child := i
		if modes[i] == "LEAF" {
			child, t.leaves = ^len(t.leaves), append(t.leaves, nil)
		}
		if children[[2]int{tree, nodeIDs[i]}] = child; len(children) <= i {
			n.Invalid("tree %d has node %d twice", tree, nodeIDs[i])
		}
		if !rooted[tree] {
			rooted[tree], t.roots = true, append(t.roots, child)
		}
	}
	find := func(tree, node int) int {
		child, ok := children[[2]int{tree, node}]
		if !ok {
			n.Invalid("tree %d refers to node %d, which does not exist", tree, node)
		}
		return child
	}
	for i, tree := range treeIDs {
		if mode := slices.Index(modeNames, modes[i]); mode >= 0 {
			t.branches[i] = branch{features[i], mode, thresholds[i], nil, find(tree, yes[i]), find(tree, no[i]), missing[i] != 0}
		} else if modes[i] != "LEAF" {
			n.Unsupported("the mode %.80q", modes[i])
		}
	}
	voters, leaves, receivers, weights := n.Ints(prefix+"treeids"), n.Ints(prefix+"nodeids"), n.Ints(prefix+"ids"), realsOf(n, prefix+"weights")
	needEqual(n, prefix, len(voters), len(leaves), len(receivers), len(weights))
	for i, tree := range voters {
		// Some exporters give branches weights too, which no row ever ends at.
		if leaf := ^find(tree, leaves[i]); leaf >= 0 {
			t.leaves[leaf] = append(t.leaves[leaf], vote{receivers[i], weights[i]})
		}
	}
	return t
}

// plus adds base values, if there are any.
func plus(scores *oa.Matrix, base []float64) *oa.Matrix {
	if len(base) == 0 || scores.Err() != nil {
		return scores
	}
	return scores.Add(dev.Floats(scores.Engine(), scores.DType(), []int{len(base)}, base))
}

func treeRegressor(n *run.Node) run.Kernel {
	targets, base, t := n.Int("n_targets", 0), realsOf(n, "base_values"), transformOf(n)
	if len(base) != 0 && len(base) != targets {
		n.Invalid("it has %d targets and %d base values", targets, len(base))
	}
	f := forestOf(n, numberedTrees(n, "target_", targets), n.Choice("aggregate_function", "SUM", aggregates...))
	return func(c *run.Call) { c.Return(dev.As(t.apply(plus(f.scores(c), base)), oa.F32)) }
}

func treeClassifier(n *run.Node) run.Kernel {
	labels, base, t := listOf(n, "classlabels_").hold(n), realsOf(n, "base_values"), transformOf(n)
	classes, voted, weights := labels.Count(), n.Ints("class_ids"), realsOf(n, "class_weights")
	// With two classes, exporters give only the second's score: a probability, or a margin. They file it under the first.
	single := classes == 2 && len(base) < 2 && !slices.ContainsFunc(voted, func(class int) bool { return class != 0 })
	isProbability := t == "NONE" && !slices.ContainsFunc(weights, func(w float64) bool { return w < 0 })
	if single {
		classes = 1
	}
	if len(base) != 0 && len(base) != classes {
		n.Invalid("it has %d classes and %d base values", labels.Count(), len(base))
	}
	if classes == 2 && len(voted) > 0 && slices.Min(voted) == slices.Max(voted) || single && t != "NONE" && t != "LOGISTIC" {
		n.Unsupported("votes for class %v alone, %d base values and post_transform %s", voted[:min(len(voted), 1)], len(base), t)
	}
	f := forestOf(n, numberedTrees(n, "class_", classes), ballot)
	return func(c *run.Call) {
		if labels.Elem == graph.String {
			c.Eager()
		}
		scores := plus(f.scores(c), base)
		var best *oa.Matrix
		switch {
		case single && isProbability:
			best, scores = above(scores, 0.5), complement(scores)
		case single:
			best, scores = above(scores, 0), dev.Concat(1, scores.Neg(), scores)
		default:
			best = scores.ArgMax(1)
		}
		c.SetValue(0, pick(c, labels, best))
		c.Set(1, dev.As(t.apply(scores), oa.F32))
	}
}

func treeEnsemble(n *run.Node) run.Kernel {
	aggregate, post := n.Int("aggregate_function", 1), n.Int("post_transform", 0)
	if aggregate < 0 || aggregate >= len(aggregates) || post < 0 || post >= len(transforms) {
		n.Unsupported("aggregate_function %d and post_transform %d", aggregate, post)
	}
	features, modes, thresholds := n.Ints("nodes_featureids"), n.IntsOf(n.Tensor("nodes_modes")), n.FloatsOf(n.Tensor("nodes_splits"))
	yes, no, yesIsLeaf, noIsLeaf := n.Ints("nodes_truenodeids"), n.Ints("nodes_falsenodeids"), n.Ints("nodes_trueleafs"), n.Ints("nodes_falseleafs")
	missing, members := missingOf(n, len(modes)), n.FloatsOf(n.Tensor("membership_values"))
	receivers, weights := n.Ints("leaf_targetids"), n.FloatsOf(n.Tensor("leaf_weights"))
	needEqual(n, "nodes_", len(features), len(modes), len(thresholds), len(yes), len(no), len(yesIsLeaf), len(noIsLeaf), len(missing))
	needEqual(n, "leaf_", len(receivers), len(weights))
	t := trees{roots: n.Ints("tree_roots"), targets: n.Int("n_targets", 0)}
	if slices.ContainsFunc(slices.Concat(t.roots, yes, no), func(node int) bool { return node < 0 }) {
		n.Invalid("a tree refers to a negative node")
	}
	child := func(node, isLeaf int) int {
		if isLeaf != 0 {
			return ^node
		}
		return node
	}
	for i, mode := range modes {
		b := branch{features[i], mode, thresholds[i], nil, child(yes[i], yesIsLeaf[i]), child(no[i], noIsLeaf[i]), missing[i] != 0}
		if mode == memberOf {
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				end = len(members)
			}
			b.members, members = members[:end], members[min(end+1, len(members)):]
		}
		t.branches = append(t.branches, b)
	}
	for i, target := range receivers {
		t.leaves = append(t.leaves, []vote{{target, weights[i]}})
	}
	f := forestOf(n, t, aggregates[aggregate])
	return func(c *run.Call) { c.Return(dev.As(transform(transforms[post]).apply(f.scores(c)), c.In(0).DType())) }
}
