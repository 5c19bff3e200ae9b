// Package offload puts on the CPU the layers of a decoder for which its device has no room. Attention itself and its
// cache always stay on the device.
package offload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

const leastCachedTokens = 4096

// Needs is what a decoder needs on its device beside its weights.
type Needs struct {
	Vocabulary, Context int
	Rows                int // of the largest pass
	CacheDType          oa.DType
	CacheBytes          int64 // zero is room for leastCachedTokens
	MostWeightBytes     int64 // zero is all that the rest leaves
}

// Placement is a [checkpoint.Source] of tensors that are loaded already, each on the engine that will use it.
type Placement struct {
	checkpoint.Source
	DeviceBytes, CPUBytes int64
	Moved, Total          [kinds]int
	PassBytes             int64 // kept free for the largest pass

	bound  *checkpoint.Bound
	cpu    *oa.Engine // nil while all is on the device
	loaded map[string]*oa.Matrix
	hosted map[*nn.Layer]*hosted
}

// Place loads a model's tensors on the device for as long as they fit, and the others on the CPU. A source tells the size
// of a quantised tensor only by loading it, so the first unit of a kind that does not fit is loaded twice.
func Place(ctx context.Context, e *oa.Engine, bound *checkpoint.Bound, from checkpoint.Source, needs Needs) (*Placement, error) {
	p := &Placement{Source: from, bound: bound, loaded: map[string]*oa.Matrix{}, hosted: map[*nn.Layer]*hosted{}}
	available := e.AvailableBytes()
	cache, pass := workingBytes(bound, needs)
	p.PassBytes = min(pass, available/6)
	room := min(available-p.PassBytes-cmp.Or(needs.CacheBytes, min(cache, available/6)), cmp.Or(needs.MostWeightBytes, math.MaxInt64))

	units := unitsOf(bound)
	var err error
	p.DeviceBytes, err = p.load(ctx, e, units[0])
	for i := 1; i < len(units) && err == nil; i++ {
		err = p.place(ctx, e, units[i], room)
	}
	if err == nil && p.cpu != nil {
		err = e.ReleaseCache()
	}
	if err != nil {
		p.Discard()
		return nil, err
	}
	return p, nil
}

func (p *Placement) place(ctx context.Context, e *oa.Engine, u unit, room int64) (err error) {
	if p.Total[u.kind]++; p.Moved[u.kind] == 0 {
		bytes, err := p.load(ctx, e, u)
		if err == nil && p.DeviceBytes+bytes <= room {
			p.DeviceBytes += bytes
			return nil
		}
		if err != nil && !errors.Is(err, oa.ErrOutOfMemory) {
			return err
		}
		for _, name := range u.tensors {
			_ = p.loaded[name].Close()
		}
	}
	if p.cpu == nil {
		if p.cpu, err = oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(e.Threads())); err != nil {
			return err
		}
	}
	bytes, err := p.load(ctx, p.cpu, u)
	if err != nil {
		return fmt.Errorf("the model does not fit %v, and on the CPU: %w", e.Device(), err)
	}
	p.CPUBytes += bytes
	p.Moved[u.kind]++
	for _, place := range u.places {
		l := &hosted{cpu: p.cpu}
		switch layer := (*place).(type) {
		case *nn.Linear:
			l.outputs = p.bound.TensorOf(layer.Weight).Shape[0]
		case *nn.Embedding:
			l.outputs, l.embeds = p.bound.TensorOf(layer.Weight).Shape[1], true
		}
		p.hosted[place] = l
	}
	return nil
}

func (p *Placement) load(ctx context.Context, e *oa.Engine, u unit) (bytes int64, err error) {
	for _, name := range u.tensors {
		if err = ctx.Err(); err == nil {
			p.loaded[name], err = p.Source.Load(e, name)
		}
		if err != nil {
			return 0, err
		}
		bytes += int64(p.loaded[name].ByteSize())
	}
	return bytes, nil
}

// Load hands a tensor over, from whichever engine holds it.
func (p *Placement) Load(_ *oa.Engine, name string) (*oa.Matrix, error) { return p.loaded[name], nil }

// Connect makes the layers on the CPU take their inputs from the device. It comes last, after the model is filled and adapted.
func (p *Placement) Connect() {
	for place, l := range p.hosted {
		l.Layer, l.plan = *place, oa.Capture(l.trace)
		*place = l
	}
	p.Source, p.loaded = nil, nil
}

// Discard frees what is on the CPU, and whatever has been loaded if the placement is not yet connected. It takes nil.
func (p *Placement) Discard() {
	if p == nil {
		return
	}
	for _, m := range p.loaded {
		_ = m.Close()
	}
	_ = p.cpu.Close()
}
