package family

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/nn"
)

// No published model has a tenth as many, and a mistyped count must not cost gigabytes.
const maxBlocks = 2048

// Builder gives a family its settings, and stand-ins for its matrices. Those hold nothing: they go into exported fields
// with nn tags, where the checkpoint's tensors replace them. The Builder remembers the first error, which fails the
// load, so a family needs no checks of its own.
type Builder struct{ plan *checkpoint.Blueprint }

func (b *Builder) blueprint() *checkpoint.Blueprint {
	if b == nil || b.plan == nil {
		return &checkpoint.Blueprint{}
	}
	return b.plan
}

func (b *Builder) fail(err error) {
	plan := b.blueprint()
	plan.Err = cmp.Or(plan.Err, err)
}

// Settings reads config.json into a pointer to a struct, by the json tags of its fields and of those that it embeds. An
// absent key leaves the field as it is, so start from the defaults, and null makes it zero. A number with the tag
// check:"positive" must be positive, and one with check:"optional" may also be zero. A refused value is not stored.
func (b *Builder) Settings(into any) { b.fail(b.blueprint().Config.Read(into)) }

// Require fails the load with a message about config.json, unless the condition holds.
func (b *Builder) Require(holds bool, format string, args ...any) {
	if !holds {
		b.fail(fmt.Errorf("config.json: "+format, args...))
	}
}

// Refuse fails the load with [oa.ErrUnsupported], for a key of config.json that the family cannot honour. The key may
// be absent, null, or one of the harmless values, which are JSON without spaces.
func (b *Builder) Refuse(key string, harmless ...string) {
	b.fail(b.blueprint().Config.Allow(key, harmless...))
}

// Alias lets a checkpoint have other in place of the first own in any name.
func (b *Builder) Alias(own, other string) {
	plan := b.blueprint()
	plan.Aliases = append(plan.Aliases, [2]string{own, other})
}

// Skip lets a checkpoint have tensors that the model does not use, where * in a pattern stands for any text. Any other
// unused tensor fails the load.
func (b *Builder) Skip(patterns ...string) {
	plan := b.blueprint()
	plan.Skipped = append(plan.Skipped, patterns...)
}

// Matrix stands in for a tensor that is held as it is stored: in F32, in 16 bits or quantised.
func (b *Builder) Matrix(shape ...int) *oa.Matrix {
	return b.add(checkpoint.Tensor{Shape: shape}).StandIn
}

// Vector stands in for a small tensor that is held in F32.
func (b *Builder) Vector(shape ...int) *oa.Matrix {
	return b.add(checkpoint.Tensor{Shape: shape, Wide: true}).StandIn
}

func (b *Builder) add(t checkpoint.Tensor) *checkpoint.Tensor {
	t.Shape = slices.Clone(t.Shape)
	b.Require(len(t.Shape) > 0 && slices.Min(t.Shape) > 0, "its sizes give a tensor the shape %v", t.Shape)
	return b.blueprint().Add(t)
}

// Convert says that a stand-in's tensor is stored in another form, which has that shape. The functions turn that form
// into the one that the layer uses, and back.
func (b *Builder) Convert(standIn *oa.Matrix, stored []int, load, save func(*oa.Matrix) *oa.Matrix) {
	t := b.blueprint().TensorOf(standIn)
	if t == nil || load == nil || save == nil {
		b.fail(fmt.Errorf("family.Builder.Convert: %w: it needs a stand-in of this Builder, and both functions", oa.ErrArgument))
		return
	}
	t.Conversion = &checkpoint.Conversion{Shape: slices.Clone(stored), Load: load, Save: save}
}

// Blocks returns what block makes of each number below count.
func (b *Builder) Blocks(count int, block func(i int) nn.SequenceLayer) (blocks []nn.SequenceLayer) {
	valid := count >= 0 && count <= maxBlocks && block != nil
	b.Require(valid, "a model may have up to %d layers, got %d", maxBlocks, count)
	for i := 0; valid && i < count && b.blueprint().Err == nil; i++ {
		blocks = append(blocks, block(i))
	}
	return blocks
}
