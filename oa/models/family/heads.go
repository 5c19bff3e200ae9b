package family

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// taskHead turns hidden states into logits. It applies those of its parts that it has, in order.
type taskHead struct {
	Pool       nn.Layer `nn:"pooling"`
	Dense      nn.Layer `nn:"dense"`
	Activation nn.Layer `nn:"activation"`
	Norm       nn.Layer `nn:"norm"`
	Out        nn.Layer `nn:"classifier"`
	Names      nn.Names
}

func (h *taskHead) Forward(x *oa.Matrix) *oa.Matrix {
	for _, part := range []nn.Layer{h.Pool, h.Dense, h.Activation, h.Norm, h.Out} {
		if part != nil {
			x = part.Forward(x)
		}
	}
	return x
}

func (h *taskHead) State() map[string]*oa.Matrix { return nn.TaggedState(h) }

// These map [batch, time, width] to [batch, width].
var (
	firstToken nn.Func = func(x *oa.Matrix) *oa.Matrix { return x.Narrow(1, 0, 1).Squeeze(1) }
	tokensMean nn.Func = func(x *oa.Matrix) *oa.Matrix { return x.Mean(1).Squeeze(1) }
)

func (b *Builder) firstTokenHead(width, labels int, activation nn.Layer, names nn.Names) *taskHead {
	return &taskHead{
		Pool: firstToken, Dense: b.Linear(width, width, true), Activation: activation, Out: b.Linear(width, labels, true), Names: names,
	}
}

func (b *Builder) plainTagger(width int) func(labels int) nn.Layer {
	return func(labels int) nn.Layer { return &taskHead{Out: b.Linear(width, labels, true)} }
}

// need takes back a [Builder.Skip], for a head that uses those tensors.
func (b *Builder) need(patterns ...string) {
	plan := b.blueprint()
	plan.Skipped = slices.DeleteFunc(plan.Skipped, func(skipped string) bool { return slices.Contains(patterns, skipped) })
}
