package run

import (
	"slices"

	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// freeNames returns the names that a graph takes from those around it.
func (l *loader) freeNames(g *graph.Graph) []string {
	if names, ok := l.free[g]; ok {
		return names
	}
	seen := map[string]bool{"": true}
	for _, info := range g.Inputs {
		seen[info.Name] = true
	}
	for _, t := range g.Initializers {
		seen[t.Name] = true
	}
	var read []string
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			seen[name] = true
		}
		read = append(read, l.reads(n)...)
	}
	for _, info := range g.Outputs {
		read = append(read, info.Name)
	}
	l.free[g] = slices.Clone(slices.DeleteFunc(read, func(name string) bool {
		again := seen[name]
		seen[name] = true
		return again
	}))
	return l.free[g]
}

// reads returns a node's inputs, and then what its subgraphs capture.
func (l *loader) reads(n *graph.Node) []string {
	names := slices.Clip(n.Inputs)
	for _, a := range n.Attributes {
		if a.Graph != nil {
			names = append(names, l.freeNames(a.Graph)...)
		}
	}
	return names
}

// order returns copies of the nodes, each after those that it reads, and otherwise as the file has them.
func (l *loader) order(g *graph.Graph) []*graph.Node {
	const given = -1
	makers := map[string]int{}
	define := func(name string, maker int) {
		if _, again := makers[name]; again || name == "" {
			check(graph.Invalid("the name %.200q is empty, or is given to two values", name))
		}
		makers[name] = maker
	}
	for _, t := range g.Initializers {
		define(t.Name, given)
	}
	inputs := map[string]bool{}
	for _, info := range g.Inputs {
		if _, hasDefault := makers[info.Name]; !hasDefault || inputs[info.Name] {
			define(info.Name, given)
		}
		inputs[info.Name] = true
	}
	for i, n := range g.Nodes {
		for _, name := range n.Outputs {
			if name != "" {
				define(name, i)
			}
		}
	}

	// The walk has its own stack, since a chain of nodes may be very long.
	type visit struct {
		node int
		left []string
	}
	var stack []visit
	var sorted []*graph.Node
	started, done := make([]bool, len(g.Nodes)), make([]bool, len(g.Nodes))
	enter := func(i int) {
		if !started[i] {
			started[i], stack = true, append(stack, visit{i, l.reads(g.Nodes[i])})
		} else if !done[i] {
			check(graph.Invalid("the graph has a cycle through %v", g.Nodes[i]))
		}
	}
	for first := range g.Nodes {
		for enter(first); len(stack) > 0; {
			top := &stack[len(stack)-1]
			if len(top.left) == 0 {
				n := *g.Nodes[top.node]
				done[top.node], sorted, stack = true, append(sorted, &n), stack[:len(stack)-1]
				continue
			}
			maker, ok := makers[top.left[0]]
			if top.left = top.left[1:]; ok && maker != given {
				enter(maker)
			}
		}
	}
	return sorted
}
