package ggufmodel

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Quantiser converts the tensors of a model that is bound but not loaded. It is a [checkpoint.Source] of the results.
type Quantiser struct {
	*checkpoint.Bound
	// Changed makes the tensors, by name, that stand in for the source's in a file that is written.
	Changed map[string]func() (*oa.Matrix, error)

	ctx         context.Context
	mix         *Mix
	description causal.Description
	file        *File // nil unless the model came from GGUF
	modelType   string
	names       names
	model       model
	scratch     *oa.Engine // holds one tensor of the source at a time
}

// NewQuantiser takes the file that bound reads, if that is GGUF. The caller closes the result, which leaves bound open.
func NewQuantiser(ctx context.Context, mix *Mix, d causal.Description, bound *checkpoint.Bound, file *File) (*Quantiser, error) {
	var config struct {
		ModelType string `json:"model_type"`
	}
	if err := bound.Config.Read(&config); err != nil {
		return nil, err
	}
	q := &Quantiser{Bound: bound, ctx: ctx, mix: mix, description: d, file: file, modelType: config.ModelType}
	// A family of the program's own most likely names its parts as Qwen does.
	q.names = cmp.Or(architectureOf(q.modelType), architectureOf("qwen3_moe")).names
	q.model.tied = !slices.Contains(bound.Names(), q.names[head]) || !slices.Contains(bound.Names(), q.names[embedding])
	for _, module := range nn.Modules(d.Model) {
		if l, is := module.(*nn.Attention); is {
			q.model.layers++
			q.model.sharing = l.Heads / max(cmp.Or(l.KeyHeads, l.Heads), 1)
		}
	}
	if _, shape, err := bound.Info(q.names.fromGGUF("blk.0.ffn_down_exps.weight")); err == nil {
		q.model.experts = shape[0]
	}
	var err error
	q.scratch, err = oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(1))
	return q, err
}

// Close frees what the conversion used.
func (q *Quantiser) Close() error { return q.scratch.Close() }

// Cache returns the dtype for keys and values that suits the mix.
func (m *Mix) Cache() oa.DType {
	if m.usual == quant.F32 {
		return oa.F32
	}
	return oa.F16
}

// write converts one of the model's tensors, or the rows of it that from chooses.
func (q *Quantiser) write(w io.Writer, name string, format quant.Format, shape []int, from func(int) int) error {
	load := q.Changed[name]
	if load == nil && q.file != nil {
		return q.file.convert(q.ctx, w, q.file.stored[name], format)
	} else if load == nil {
		load = func() (*oa.Matrix, error) { return q.Bound.Load(q.scratch, name) }
	}
	m, err := load()
	if err != nil {
		return err
	}
	defer m.Close()
	length := shape[len(shape)-1]
	if q.Wide(name) { // a bias has a number where its matrix has a row
		shape, length = append(slices.Clip(shape), 1), 1
	}
	return encode(q.ctx, w, format, shape, rowsOf(m, length, from))
}

// Load returns a tensor in the format that the mix gives it.
func (q *Quantiser) Load(e *oa.Engine, name string) (*oa.Matrix, error) {
	_, shape, err := q.Info(name)
	if err != nil {
		return nil, err
	}
	role := cmp.Or(q.names.toGGUF(name), name)
	format := q.mix.formatOf(role, shape, q.model)
	if q.Wide(name) || !isWeight(role, shape) || q.file != nil && quant.Format(q.file.stored[name].Format) == format {
		return q.Bound.Load(e, name)
	}
	blocks := bytes.NewBuffer(make([]byte, 0, byteSize(format, shape)))
	if err := q.write(blocks, name, format, shape, inPlace); err != nil {
		return nil, fmt.Errorf("tensor %q: %w", name, err)
	}
	return fromBlocks(e, format, shape, blocks.Bytes())
}

func fromBlocks(e *oa.Engine, format quant.Format, shape []int, blocks []byte) (*oa.Matrix, error) {
	switch format {
	case quant.F32:
		return oa.FromBytes(e, oa.F32, shape, blocks)
	case quant.F16:
		return oa.FromBytes(e, oa.F16, shape, blocks)
	}
	return oa.FromQuantized(e, oa.Format(format), shape, blocks)
}
