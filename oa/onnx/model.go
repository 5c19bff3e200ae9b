// Package onnx runs ONNX models on Scoria's engine, with no other runtime.
//
// A model is traced once for each set of input shapes, and then replayed as a fused plan. Arithmetic on shapes happens
// on the host, during the trace. A node that needs a tensor's values, such as NonZero or a Loop's condition, runs
// between two plans. A model keeps its 256 most recent plans, or fewer once their working memory passes 512 MiB.
package onnx

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// Model is a loaded graph. Many goroutines may run it at once.
type Model struct {
	engine   *oa.Engine
	program  *run.Program
	producer string
	opsets   map[string]int
	metadata map[string]string

	running sync.RWMutex
	closed  bool
}

func (m *Model) loaded() bool { return m != nil && m.program != nil }

// Inputs returns those that a run takes, in the file's order. One for which the file has a default is a constant, and
// is not among them.
func (m *Model) Inputs() []Info {
	if !m.loaded() {
		return nil
	}
	return describe(m.program.Inputs)
}

// Outputs returns those that a run gives, in the file's order.
func (m *Model) Outputs() []Info {
	if !m.loaded() {
		return nil
	}
	return describe(m.program.Outputs)
}

// Metadata is what a file says of itself.
type Metadata struct {
	Producer   string            // the exporter and its version
	Opsets     map[string]int    // by domain; the standard one is ""
	Properties map[string]string // such as a detector's class names
}

// Metadata returns what the file says of itself.
func (m *Model) Metadata() Metadata {
	if !m.loaded() {
		return Metadata{}
	}
	return Metadata{m.producer, maps.Clone(m.opsets), maps.Clone(m.metadata)}
}

// Run returns the outputs for those inputs, all under the graph's own names. The results belong to the caller, and have
// no gradient. A model whose inputs or outputs are not all tensors of numbers needs [Model.RunValues].
func (m *Model) Run(ctx context.Context, inputs map[string]*oa.Matrix) (map[string]*oa.Matrix, error) {
	const name = "onnx.Model.Run"
	values := make(map[string]Value, len(inputs))
	for key, x := range inputs {
		values[key] = Value{Tensor: x}
	}
	outputs, err := m.run(ctx, values)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	results := make(map[string]*oa.Matrix, len(outputs))
	for key, v := range outputs {
		if results[key] = v.Tensor; v.Tensor == nil {
			return nil, graph.Errorf(oa.ErrDType, "%s: output %q is not a tensor of numbers, so it needs RunValues", name, key)
		}
	}
	return results, nil
}

// RunValues is [Model.Run] for a model that also takes or gives strings, sequences, maps or optionals. An optional input
// may be left out.
func (m *Model) RunValues(ctx context.Context, inputs map[string]Value) (map[string]Value, error) {
	outputs, err := m.run(ctx, inputs)
	if err != nil {
		return nil, fmt.Errorf("onnx.Model.RunValues: %w", err)
	}
	return outputs, nil
}

func (m *Model) run(ctx context.Context, inputs map[string]Value) (map[string]Value, error) {
	if !m.loaded() || ctx == nil {
		return nil, graph.Invalid("the model or the context is nil")
	}
	m.running.RLock()
	defer m.running.RUnlock()
	if m.closed {
		return nil, graph.Errorf(oa.ErrClosed, "the model is closed")
	}
	given, err := m.arrange(inputs)
	if err != nil {
		return nil, err
	}
	results, err := m.program.Run(ctx, given)
	if err != nil {
		return nil, err
	}
	outputs := make(map[string]Value, len(results))
	for i, v := range results {
		outputs[m.program.Outputs[i].Name] = m.export(v)
	}
	return outputs, nil
}

// arrange checks the inputs, and puts them in the graph's order.
func (m *Model) arrange(inputs map[string]Value) ([]*run.Value, error) {
	given := make([]*run.Value, len(m.program.Inputs))
	names, unknown := make([]string, len(given)), maps.Clone(inputs)
	var missing []string
	for i, info := range m.program.Inputs {
		if inputs[info.Name].isNone() && (info.Type == nil || info.Type.Class != graph.OptionalType) {
			missing = append(missing, info.Name)
		}
		names[i] = info.Name
		delete(unknown, info.Name)
	}
	if len(unknown) > 0 {
		return nil, graph.Invalid("the model has no inputs %q; it takes %q", slices.Sorted(maps.Keys(unknown)), names)
	}
	if len(missing) > 0 {
		return nil, graph.Invalid("inputs %q are missing", missing)
	}
	for i, info := range m.program.Inputs {
		var err error
		if given[i], err = m.accept(inputs[info.Name], info.Type); err != nil {
			return nil, fmt.Errorf("input %q: %w", info.Name, err)
		}
	}
	return given, nil
}

// Close frees the weights and the plans. Runs in progress finish first. Closing again does nothing.
func (m *Model) Close() error {
	if !m.loaded() {
		return nil
	}
	m.running.Lock()
	defer m.running.Unlock()
	if !m.closed {
		m.closed = true
		m.program.Close()
	}
	return nil
}
