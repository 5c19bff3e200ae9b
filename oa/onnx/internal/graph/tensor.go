package graph

import (
	"encoding/binary"
	"math"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Tensor is a constant, whose size has been checked against its data.
type Tensor struct {
	Name    string
	Elem    Elem
	Dims    []int
	Strings []string

	// The elements are packed as in a file's raw data: in data, or else in a span of a source.
	data   []byte
	source Source
	span
	unpacked bool // data is as Bytes returns it
}

// NewTensor returns a tensor of those values.
func NewTensor[T oa.Element](name string, dims []int, values []T) *Tensor {
	return &Tensor{Name: name, Elem: ElemOf(oa.DType(tensor.DTypeOf[T]())), Dims: dims, data: tensor.AsBytes(values)}
}

// Count returns the number of elements.
func (t *Tensor) Count() int {
	count := 1
	for _, extent := range t.Dims {
		count *= extent
	}
	return count
}

// Bytes returns the elements in the dtype that holds them. The caller must not change them.
func (t *Tensor) Bytes() ([]byte, error) {
	data := t.data
	if t.end > t.start {
		data = make([]byte, t.end-t.start)
		if n, err := t.source.ReadAt(data, t.start); n < len(data) {
			return nil, err
		}
	}
	if t.unpacked || !t.Elem.Narrow() {
		return data, nil
	}
	bits, count := t.Elem.Bits(), t.Count()
	wide := make([]byte, 0, count*t.Elem.DType().Size())
	for i := range count {
		at := i * bits
		code := int(data[at/8])
		if at%8+bits > 8 {
			code |= int(data[at/8+1]) << 8
		}
		code = code >> (at % 8) & (1<<bits - 1)
		switch t.Elem.DType() {
		case oa.U8:
			wide = append(wide, byte(code))
		case oa.I8:
			wide = append(wide, byte(int8(code<<(8-bits))>>(8-bits)))
		default:
			wide = binary.LittleEndian.AppendUint32(wide, math.Float32bits(t.Elem.decode(code)))
		}
	}
	return wide, nil
}
