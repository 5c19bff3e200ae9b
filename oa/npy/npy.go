// Package npy reads and writes NumPy's .npy files, each of which holds one array.
//
// It reads versions 1 to 3 of the format, in either byte order and in C or Fortran order, with booleans, integers and
// floats of up to 64 bits. Other arrays, pickled objects among them, are refused with [oa.ErrUnsupported]. The header is
// checked against the file's size before anything is allocated.
package npy

import (
	"fmt"
	"io"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

// Load reads the array in a file onto an engine. The result is contiguous and row-major whatever the file's order, so
// an array in Fortran order is held twice for a moment.
func Load(e *oa.Engine, path string) (*oa.Matrix, error) {
	m, err := load(e, path)
	if err != nil {
		return nil, fmt.Errorf("npy.Load: %s: %w", path, err)
	}
	return m, nil
}

func load(e *oa.Engine, path string) (*oa.Matrix, error) {
	file, size, err := tensorfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	h, err := readHeader(file, size)
	if err != nil {
		return nil, err
	}
	if !h.fortran || len(h.shape) < 2 {
		return tensorfile.Read(e, h.dtype, h.shape, file, h.bigEndian)
	}
	// Fortran order is C order with the axes reversed.
	slices.Reverse(h.shape)
	axes := make([]int, len(h.shape))
	for i := range axes {
		axes[i] = len(axes) - 1 - i
	}
	return tensorfile.Build(func() (*oa.Matrix, error) {
		reversed, err := tensorfile.Read(e, h.dtype, h.shape, file, h.bigEndian)
		if err != nil {
			return nil, err
		}
		m := reversed.Permute(axes...).Contiguous()
		return m, m.Err()
	})
}

// Save writes a matrix in C order, little-endian, and replaces the file atomically. NumPy has no BF16, so that is
// [oa.ErrDType]: cast it to F32, which is exact.
func Save(path string, m *oa.Matrix) error {
	if err := save(path, m); err != nil {
		return fmt.Errorf("npy.Save: %s: %w", path, err)
	}
	return nil
}

func save(path string, m *oa.Matrix) error {
	if err := m.Err(); err != nil {
		return err
	}
	head, err := encodeHeader(m.DType(), m.Shape())
	if err != nil {
		return err
	}
	return tensorfile.Replace(path, func(w io.Writer) error {
		if _, err := w.Write(head); err != nil {
			return err
		}
		return tensorfile.Write(w, m)
	})
}
