package run

import (
	"context"
	"errors"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

const (
	foldBudget = 256 << 20 // the bytes by which folding may grow a model's constants
	foldCharge = 64 << 10  // the least that a large result costs, which bounds their number too
)

func (s *scope) allConstant(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return name != "" && s.constant(name) == nil })
}

func hasSubgraph(n *graph.Node) bool {
	return slices.ContainsFunc(n.Attributes, func(a *graph.Attribute) bool { return a.Graph != nil })
}

// foldEarly folds a node before the patterns run, so that they see its outputs as constants.
func (s *scope) foldEarly(n *graph.Node) bool {
	op := find(n.Domain, n.Type, s.opset(n))
	if n.Domain == Own {
		s.missing["operators of the domain "+Own] = true
	}
	if op == nil || op.Late || hasSubgraph(n) || !s.allConstant(n.Inputs) {
		return false
	}
	st := s.build(n)
	return st != nil && s.fold(st)
}

// fold makes a step's outputs constants, if its inputs are and there is room.
func (s *scope) fold(st *step) bool {
	if st.tried || st.op.Random || hasSubgraph(st.node) || !s.allConstant(st.node.Inputs) {
		return false
	}
	st.tried = true
	if st.op.Domain == "" && st.op.Name == "Identity" {
		// Exporters give a shared weight its other names in this way.
		v := s.constant(st.node.Inputs[0])
		v.aliased, s.constants[st.node.Outputs[0]] = true, v
		return true
	}
	if s.budget < 0 && len(st.reads) > 0 {
		return false
	}
	inputs := make([]*Value, len(st.reads))
	for i, name := range st.reads {
		if name != "" {
			inputs[i] = s.constant(name)
		}
	}
	outputs, err := st.onHost(context.Background(), s.program, inputs)
	for i, v := range outputs {
		if v != nil && err == nil {
			if outputs[i] = s.adopt(v); !v.constant {
				s.budget -= v.size()
			}
		}
	}
	if outputs == nil && err == nil {
		outputs, err = s.foldLarge(st, inputs)
	}
	// A subgraph may never run, and a run reports whatever else went wrong.
	if s.parent == nil && (errors.Is(err, oa.ErrShape) || errors.Is(err, oa.ErrDType)) {
		check(at(st.node, err))
	}
	if outputs == nil || err != nil {
		return false
	}
	for i, v := range outputs {
		if v != nil {
			s.constants[st.node.Outputs[i]] = v
		}
	}
	for _, v := range st.held {
		if !s.needed[v] {
			s.program.release(v)
		}
	}
	for _, name := range st.node.Inputs {
		s.unread(name)
	}
	return true
}

// adopt returns a constant that can be freed by itself.
func (s *scope) adopt(v *Value) *Value {
	own := *v
	if own.constant = true; v.matrix != nil {
		own.matrix, own.source = v.matrix.Detach().Keep(), nil
		s.program.constants[&own] = true
	}
	return &own
}

// foldLarge traces the step first, to learn what it would cost.
func (s *scope) foldLarge(st *step, inputs []*Value) (outputs []*Value, err error) {
	var growth int64
	inputs = slices.Clone(inputs)
	var loaded []*oa.Matrix
	defer func() { closeAll(loaded) }()
	for i, v := range inputs {
		if v == nil {
			continue
		}
		if s.readers[st.reads[i]] == 1 {
			growth -= v.size()
		} else {
			growth += v.size() / 4 // for the time, since any number of nodes may read it
		}
		if v.source != nil {
			placed := *v
			if placed.matrix, err = v.Matrix(s.program.engine); err != nil {
				return nil, err
			}
			inputs[i], loaded = &placed, append(loaded, placed.matrix)
		}
	}
	plan := oa.Capture(func(...*oa.Matrix) (results []*oa.Matrix, err error) {
		outputs, err = st.call(context.Background(), s.program.engine, inputs)
		for _, v := range outputs {
			results = v.Matrices(results)
		}
		return results, err
	})
	defer plan.Close()
	cost, err := plan.Describe()
	if err != nil || slices.ContainsFunc(outputs, func(v *Value) bool { return v != nil && !v.isNumbers() }) {
		return nil, err
	}
	for _, v := range outputs {
		if v != nil {
			growth += v.size()
		}
	}
	if growth = max(growth, foldCharge); growth > s.budget || cost.ArenaBytes > foldBudget {
		return nil, nil
	}
	s.budget -= growth
	results, err := plan.Run(context.Background())
	if err != nil {
		return nil, err
	}
	loaded = append(loaded, results...)
	next := each(results)
	for i, v := range outputs {
		if v != nil {
			if v = v.with(next, false); v.Count() <= small {
				v = &Value{Elem: v.Elem, shape: v.shape, data: v.bytes()}
			}
			outputs[i] = s.adopt(v)
		}
	}
	return outputs, nil
}

func closeAll(matrices []*oa.Matrix) {
	for _, m := range matrices {
		_ = m.Close() // it cannot fail
	}
}

func each(matrices []*oa.Matrix) func() *oa.Matrix {
	return func() (m *oa.Matrix) {
		m, matrices = matrices[0], matrices[1:]
		return m
	}
}
