package ops

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// ONNX names no generator, so a seed gives other numbers here than in another runtime.

func init() {
	register([]row{
		{"RandomUniform", 1, inputs{0, 0}, 1, draws, ofShape(uniform)},
		{"RandomNormal", 1, inputs{0, 0}, 1, draws, ofShape(normal)},
		{"RandomUniformLike", 1, inputs{1, 1}, 1, draws, ofInput(uniform)},
		{"RandomNormalLike", 1, inputs{1, 1}, 1, draws, ofInput(normal)},
		{"Bernoulli", 15, inputs{1, 1}, 1, draws, bernoulli},
		{"Multinomial", 7, inputs{1, 1}, 1, draws, multinomial},
		{"Dropout", 7, inputs{1, 3}, 2, draws, dropout},
	})
}

// seeded marks a seed that the file gives, since to oa a seed of 0 means the engine's next.
const seeded = 1 << 62

func seedOf(n *run.Node) uint64 {
	if !n.Has("seed") {
		return 0
	}
	return uint64(math.Float32bits(float32(n.Float("seed", 0)))) | seeded
}

// A distribution's function returns numbers with the shape and dtype of its argument.
type distribution = func(n *run.Node) function

func uniform(n *run.Node) function {
	low, high, seed := float32(n.Float("low", 0)), float32(n.Float("high", 1)), seedOf(n)
	if low == high {
		return func(x matrix) matrix { return x.FullLike(float64(low)) }
	}
	return func(x matrix) matrix { return x.PhiloxUniform(low, high, seed) }
}

func normal(n *run.Node) function {
	mean, scale, seed := float32(n.Float("mean", 0)), float32(n.Float("scale", 1)), seedOf(n)
	return func(x matrix) matrix { return x.PhiloxNormal(mean, scale, seed) }
}

// blank stands for a shape and a dtype, and takes no memory.
func (c call) blank(dtype oa.DType, shape []int) matrix { return broadcast(c.full(dtype, 0), shape...) }

func ofShape(read distribution) builder {
	return func(n *run.Node) kernel {
		n.Need("shape")
		draw, dtype, shape := read(n), typeOr(n, "dtype", graph.Float), bounded(n, "shape", 0)
		return func(c call) { c.Return(draw(c.blank(dtype(c), shape))) }
	}
}

func ofInput(read distribution) builder {
	return func(n *run.Node) kernel {
		draw, dtype := read(n), typeOr(n, "dtype", graph.Undefined)
		return func(c call) { c.Return(draw(c.blank(dtype(c), c.tensor(0).Shape()))) }
	}
}

func bernoulli(n *run.Node) kernel {
	dtype, seed := typeOr(n, "dtype", graph.Undefined), seedOf(n)
	return func(c call) {
		p := wide(c.needFloat(c.In(0)))
		c.Return(cast(p.PhiloxUniform(0, 1, seed).Lt(p), dtype(c)))
	}
}

func multinomial(n *run.Node) kernel {
	dtype, seed, samples := typeOr(n, "dtype", graph.Int32), seedOf(n), positive(n, "sample_size", 1)
	return func(c call) {
		logits := c.needFloat(c.ranked(0, 2, 2))
		batch, classes := logits.Size(0), logits.Size(1)
		if batch == 0 {
			c.Return(c.full(dtype(c), 0, 0, samples))
			return
		}
		rows := broadcast(wide(logits).Unsqueeze(1), batch, samples, classes).Reshape(batch*samples, classes)
		c.Return(cast(rows.SampleLogits(1, 0, 1, seed), dtype(c)).Reshape(batch, samples))
	}
}

func dropout(n *run.Node) kernel {
	n.Ignore("ratio") // before opset 12 it was an attribute, and there was no training
	var seed uint64
	if n.Has("seed") {
		seed = uint64(n.Int("seed", 0)) ^ seeded
	}
	maskIsBool := n.Opset >= 10
	return func(c call) {
		x, ratio := c.In(0), 0.0
		if c.Has(2) && c.Int(2) != 0 {
			if ratio = 0.5; c.Has(1) {
				ratio = c.Float(1)
			}
		}
		kept := broadcast(c.full(oa.Bool, 1), x.Shape()...)
		if ratio != 0 {
			if !(ratio > 0 && ratio < 1) {
				c.Failf(oa.ErrArgument, "the ratio must be at least 0 and below 1")
			}
			kept = not(below(c.blank(oa.F32, x.Shape()).PhiloxUniform(0, 1, seed), ratio))
			x = kept.Where(c.needFloat(x).Scale(1/(1-ratio)), like(x, 0))
		}
		if !maskIsBool {
			kept = kept.Cast(x.DType())
		}
		c.Return(x, kept)
	}
}
