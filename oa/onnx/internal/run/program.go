package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// hostBytes bounds the memory of the engine that folds small values. What needs more is left to the model's engine.
const hostBytes = 16 << 20

// Program is a loaded graph.
type Program struct {
	*Subgraph
	engine    *oa.Engine
	host      *oa.Engine
	constants map[*Value]bool // those that have a matrix
	plans     planCache
	ownPlans  []*oa.Plan // those of kernels
}

// Compile checks a model and prepares it to run. The inputs that have a default are constants, and not among the
// program's.
func Compile(e *oa.Engine, m *graph.Model) (*Program, error) {
	if err := (*tensor.Engine)(e).Check("onnx"); err != nil {
		return nil, err
	}
	host, err := oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(1), oa.WithMemoryLimit(hostBytes))
	if err != nil {
		return nil, err
	}
	p := &Program{engine: e, host: host, constants: map[*Value]bool{}}
	l := &loader{
		program: p, opsets: m.Opsets, budget: foldBudget, room: 2 * foldBudget,
		missing: map[string]bool{}, free: map[*graph.Graph][]string{}, needed: map[*Value]bool{},
		derived: map[derivation]*Value{},
	}
	tensor.Untraced(func() {
		err = attempt(func() {
			if names := l.freeNames(m.Graph); len(names) > 0 {
				check(graph.Invalid("the graph uses %.200q, which nothing gives", names[0]))
			}
			p.Subgraph, _ = l.compile(m.Graph, nil)
			if len(l.missing) > 0 {
				check(graph.Errorf(oa.ErrUnsupported, "the model needs what Scoria lacks: %s", list(slices.Sorted(maps.Keys(l.missing)))))
			}
			check(p.rehearse())
		})
	})
	if err != nil {
		p.Close()
		return nil, err
	}
	for v := range p.constants {
		if !l.needed[v] {
			p.release(v)
		}
	}
	return p, nil
}

func list(names []string) string {
	const most = 200
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, "; ")
}

// own returns a constant that shares the matrix's storage.
func (p *Program) own(m *oa.Matrix, elem graph.Elem) *Value {
	m = m.Detach().Keep()
	v := FromMatrixAs(must(m, m.Err()), elem)
	v.constant, p.constants[v] = true, true
	return v
}

// place puts a constant on the device.
func (p *Program) place(v *Value) {
	if v.isNumbers() && v.matrix == nil {
		v.matrix, v.source, p.constants[v] = v.on(p.engine).Keep(), nil, true
	}
}

func (p *Program) release(v *Value) {
	if p.constants[v] {
		_ = v.matrix.Close() // it cannot fail
		delete(p.constants, v)
	}
}

// Close frees the constants and the plans. No run may be in progress.
func (p *Program) Close() {
	p.plans.close()
	for _, plan := range p.ownPlans {
		_ = plan.Close() // it cannot fail
	}
	for v := range p.constants {
		p.release(v)
	}
	_ = p.host.Close() // it has no work in progress
}

// Run returns the outputs, whose matrices belong to the caller.
func (p *Program) Run(ctx context.Context, inputs []*Value) (outputs []*Value, err error) {
	if len(inputs) != len(p.Inputs) {
		return nil, graph.Invalid("the graph takes %d inputs, not %d", len(p.Inputs), len(inputs))
	}
	err = oa.NoGrad(func() error {
		_, err := oa.Scope(func() (kept []*oa.Matrix, err error) {
			if outputs, err = p.run(ctx, inputs); err != nil {
				return nil, err
			}
			given := map[uint64]bool{}
			err = attempt(func() {
				check(p.checkOutputs(outputs))
				for i, v := range outputs {
					outputs[i] = p.handOver(v, given)
					kept = outputs[i].Matrices(kept)
				}
			})
			return kept, err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

// handOver returns the value in storage that nothing else refers to. It notes the storage that it has given.
func (p *Program) handOver(v *Value, given map[uint64]bool) *Value {
	own := &Value{Kind: v.Kind, Elem: v.Elem, shape: v.shape, Strings: slices.Clone(v.Strings)}
	for _, item := range v.Items {
		own.Items = append(own.Items, p.handOver(item, given))
	}
	if v.isNumbers() {
		own.matrix = v.on(p.engine)
		details, _ := (*tensor.Tensor)(own.matrix).Details()
		if own.matrix == v.matrix && (!v.fresh || given[details.Storage]) {
			own.matrix = must(oa.Copy(own.matrix))
		}
		given[details.Storage] = true
	}
	return own
}
