package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// packingRatio bounds what operators make of a model's weights, beyond the first 2*foldBudget bytes.
const packingRatio = 16

// loader is the state of one call of Compile.
type loader struct {
	program *Program
	opsets  map[string]int
	missing map[string]bool
	free    map[*graph.Graph][]string
	needed  map[*Value]bool // the constants that steps use
	derived map[derivation]*Value
	room    int64 // the bytes that operators may still hold
	budget  int64 // the bytes by which folding may still grow the constants
}

// scope is one graph while it is compiled.
type scope struct {
	*loader
	parent    *scope
	constants map[string]*Value // with nil for the graph's other values
	readers   map[string]int    // how many may still want each value
	built     map[*graph.Node]*step
}

func (s *scope) constant(name string) *Value {
	for ; s != nil; s = s.parent {
		if v, ok := s.constants[name]; ok {
			return v
		}
	}
	return nil
}

// compile also returns the names that the graph captures, in the order in which they follow its inputs.
func (l *loader) compile(g *graph.Graph, parent *scope) (*Subgraph, []string) {
	s := &scope{loader: l, parent: parent, constants: map[string]*Value{}, built: map[*graph.Node]*step{}}
	nodes := l.order(g)
	sub := &Subgraph{program: l.program, Outputs: g.Outputs}
	s.declare(g, sub)

	nodes = s.prune(nodes, g.Outputs)
	nodes = slices.DeleteFunc(nodes, func(n *graph.Node) bool { return s.foldEarly(n) })
	if len(l.missing) == 0 {
		nodes = s.prune(s.rewrite(nodes, g.Outputs), g.Outputs)
	}
	for _, n := range nodes {
		if st := s.build(n); st != nil && !s.fold(st) {
			s.keep(st)
			sub.steps = append(sub.steps, st)
		}
	}
	if len(l.missing) > 0 {
		return sub, nil
	}
	captured := slices.DeleteFunc(slices.Clone(l.freeNames(g)), func(name string) bool { return s.constant(name) != nil })
	s.link(sub, captured)
	return sub, captured
}

func (s *scope) declare(g *graph.Graph, sub *Subgraph) {
	for _, t := range g.Initializers {
		if s.constants[t.Name] = nil; s.checkElem(t.Elem) {
			s.constants[t.Name] = s.fromFile(t)
		}
	}
	for _, info := range g.Inputs {
		if _, hasDefault := s.constants[info.Name]; !hasDefault || s.parent != nil {
			s.constants[info.Name], sub.Inputs = nil, append(sub.Inputs, info)
		}
	}
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			s.constants[name] = nil
		}
	}
	for _, info := range slices.Concat(g.Inputs, g.Outputs, g.Infos) {
		s.checkType(info.Type)
	}
	if slices.ContainsFunc(g.Outputs, func(info graph.Info) bool { return info.Name == "" }) {
		check(graph.Invalid("an output of the graph has no name"))
	}
}

func (l *loader) fromFile(t *graph.Tensor) *Value {
	v := &Value{Elem: t.Elem, shape: t.Dims, Strings: t.Strings, constant: true}
	if l.room += packingRatio * v.size(); t.Elem == graph.String {
		return v
	}
	if v.source = t; t.Count() <= small {
		v.data, v.source = v.bytes(), nil
	}
	return v
}

func (l *loader) checkElem(elem graph.Elem) bool {
	if !elem.Supported() {
		l.missing["type "+elem.String()] = true
	}
	return elem.Supported()
}

func (l *loader) checkType(t *graph.Type) {
	for ; t != nil; t = t.Of {
		switch {
		case t.Class == graph.OtherType:
			l.missing["sparse or opaque types"] = true
		case len(t.Dims) > 8:
			l.missing["tensors of more than 8 axes"] = true
		case t.Elem != graph.Undefined:
			l.checkElem(t.Elem)
		}
	}
}

// prune drops the nodes that no output depends on, and counts the readers of each value.
func (s *scope) prune(nodes []*graph.Node, outputs []graph.Info) (kept []*graph.Node) {
	s.readers = map[string]int{}
	for _, info := range outputs {
		s.readers[info.Name]++
	}
	for _, n := range slices.Backward(nodes) {
		if slices.ContainsFunc(n.Outputs, func(name string) bool { return name != "" && s.readers[name] > 0 }) {
			kept = append(kept, n)
			for _, name := range s.reads(n) {
				s.readers[name]++
			}
		}
	}
	slices.Reverse(kept)
	return kept
}

func (l *loader) opset(n *graph.Node) int { return cmp.Or(n.Opset, l.opsets[n.Domain]) }

// build returns nil for a node that needs something that is missing.
func (s *scope) build(n *graph.Node) *step {
	if st, ok := s.built[n]; ok {
		return st
	}
	st := &step{node: n, op: find(n.Domain, n.Type, s.opset(n)), reads: slices.Clone(n.Inputs)}
	name := strings.TrimPrefix(fmt.Sprintf("%.80s.%.80s", n.Domain, n.Type), ".")
	var err error
	if st.op != nil {
		tensor.Untraced(func() { err = attempt(func() { s.buildKernel(st) }) })
	}
	switch {
	case st.op == nil && table[opName{n.Domain, n.Type}] == nil:
		s.missing["operator "+name] = true
	case st.op == nil:
		s.missing[fmt.Sprintf("operator %s at opset %d", name, s.opset(n))] = true
	case errors.Is(err, oa.ErrUnsupported):
		s.missing[fmt.Sprintf("%s with %v", name, err)] = true
	default:
		check(at(n, err))
		s.built[n] = st
		return st
	}
	for _, a := range n.Attributes {
		if a.Graph != nil && st.op == nil {
			s.compile(a.Graph, s)
		}
	}
	s.built[n] = nil
	return nil
}

func (s *scope) buildKernel(st *step) {
	n := &Node{Type: st.node.Type, Opset: s.opset(st.node), scope: s, step: st, read: map[string]bool{}}
	least, most := st.op.Inputs[0], st.op.Inputs[1]
	if n.NumInputs() < least || slices.Contains(st.node.Inputs[:least], "") {
		n.Invalid("it needs its first %d inputs", least)
	}
	if outputs := max(st.op.Outputs, 1); n.NumInputs() > most || n.NumOutputs() > outputs {
		n.Invalid("%d inputs and %d outputs are too many", n.NumInputs(), n.NumOutputs())
	}
	st.kernel = st.op.Build(n)
	var unread []string
	seen := map[string]bool{}
	for _, a := range st.node.Attributes {
		if seen[a.Name] {
			n.Invalid("it has attribute %.80q twice", a.Name)
		}
		if seen[a.Name] = true; !n.read[a.Name] {
			unread = append(unread, fmt.Sprintf("attribute %.80s", a.Name))
		}
	}
	if len(unread) > 0 {
		n.Unsupported("%s", strings.Join(unread, " and "))
	}
}

// keep notes what a step will need at run time, and lets go of the inputs that it has dropped.
func (s *scope) keep(st *step) {
	for _, v := range st.held {
		s.needed[v] = true
	}
	for _, v := range st.attributes {
		if v.source != nil {
			v.data, v.source = v.bytes(), nil
		}
	}
	for i, name := range st.node.Inputs {
		if st.reads[i] == "" {
			s.unread(name)
		}
	}
}

// unread frees a constant once its last reader is done with it, so that a weight is not held in two forms.
func (s *scope) unread(name string) {
	if s.readers[name]--; s.readers[name] == 0 && s.constants[name] != nil && !s.constants[name].aliased {
		s.program.release(s.constants[name])
	}
}

// link gives each value that is not a constant a slot.
func (s *scope) link(sub *Subgraph, captured []string) {
	slots := map[string]int{}
	define := func(name string) int {
		slots[name], sub.lastUse = len(sub.lastUse), append(sub.lastUse, -1)
		return slots[name]
	}
	use := func(name string, at int) operand {
		if name == "" {
			return operand{slot: -1}
		}
		if v := s.constant(name); v != nil {
			// The smallest are copied into plans, and Vulkan may not have F64 though a node only reads it on the host.
			if s.needed[v] = true; v.data == nil || v.Count() > 8 && v.DType() != oa.F64 {
				s.program.place(v)
			}
			return operand{slot: -1, constant: v}
		}
		sub.lastUse[slots[name]] = at
		return operand{slot: slots[name]}
	}
	for _, info := range sub.Inputs {
		define(info.Name)
	}
	for _, name := range captured {
		define(name)
	}
	for i, st := range sub.steps {
		for _, name := range st.reads {
			st.operands = append(st.operands, use(name, i))
		}
		st.firstSlot = len(sub.lastUse)
		for _, name := range st.node.Outputs {
			define(name)
		}
		st.meaning = meaningOf(st, s.opset(st.node))
		st.node = outline(st.node, s.opset(st.node))
	}
	for _, info := range sub.Outputs {
		sub.results = append(sub.results, use(info.Name, len(sub.steps)))
	}
}
