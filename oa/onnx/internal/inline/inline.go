// Package inline replaces each call of a model's own functions by the function's nodes.
package inline

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// A few functions that call one another twice would otherwise make a graph of any size.
const (
	mostNames = 1 << 21 // the nodes, attributes and names that calls may add
	deepest   = 64
)

type key struct{ domain, name, overload string }

type inliner struct {
	functions map[key]*graph.Function
	taken     map[string]bool
	active    []*graph.Function
	depth     int
	spent     int
	made      int
}

// scope is one call of a function. The model's own graphs have none.
type scope struct {
	function   *graph.Function
	names      map[string]string
	attributes map[string]*graph.Attribute
}

// Functions rewrites m.Graph.
func Functions(m *graph.Model) error {
	if len(m.Functions) == 0 {
		return nil
	}
	in := &inliner{functions: map[key]*graph.Function{}, taken: map[string]bool{}}
	for _, f := range m.Functions {
		k := key{f.Domain, f.Name, f.Overload}
		if in.functions[k] != nil {
			return graph.Invalid("function %.80q is defined twice", f.Name)
		}
		in.functions[k] = f
	}
	in.reserve(m.Graph)
	flat, err := in.graph(m.Graph, nil)
	if err == nil {
		m.Graph = flat
	}
	return err
}

// reserve notes the names that the model's own graphs use.
func (in *inliner) reserve(g *graph.Graph) {
	for _, info := range slices.Concat(g.Inputs, g.Outputs) {
		in.taken[info.Name] = true
	}
	for _, t := range g.Initializers {
		in.taken[t.Name] = true
	}
	for _, n := range g.Nodes {
		for _, name := range slices.Concat(n.Inputs, n.Outputs) {
			in.taken[name] = true
		}
		for _, a := range n.Attributes {
			if a.Graph != nil {
				in.reserve(a.Graph)
			}
		}
	}
}

func (in *inliner) rename(name string, s *scope) string {
	if s == nil || name == "" {
		return name
	}
	in.spent++
	fresh, ok := s.names[name]
	for !ok {
		in.made++
		fresh = fmt.Sprintf("%.40s/%.40s#", s.function.Name, name) + strconv.Itoa(in.made)
		ok = !in.taken[fresh]
	}
	s.names[name] = fresh
	return fresh
}

func (in *inliner) renameAll(names []string, s *scope) []string {
	renamed := slices.Clone(names)
	for i, name := range names {
		renamed[i] = in.rename(name, s)
	}
	return renamed
}

func (in *inliner) graph(g *graph.Graph, s *scope) (*graph.Graph, error) {
	infos := func(list []graph.Info) []graph.Info {
		list = slices.Clone(list)
		for i := range list {
			list[i].Name = in.rename(list[i].Name, s)
		}
		return list
	}
	flat := *g
	flat.Inputs, flat.Outputs, flat.Infos, flat.Initializers = infos(g.Inputs), infos(g.Outputs), infos(g.Infos), nil
	for _, t := range g.Initializers {
		renamed := *t
		renamed.Name = in.rename(t.Name, s)
		flat.Initializers = append(flat.Initializers, &renamed)
	}
	var err error
	flat.Nodes, err = in.appendNodes(nil, g.Nodes, s)
	return &flat, err
}

func (in *inliner) appendNodes(flat, nodes []*graph.Node, s *scope) ([]*graph.Node, error) {
	if in.depth++; in.depth > deepest {
		return nil, graph.Invalid("functions and graphs nest more than %d deep", deepest)
	}
	defer func() { in.depth-- }()
	for _, original := range nodes {
		n, err := in.bind(original, s)
		if err != nil {
			return nil, err
		}
		if in.spent > mostNames {
			return nil, graph.Invalid("its functions expand to more than %d nodes and names", mostNames)
		}
		if f := in.functions[key{n.Domain, n.Type, n.Overload}]; f == nil {
			flat = append(flat, n)
		} else if flat, err = in.appendCall(flat, n, f); err != nil {
			return nil, err
		}
	}
	return flat, nil
}

// bind returns the node with the names and the attributes that it has in that call.
func (in *inliner) bind(original *graph.Node, s *scope) (*graph.Node, error) {
	n := *original
	n.Inputs, n.Outputs, n.Attributes = in.renameAll(n.Inputs, s), in.renameAll(n.Outputs, s), nil
	if s != nil {
		in.spent += 1 + len(n.Inputs) + len(n.Outputs) + len(original.Attributes)
		n.Opset = s.function.Opsets[n.Domain]
	}
	for _, a := range original.Attributes {
		bound := *a
		var err error
		switch {
		case a.Ref != "" && s != nil:
			if s.attributes[a.Ref] == nil {
				continue
			}
			bound = *s.attributes[a.Ref]
			bound.Name = a.Name
			in.spent += size(bound.Graph)
		case a.Graph != nil:
			bound.Graph, err = in.graph(a.Graph, s)
		}
		if err != nil {
			return nil, err
		}
		n.Attributes = append(n.Attributes, &bound)
	}
	return &n, nil
}

// size counts the nodes of a graph, which may be nil, with those of its bodies.
func size(g *graph.Graph) (nodes int) {
	if g == nil {
		return 0
	}
	for _, n := range g.Nodes {
		nodes++
		for _, a := range n.Attributes {
			nodes += size(a.Graph)
		}
	}
	return nodes
}

func (in *inliner) appendCall(flat []*graph.Node, n *graph.Node, f *graph.Function) ([]*graph.Node, error) {
	if slices.Contains(in.active, f) {
		return nil, graph.Invalid("function %.80q calls itself", f.Name)
	}
	if len(n.Inputs) > len(f.Inputs) || len(n.Outputs) > len(f.Outputs) {
		return nil, graph.Invalid("%v has more inputs or outputs than its function", n)
	}
	in.spent += len(f.Inputs) + len(f.Attributes) + len(f.Defaults)
	s := &scope{f, map[string]string{}, map[string]*graph.Attribute{}}
	inputs := append(n.Inputs, make([]string, len(f.Inputs)-len(n.Inputs))...)
	for i, name := range f.Inputs {
		s.names[name] = inputs[i]
	}
	for _, name := range f.Attributes {
		s.attributes[name] = nil
	}
	for _, a := range f.Defaults {
		s.attributes[a.Name] = a
	}
	for _, a := range n.Attributes {
		if _, declared := s.attributes[a.Name]; !declared {
			return nil, graph.Invalid("%v has attribute %.80q, which its function lacks", n, a.Name)
		}
		s.attributes[a.Name] = a
	}
	// A result that is also an input or an earlier result needs a node to give it a second name.
	var aliases []*graph.Node
	for i, name := range n.Outputs {
		if earlier, named := s.names[f.Outputs[i]]; named && name != "" {
			aliases = append(aliases, &graph.Node{Type: "Identity", Inputs: []string{earlier}, Outputs: []string{name}, Opset: graph.Newest[""]})
		} else if name != "" {
			s.names[f.Outputs[i]] = name
		}
	}
	in.active = append(in.active, f)
	flat, err := in.appendNodes(flat, f.Nodes, s)
	in.active = in.active[:len(in.active)-1]
	return append(flat, aliases...), err
}
