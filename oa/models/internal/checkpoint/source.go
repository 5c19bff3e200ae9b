package checkpoint

import "github.com/scoria-ml/scoria/oa"

// Source hands out a checkpoint's tensors by name. A safetensors.File is one.
type Source interface {
	Names() []string
	// Info returns what Load's result would have.
	Info(name string) (oa.DType, []int, error)
	// Load returns a matrix that the caller owns.
	Load(e *oa.Engine, name string) (*oa.Matrix, error)
	Close() error
}

// Layout says how a source differs from one that transformers saved, for which it is zero.
type Layout struct {
	RotatesPairs bool     // the rows of queries and keys are ordered so that neighbours turn together
	Converted    bool     // tensors lie as the layers use them, and need no Conversion
	Cache        oa.DType // of keys and values; zero stands for F32
}
