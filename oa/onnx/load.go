package onnx

import (
	"bytes"
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/inline"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// Load reads a model onto the engine. Weights in other files must be in the model's folder or below it.
//
// A model that needs operators or types that Scoria lacks is [oa.ErrUnsupported], and the message lists them all. A file
// that breaks ONNX's rules is [oa.ErrArgument], [oa.ErrShape] or [oa.ErrDType].
func Load(e *oa.Engine, path string) (m *Model, err error) {
	files := folder{model: path}
	defer files.close()
	source, err := files.openModel()
	if err == nil {
		m, err = load(e, source, files.open)
	}
	if err != nil {
		return nil, fmt.Errorf("onnx.Load: %s: %w", path, err)
	}
	return m, nil
}

// LoadBytes is [Load] for the content of a file that holds all its weights. The model does not keep the slice.
func LoadBytes(e *oa.Engine, data []byte) (*Model, error) {
	m, err := load(e, graph.Source{ReaderAt: bytes.NewReader(data), Size: int64(len(data))}, nil)
	if err != nil {
		return nil, fmt.Errorf("onnx.LoadBytes: %w", err)
	}
	return m, nil
}

func load(e *oa.Engine, source graph.Source, external func(string) (graph.Source, error)) (*Model, error) {
	file, err := graph.Parse(source, external)
	if err != nil {
		return nil, err
	}
	if err := inline.Functions(file); err != nil {
		return nil, err
	}
	program, err := run.Compile(e, file)
	if err != nil {
		return nil, err
	}
	return &Model{engine: e, program: program, producer: file.Producer, opsets: file.Opsets, metadata: file.Metadata}, nil
}
