package oa

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// A matrix of more than printedInFull elements shows only its edges.
const printedInFull = 200

// decode returns the little-endian element at the start of data, as a number and as text.
func decode(dtype DType, data []byte) (float64, string) {
	var word [8]byte
	copy(word[:], data[:dtype.Size()])
	bits := binary.LittleEndian.Uint64(word[:])
	var value float64
	switch dtype {
	case Bool:
		return float64(bits), strconv.FormatBool(bits != 0)
	case U8, U16, U32, U64:
		return float64(bits), strconv.FormatUint(bits, 10)
	case I8, I16, I32, I64:
		unused := 64 - 8*dtype.Size()
		signed := int64(bits<<unused) >> unused
		return float64(signed), strconv.FormatInt(signed, 10)
	case F16:
		value = float64(Float16(bits).Float32())
	case BF16:
		value = float64(BFloat16(bits).Float32())
	case F32:
		value = float64(math.Float32frombits(uint32(bits)))
	default:
		value = math.Float64frombits(bits)
	}
	return value, strconv.FormatFloat(value, 'g', 6, 64)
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
		_, cell := decode(m.DType(), data)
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
		return chain(apply("oa.Matrix.String", abi.OpConcat, tensor.Ints(axis), cut(first, axis+1), cut(last, axis+1)))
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
