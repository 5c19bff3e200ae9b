package oa

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// A matrix of more than printedInFull elements shows only its edges.
const printedInFull = 200

// cellOf returns the element at the start of data as text.
func cellOf(dtype abi.DType, data []byte) string {
	switch bits := tensor.Word(dtype, data); {
	case dtype == abi.Bool:
		return strconv.FormatBool(bits != 0)
	case dtype <= abi.U64:
		return strconv.FormatUint(bits, 10)
	case dtype <= abi.I64:
		return strconv.FormatInt(int64(bits), 10)
	}
	return strconv.FormatFloat(tensor.Decode(dtype, data), 'g', 6, 64)
}

// String waits for the matrix, and returns its dtype, shape and values. Of a large one it reads and shows the edges.
func (m *Matrix) String() string {
	if err := m.Err(); err != nil {
		return "Matrix(" + err.Error() + ")"
	}
	heading := fmt.Sprint(m.DType(), " ", m.Shape())
	if m.IsEmpty() || tensor.Tracing() {
		return heading
	}
	shown := shownShape(m.Shape())
	var data []byte
	_, err := Scope(func() (_ []*Matrix, err error) {
		data, err = m.Detach().edges(shown).Bytes()
		return nil, err
	})
	if err != nil {
		return heading + " (" + err.Error() + ")"
	}
	p := printer{shape: m.Shape(), shown: shown}
	for ; len(data) > 0; data = data[m.DType().Size():] {
		cell := cellOf(m.core().DType(), data)
		p.cells, p.width = append(p.cells, cell), max(p.width, len(cell))
	}
	p.write(0)
	if m.Rank() < 2 {
		return heading + " " + p.String()
	}
	return heading + "\n" + p.String()
}

// shownShape returns how many entries of each axis are printed. The inner axes get the most.
func shownShape(shape []int) []int {
	count := 1
	for _, extent := range shape {
		count *= extent
	}
	if count <= printedInFull {
		return shape
	}
	room := printedInFull
	for axis := len(shape) - 1; axis >= 0; axis-- {
		shape[axis] = min(shape[axis], 6, max(room, 1))
		room /= shape[axis]
	}
	return shape
}

// edges returns the first and last entries of each axis, `shown` of them together.
func (m *Matrix) edges(shown []int) *Matrix {
	var cut func(x *Matrix, axis int) *Matrix
	cut = func(x *Matrix, axis int) *Matrix {
		if axis == len(shown) {
			return x
		}
		extent, tail := m.Size(axis), shown[axis]/2
		if shown[axis] == extent {
			return cut(x, axis+1)
		}
		first, last := x.Narrow(axis, 0, shown[axis]-tail), x.Narrow(axis, extent-tail, extent)
		return Chain(apply("oa.Matrix.String", abi.OpConcat, tensor.Ints(axis), cut(first, axis+1), cut(last, axis+1)))
	}
	return cut(m, 0)
}

type printer struct {
	strings.Builder
	shape, shown []int
	cells        []string // those still to be written
	width        int
}

func (p *printer) write(axis int) {
	if axis == len(p.shape) {
		if axis > 1 {
			p.WriteString(strings.Repeat(" ", p.width-len(p.cells[0])))
		}
		p.WriteString(p.cells[0])
		p.cells = p.cells[1:]
		return
	}
	gap := " "
	if axis < len(p.shape)-1 {
		gap = "\n" + strings.Repeat(" ", axis+1)
	}
	p.WriteByte('[')
	for i := range p.shown[axis] {
		if i > 0 {
			p.WriteString(gap)
		}
		p.write(axis + 1)
		if p.shown[axis] < p.shape[axis] && i == (p.shown[axis]-1)/2 {
			p.WriteString(gap + "...")
		}
	}
	p.WriteByte(']')
}
