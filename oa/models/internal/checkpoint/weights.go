package checkpoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// Weights loads tensors of expected shapes, and owns them. After its first failure it loads nothing more and returns
// nil, so a model is described without checks, and Err tells the outcome.
type Weights struct {
	ctx    context.Context
	engine *oa.Engine
	file   Source
	names  []string
	loaded []*oa.Matrix
	err    error
}

// NewWeights reads from a file that stays open until the last tensor is loaded.
func NewWeights(ctx context.Context, e *oa.Engine, file Source) *Weights {
	return &Weights{ctx: ctx, engine: e, file: file, names: file.Names()}
}

// Engine returns the engine that holds the tensors.
func (w *Weights) Engine() *oa.Engine { return w.engine }

// Err returns the first failure.
func (w *Weights) Err() error { return w.err }

// Close frees the tensors.
func (w *Weights) Close() {
	for _, m := range w.loaded {
		_ = m.Close()
	}
}

// Has reports whether the file has a tensor of that name.
func (w *Weights) Has(name string) bool { return slices.Contains(w.names, name) }

// Either returns the first of a tensor's spellings that the file has, or else the first of all.
func (w *Weights) Either(names ...string) string {
	return names[max(slices.IndexFunc(names, w.Has), 0)]
}

// Part names a tensor, and the shape that the settings imply for it.
type Part struct {
	Name  string
	Shape []int
}

// Matrix loads a tensor at the width that the file has.
func (w *Weights) Matrix(name string, shape ...int) *oa.Matrix { return w.Joined(Part{name, shape}) }

// Joined loads tensors into one, end to end along the first axis.
func (w *Weights) Joined(parts ...Part) *oa.Matrix {
	return w.Derive(func() (*oa.Matrix, error) { return w.read(parts) })
}

// Vector is Joined in F32, for biases and norms, which are too small for their width to matter.
func (w *Weights) Vector(parts ...Part) *oa.Matrix {
	return w.Derive(func() (*oa.Matrix, error) {
		m, err := w.read(parts)
		return m.Cast(oa.F32), err
	})
}

// Transposed loads a matrix that is stored as [rows, cols], and lays it out as [cols, rows].
func (w *Weights) Transposed(name string, rows, cols int) *oa.Matrix {
	return w.Derive(func() (*oa.Matrix, error) {
		m, err := w.read([]Part{{name, []int{rows, cols}}})
		return m.Transpose(0, 1), err
	})
}

// Derive owns the tensor that f returns, and frees the others that f made.
func (w *Weights) Derive(f func() (*oa.Matrix, error)) (m *oa.Matrix) {
	if w.err == nil {
		w.err = w.ctx.Err()
	}
	if w.err != nil {
		return nil
	}
	_, w.err = oa.Scope(func() ([]*oa.Matrix, error) {
		made, err := f()
		if err != nil {
			return nil, err
		}
		m = made.Keep()
		w.loaded = append(w.loaded, m)
		return nil, m.Err()
	})
	return m
}

func (w *Weights) read(parts []Part) (*oa.Matrix, error) {
	shape := slices.Clone(parts[0].Shape)
	shape[0] = 0
	var dtype oa.DType
	for i, part := range parts {
		stored, err := w.check(part)
		if err != nil {
			return nil, err
		}
		if len(parts) == 1 && stored != oa.F64 {
			return w.file.Load(w.engine, part.Name)
		}
		if stored == oa.F64 || i > 0 && stored != dtype {
			stored = oa.F32
		}
		dtype, shape[0] = stored, shape[0]+part.Shape[0]
	}
	// Filling one tensor holds a single part twice, where Concat would hold them all.
	joined, err := oa.FullOf(w.engine, dtype, shape, 0)
	if err != nil {
		return nil, err
	}
	start := 0
	for _, part := range parts {
		piece, err := w.file.Load(w.engine, part.Name)
		if err != nil {
			return nil, err
		}
		if err := joined.Narrow(0, start, start+part.Shape[0]).CopyFrom(piece); err != nil {
			return nil, err
		}
		_ = piece.Close()
		start += part.Shape[0]
	}
	return joined, nil
}

func (w *Weights) check(part Part) (oa.DType, error) {
	if !w.Has(part.Name) {
		return 0, fmt.Errorf("the weights lack tensor %q", part.Name)
	}
	dtype, shape, err := w.file.Info(part.Name)
	switch {
	case err != nil:
		return 0, err
	case !slices.Equal(shape, part.Shape):
		return 0, fmt.Errorf("tensor %q has the %w: it is %v, and config.json implies %v", part.Name, oa.ErrShape, shape, part.Shape)
	case !slices.Contains([]oa.DType{oa.F16, oa.BF16, oa.F32, oa.F64}, dtype):
		return 0, fmt.Errorf("tensor %q is %v, and quantized weights are %w", part.Name, dtype, oa.ErrUnsupported)
	}
	return dtype, nil
}
