// Package graph reads an ONNX file into plain Go values. It leaves weights in the file until they are asked for.
package graph

import (
	"fmt"
	"slices"
)

// ML is the domain of classical models. The standard domain is "".
const ML = "ai.onnx.ml"

// Newest holds the last opset of each domain whose operators have been compared with ours.
var Newest = map[string]int{"": 29, ML: 5, "ai.onnx.preview": 1, "com.microsoft": 1}

// Model is a file's content.
type Model struct {
	Opsets    map[string]int
	Graph     *Graph
	Functions []*Function
	Producer  string
	Metadata  map[string]string
}

// Graph is the main graph, or the body of a node.
type Graph struct {
	Nodes                  []*Node
	Initializers           []*Tensor
	Inputs, Outputs, Infos []Info
}

// Function is an operator that the file defines by others.
type Function struct {
	Domain, Name, Overload      string
	Inputs, Outputs, Attributes []string
	Defaults                    []*Attribute
	Nodes                       []*Node
	Opsets                      map[string]int
}

// Node is one use of an operator. An empty name among its inputs or outputs leaves out an optional one.
type Node struct {
	Name, Type, Domain, Overload string
	Inputs, Outputs              []string
	Attributes                   []*Attribute
	Opset                        int // if not zero, it stands for the model's
}

// Attribute returns the one of that name, or nil.
func (n *Node) Attribute(name string) *Attribute {
	if i := slices.IndexFunc(n.Attributes, func(a *Attribute) bool { return a.Name == name }); i >= 0 {
		return n.Attributes[i]
	}
	return nil
}

// String names the node for a message.
func (n *Node) String() string {
	if n.Name == "" && len(n.Outputs) > 0 {
		return fmt.Sprintf("the %.80s that makes %.200q", n.Type, n.Outputs[0])
	}
	return fmt.Sprintf("%.80s %.200q", n.Type, n.Name)
}

// AttributeKind says which field of an attribute holds its value. The numbers are the file's.
type AttributeKind int

// The kinds. A sparse tensor is read as a tensor.
const (
	FloatKind AttributeKind = iota + 1
	IntKind
	StringKind
	TensorKind
	GraphKind
	FloatsKind
	IntsKind
	StringsKind
	sparseKind AttributeKind = 11
	TypeKind   AttributeKind = 13
)

// Attribute is a node's setting.
type Attribute struct {
	Name    string
	Ref     string // in a function, the caller's attribute that gives the value
	Kind    AttributeKind
	Float   float64
	Int     int
	String  string
	Tensor  *Tensor
	Graph   *Graph
	Type    *Type
	Floats  []float64
	Ints    []int
	Strings []string
}

// Attr returns an attribute whose kind follows from the type of the value.
func Attr(name string, value any) *Attribute {
	a := &Attribute{Name: name}
	switch v := value.(type) {
	case float64:
		a.Kind, a.Float = FloatKind, v
	case int:
		a.Kind, a.Int = IntKind, v
	case Elem:
		a.Kind, a.Int = IntKind, int(v)
	case string:
		a.Kind, a.String = StringKind, v
	case *Tensor:
		a.Kind, a.Tensor = TensorKind, v
	case *Graph:
		a.Kind, a.Graph = GraphKind, v
	case *Type:
		a.Kind, a.Type = TypeKind, v
	case []float64:
		a.Kind, a.Floats = FloatsKind, v
	case []int:
		a.Kind, a.Ints = IntsKind, v
	case []string:
		a.Kind, a.Strings = StringsKind, v
	}
	return a
}

// Info is what a graph declares of a value. Type may be nil.
type Info struct {
	Name string
	Type *Type
}

// TypeClass is the outermost form of a type.
type TypeClass int

// The classes. OtherType is a sparse tensor or an opaque value.
const (
	TensorType TypeClass = iota
	SequenceType
	MapType
	OptionalType
	OtherType
)

// Type is a declared type.
type Type struct {
	Class  TypeClass
	Elem   Elem  // a tensor's elements, or a map's keys
	Ranked bool  // whether Dims says anything
	Dims   []Dim // of a tensor
	Of     *Type // what a sequence, a map or an optional holds; may be nil
}

// Dim is an extent, which is -1 if it is not fixed, and then may have a name.
type Dim struct {
	Size int
	Name string
}
