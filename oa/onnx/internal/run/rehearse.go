package run

import (
	"errors"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// maxRehearsed is the most elements in an input of a graph that is traced at load.
const maxRehearsed = 1 << 24

// rehearse traces a graph whose inputs have fixed shapes, as far as it can, to report at load what every run would.
func (p *Program) rehearse() error {
	shapes := make([][]int, len(p.Inputs))
	for i, info := range p.Inputs {
		t := info.Type
		if t == nil || t.Class != graph.TensorType || t.Elem.Bits() == 0 || !t.Ranked {
			return nil
		}
		count := 1
		for _, dim := range t.Dims {
			if dim.Size < 0 || dim.Size > maxRehearsed/count {
				return nil
			}
			count, shapes[i] = count*max(dim.Size, 1), append(shapes[i], dim.Size)
		}
	}
	// Nothing is returned, so the plan has no work.
	plan := oa.Capture(func(...*oa.Matrix) ([]*oa.Matrix, error) {
		inputs := make([]*Value, len(shapes))
		for i, info := range p.Inputs {
			m, err := oa.FullOf(p.engine, info.Type.Elem.DType(), shapes[i], 0)
			if err != nil {
				return nil, err
			}
			inputs[i] = FromMatrixAs(m, info.Type.Elem)
		}
		outputs, err := p.run(newTracing(), inputs)
		if err != nil {
			return nil, err
		}
		return nil, p.checkOutputs(outputs)
	})
	defer plan.Close()
	if _, err := plan.Describe(); !needsHost(err) && !errors.Is(err, oa.ErrOutOfMemory) {
		return err
	}
	return nil
}

// checkOutputs leaves shapes alone, since exporters often declare those of their example.
func (p *Program) checkOutputs(outputs []*Value) error {
	for i, v := range outputs {
		t := p.Outputs[i].Type
		if t == nil || t.Class != graph.TensorType || t.Elem == graph.Undefined {
			continue
		}
		if v.Kind != Tensor || !slices.Contains([]graph.Elem{t.Elem, graph.ElemOf(t.Elem.DType())}, v.Elem) {
			return graph.Errorf(oa.ErrDType, "output %.200q is declared a tensor of %v, and is %s", p.Outputs[i].Name, t.Elem, v.describe())
		}
	}
	return nil
}
