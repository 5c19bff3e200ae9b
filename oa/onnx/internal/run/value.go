package run

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// small is the most elements in a value that is computed on the host, and whose content a plan may depend on.
const small = 1024

// Kind is the form of a value.
type Kind uint8

// The kinds. An optional that holds something is that thing.
const (
	Tensor Kind = iota
	Sequence
	Map
	None
)

// Value is what flows along a graph's edge. It does not change once the model has loaded.
type Value struct {
	Kind    Kind
	Elem    graph.Elem
	Items   []*Value // of a sequence; a map's are its keys and its values
	Strings []string
	// ChannelsLast says, in a trace, that axis 1 lies last in memory.
	ChannelsLast bool

	shape []int
	// A tensor of numbers has one or more of these.
	data    []byte
	source  *graph.Tensor // during the load
	matrix  *oa.Matrix
	delayed func() *oa.Matrix // during a trace

	origin *Origin

	constant bool // the model owns it
	aliased  bool // a constant with several names
	fresh    bool // a plan made its storage, which is no input's or constant's

	claimed *atomic.Int64 // the longest of the sequences that may share an array
}

// Known returns a tensor whose values the host has.
func Known[T oa.Element](shape []int, values []T) *Value {
	elem := graph.ElemOf(oa.DType(tensor.DTypeOf[T]()))
	return &Value{Elem: elem, shape: slices.Clone(shape), data: append([]byte{}, tensor.AsBytes(values)...)}
}

// FromMatrix returns a tensor on a device.
func FromMatrix(m *oa.Matrix) *Value { return FromMatrixAs(m, graph.ElemOf(m.DType())) }

// FromMatrixAs is FromMatrix for a matrix that may hold a narrow type.
func FromMatrixAs(m *oa.Matrix, elem graph.Elem) *Value {
	return &Value{Elem: elem, shape: m.Shape(), matrix: m}
}

// StringsOf returns a tensor of strings.
func StringsOf(shape []int, strings []string) *Value {
	return &Value{Elem: graph.String, shape: slices.Clone(shape), Strings: strings}
}

// SequenceOf returns a sequence of tensors of that type, or of maps.
func SequenceOf(elem graph.Elem, items ...*Value) *Value {
	return &Value{Kind: Sequence, Elem: elem, Items: items}
}

// MapOf returns a map, from two tensors of one axis.
func MapOf(keys, values *Value) *Value {
	return &Value{Kind: Map, Elem: values.Elem, Items: []*Value{keys, values}}
}

// Nothing returns an empty optional.
func Nothing() *Value { return &Value{Kind: None} }

// Shape returns a tensor's extents.
func (v *Value) Shape() []int { return slices.Clone(v.shape) }

// DType returns the dtype that holds a tensor's elements.
func (v *Value) DType() oa.DType { return v.Elem.DType() }

// Count returns the number of a tensor's elements.
func (v *Value) Count() int {
	count := 1
	for _, extent := range v.shape {
		count *= extent
	}
	return count
}

// IsKnown reports whether the host can have the value without ending a plan.
func (v *Value) IsKnown() bool { return v != nil && (v.data != nil || v.constant) }

func (v *Value) isNumbers() bool { return v.Kind == Tensor && v.Elem != graph.String }

func (v *Value) isSmall() bool { return v.data != nil && v.Count() <= small }

func (v *Value) size() int64 { return int64(v.Count()) * int64(v.DType().Size()) }

// Matrix returns a tensor of numbers on the engine. The caller must not write to it or close it.
func (v *Value) Matrix(e *oa.Engine) (m *oa.Matrix, err error) {
	err = attempt(func() { m = v.on(e) })
	return m, err
}

func (v *Value) needNumbers() {
	if v == nil || !v.isNumbers() {
		check(graph.Errorf(oa.ErrDType, "it needs a tensor of numbers, and got %s", v.describe()))
	}
}

func (v *Value) describe() string {
	if v == nil {
		return "no input"
	}
	return [...]string{Tensor: "a tensor of " + v.Elem.String(), Sequence: "a sequence", Map: "a map", None: "an empty optional"}[v.Kind]
}

func (v *Value) on(e *oa.Engine) *oa.Matrix {
	if v.needNumbers(); v.delayed != nil {
		return v.delayed()
	}
	if v.matrix != nil && v.matrix.Engine() == e {
		return v.matrix
	}
	data := v.bytes()
	if v.Count() == 1 && tensor.Tracing() {
		// A number becomes part of the kernels that use it.
		if x := tensor.Decode(abi.DType(v.DType()), data); math.Abs(x) < 1<<53 || v.DType() >= oa.F16 && !math.IsNaN(x) {
			return must(oa.FullOf(e, v.DType(), v.shape, x))
		}
	}
	return must(oa.FromBytes(e, v.DType(), v.shape, data))
}

func (v *Value) bytes() (data []byte) {
	v.needNumbers()
	var err error
	switch {
	case v.data != nil:
		return v.data
	case v.Count() == 0:
	case v.source != nil:
		data, err = v.source.Bytes()
	case v.constant:
		tensor.Untraced(func() { data, err = v.matrix.Bytes() })
	case tensor.Tracing():
		err = errNeedsHost
	default:
		data, err = v.matrix.Bytes()
	}
	if check(err); data == nil {
		return []byte{}
	}
	return data
}

func (v *Value) ints() []int {
	if v == nil {
		return nil
	}
	data, dtype := v.bytes(), abi.DType(v.DType())
	values := make([]int, v.Count())
	for i := range values {
		if element := data[i*dtype.Size():]; dtype >= abi.F16 {
			values[i] = int(tensor.Decode(dtype, element))
		} else {
			values[i] = int(tensor.Word(dtype, element))
		}
	}
	return values
}

func (v *Value) floats() []float64 {
	if v == nil {
		return nil
	}
	data, dtype := v.bytes(), abi.DType(v.DType())
	values := make([]float64, v.Count())
	for i := range values {
		values[i] = tensor.Decode(dtype, data[i*dtype.Size():])
	}
	return values
}

// Matrices appends those that a run has made for the value, which an [oa.Scope] must return for it to last.
func (v *Value) Matrices(to []*oa.Matrix) []*oa.Matrix {
	if v == nil || v.IsKnown() {
		return to
	}
	if v.delayed != nil {
		return append(to, v.delayed())
	}
	if v.matrix != nil {
		return append(to, v.matrix)
	}
	for _, item := range v.Items {
		to = item.Matrices(to)
	}
	return to
}

// with returns the value with other matrices, which next gives in the order of [Value.Matrices].
func (v *Value) with(next func() *oa.Matrix, fresh bool) *Value {
	if v.IsKnown() {
		return v
	}
	other := *v
	other.origin, other.delayed, other.ChannelsLast = nil, nil, false
	if v.isNumbers() {
		other.matrix, other.fresh = next(), fresh
	}
	other.Items = slices.Clone(v.Items)
	for i, item := range v.Items {
		other.Items[i] = item.with(next, fresh)
	}
	return &other
}
