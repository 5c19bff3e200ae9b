// Package tensorfile moves tensors between an engine and a file a piece at a time, for the packages that read and
// write file formats.
package tensorfile

import (
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/oa"
)

// PieceBytes is the most that is held twice. A piece stays in the CPU's cache between its copies.
const PieceBytes = 1 << 20

// A buffer for each of a model's tensors would double the Go heap while it loads.
var pieces = sync.Pool{New: func() any { return new([PieceBytes]byte) }}

// ByteSize returns the bytes that a tensor takes, or false if an extent is negative or the size overflows.
func ByteSize(dtype oa.DType, shape []int) (int64, bool) {
	if slices.ContainsFunc(shape, func(extent int) bool { return extent < 0 }) {
		return 0, false
	}
	if slices.Contains(shape, 0) {
		return 0, true
	}
	size := uint64(dtype.Size())
	for _, extent := range shape {
		var carry uint64
		if carry, size = bits.Mul64(size, uint64(extent)); carry != 0 || size > math.MaxInt64 {
			return 0, false
		}
	}
	return int64(size), true
}

// Read makes a tensor from row-major bytes. The caller has checked that the file is long enough for the shape.
func Read(e *oa.Engine, dtype oa.DType, shape []int, r io.Reader, bigEndian bool) (*oa.Matrix, error) {
	size, ok := ByteSize(dtype, shape)
	if !ok {
		return nil, fmt.Errorf("%w %v", oa.ErrShape, shape)
	}
	width := dtype.Size()
	piece := pieces.Get().(*[PieceBytes]byte)
	defer pieces.Put(piece)
	buffer := piece[:min(size, PieceBytes)]
	next := func(shape []int, data []byte) (*oa.Matrix, error) {
		if _, err := io.ReadFull(r, data); err == io.EOF || err == io.ErrUnexpectedEOF {
			return nil, fmt.Errorf("the file was truncated while it was open: %w", io.ErrUnexpectedEOF)
		} else if err != nil {
			return nil, err
		}
		if bigEndian {
			for element := range slices.Chunk(data, width) {
				slices.Reverse(element)
			}
		}
		return oa.FromBytes(e, dtype, shape, data)
	}
	if size <= PieceBytes {
		return next(shape, buffer)
	}
	return Build(func() (*oa.Matrix, error) {
		m, err := oa.FullOf(e, dtype, shape, 0)
		if err != nil {
			return nil, err
		}
		return m, eachPiece(m.View(m.NumElements()), func(target *oa.Matrix) error {
			source, err := next(target.Shape(), buffer[:target.NumElements()*width])
			if err != nil {
				return err
			}
			return target.CopyFrom(source)
		})
	})
}

// Write writes a tensor's row-major bytes.
func Write(w io.Writer, m *oa.Matrix) error {
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		return nil, eachPiece(m.Detach().Reshape(m.NumElements()), func(piece *oa.Matrix) error {
			data, err := piece.Bytes()
			if err == nil {
				_, err = w.Write(data)
			}
			return err
		})
	})
	return err
}

// Build runs f, and frees every tensor that it made but the result.
func Build(f func() (*oa.Matrix, error)) (*oa.Matrix, error) {
	kept, err := oa.Scope(func() ([]*oa.Matrix, error) {
		m, err := f()
		return []*oa.Matrix{m}, err
	})
	if err != nil {
		return nil, err
	}
	return kept[0], nil
}

// eachPiece passes f views that cover a vector in order, and frees what each call made.
func eachPiece(vector *oa.Matrix, f func(piece *oa.Matrix) error) error {
	if err := vector.Err(); err != nil {
		return err
	}
	count, step := vector.NumElements(), PieceBytes/vector.DType().Size()
	for start := 0; start < count; start += step {
		_, err := oa.Scope(func() ([]*oa.Matrix, error) {
			piece, err := oa.Narrow(vector, 0, start, min(start+step, count))
			if err != nil {
				return nil, err
			}
			return nil, f(piece)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
