package graph

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers in this file and in parse_tensor.go are those of the fields in onnx.proto.

// Parse reads a model. The source, and those that external returns for the files that tensors name, must stay open
// while the tensors' values are wanted.
func Parse(source Source, external func(location string) (Source, error)) (*Model, error) {
	r := &reader{source: source, external: external, claimed: map[Source]int64{}}
	m := &Model{Opsets: map[string]int{}, Metadata: map[string]string{}}
	var version string
	for f := range r.fields(whole(source)) {
		switch f.number {
		case 2:
			m.Producer = r.text(f)
		case 3:
			version = " " + r.text(f)
		case 7:
			if m.Graph != nil {
				r.failf("the file has two graphs")
			}
			m.Graph = r.graph(f)
		case 8:
			r.opset(f, m.Opsets)
		case 14:
			key, value := r.pair(f)
			m.Metadata[key] = value
		case 25:
			m.Functions = append(m.Functions, r.function(f))
		}
	}
	m.Producer += version
	if m.Graph == nil || len(m.Opsets) == 0 {
		r.failf("the file is truncated or is not ONNX: it lacks a graph or an opset")
	}
	return m, r.err
}

func whole(source Source) field { return field{kind: protowire.BytesType, span: span{0, source.Size}} }

func (r *reader) domain(f field) string {
	if name := r.text(f); name != "ai.onnx" {
		return name
	}
	return ""
}

func (r *reader) opset(f field, into map[string]int) {
	domain, version := "", 0
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			domain = r.domain(f)
		case 2:
			version = r.integer(f)
		}
	}
	into[domain] = max(into[domain], version)
}

func (r *reader) pair(f field) (key, value string) {
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			key = r.text(f)
		case 2:
			value = r.text(f)
		}
	}
	return key, value
}

func (r *reader) graph(f field) *Graph {
	g := &Graph{}
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			g.Nodes = append(g.Nodes, r.node(f))
		case 5:
			g.Initializers = append(g.Initializers, r.tensor(f))
		case 15:
			g.Initializers = append(g.Initializers, r.sparse(f))
		case 11:
			g.Inputs = append(g.Inputs, r.info(f))
		case 12:
			g.Outputs = append(g.Outputs, r.info(f))
		case 13:
			g.Infos = append(g.Infos, r.info(f))
		}
	}
	return g
}

func (r *reader) function(f field) *Function {
	fn := &Function{Opsets: map[string]int{}}
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			fn.Name = r.text(f)
		case 4:
			fn.Inputs = append(fn.Inputs, r.text(f))
		case 5:
			fn.Outputs = append(fn.Outputs, r.text(f))
		case 6:
			fn.Attributes = append(fn.Attributes, r.text(f))
		case 7:
			fn.Nodes = append(fn.Nodes, r.node(f))
		case 9:
			r.opset(f, fn.Opsets)
		case 10:
			fn.Domain = r.domain(f)
		case 11:
			fn.Defaults = append(fn.Defaults, r.attribute(f))
		case 13:
			fn.Overload = r.text(f)
		}
	}
	return fn
}

func (r *reader) node(f field) *Node {
	n := &Node{}
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			n.Inputs = append(n.Inputs, r.text(f))
		case 2:
			n.Outputs = append(n.Outputs, r.text(f))
		case 3:
			n.Name = r.text(f)
		case 4:
			n.Type = r.text(f)
		case 5:
			n.Attributes = append(n.Attributes, r.attribute(f))
		case 7:
			n.Domain = r.domain(f)
		case 8:
			n.Overload = r.text(f)
		}
	}
	return n
}

func (r *reader) attribute(f field) *Attribute {
	a := &Attribute{}
	var floats []byte
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			a.Name = r.text(f)
		case 2:
			a.Float = r.float(f)
		case 3:
			a.Int = r.integer(f)
		case 4:
			a.String = r.text(f)
		case 5:
			a.Tensor = r.tensor(f)
		case 6:
			a.Graph = r.graph(f)
		case 7:
			floats = r.packed(floats, f, protowire.Fixed32Type)
		case 8:
			a.Ints = r.integers(a.Ints, f)
		case 9:
			a.Strings = append(a.Strings, r.text(f))
		case 14:
			a.Type = r.typeOf(f)
		case 20:
			a.Kind = AttributeKind(r.integer(f))
		case 21:
			a.Ref = r.text(f)
		case 22:
			a.Tensor = r.sparse(f)
		}
	}
	for ; len(floats) >= 4; floats = floats[4:] {
		a.Floats = append(a.Floats, float64(math.Float32frombits(binary.LittleEndian.Uint32(floats))))
	}
	if a.Kind == sparseKind {
		a.Kind = TensorKind
	}
	empty := a.Kind == TensorKind && a.Tensor == nil || a.Kind == GraphKind && a.Graph == nil || a.Kind == TypeKind && a.Type == nil
	if a.Ref == "" && empty || len(floats) > 0 || a.Graph != nil && a.Kind != GraphKind {
		r.failf("attribute %.200q does not hold a value of its type", a.Name)
	}
	return a
}

func (r *reader) info(f field) (info Info) {
	for f := range r.fields(f) {
		switch f.number {
		case 1:
			info.Name = r.text(f)
		case 2:
			info.Type = r.typeOf(f)
		}
	}
	return info
}

var typeClasses = map[protowire.Number]TypeClass{1: TensorType, 4: SequenceType, 5: MapType, 9: OptionalType, 7: OtherType, 8: OtherType}

// typeOf returns nil for a type that says nothing.
func (r *reader) typeOf(f field) (t *Type) {
	for f := range r.fields(f) {
		class, ok := typeClasses[f.number]
		if !ok {
			continue
		}
		t = &Type{Class: class}
		for f := range r.fields(f) {
			switch {
			case f.number == 1 && (class == TensorType || class == MapType):
				t.Elem = Elem(r.integer(f))
			case f.number == 1 && (class == SequenceType || class == OptionalType), f.number == 2 && class == MapType:
				t.Of = r.typeOf(f)
			case f.number == 2 && class == TensorType:
				t.Ranked, t.Dims = true, r.dims(f)
			}
		}
	}
	return t
}

func (r *reader) dims(f field) (dims []Dim) {
	for f := range r.fields(f) {
		if f.number != 1 {
			continue
		}
		dim := Dim{Size: -1}
		for f := range r.fields(f) {
			switch f.number {
			case 1:
				dim.Size = max(r.integer(f), -1)
			case 2:
				dim.Name = r.text(f)
			}
		}
		dims = append(dims, dim)
	}
	return dims
}
