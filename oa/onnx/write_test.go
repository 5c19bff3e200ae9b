package onnx_test

import (
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// These write ONNX files. A part is some fields of a protobuf message, so parts are joined with +.

func number(field protowire.Number, value int) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value)))
}

func part(field protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), content))
}

func file(opset int, body ...string) []byte {
	return []byte(number(1, 8) + part(7, strings.Join(body, "")) + part(8, number(2, opset)))
}

// node takes names between spaces.
func node(op, inputs, outputs string, attributes ...string) string {
	content := part(4, op) + strings.Join(attributes, "")
	for name := range strings.FieldsSeq(inputs) {
		content += part(1, name)
	}
	for name := range strings.FieldsSeq(outputs) {
		content += part(2, name)
	}
	return part(1, content)
}

func attribute(name string, value any) string {
	content := part(1, name)
	switch v := value.(type) {
	case float64:
		content += number(20, 1) + string(protowire.AppendFixed32(protowire.AppendTag(nil, 2, protowire.Fixed32Type), math.Float32bits(float32(v))))
	case int:
		content += number(20, 2) + number(3, v)
	case string:
		content += number(20, 5) + part(6, v) // a graph
	case []int:
		content += number(20, 7)
		for _, x := range v {
			content += number(8, x)
		}
	}
	return part(5, content)
}

// declared takes -1 for an extent named n.
func declared(name string, elem graph.Elem, dims []int) string {
	shape := ""
	for _, extent := range dims {
		if extent < 0 {
			shape += part(1, part(2, "n"))
		} else {
			shape += part(1, number(1, extent))
		}
	}
	return part(1, name) + part(2, part(1, number(1, int(elem))+part(2, shape)))
}

func input(name string, elem graph.Elem, dims ...int) string {
	return part(11, declared(name, elem, dims))
}

func output(names ...string) (fields string) {
	for _, name := range names {
		fields += part(12, part(1, name))
	}
	return fields
}

func header(name string, elem graph.Elem, dims ...int) string {
	content := part(8, name) + number(2, int(elem))
	for _, extent := range dims {
		content += number(1, extent)
	}
	return content
}

func constant[T oa.Element](name string, dims []int, values ...T) string {
	return part(5, header(name, graph.ElemOf(oa.DType(tensor.DTypeOf[T]())), dims...)+part(9, string(tensor.AsBytes(values))))
}

func load(t *testing.T, e *oa.Engine, body ...string) *onnx.Model {
	t.Helper()
	m, err := onnx.LoadBytes(e, file(17, body...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

type tensors = map[string]*oa.Matrix

func matrix[T oa.Element](e *oa.Engine, shape []int, values ...T) *oa.Matrix {
	return enginetest.Must(oa.FromSlice(e, shape, values))
}

func run(t *testing.T, m *onnx.Model, inputs tensors) tensors {
	t.Helper()
	outputs, err := m.Run(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func expect(t *testing.T, x *oa.Matrix, want ...float64) {
	t.Helper()
	got := enginetest.Must(x.ReadF32())
	if len(got) != len(want) {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	for i, w := range want {
		if g := float64(got[i]); math.IsNaN(g) != math.IsNaN(w) || math.Abs(g-w) > 2e-5*max(1, math.Abs(w)) {
			t.Fatalf("element %d is %v, want %v", i, g, w)
		}
	}
}
