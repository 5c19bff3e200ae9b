package ggufmodel

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Projections is a [checkpoint.Source] that converts the weights of the nn.Linear layers in a model's blocks. In an
// encoder those take all the time, while its embeddings and its head would only lose accuracy.
type Projections struct {
	*checkpoint.Bound
	ctx     context.Context
	formats map[string]quant.Format
	scratch *oa.Engine // holds one tensor of the source at a time
}

// NewProjections takes a model that is bound but not loaded. The caller closes the result, which leaves bound open.
func NewProjections(ctx context.Context, mix *Mix, bound *checkpoint.Bound) (*Projections, error) {
	roles, layers := rolesIn(bound.Model())
	p := &Projections{Bound: bound, ctx: ctx, formats: map[string]quant.Format{}}
	state := bound.Model().State()
	for _, name := range bound.Names() {
		if role, found := roles[state[name]]; found && !bound.Wide(name) {
			_, shape, err := bound.Info(name)
			if err != nil {
				return nil, err
			}
			p.formats[name] = mix.formatOf(role, shape, model{layers: layers, sharing: 1})
		}
	}
	if len(p.formats) == 0 && mix.usual != quant.F32 {
		return nil, fmt.Errorf("%s is %w for this model, which has no blocks of projections", mix.Name, oa.ErrUnsupported)
	}
	hasBlocks := func(f quant.Format) bool { return f.BlockLen() > 1 }
	if hasBlocks(mix.usual) && !slices.ContainsFunc(slices.Collect(maps.Values(p.formats)), hasBlocks) {
		return nil, fmt.Errorf("%s is %w for this model: no projection's rows are a multiple of 32", mix.Name, oa.ErrUnsupported)
	}
	var err error
	p.scratch, err = oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(1))
	return p, err
}

// rolesIn names the projections' weights as GGUF would, as far as a mix tells them apart. A block is a numbered
// nn.SequenceLayer.
func rolesIn(m nn.Module) (roles map[*oa.Matrix]string, layers int) {
	roles = map[*oa.Matrix]string{}
	for name, block := range nn.Modules(m) {
		layer, err := strconv.Atoi(name[strings.LastIndex(name, ".")+1:])
		if _, is := block.(nn.SequenceLayer); !is || err != nil {
			continue
		}
		layers = max(layers, layer+1)
		assign := func(part nn.Module, role string) {
			if linear, is := part.(*nn.Linear); is && roles[linear.Weight] == "" {
				roles[linear.Weight] = fmt.Sprintf("blk.%d.%s.weight", layer, role)
			}
		}
		for _, part := range nn.Modules(block) {
			switch part := part.(type) {
			case *nn.Attention:
				assign(part.V, "attn_v")
				assign(part.QKV, "attn_qkv")
				assign(part.Out, "attn_output")
			case *nn.MLP:
				assign(part.Down, "ffn_down")
			case *nn.GatedMLP:
				assign(part.Down, "ffn_down")
			default:
				assign(part, "other")
			}
		}
	}
	return roles, layers
}

// Close frees what the conversion used.
func (p *Projections) Close() error { return p.scratch.Close() }

// Load returns a tensor in the format that the mix gives it.
func (p *Projections) Load(e *oa.Engine, name string) (*oa.Matrix, error) {
	format, converts := p.formats[name]
	if !converts {
		return p.Bound.Load(e, name)
	}
	m, err := p.Bound.Load(p.scratch, name)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if m.Format() != oa.Unquantized && m.Format() == oa.Format(format) {
		return p.Bound.Load(e, name)
	}
	shape := m.Shape()
	blocks := bytes.NewBuffer(make([]byte, 0, byteSize(format, shape)))
	if err := encode(p.ctx, blocks, format, shape, rowsOf(m, shape[len(shape)-1], inPlace)); err != nil {
		return nil, fmt.Errorf("tensor %q: %w", name, err)
	}
	return fromBlocks(e, format, shape, blocks.Bytes())
}
