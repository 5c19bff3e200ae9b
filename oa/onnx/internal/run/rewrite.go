package run

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// Pattern looks at a node and those around it, and may replace it.
type Pattern func(g *Rewriter, n *graph.Node)

var patterns = map[string][]Pattern{}

// RegisterPattern has the pattern see each standard node of that type, in the graph's order. It is for init functions.
func RegisterPattern(nodeType string, p Pattern) { patterns[nodeType] = append(patterns[nodeType], p) }

// Rewriter is a graph whose constants have been folded.
type Rewriter struct {
	scope   *scope
	makers  map[string]*graph.Node
	readers map[string]map[*graph.Node]int // nil stands for the graph's outputs
}

func (s *scope) rewrite(nodes []*graph.Node, outputs []graph.Info) []*graph.Node {
	g := &Rewriter{scope: s, makers: map[string]*graph.Node{}, readers: map[string]map[*graph.Node]int{}}
	for _, info := range outputs {
		g.readers[info.Name] = map[*graph.Node]int{nil: 1}
	}
	for _, n := range nodes {
		g.add(n)
	}
	for _, n := range nodes {
		nodeType := n.Type
		for _, pattern := range patterns[nodeType] {
			if g.sound(n, []string{nodeType}) {
				check(at(n, attempt(func() { pattern(g, n) })))
			}
		}
	}
	return nodes
}

func (g *Rewriter) add(n *graph.Node) {
	for _, name := range g.scope.reads(n) {
		if g.readers[name] == nil {
			g.readers[name] = map[*graph.Node]int{}
		}
		g.readers[name][n]++
	}
	for _, name := range n.Outputs {
		if name != "" {
			g.makers[name] = n
		}
	}
}

// forget takes a node out of the readers of those names, and likewise each node that is then left unread.
func (g *Rewriter) forget(n *graph.Node, names []string) {
	for _, name := range names {
		if g.readers[name][n]--; g.readers[name][n] > 0 {
			continue
		}
		delete(g.readers[name], n)
		maker := g.makers[name]
		if maker != nil && !slices.ContainsFunc(maker.Outputs, func(name string) bool { return name != "" && len(g.readers[name]) > 0 }) {
			g.forget(maker, g.scope.reads(maker))
		}
	}
}

// sound reports whether a node is of one of the types, and has the inputs and outputs that its type needs.
func (g *Rewriter) sound(n *graph.Node, types []string) bool {
	if n == nil || n.Domain != "" && n.Domain != Own || len(types) > 0 && !slices.Contains(types, n.Type) {
		return false
	}
	op := find(n.Domain, n.Type, g.Opset(n))
	return op != nil && len(n.Inputs) >= op.Inputs[0] && len(n.Inputs) <= op.Inputs[1] && present(n.Outputs, 0) &&
		!slices.Contains(n.Inputs[:op.Inputs[0]], "")
}

// Producer returns the node that makes a value, if it is of one of the types or none is given.
func (g *Rewriter) Producer(name string, types ...string) *graph.Node {
	if n := g.makers[name]; g.sound(n, types) {
		return n
	}
	return nil
}

// Sole is Producer for a value that only one node reads.
func (g *Rewriter) Sole(name string, types ...string) *graph.Node {
	if len(g.readers[name]) != 1 || g.readers[name][nil] > 0 {
		return nil
	}
	return g.Producer(name, types...)
}

// Reader returns the only node that reads a value, if it is of one of the types or none is given.
func (g *Rewriter) Reader(name string, types ...string) *graph.Node {
	for n := range g.readers[name] {
		if len(g.readers[name]) == 1 && g.sound(n, types) {
			return n
		}
		break
	}
	return nil
}

// Const returns a value if it is a constant, and else nil.
func (g *Rewriter) Const(name string) *Value { return g.scope.constant(name) }

// Floats returns the values of a constant tensor of numbers, and else nil.
func (g *Rewriter) Floats(name string) []float64 {
	if v := g.Const(name); v != nil && v.isNumbers() {
		return v.floats()
	}
	return nil
}

// Scalar returns a constant of one element, of any rank.
func (g *Rewriter) Scalar(name string) (float64, bool) {
	if v := g.Const(name); v != nil && v.isNumbers() && v.Count() == 1 {
		return v.floats()[0], true
	}
	return 0, false
}

// Opset returns the one that gives the node its meaning.
func (g *Rewriter) Opset(n *graph.Node) int { return g.scope.opset(n) }

// Replace makes n the other node, with n's name and outputs. The other's inputs must be made before n.
func (g *Rewriter) Replace(n, other *graph.Node) {
	before := g.scope.reads(n)
	name, outputs := n.Name, n.Outputs
	*n = *other
	n.Name, n.Outputs = name, outputs
	delete(g.scope.built, n)
	g.add(n)
	g.forget(n, before)
}

// Engine returns the model's.
func (g *Rewriter) Engine() *oa.Engine { return g.scope.program.engine }
