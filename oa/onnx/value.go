package onnx

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// Value is any of ONNX's values. The fields of one form are set, and the zero Value is an empty optional.
type Value struct {
	// Tensor holds numbers.
	Tensor *oa.Matrix
	// Strings holds a tensor of strings in row-major order, and Shape its extents. A nil Shape stands for one axis.
	Strings []string
	Shape   []int
	// Sequence is empty but not nil for a sequence of nothing.
	Sequence []Value
	// Keys and Values hold a map, as two tensors of one axis.
	Keys, Values *Value
}

func (v Value) isNone() bool {
	return v.Tensor == nil && v.Strings == nil && v.Sequence == nil && v.Keys == nil && v.Values == nil
}

// accept checks a value against a declared type, which may be nil. What is nested must be declared.
func (m *Model) accept(v Value, t *graph.Type) (*run.Value, error) {
	if t == nil {
		t = &graph.Type{}
	}
	switch {
	case t.Class == graph.OptionalType && v.isNone():
		return run.Nothing(), nil
	case t.Class == graph.OptionalType:
		return m.accept(v, t.Of)
	case t.Class == graph.SequenceType && v.Sequence != nil:
		return m.acceptSequence(v.Sequence, t.Of)
	case t.Class == graph.MapType && v.Keys != nil && v.Values != nil:
		return m.acceptMap(v, t)
	case t.Class == graph.TensorType && v.Tensor != nil && t.Elem != graph.String:
		return m.acceptMatrix(v.Tensor, t)
	case t.Class == graph.TensorType && v.Strings != nil && t.Elem.Bits() == 0:
		return acceptStrings(v, t)
	}
	return nil, graph.Errorf(oa.ErrDType, "it must be a %s", typeName(t))
}

func (m *Model) acceptSequence(values []Value, t *graph.Type) (*run.Value, error) {
	sequence := run.SequenceOf(graph.Undefined)
	if t != nil {
		sequence.Elem = t.Elem
	}
	for _, v := range values {
		item, err := m.accept(v, t)
		if err != nil {
			return nil, err
		}
		sequence.Elem, sequence.Items = item.Elem, append(sequence.Items, item)
	}
	return sequence, nil
}

func (m *Model) acceptMap(v Value, t *graph.Type) (*run.Value, error) {
	keys, err := m.accept(*v.Keys, &graph.Type{Elem: t.Elem, Ranked: true, Dims: []graph.Dim{{Size: -1}}})
	if err != nil {
		return nil, err
	}
	column := &graph.Type{Ranked: true, Dims: []graph.Dim{{Size: keys.Count()}}}
	if t.Of != nil {
		column.Elem = t.Of.Elem
	}
	values, err := m.accept(*v.Values, column)
	if err != nil {
		return nil, err
	}
	return run.MapOf(keys, values), nil
}

func (m *Model) acceptMatrix(x *oa.Matrix, t *graph.Type) (*run.Value, error) {
	switch {
	case x.Err() != nil:
		return nil, x.Err()
	case x.Engine() != m.engine:
		return nil, graph.Errorf(oa.ErrEngineMismatch, "it is not on the model's engine")
	case t.Elem == graph.Undefined:
		return run.FromMatrix(x), checkShape(x.Shape(), t)
	case x.DType() != t.Elem.DType():
		return nil, graph.Errorf(oa.ErrDType, "it must be %v, not %v", t.Elem.DType(), x.DType())
	}
	return run.FromMatrixAs(x, t.Elem), checkShape(x.Shape(), t)
}

func acceptStrings(v Value, t *graph.Type) (*run.Value, error) {
	shape := v.Shape
	if shape == nil {
		shape = []int{len(v.Strings)}
	}
	count := 1.0
	for _, extent := range shape {
		count *= float64(extent)
	}
	if count != float64(len(v.Strings)) || slices.ContainsFunc(shape, func(extent int) bool { return extent < 0 }) {
		return nil, graph.Errorf(oa.ErrShape, "%d strings do not have shape %v", len(v.Strings), shape)
	}
	return run.StringsOf(shape, v.Strings), checkShape(shape, t)
}

// checkShape lets extents of one name differ, as ONNX Runtime does: exporters reuse names loosely.
func checkShape(shape []int, t *graph.Type) error {
	fits := func(extent int, dim graph.Dim) bool { return dim.Size < 0 || dim.Size == extent }
	if t.Ranked && !slices.EqualFunc(shape, t.Dims, fits) {
		return graph.Errorf(oa.ErrShape, "it must have shape %v, not %v", shapeOf(t), shape)
	}
	return nil
}

// export converts a result of the program, whose numbers are all on the engine.
func (m *Model) export(v *run.Value) Value {
	switch {
	case v.Kind == run.None:
		return Value{}
	case v.Kind == run.Map:
		return Value{Keys: new(m.export(v.Items[0])), Values: new(m.export(v.Items[1]))}
	case v.Kind == run.Sequence:
		items := make([]Value, len(v.Items))
		for i, item := range v.Items {
			items[i] = m.export(item)
		}
		return Value{Sequence: items}
	case v.Elem == graph.String:
		return Value{Strings: append([]string{}, v.Strings...), Shape: append([]int{}, v.Shape()...)}
	}
	return Value{Tensor: oa.Chain(v.Matrix(m.engine))}
}
