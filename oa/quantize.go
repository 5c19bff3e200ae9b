package oa

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Format is an encoding of a quantised matrix, in blocks along its last axis. The blocks are those of GGUF files.
//
// A quantised matrix is read-only, and has the shape and the F32 values that it decodes to. Products read its blocks in
// place when it is their right factor, and so does [Gather]. Views of it stay quantised. Any other op decodes it first,
// and Clone gives the plain F32 matrix.
//
// On the CPU, a product with a quantised matrix rounds its other factor as well: to 8 bits in blocks of 32, or to BF16
// for [FormatBF16]. The gradient for that factor is computed in F32.
type Format uint8

// The formats, with their bits for each element. A block has 256 elements in those whose name ends in K or XS, one in
// FormatBF16, and 32 in the others.
const (
	Unquantized = Format(quant.F32)
	FormatBF16  = Format(quant.BF16)  // 16
	FormatQ8_0  = Format(quant.Q8_0)  // 8.5
	FormatQ6K   = Format(quant.Q6K)   // 6.6
	FormatQ5_1  = Format(quant.Q5_1)  // 6
	FormatQ5_0  = Format(quant.Q5_0)  // 5.5
	FormatQ5K   = Format(quant.Q5K)   // 5.5
	FormatQ4_1  = Format(quant.Q4_1)  // 5
	FormatQ4_0  = Format(quant.Q4_0)  // 4.5
	FormatQ4K   = Format(quant.Q4K)   // 4.5
	FormatIQ4NL = Format(quant.IQ4NL) // 4.5
	FormatIQ4XS = Format(quant.IQ4XS) // 4.25
	FormatMXFP4 = Format(quant.MXFP4) // 4.25
	FormatQ3K   = Format(quant.Q3K)   // 3.4
	FormatQ2K   = Format(quant.Q2K)   // 2.6
)

// String returns the name that GGUF's tools use, such as "Q4_K".
func (f Format) String() string {
	if f == Unquantized {
		return "unquantized"
	}
	return quant.Format(f).String()
}

func (f Format) check(name string) error {
	if inner := quant.Format(f); !inner.Supported() || inner == quant.F32 || inner == quant.F16 {
		return tensor.Errorf(ErrArgument, name, "%v is not one of the quantised formats", inner)
	}
	return nil
}

// Format returns the encoding of the matrix's storage.
func (m *Matrix) Format() Format { return Format(m.core().Format()) }

// FromQuantized copies row-major blocks into a quantised matrix, whose last axis must be whole blocks.
func FromQuantized(e *Engine, format Format, shape []int, blocks []byte) (*Matrix, error) {
	const name = "oa.FromQuantized"
	if err := format.check(name); err != nil {
		return nil, err
	}
	return result(tensor.FromBlocks(name, e.core(), quant.Format(format), shape, blocks))
}

// QuantizedBytes returns the blocks of a quantised matrix, as [FromQuantized] takes them. Bytes decodes them instead.
func (m *Matrix) QuantizedBytes() ([]byte, error) { return m.core().Blocks("oa.Matrix.QuantizedBytes") }

// Quantize returns the nearest matrix that it finds in the format, outside any gradient graph. The values must be finite,
// and the last axis whole blocks. The search runs on the host, so it reads the matrix as ReadF32 does.
func Quantize(x *Matrix, format Format) (*Matrix, error) {
	const name = "oa.Quantize"
	if err := cmp.Or(x.core().Check(name), format.check(name)); err != nil {
		return nil, err
	}
	inner := quant.Format(format)
	if !slices.Contains([]DType{F16, BF16, F32, F64}, x.DType()) {
		return nil, tensor.Errorf(ErrDType, name, "the matrix must hold floats, got %v", x.DType())
	}
	if x.Rank() == 0 || x.Size(-1)%inner.BlockLen() != 0 {
		return nil, tensor.Errorf(ErrShape, name, "the last axis of %v must be a multiple of %v's block of %d", x.Shape(), format, inner.BlockLen())
	}
	values, err := x.ReadF32()
	if err != nil {
		return nil, err
	}
	blocks, err := encode(inner, values)
	if err != nil {
		return nil, tensor.Errorf(ErrArgument, name, "%v", err)
	}
	return result(tensor.FromBlocks(name, x.core().Engine(), inner, x.Shape(), blocks))
}

// encode shares the search among the processors.
func encode(format quant.Format, values []float32) ([]byte, error) {
	const piece = 1 << 16
	blocks := make([]byte, format.Bytes(len(values)))
	failures := make([]error, (len(values)+piece-1)/piece)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(failures)) {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < len(failures); i = int(next.Add(1) - 1) {
				begin, end := i*piece, min((i+1)*piece, len(values))
				failures[i] = quant.Encode(format, blocks[format.Bytes(begin):format.Bytes(end)], values[begin:end])
			}
		})
	}
	workers.Wait()
	return blocks, cmp.Or(failures...)
}
