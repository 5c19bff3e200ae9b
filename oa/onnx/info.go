package onnx

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

// Info is what a model declares of an input or an output.
type Info struct {
	Name string
	// Type is in ONNX's notation, such as "tensor(float)" or "seq(map(int64,tensor(float)))". It is empty if the file
	// does not say.
	Type string
	// DType is that of the matrices that hold the numbers. Floats of under 16 bits are held in F32, and integers of
	// under 8 bits in I8 or U8.
	DType oa.DType
	// Shape is nil if the rank is not declared.
	Shape []Dim
}

// Dim is a declared extent.
type Dim struct {
	Size int    // -1 if it may vary
	Name string // such as "batch_size"; it may be empty
}

// String returns the size, the name or "?".
func (d Dim) String() string {
	if d.Size >= 0 {
		return strconv.Itoa(d.Size)
	}
	return cmp.Or(d.Name, "?")
}

// String returns the name, the type and the shape.
func (i Info) String() string {
	if i.Shape == nil {
		return i.Name + " " + i.Type
	}
	return fmt.Sprintf("%s %s %v", i.Name, i.Type, i.Shape)
}

func describe(declared []graph.Info) []Info {
	infos := make([]Info, len(declared))
	for i, d := range declared {
		infos[i] = Info{Name: d.Name, Type: typeName(d.Type), DType: oa.F32}
		t := d.Type
		for t != nil && t.Class != graph.TensorType {
			t = t.Of
		}
		if t != nil {
			infos[i].Shape = shapeOf(t)
		}
		if t != nil && t.Elem.Bits() != 0 {
			infos[i].DType = t.Elem.DType()
		}
	}
	return infos
}

func shapeOf(t *graph.Type) []Dim {
	if !t.Ranked {
		return nil
	}
	shape := make([]Dim, len(t.Dims))
	for i, dim := range t.Dims {
		shape[i] = Dim(dim)
	}
	return shape
}

func typeName(t *graph.Type) string {
	switch {
	case t == nil:
		return ""
	case t.Class == graph.SequenceType:
		return "seq(" + typeName(t.Of) + ")"
	case t.Class == graph.OptionalType:
		return "optional(" + typeName(t.Of) + ")"
	case t.Class == graph.MapType:
		return "map(" + t.Elem.String() + "," + typeName(t.Of) + ")"
	}
	return "tensor(" + t.Elem.String() + ")"
}
