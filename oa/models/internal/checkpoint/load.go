package checkpoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Names lists the model's tensors in the order in which its family made them.
func (b *Bound) Names() []string { return slices.Clone(b.order) }

// Info returns a tensor's dtype and shape as the layers use it.
func (b *Bound) Info(name string) (oa.DType, []int, error) {
	found := b.bindings[name]
	switch {
	case found == nil:
		return 0, nil, fmt.Errorf("%w: the model has no tensor %q", oa.ErrArgument, name)
	case found.Wide || found.dtype == oa.F64:
		return oa.F32, slices.Clone(found.Shape), nil
	}
	return found.dtype, slices.Clone(found.Shape), nil
}

// Wide reports whether a tensor is one of the small ones that are held in F32.
func (b *Bound) Wide(name string) bool { return b.bindings[name] != nil && b.bindings[name].Wide }

// Load returns a tensor as the layers use it. Most are just what the source gives.
func (b *Bound) Load(e *oa.Engine, name string) (*oa.Matrix, error) {
	if _, _, err := b.Info(name); err != nil {
		return nil, err
	}
	return b.load(e, b.bindings[name])
}

// Model returns the modules.
func (b *Bound) Model() nn.Module { return b.model }

// LoadFrom loads one of the model's tensors from another source, in which it is stored as transformers saves it.
func (b *Bound) LoadFrom(e *oa.Engine, name string, other Source, stored string) (*oa.Matrix, error) {
	for t, own := range b.names {
		if own != name {
			continue
		}
		want := t.Shape
		if t.Conversion != nil {
			want = t.Conversion.Shape
		}
		return tensorfile.Build(func() (*oa.Matrix, error) {
			m, err := LoadChecked(e, other, stored, want...)
			if err != nil {
				return nil, err
			}
			return t.prepare(m, t.Conversion != nil)
		})
	}
	return nil, fmt.Errorf("%w: the model has no tensor %q", oa.ErrArgument, name)
}

// LoadChecked loads a tensor that must be floats of that shape.
func LoadChecked(e *oa.Engine, source Source, name string, shape ...int) (*oa.Matrix, error) {
	if _, err := checkTensor(source, name, shape); err != nil {
		return nil, err
	}
	return source.Load(e, name)
}

func (b *Bound) load(e *oa.Engine, found *binding) (*oa.Matrix, error) {
	return tensorfile.Build(func() (m *oa.Matrix, err error) {
		if found.stacked {
			m, err = b.stack(e, found)
		} else {
			m, err = b.source.Load(e, found.stored[0])
		}
		if err != nil {
			return nil, err
		}
		return found.prepare(m, b.converts(found.Tensor))
	})
}

func (t *Tensor) prepare(m *oa.Matrix, convert bool) (*oa.Matrix, error) {
	if m.DType() == oa.F64 || t.Wide && m.DType() != oa.F32 {
		m = m.Cast(oa.F32)
	}
	if convert {
		m = t.Conversion.Load(m)
	}
	return m, m.Err()
}

// stack fills one tensor, which holds a single piece twice where Concat would hold them all.
func (b *Bound) stack(e *oa.Engine, found *binding) (*oa.Matrix, error) {
	whole, err := oa.FullOf(e, found.dtype, found.Shape, 0)
	for i := 0; i < len(found.stored) && err == nil; i++ {
		piece := oa.Chain(b.source.Load(e, found.stored[i]))
		err = found.piece(whole, i).CopyFrom(piece)
		_ = piece.Close()
	}
	return whole, err
}

// piece returns the view of a stack that is stored under name i.
func (found *binding) piece(whole *oa.Matrix, i int) *oa.Matrix {
	count := len(found.stored)
	return whole.Reshape(count, found.Shape[0]*found.Shape[1]/count, found.Shape[2]).Narrow(0, i, i+1).Squeeze(0)
}

// Fill gives the model its matrices from a source that has b's names: b itself, or one that wraps it. They outlive
// any Scope.
func (b *Bound) Fill(ctx context.Context, e *oa.Engine, from Source) error {
	loaded := map[*oa.Matrix]*oa.Matrix{}
	_, err := oa.Scope(func() (_ []*oa.Matrix, err error) {
		for _, name := range b.order {
			if err = ctx.Err(); err == nil {
				loaded[b.bindings[name].StandIn], err = from.Load(e, name)
			}
			if err != nil {
				return nil, err
			}
		}
		for t := range b.names {
			if serving := b.ties[t]; serving != nil {
				loaded[t.StandIn] = loaded[serving.StandIn]
			} else if loaded[t.StandIn] == nil {
				loaded[t.StandIn] = nil
			}
		}
		nn.ReplaceMatrices(b.model, loaded)
		for name, m := range b.model.State() {
			if _, standsIn := loaded[m]; standsIn {
				return nil, fmt.Errorf("%w: the family keeps %q in a field that is not exported, or has no nn tag", oa.ErrArgument, name)
			}
		}
		for _, m := range loaded {
			m.Keep()
		}
		return nil, nil
	})
	for _, module := range nn.Modules(b.model) {
		if rotary, is := module.(*nn.Rotary); is && b.Layout.RotatesPairs {
			rotary.Neighbours = true
		}
	}
	return err
}

// Converts reports whether transformers stores a tensor in another form than the layers use.
func (b *Bound) Converts(name string) bool {
	return b.bindings[name] != nil && b.bindings[name].Conversion != nil
}
